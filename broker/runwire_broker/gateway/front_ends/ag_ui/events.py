"""Translating a run's messages into AG-UI's: as a snapshot of messages, or as events.

One runwire message becomes several AG-UI messages: at most one of the assistant's, at most one of reasoning,
and an *activity* for each other part. A tool's result and its files become one tool message.
"""

import base64
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from itertools import takewhile
from operator import eq
from typing import Any

from msgspec.json import encode
from msgspec.structs import replace

from runwire import Data, File, Message, Part, Question, Reasoning, Source, Text, ToolCall, ToolResult
from runwire.internal import MessageUpdate
from runwire_broker.gateway.front_ends.chunks import (
    Chunk,
    Chunks,
    Fragments,
    failure_message,
    url_of,
    without_nulls,
)
from runwire_broker.gateway.front_ends.following import AnswerUpdate, call_id
from runwire_broker.gateway.front_ends.transcript import front_end_id
from runwire_broker.gateway.http.replies import dumps
from runwire_protocol.messages.history import files_of
from runwire_protocol.plain_json import plain

STATE = "ag-ui.state"
"""The name of a data part that sets AG-UI's shared state."""
STATE_DELTA = "ag-ui.state-delta"
"""The name of a data part that patches AG-UI's shared state."""
REASONING_SUFFIX = "~reasoning"
"""Appended to a message's id to make the id of the AG-UI message that holds its reasoning."""
_APPROVAL = {
    "type": "object",
    "properties": {"approved": {"type": "boolean"}, "reason": {"type": "string"}},
    "required": ["approved"],
}
"""The JSON Schema of the response to an interrupt that asks for an approval."""

Messages = Callable[[], AsyncIterator[Message]]
"""A function that yields the same messages each time that it is called, cut as views get them."""
Load = Callable[[Message], Awaitable[Message]]
"""A function that returns a message with nothing cut."""


def error(code: str, message: str) -> Chunk:
    """Return the event that ends an AG-UI run with an error."""
    return {"type": "RUN_ERROR", "code": code, "message": message}


def snapshot_entries(message: Message) -> list[Chunk]:
    """Return the AG-UI messages that one runwire message becomes in a `MESSAGES_SNAPSHOT`."""
    if message.role == "user":
        return [{"id": front_end_id(message.id), "role": "user", "content": _content(message)}]
    if message.role == "tool":
        return [{"id": message.id, **_result(message)}]
    if message.role == "context":
        return []
    shown: dict[str, Chunk] = {}
    for part in message.parts:
        if isinstance(part, Text | Reasoning):
            id = _prose_id(message, part)
            role = "assistant" if isinstance(part, Text) else "reasoning"
            entry = shown.setdefault(id, {"id": id, "role": role})
            entry["content"] = entry.get("content", "") + part.text
        elif isinstance(part, ToolCall):
            function = {"name": part.name, "arguments": dumps(part.arguments)}
            entry = shown.setdefault(message.id, {"id": message.id, "role": "assistant"})
            entry.setdefault("toolCalls", []).append(
                {"id": part.id, "type": "function", "function": function}
            )
        elif not _state_event(part):
            id = f"{message.id}~{len(shown)}"
            shown[id] = {"id": id, "role": "activity", **_activity(part)}
    return list(shown.values())


def state_events(message: Message) -> list[Chunk]:
    """Return the events for a message's changes to AG-UI's shared state, from its last snapshot on."""
    events: list[Chunk] = []
    for event in filter(None, map(_state_event, message.parts)):
        if "snapshot" in event:
            events.clear()
        events.append(event)
    return events


def _state_event(part: Part) -> Chunk | None:
    """Return the event for a part that sets or patches AG-UI's shared state, or None for any other part."""
    if isinstance(part, Data) and part.name == STATE:
        return {"type": "STATE_SNAPSHOT", "snapshot": part.value}
    if isinstance(part, Data) and part.name == STATE_DELTA:
        return {"type": "STATE_DELTA", "delta": part.value}
    return None


def _prose_id(message: Message, part: Text | Reasoning) -> str:
    """Return the id of the AG-UI message that a part of text or reasoning belongs to."""
    return message.id if isinstance(part, Text) else message.id + REASONING_SUFFIX


