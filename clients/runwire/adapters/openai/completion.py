"""Parses one streamed chat completion, as OpenAI and the servers that imitate it write it."""

import json
from dataclasses import dataclass, field
from io import StringIO
from typing import Any, Literal

import msgspec
from msgspec import Struct

from runwire.adapters.finish_reasons import shortfall_of
from runwire.adapters.formats.openai import REASONING_FIELDS
from runwire.adapters.sse import SseDecoder
from runwire.adapters.upstream import CallSizeLimit
from runwire_protocol.content.parts import ToolCall
from runwire_protocol.content.values import as_text

TextDelta = tuple[str, Literal["text", "reasoning"]]
"""The next characters of an answer, and their `kind` for `turn.write`."""


class _FunctionDelta(Struct):
    """The name of a tool that a model calls, or the next characters of the call's arguments."""

    name: str | None = None
    arguments: Any = None


class _ToolCallDelta(Struct):
    """What one chunk adds to the tool call at position `index` of the response."""

    index: int | None = None
    id: str | None = None
    function: _FunctionDelta | None = None
    extra_content: Any = None


class _ChoiceDelta(Struct):
    """What one chunk adds to the response: text, reasoning or tool calls."""

    content: str | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    tool_calls: list[_ToolCallDelta] | None = None


class _ChunkChoice(Struct):
    """One item of a chunk's `choices`. The response's last one says why the model stopped."""

    delta: _ChoiceDelta | None = None
    finish_reason: str | None = None


class _CompletionUsage(Struct):
    """How many tokens the model has read and written for the response."""

    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _CompletionChunk(Struct):
    """The data of one server-sent event of a chat completion. Servers differ, so every field is optional."""

    choices: list[_ChunkChoice] | None = None
    usage: _CompletionUsage | None = None
    error: Any = None


@dataclass
class _PartialCall:
    """A tool call, as much of it as has arrived."""

    id: str | None = None
    name: str = ""
    arguments: StringIO = field(default_factory=StringIO)
    extra_content: Any = None


class StreamedCompletion:
    """Builds a chat completion's text, tool calls and usage from the bytes of its response. It does no I/O.

    The `openai` package's own iterator is not used because it hides the final `[DONE]`. Without that, a whole
    answer that names no finish reason looks the same as one that was cut off.
    """

    def __init__(self) -> None:
        self.done = False
        """Whether the server has ended the stream, with `[DONE]` or with an error."""
        self.finish_reason: str | None = None
        self.error: Any = None
        self.usage: _CompletionUsage | None = None
        self._decoder = SseDecoder(event_per_line=True)
        self._reasoning_field: str | None = None
        """Which of `REASONING_FIELDS` this server has sent reasoning in."""
        self._calls: list[_PartialCall] = []
        self._call_at_index: dict[int | None, _PartialCall] = {}
        self._call_size_limit = CallSizeLimit()

    def feed(self, received: bytes) -> list[TextDelta]:
        """Take the response's next bytes, and return the text and reasoning that they complete.

        Raises `ValueError` if they hold something that is not a chunk of a chat completion.
        """
        deltas: list[TextDelta] = []
        for data in self._decoder.feed(received):
            if self.done or data == b"[DONE]":
                self.done = True
                break
            try:
                self._add_chunk(msgspec.convert(json.loads(data), _CompletionChunk), deltas)
            except RecursionError:
                raise ValueError("A chunk is nested too deeply") from None
        return deltas

    def calls(self) -> list[ToolCall]:
        """Return the response's tool calls. Their `provider_data` holds what `to_openai` must send back."""
        calls = []
        for call in self._calls:
            fields = {"extra_content": call.extra_content, "reasoning_field": self._reasoning_field}
            data = {name: value for name, value in fields.items() if value} or None
            arguments = None if self._was_cut_before_its_arguments(call) else call.arguments.getvalue()
            calls.append(ToolCall(call.name or "unnamed", arguments, call.id, provider_data=data))
        return calls

    def _was_cut_before_its_arguments(self, call: _PartialCall) -> bool:
        """Whether the response was cut off before the arguments of `call` had begun.

        Such a call looks like one with no arguments, and would run with the tool's defaults. For the last
        call, some servers write `{}` where no arguments had begun.
        """
        no_arguments = ("", "{}") if call is self._calls[-1] else ("",)
        was_cut = bool(shortfall_of(self.finish_reason))
        return was_cut and call.arguments.getvalue().strip() in no_arguments

    def _add_chunk(self, chunk: _CompletionChunk, deltas: list[TextDelta]) -> None:
        """Record a chunk's usage, error and tool calls, and append its text and reasoning to `deltas`."""
        self.usage = chunk.usage or self.usage  # a server that sends usage repeatedly sends a running total
        if chunk.error:
            self.error = chunk.error
            self.done = True
        for choice in chunk.choices or ():
            self.finish_reason = choice.finish_reason or self.finish_reason
            delta = choice.delta or _ChoiceDelta()
            for name in REASONING_FIELDS:
                if reasoning := getattr(delta, name):
                    self._reasoning_field = name
                    deltas.append((reasoning, "reasoning"))
                    break
            if text := delta.content or delta.refusal:
                deltas.append((text, "text"))
            for call_delta in delta.tool_calls or ():
                self._add_call_delta(call_delta)

    def _add_call_delta(self, delta: _ToolCallDelta) -> None:
        """Add to the tool call at the delta's index. Another id at the same index starts a new call."""
        call = self._call_at_index.get(delta.index)
        if call is None or (delta.id and call.id and delta.id != call.id):
            call = self._call_at_index[delta.index] = _PartialCall()
            self._calls.append(call)
            self._call_size_limit.count_call()
        function = delta.function or _FunctionDelta()
        call.id = call.id or delta.id or None
        call.name = call.name or function.name or ""
        if function.arguments is not None:
            written_chars = call.arguments.write(as_text(function.arguments))
            self._call_size_limit.count_chars(written_chars)
        call.extra_content = delta.extra_content or call.extra_content
