"""Parses one streamed chat completion, as OpenAI and the servers that imitate it write it."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from runwire.adapters.finish_reasons import shortfall_of
from runwire.adapters.formats.content import Json, provider_data
from runwire.adapters.formats.openai import REASONING_FIELDS
from runwire.adapters.openai.call_joiner import ArgumentsDelta, CallJoiner
from runwire.adapters.openai.chunks import (
    Choice,
    ChoiceDelta,
    CompletionChunk,
    CompletionUsage,
    ToolCallDelta,
    error_in,
    parts_in,
)
from runwire.adapters.openai.reasoning_details import ReasoningDetails
from runwire.adapters.openai.think_tags import OPENING, Retraction, ThinkTagSplitter
from runwire.adapters.sse import LineSplitter, extend_event
from runwire.adapters.upstream import CallSizeLimit
from runwire_protocol.content.parts import File, Reasoning, Text, ToolCall
from runwire_protocol.content.values import as_text

Output = Text | Reasoning | File | ArgumentsDelta | Retraction
"""The next thing to show of a response."""


_KEEP_ALIVE = re.compile(rb"(?i):|null$|ping$|keep.?alive$|heartbeat$")


class NotACompletion(ValueError):
    """Raised for data that is not a chunk of a chat completion. Its message is that data."""


class StreamedCompletion:
    """Builds a chat completion's text, tool calls and usage from the bytes of its response. It does no I/O.

    The `openai` package's own iterator is not used because it hides the final `[DONE]`. Without that, a whole
    answer that names no finish reason looks the same as one that was cut off. `tools` is as for `CallJoiner`.
    """

    def __init__(self, tools: Mapping[str, str]) -> None:
        self.done = False
        """Whether the server has ended the stream, with `[DONE]` or with an error."""
        self.finish_reason: str | None = None
        self.error: Any = None
        self.usage: CompletionUsage | None = None
        self.has_answer = False
        """Whether there is a file, or text that is not blank."""
        self._has_begun = False
        self._lines = LineSplitter()
        self._event_name = b""
        self._not_events = bytearray()
        """The lines that are not of an event: a response that is not streamed, or a bare error."""
        self._think_tags = ThinkTagSplitter()
        self._reasoning_field: str | None = None
        """Where this server has sent reasoning, in the words of `to_openai`."""
        self._empty_field: str | None = None
        """A field for reasoning that came with nothing in it. Kimi wants even that back."""
        self._details = ReasoningDetails()
        self._details_limit = CallSizeLimit()
        self._calls = CallJoiner(tools)

    def feed(self, received: bytes) -> Iterator[Output]:
        """Take the response's next bytes, and yield what they complete. Raises `ValueError` for bad ones."""
        for line in self._lines.feed(received):
            if not self.done:
                yield from map(self._noted, self._read_line(line))

    def end(self) -> Iterator[Output]:
        """Yield what is left once the response has ended."""
        last_line = self._lines.unfinished
        is_half_an_event = last_line.startswith(b"data:") and not last_line.rstrip().endswith((b"}", b"]"))
        yield from self.feed(b"" if is_half_an_event else b"\n")
        is_of_note = self._not_events.lstrip().startswith(b"{") or (
            self._not_events and not self.finish_reason
        )
        if is_of_note and not self.error:
            yield from map(self._noted, self._read_chunk(self._not_events))
        yield from map(self._noted, self._think_tags.end())

    def calls(self) -> list[ToolCall]:
        """Return the response's tool calls. Their `provider_data` holds what `to_openai` must send back."""
        calls = self._calls.calls(is_cut=bool(shortfall_of(self.finish_reason)))
        if calls and (data := self.to_send_back()):
            calls[0] = replace(calls[0], provider_data=provider_data(calls[0]) | data)
        return calls

    def to_send_back(self) -> Json:
        """Return the `provider_data` with which `to_openai` sends the reasoning back as it came."""
        field = self._reasoning_field or (OPENING if self._think_tags.found_reasoning else self._empty_field)
        data = {"reasoning_field": field, "reasoning_details": self._details.joined()}
        return {name: value for name, value in data.items() if value}

    def _noted(self, output: Output) -> Output:
        self._has_begun = True
        if isinstance(output, Retraction):
            self.has_answer = False
        elif isinstance(output, File) or (isinstance(output, Text) and output.text.strip()):
            self.has_answer = True
        return output

    def _read_line(self, line: bytearray) -> Iterator[Output]:
        """Read a line of the stream. Each `data:` line counts as an event, as some servers end none."""
        name, _, value = line.removeprefix(BOM_UTF8).partition(b":")
        value = value.strip()
        if name == b"event":
            self._event_name = bytes(value)
        elif not line.strip():
            self._event_name = b""
        elif name == b"error" or (name == b"data" and self._event_name == b"error"):
            self._fail(value.decode(errors="replace") or "error")
        elif name == b"data" and value == b"[DONE]":
            self.done = True
        elif name == b"data" and value:
            if not _KEEP_ALIVE.match(self._event_name or value):
                yield from self._read_chunk(value)
        elif bytes(name.strip()) not in (b"", b"data", b"id", b"retry"):
            extend_event(self._not_events, line + b"\n")

    def _fail(self, error: Any) -> None:
        self.error = error
        self.done = True

    def _read_chunk(self, data: bytearray) -> Iterator[Output]:
        text = data.decode(errors="replace")
        try:
            fields = json.loads(text)
            chunk = msgspec.convert(fields, CompletionChunk)
        except (ValueError, RecursionError):
            raise NotACompletion(text) from None
        self.usage = chunk.usage or self.usage  # a server that sends usage repeatedly sends a running total
        for choice in chunk.choices or ():
            self.usage = choice.usage or self.usage
            self._note_reason(choice)
            is_whole = not self._has_begun and choice.delta in (None, ChoiceDelta())
            if delta := choice.message if is_whole else choice.delta:
                yield from self._read_delta(delta)
        if error := error_in(chunk, fields):
            self._fail(error)

    def _note_reason(self, choice: Choice) -> None:
        """Keep a reason that says that the response was cut, whatever a proxy adds to it or after it."""
        reasons = self.finish_reason, choice.finish_reason, choice.native_finish_reason
        given = (str(reason) for reason in reasons if reason and reason != "null")
        self.finish_reason = max(given, key=lambda reason: bool(shortfall_of(reason)), default=None)

    def _read_delta(self, delta: ChoiceDelta) -> Iterator[Output]:
        if reasoning := self._reasoning_in(delta):
            yield Reasoning(reasoning)
        for part in parts_in([delta.content or delta.refusal, delta.images]):
            if isinstance(part, Text):
                yield from self._think_tags.feed(part.text, may_be_open=not self._reasoning_field)
            else:
                if isinstance(part, Reasoning):
                    self._reasoning_field = "thinking"
                yield part
        old_form = [ToolCallDelta(function=delta.function_call)] if delta.function_call else []
        yield from filter(None, map(self._calls.add, delta.tool_calls or old_form))

    def _reasoning_in(self, delta: ChoiceDelta) -> str:
        """Return a delta's reasoning. A server may send the same in several fields."""
        in_details = ""
        for fragment in delta.reasoning_details or ():
            self._details_limit.count_chars(len(as_text(fragment)))
            in_details += self._details.add(fragment)
        for name in REASONING_FIELDS:
            reasoning = getattr(delta, name)
            if reasoning:
                self._reasoning_field = name
                return str(reasoning)
            if reasoning == "":
                self._empty_field = name
        return in_details