def _content(message: Message) -> str | list[Chunk]:
    """Return the content of a user's or a tool's message: its text, or content parts if it has files."""
    files = [_file_part(file) for file in files_of(message)]
    text = [{"type": "text", "text": message.text}] if message.text else []
    return text + files if files else message.text


def _file_part(file: File) -> Chunk:
    kind = file.media_type.partition("/")[0]
    value = file.url or base64.b64encode(file.data or b"").decode()
    return without_nulls(
        type=kind if kind in ("image", "audio", "video") else "document",
        source={"type": "url" if file.url else "data", "value": value, "mimeType": file.media_type},
        metadata={"filename": file.name} if file.name else None,
    )


def _result(message: Message) -> Chunk:
    """Return the fields of the AG-UI tool message for a tool's message."""
    result = next(part for part in message.parts if isinstance(part, ToolResult))
    failed = {"metadata": {"isError": True}} if result.is_error else {}
    return {"role": "tool", "toolCallId": result.call_id, "content": _content(message), **failed}


def _activity(part: Part) -> Chunk:
    """Return the fields of the activity that shows a part for which AG-UI has no message of its own."""
    match part:
        case File():
            content = without_nulls(mediaType=part.media_type, url=url_of(part), name=part.name)
        case Source():
            content = without_nulls(url=part.url, title=part.title)
        case Data():
            content = {"name": part.name, "value": part.value}
        case _:
            content = plain(part)
    return {"activityType": f"runwire.{part.type}", "content": content}


def _interrupt(question: Question, *, own_call: bool) -> Chunk:
    """Translate an open question into an interrupt. `own_call` marks an approval of the run's own call."""
    choices = {"enum": question.choices} if question.choices else None
    return without_nulls(
        id=question.id,
        reason="tool_call" if own_call else "confirmation" if question.call else "input_required",
        message=question.prompt,
        toolCallId=call_id(question) if own_call else None,
        responseSchema=_APPROVAL if question.call else choices,
        metadata={"runwire": plain(question)},
    )


