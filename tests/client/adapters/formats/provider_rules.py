"""Every rule that we know a provider to have for the messages of a request."""

import base64
import json
import re
import struct
from collections.abc import Iterator
from itertools import pairwise

from anthropic.types import MessageParam
from openai.types.chat import ChatCompletionMessageParam
from pydantic import TypeAdapter

OPENAI, ANTHROPIC = TypeAdapter(list[ChatCompletionMessageParam]), TypeAdapter(list[MessageParam])
NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
SIGNATURES = {"image/png": b"\x89PNG", "application/pdf": b"%PDF", "wav": b"RIFF"}
MAY_FOLLOW = {  # Mistral's rule, and that of templates in which roles alternate
    "start": {"user"},
    "user": {"assistant"},
    "assistant": {"user", "tool"},
    "tool": {"tool", "assistant"},
}
REASONING = {"reasoning_content", "reasoning_details"}


def forced(value):
    """Pydantic validates a field of type `Iterable` only as it is read."""
    if isinstance(value, dict):
        return {key: forced(item) for key, item in value.items()}
    return [forced(item) for item in value] if isinstance(value, list | Iterator) else value


def is_as_labelled(label, encoded):
    return base64.b64decode(encoded).startswith(SIGNATURES[label])


def check_openai(request, *, is_asking=True):
    standard = [{name: message[name] for name in message.keys() - REASONING} for message in request]
    assert forced(OPENAI.validate_python(standard)) == standard
    roles = ["start", *(message["role"] for message in request)]
    assert all(role in MAY_FOLLOW[before] for before, role in pairwise(roles))
    assert not (is_asking and roles[-1] == "assistant")
    answers = [message for message in request if message["role"] == "assistant"]
    assert len({"reasoning_content" in message for message in answers}) < 2  # DeepSeek's
    out, ids = [], []
    for message in request:
        calls = message.get("tool_calls", ())
        check_openai_content(message["content"], may_be_blank=bool(calls))
        if message["role"] == "tool":
            assert message["tool_call_id"] == out.pop(0)
            continue
        assert not out
        for call in calls:
            assert re.fullmatch(r"[A-Za-z0-9]{9}|functions\.\w+:\d+", call["id"])
            assert NAME.fullmatch(call["function"]["name"])
            assert isinstance(json.loads(call["function"]["arguments"]), dict)
        out = [call["id"] for call in calls]
        ids += out
    assert not out
    assert len(set(ids)) == len(ids)


def check_openai_content(content, *, may_be_blank):
    for block in [{"text": content}] if isinstance(content, str) else content:
        assert may_be_blank or block.get("text", "none").strip()
        url = block.get("image_url", {}).get("url") or block.get("file", {}).get("file_data") or "https://"
        assert url.startswith("https://") or is_as_labelled(*url.removeprefix("data:").split(";base64,"))
        if audio := block.get("input_audio"):
            assert is_as_labelled(audio["format"], audio["data"])


def check_anthropic(request):
    assert forced(ANTHROPIC.validate_python(request)) == request
    assert not request or request[-1]["role"] == "user"
    out, ids, sources = [], [], []
    for number, message in enumerate(request):
        blocks = message["content"]
        assert message["role"] == ("user", "assistant")[number % 2]
        assert "thinking" not in blocks[-1]["type"]
        assert [block.get("tool_use_id") for block in blocks[: len(out)]] == out
        assert all(block["type"] != "tool_result" for block in blocks[len(out) :])
        for block in [*blocks, *(inner for outer in blocks for inner in outer.get("content", ()))]:
            assert block.get("text", "none").strip()
            assert NAME.fullmatch(block.get("name", "none"))
            assert not block.get("is_error") or {inner["type"] for inner in block["content"]} == {"text"}
            sources += [block["source"]] if "source" in block else []
        out = [block["id"] for block in blocks if block["type"] == "tool_use"]
        ids += out
    assert not out
    assert len(set(ids)) == len(ids) and all(re.fullmatch(r"[\w-]+", id) for id in ids)
    check_anthropic_files(sources)


def check_anthropic_files(sources):
    assert len(sources) <= 100 and sum(len(source.get("data", "")) for source in sources) < 32_000_000
    for source in sources:
        assert source["type"] == "url" or is_as_labelled(source["media_type"], source["data"])
        if source.get("media_type") == "image/png":
            assert len(source["data"]) <= 5 * 1024 * 1024
            sides = struct.unpack(">II", base64.b64decode(source["data"][:32])[16:24])
            assert max(sides) <= (2000 if len(sources) > 20 else 8000)


class ThinkingSigner:
    """Signs thinking as Anthropic does: for the messages before it, and after the thinking before it."""

    def __init__(self):
        self.signed = {}

    def sign(self, request):
        signature = f"s{len(self.signed)}"
        self.signed[signature] = without_thinking(request), [None, *signatures_in(request)][-1]
        return signature

    def check(self, request):
        """Gives how many blocks of thinking the request has."""
        before = None
        for number, message in enumerate(request):
            for signature in signatures_in([message]):
                prefix, predecessor = self.signed[signature]
                assert without_thinking(request[:number]) == prefix
                assert before in (None, predecessor)
                before = signature
        return len(signatures_in(request))


def signatures_in(request):
    return [block["signature"] for message in request for block in message["content"] if "signature" in block]


def without_thinking(request):
    return [[block for block in message["content"] if "signature" not in block] for message in request]
