"""Parsing a streamed chat completion, whatever its bytes are and however they are split."""

import json
from contextlib import suppress

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from runwire.adapters import sse
from runwire.adapters.openai.completion import StreamedCompletion

FIELDS = st.sampled_from(["content", "reasoning", "tool_calls", "function", "arguments", "index", "id"])
values = st.recursive(
    st.none() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(FIELDS, inner, max_size=3),
    max_leaves=6,
)


def chunk(delta):
    return json.dumps({"choices": [{"delta": delta}]}, ensure_ascii=False).encode()


@given(st.lists(st.text(min_size=1), max_size=4), st.sampled_from([b"\n", b"\r\n"]), st.integers(1, 200))
def test_text_and_arguments_come_whole_however_the_bytes_are_split(texts, newline, size):
    chunks = [chunk({"content": text, "tool_calls": [{"function": {"arguments": text}}]}) for text in texts]
    stream = b"".join(b": ping" + newline + b"data: " + data + newline * 2 for data in [*chunks, b"[DONE]"])
    completion = StreamedCompletion()
    prose = [found for at in range(0, len(stream), size) for found in completion.feed(stream[at : at + size])]
    assert completion.done and prose == [(text, "text") for text in texts]
    assert "".join(call.arguments for call in completion.calls()) == "".join(texts)


@given(st.binary() | values.map(chunk))
@example(b"[" * 100_000)
def test_any_data_gives_prose_or_a_value_error(data):
    with suppress(ValueError):
        assert all(isinstance(text, str) for text, _ in StreamedCompletion().feed(b"data: " + data + b"\n"))


def test_a_line_that_never_ends_is_refused(monkeypatch):
    monkeypatch.setattr(sse, "LONGEST_EVENT_BYTES", 10)
    completion = StreamedCompletion()
    assert not list(completion.feed(b"data: 1"))
    with pytest.raises(ValueError, match="line"):
        list(completion.feed(b"23456"))
