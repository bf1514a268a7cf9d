"""Reading one streamed chat completion, as OpenAI and the servers that imitate it write it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from io import StringIO
from typing import Any, Literal

import msgspec
from msgspec import Struct

from runwire.adapters.formats.content import CUT_SHORT
from runwire.adapters.formats.openai import REASONING_FIELDS
from runwire.adapters.upstream import CALL_CHARS, CallsSize
from runwire_protocol.content.parts import ToolCall
from runwire_protocol.content.values import as_text
from runwire_protocol.limits import MIB

LONGEST_LINE_BYTES = 64 * MIB

Prose = tuple[str, Literal["text", "reasoning"]]


class _Function(Struct):
    name: str | None = None
    arguments: Any = None


class _Fragment(Struct):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None
    extra_content: Any = None


class _Delta(Struct):
    content: str | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    tool_calls: list[_Fragment] | None = None


class _Choice(Struct):
    delta: _Delta | None = None
    finish_reason: str | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Chunk(Struct):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Any = None


@dataclass
class _Call:
    id: str | None = None
    name: str = ""
    arguments: StringIO = field(default_factory=StringIO)
    extra_content: Any = None


class Completion:
    """Takes the response's bytes, and does no I/O.

    The `openai` package's own iterator hides `[DONE]`, without which a whole answer that names no finish
    reason looks the same as one that was cut off.
    """

    def __init__(self) -> None:
        self.done = False
        self.finish_reason: str | None = None
        self.error: Any = None
        self.usage: _Usage | None = None
        self._rest = bytearray()
        self._reasoning_field: str | None = None
        self._calls: list[_Call] = []
        self._at_index: dict[int | None, _Call] = {}
        self._calls_size = CallsSize()

    def feed(self, data: bytes) -> Iterator[Prose]:
        """The prose that `data` completes. Raises `ValueError` for what is not a chunk."""
        self._rest += data
        if len(self._rest) > LONGEST_LINE_BYTES:
            raise ValueError("A line is too long to be a chunk")
        if b"\n" not in data:
            return
        *lines, self._rest = self._rest.split(b"\n")
        for line in lines:
            name, _, value = line.partition(b":")
            if name != b"data" or self.done or not (value := value.strip()):
                continue
            if value == b"[DONE]":
                self.done = True
            else:
                try:
                    yield from self._take(msgspec.convert(json.loads(value), _Chunk))
                except RecursionError:
                    raise ValueError("A chunk is nested too deeply") from None

    def calls(self) -> list[ToolCall]:
        """The calls, with what `to_openai` must send back in their `provider_data`."""
        calls = []
        for call in self._calls:
            data = {"extra_content": call.extra_content, "reasoning_field": self._reasoning_field}
            kept = {key: value for key, value in data.items() if value} or None
            arguments = None if self._was_cut_before_its_arguments(call) else call.arguments.getvalue()
            calls.append(ToolCall(call.name or "unnamed", arguments, call.id, provider_data=kept))
        return calls

    def _was_cut_before_its_arguments(self, call: _Call) -> bool:
        """It would pass for a call that takes its defaults. Some servers write `{}` where none had begun."""
        nothing = ("", "{}") if call is self._calls[-1] else ("",)
        return str(self.finish_reason).lower() in CUT_SHORT and call.arguments.getvalue().strip() in nothing

    def _take(self, chunk: _Chunk) -> Iterator[Prose]:
        self.usage = chunk.usage or self.usage  # where it comes more than once, it is a running total
        if chunk.error:
            self.error, self.done = chunk.error, True
        for choice in chunk.choices or ():
            self.finish_reason = choice.finish_reason or self.finish_reason
            delta = choice.delta or _Delta()
            if used := next((name for name in REASONING_FIELDS if getattr(delta, name)), None):
                self._reasoning_field = used
                yield getattr(delta, used), "reasoning"
            if text := delta.content or delta.refusal:
                yield text, "text"
            for fragment in delta.tool_calls or ():
                self._add(fragment)

    def _add(self, fragment: _Fragment) -> None:
        call = self._at_index.get(fragment.index)
        if call is None or (fragment.id and call.id and fragment.id != call.id):
            call = self._at_index[fragment.index] = _Call()
            self._calls.append(call)
            self._calls_size.add(CALL_CHARS)
        function = fragment.function or _Function()
        call.id = call.id or fragment.id or None
        call.name = call.name or function.name or ""
        if function.arguments is not None:
            self._calls_size.add(call.arguments.write(as_text(function.arguments)))
        call.extra_content = fragment.extra_content or call.extra_content
