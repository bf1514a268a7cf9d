"""Parsing a streamed chat completion, whatever its bytes are and however they are split."""

import json
from contextlib import suppress

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from runwire.adapters import sse
from runwire.adapters.openai.completion import StreamedCompletion
from runwire.adapters.openai.think_tags import Retraction

FIELDS = st.sampled_from(
    [
        "content",
        "reasoning",
        "tool_calls",
        "function",
        "arguments",
        "index",
        "id",
        "name",
        "type",
        "text",
        "thinking",
        "reasoning_details",
    ]
)
values = st.recursive(
    st.none() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(FIELDS, inner, max_size=3),
    max_leaves=6,
)


def chunk(delta):
    return json.dumps({"choices": [{"delta": delta}]}, ensure_ascii=False).encode()


def read(stream, size=None):
    completion = StreamedCompletion({})
    size = size or len(stream)
    outputs = [
        found for at in range(0, len(stream), size) for found in completion.feed(stream[at : at + size])
    ]
    return completion, [*outputs, *completion.end()]


@given(st.lists(st.text(min_size=1), max_size=4), st.sampled_from([b"\n", b"\r\n"]), st.integers(1, 200))
def test_text_comes_whole_however_the_bytes_are_split(texts, newline, size):
    chunks = [chunk({"content": text}) for text in texts]
    stream = b"".join(b": ping" + newline + b"data: " + data + newline * 2 for data in [*chunks, b"[DONE]"])
    completion, outputs = read(stream, size)
    assert completion.done and "".join(output.text for output in outputs) == "".join(texts)


arguments = st.dictionaries(
    st.sampled_from(["a", "{}"]),
    st.recursive(
        st.sampled_from(["{}", "}", 1]), lambda inner: st.fixed_dictionaries({}, optional={"a": inner})
    ),
)


@given(
    st.lists(arguments, min_size=1, max_size=3),
    st.integers(1, 6),
    st.sets(st.sampled_from(["index", "id", "name"])),
)
def test_calls_that_are_cut_anywhere_are_joined_whichever_labels_their_fragments_repeat(
    calls, size, repeated
):
    chunks = []
    for number, text in enumerate(json.dumps(call, separators=",:") for call in calls):
        for at in range(0, len(text), size):
            labels = {"index": number, "id": f"c{number}", "name": "look"}
            labels = {name: value for name, value in labels.items() if at == 0 or name in repeated}
            function = {"name": labels.pop("name", None), "arguments": text[at : at + size]}
            chunks.append(chunk({"tool_calls": [labels | {"function": function}]}))
    completion, _ = read(b"".join(b"data: " + data + b"\n\n" for data in chunks))
    assert [(call.name, json.loads(call.arguments)) for call in completion.calls()] == [
        ("look", call) for call in calls
    ]


THOUGHTS = [
    ("<think>notes</think>Four", "notes", "Four"),
    ("\n<think>a < b\n</think>\n\nFour </think>", "a < b\n", "Four </think>"),
    ("<think>\n\n</think>\n\nFour", "", "Four"),
    ("notes\n</think>\n\nFour", "notes\n", "Four"),
    ("<thought>notes</thought>Four", "notes", "Four"),
    ("[THINK]a[0][/THINK]Four", "a[0]", "Four"),
    ("<think>never closed </thi", "never closed </thi", ""),
    *(
        (text, "", text)
        for text in [
            "Write <think>a</think> first.",
            "It ends with </think>, as a rule.",
            "```\nx</think>\n```",
            "<thing>1 <",
            " <thi",
        ]
    ),
]


@pytest.mark.parametrize(("content", "reasoning", "text"), THOUGHTS)
@pytest.mark.parametrize("size", [1, 2, 5, 100])
def test_think_tags_at_the_start_are_reasoning_however_they_are_split(content, reasoning, text, size):
    pieces = [content[at : at + size] for at in range(0, len(content), size)]
    _, outputs = read(b"".join(b"data: " + chunk({"content": piece}) + b"\n" for piece in pieces))
    shown = {"reasoning": "", "text": ""}
    for output in outputs:
        if isinstance(output, Retraction):
            shown = dict.fromkeys(shown, "")
        else:
            shown[output.type] += output.text
    assert shown == {"reasoning": reasoning, "text": text}


@given(st.binary() | values.map(chunk))
@example(b"[" * 100_000)
def test_any_data_is_read_or_gives_a_value_error(data):
    with suppress(ValueError):
        completion, outputs = read(b"data: " + data + b"\n")
        assert all(isinstance(output.text, str) for output in outputs)
        assert all(isinstance(call.arguments, str) for call in completion.calls())


def test_a_line_that_never_ends_is_refused(monkeypatch):
    monkeypatch.setattr(sse, "LONGEST_EVENT_BYTES", 10)
    completion = StreamedCompletion({})
    assert not list(completion.feed(b"data: 1"))
    with pytest.raises(ValueError, match="line"):
        list(completion.feed(b"23456"))