class AgUiEventWriter:
    """Turns the updates of one answer into the events of one AG-UI run.

    `client_ids` are the ids of the messages that the client has at the start.
    """

    def __init__(self, thread_id: str, run_id: str, client_ids: Sequence[str]) -> None:
        self._ids = {"threadId": thread_id, "runId": run_id}
        self._client_ids = list(client_ids)
        self._open_ids: set[str] = set()
        """The ids of the AG-UI messages that the streaming runwire message has become so far."""
        self._prose_id = ""
        """The id of the AG-UI message of text or reasoning that has been started and not ended, if any."""

    def start(self) -> list[Chunk]:
        return [{"type": "RUN_STARTED", **self._ids}]

    async def snapshots(self, shown: Messages, load: Load) -> Chunks:
        """Yield the events that replace the client's messages with `shown`. The last may be streaming."""
        yield self._end_prose()
        had = [*self._client_ids, *self._open_ids]
        # The client appends the messages that it lacks. So if it lacks one in the middle, a first snapshot
        # makes it drop all that it has after that place.
        ids = (
            [entry["id"] async for message in shown() for entry in snapshot_entries(message)]
            if self._client_ids
            else []
        )
        staying = set(ids)
        kept = [id for id in self._client_ids if id in staying]
        in_place = sum(takewhile(bool, map(eq, kept, ids)))
        if in_place < len(kept):
            yield _snapshot(self._entries(shown, load, ()), limit=in_place)
        yield _snapshot(self._entries(shown, load, [id for id in had if id.endswith(REASONING_SUFFIX)]))

    async def _entries(self, shown: Messages, load: Load, stale: Sequence[str]) -> AsyncIterator[list[Chunk]]:
        """Yield the AG-UI messages for each of `shown`, and record that the client has them.

        `stale` are the ids of the reasoning messages that the client had before.
        """
        self._client_ids = []
        self._open_ids = set()
        async for message in shown():
            entries = snapshot_entries(await load(message))
            self._client_ids += [entry["id"] for entry in entries]
            self._open_ids = {entry["id"] for entry in entries} if message.status == "streaming" else set()
            yield entries
        # The client keeps its reasoning if a snapshot has none, so stale reasoning is sent again, empty.
        if stale and not any(id.endswith(REASONING_SUFFIX) for id in self._client_ids):
            self._client_ids.append(stale[0])
            yield [{"id": stale[0], "role": "reasoning", "content": ""}]

    def write(self, updates: Iterable[MessageUpdate]) -> list[Chunk]:
        """Return the events for what is new in some messages."""
        chunks: list[Chunk] = []
        for message, parts, status in updates:
            if message.role == "tool":
                result = _result(replace(message, parts=parts))
                chunks.append({"type": "TOOL_CALL_RESULT", "messageId": message.id, **result})
            elif message.role != "context":
                chunks += [chunk for part in parts for chunk in self._part(message, part)]
            if status != "streaming":
                chunks += self._end_prose()
                self._open_ids = set()
        return chunks

    def end(self, update: AnswerUpdate) -> list[Chunk]:
        """Return the events that end the AG-UI run: with interrupts, an error, a cancellation or success."""
        chunks = self._end_prose()
        ending = update.ending
        interrupts = [
            *(_interrupt(question, own_call=True) for question in update.approvals),
            *(_interrupt(question, own_call=False) for question in update.questions),
        ]
        outcome: dict[str, Any] = {"type": "success"}
        if interrupts:
            outcome = {"type": "interrupt", "interrupts": interrupts}
        elif ending and ending.state == "failed":
            return [*chunks, error(str(ending.reason), failure_message(ending))]
        elif ending and ending.state != "completed":
            outcome = {"type": "cancelled"}
        return [*chunks, {"type": "RUN_FINISHED", **self._ids, "outcome": outcome}]

    def _part(self, message: Message, part: Part) -> list[Chunk]:
        if isinstance(part, Text | Reasoning):
            id = _prose_id(message, part)
            chunks = [] if id == self._prose_id else self._end_prose() + self._start_prose(id, part)
            kind = "TEXT_MESSAGE_CONTENT" if isinstance(part, Text) else "REASONING_MESSAGE_CONTENT"
            return [*chunks, {"type": kind, "messageId": id, "delta": part.text}]
        if isinstance(part, ToolCall):
            self._open_ids.add(message.id)
            call = {"toolCallId": part.id}
            return [
                *self._end_prose(),
                {"type": "TOOL_CALL_START", **call, "toolCallName": part.name, "parentMessageId": message.id},
                {"type": "TOOL_CALL_ARGS", **call, "delta": dumps(part.arguments)},
                {"type": "TOOL_CALL_END", **call},
            ]
        if event := _state_event(part):
            return [event]
        id = f"{message.id}~{len(self._open_ids)}"
        self._open_ids.add(id)
        return [{"type": "ACTIVITY_SNAPSHOT", "messageId": id, **_activity(part)}]

    def _start_prose(self, id: str, part: Text | Reasoning) -> list[Chunk]:
        self._prose_id = id
        self._open_ids.add(id)
        if isinstance(part, Text):
            return [{"type": "TEXT_MESSAGE_START", "messageId": id, "role": "assistant"}]
        return [
            {"type": "REASONING_START", "messageId": id},
            {"type": "REASONING_MESSAGE_START", "messageId": id, "role": "reasoning"},
        ]

    def _end_prose(self) -> list[Chunk]:
        id = self._prose_id
        self._prose_id = ""
        kinds = (
            ("REASONING_MESSAGE_END", "REASONING_END")
            if id.endswith(REASONING_SUFFIX)
            else ("TEXT_MESSAGE_END",)
        )
        return [{"type": kind, "messageId": id} for kind in kinds if id]


async def _snapshot(messages: AsyncIterator[list[Chunk]], limit: int = sys.maxsize) -> Fragments:
    """Yield a `MESSAGES_SNAPSHOT` of at most `limit` messages, in fragments.

    The event's `metadata` tells the client to drop any of runwire's activities that the snapshot lacks. It
    would otherwise keep those of a message that has been removed.
    """
    owned = {"authoritativeActivityTypes": ["runwire.file", "runwire.source", "runwire.data"]}
    yield b'{"type":"MESSAGES_SNAPSHOT","metadata":%b,"messages":[' % encode({"@ag-ui/client": owned})
    count = 0
    while count < limit and (entries := await anext(messages, None)) is not None:
        if entries:
            yield (b"," if count else b"") + encode(entries[: limit - count])[1:-1]
        count += len(entries)
        entries.clear()
    yield b"]}"
