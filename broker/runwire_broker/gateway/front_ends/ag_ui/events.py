"""A transcript in AG-UI's terms, as a snapshot or as events.

One of our messages is up to one assistant message, one of reasoning, and an activity for each other part.
"""

import base64
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from itertools import takewhile
from operator import eq
from typing import Any

from msgspec.json import encode

from runwire import Data, File, Message, Part, Question, Reasoning, Source, Text, ToolCall, ToolResult
from runwire.sync.message_diff import Piece
from runwire_broker.gateway.front_ends.following import Update, call_id
from runwire_broker.gateway.front_ends.relay import Chunk, Chunks, Fragments, present, url_of, why_failed
from runwire_broker.gateway.front_ends.transcript import their_id
from runwire_broker.gateway.http.replies import dumps
from runwire_protocol.content.values import as_text
from runwire_protocol.plain_json import plain

STATE, STATE_DELTA = "ag-ui.state", "ag-ui.state-delta"
REASONING = "~reasoning"
_APPROVAL = {
    "type": "object",
    "properties": {"approved": {"type": "boolean"}, "reason": {"type": "string"}},
    "required": ["approved"],
}

Messages = Callable[[], AsyncIterator[Message]]
"""Gives the same messages at each call, as views get them."""
Load = Callable[[Message], Awaitable[Message]]


def error(code: str, message: str) -> Chunk:
    return {"type": "RUN_ERROR", "code": code, "message": message}


def stored(message: Message) -> list[Chunk]:
    if message.role == "user":
        files = [_input_file(part) for part in message.parts if isinstance(part, File)]
        text = [{"type": "text", "text": message.text}] if message.text else []
        return [
            {"id": their_id(message.id), "role": "user", "content": text + files if files else message.text}
        ]
    if message.role == "context":
        return []
    shown: dict[str, Chunk] = {}
    for part in message.parts:
        if isinstance(part, Text | Reasoning):
            id, role = _prose_id(message, part), "assistant" if isinstance(part, Text) else "reasoning"
            entry = shown.setdefault(id, {"id": id, "role": role})
            entry["content"] = entry.get("content", "") + part.text
        elif isinstance(part, ToolCall):
            function = {"name": part.name, "arguments": dumps(part.arguments)}
            entry = shown.setdefault(message.id, {"id": message.id, "role": "assistant"})
            entry.setdefault("toolCalls", []).append(
                {"id": part.id, "type": "function", "function": function}
            )
        elif isinstance(part, ToolResult) and message.role == "tool":
            shown[message.id] = {"id": message.id, **_result(part)}
        elif not _state_event(part):
            id = f"{message.id}~{len(shown)}"
            shown[id] = {"id": id, "role": "activity", **_activity(part)}
    return list(shown.values())


def state_events(message: Message) -> list[Chunk]:
    """The message's last snapshot of the state, and its patches after that."""
    events: list[Chunk] = []
    for event in filter(None, map(_state_event, message.parts)):
        if "snapshot" in event:
            events.clear()
        events.append(event)
    return events


def _state_event(part: Part) -> Chunk | None:
    if isinstance(part, Data) and part.name == STATE:
        return {"type": "STATE_SNAPSHOT", "snapshot": part.value}
    if isinstance(part, Data) and part.name == STATE_DELTA:
        return {"type": "STATE_DELTA", "delta": part.value}
    return None


def _prose_id(message: Message, part: Text | Reasoning) -> str:
    return message.id if isinstance(part, Text) else message.id + REASONING


def _input_file(file: File) -> Chunk:
    kind = file.media_type.partition("/")[0]
    value = file.url or base64.b64encode(file.data or b"").decode()
    return present(
        type=kind if kind in ("image", "audio", "video") else "document",
        source={"type": "url" if file.url else "data", "value": value, "mimeType": file.media_type},
        metadata={"filename": file.name} if file.name else None,
    )


def _result(result: ToolResult) -> Chunk:
    failed = {"metadata": {"isError": True}} if result.is_error else {}
    return {"role": "tool", "toolCallId": result.call_id, "content": as_text(result.output), **failed}


def _activity(part: Part) -> Chunk:
    match part:
        case File():
            content = present(mediaType=part.media_type, url=url_of(part), name=part.name)
        case Source():
            content = present(url=part.url, title=part.title)
        case Data():
            content = {"name": part.name, "value": part.value}
        case _:
            content = plain(part)
    return {"activityType": f"runwire.{part.type}", "content": content}


def _interrupt(question: Question, *, own_call: bool) -> Chunk:
    choices = {"enum": question.choices} if question.choices else None
    return present(
        id=question.id,
        reason="tool_call" if own_call else "confirmation" if question.call else "input_required",
        message=question.prompt,
        toolCallId=call_id(question) if own_call else None,
        responseSchema=_APPROVAL if question.call else choices,
        metadata={"runwire": plain(question)},
    )


class Writer:
    """Turns updates into the events of one AG-UI run. `has` are the ids of the client's messages."""

    def __init__(self, thread_id: str, run_id: str, has: Sequence[str]) -> None:
        self._ids = {"threadId": thread_id, "runId": run_id}
        self._has = list(has)
        self._made: set[str] = set()
        """The client's messages that the open message of ours has become so far."""
        self._prose_id = ""

    def start(self) -> list[Chunk]:
        return [{"type": "RUN_STARTED", **self._ids}]

    async def snapshots(self, shown: Messages, load: Load) -> Chunks:
        """Replace all that the client has. `load` makes a message whole. The last one may go on."""
        yield self._end_prose()
        had = [*self._has, *self._made]
        # The client adds what it lacks at the end, so it must first drop whatever comes after that.
        ids = [entry["id"] async for message in shown() for entry in stored(message)] if self._has else []
        staying = set(ids)
        kept = [id for id in self._has if id in staying]
        same = sum(takewhile(bool, map(eq, kept, ids)))
        if same < len(kept):
            yield _snapshot(self._entries(shown, load, ()), limit=same)
        yield _snapshot(self._entries(shown, load, [id for id in had if id.endswith(REASONING)]))

    async def _entries(self, shown: Messages, load: Load, stale: Sequence[str]) -> AsyncIterator[list[Chunk]]:
        self._has, self._made = [], set()
        async for message in shown():
            entries = stored(await load(message))
            self._has += [entry["id"] for entry in entries]
            self._made = {entry["id"] for entry in entries} if message.status == "streaming" else set()
            yield entries
        # The client keeps its reasoning unless a snapshot has some, so that can only be emptied.
        if stale and not any(id.endswith(REASONING) for id in self._has):
            self._has.append(stale[0])
            yield [{"id": stale[0], "role": "reasoning", "content": ""}]

    def write(self, pieces: Iterable[Piece]) -> list[Chunk]:
        chunks: list[Chunk] = []
        for message, parts, status in pieces:
            for part in parts if message.role != "context" else ():
                chunks += self._part(message, part)
            if status != "streaming":
                chunks += self._end_prose()
                self._made = set()
        return chunks

    def end(self, update: Update) -> list[Chunk]:
        chunks, ending = self._end_prose(), update.ending
        interrupts = [
            *(_interrupt(question, own_call=True) for question in update.approvals),
            *(_interrupt(question, own_call=False) for question in update.questions),
        ]
        outcome: dict[str, Any] = {"type": "success"}
        if interrupts:
            outcome = {"type": "interrupt", "interrupts": interrupts}
        elif ending and ending.state == "failed":
            return [*chunks, error(str(ending.reason), why_failed(ending))]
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
            self._made.add(message.id)
            call = {"toolCallId": part.id}
            return [
                *self._end_prose(),
                {"type": "TOOL_CALL_START", **call, "toolCallName": part.name, "parentMessageId": message.id},
                {"type": "TOOL_CALL_ARGS", **call, "delta": dumps(part.arguments)},
                {"type": "TOOL_CALL_END", **call},
            ]
        if isinstance(part, ToolResult) and message.role == "tool":
            return [{"type": "TOOL_CALL_RESULT", "messageId": message.id, **_result(part)}]
        if event := _state_event(part):
            return [event]
        self._made.add(id := f"{message.id}~{len(self._made)}")
        return [{"type": "ACTIVITY_SNAPSHOT", "messageId": id, **_activity(part)}]

    def _start_prose(self, id: str, part: Text | Reasoning) -> list[Chunk]:
        self._prose_id = id
        self._made.add(id)
        if isinstance(part, Text):
            return [{"type": "TEXT_MESSAGE_START", "messageId": id, "role": "assistant"}]
        return [
            {"type": "REASONING_START", "messageId": id},
            {"type": "REASONING_MESSAGE_START", "messageId": id, "role": "reasoning"},
        ]

    def _end_prose(self) -> list[Chunk]:
        id, self._prose_id = self._prose_id, ""
        kinds = (
            ("REASONING_MESSAGE_END", "REASONING_END") if id.endswith(REASONING) else ("TEXT_MESSAGE_END",)
        )
        return [{"type": kind, "messageId": id} for kind in kinds if id]


async def _snapshot(messages: AsyncIterator[list[Chunk]], limit: int = sys.maxsize) -> Fragments:
    """Without the metadata, the client would keep the activities of a message that was taken back."""
    owned = {"authoritativeActivityTypes": ["runwire.file", "runwire.source", "runwire.data"]}
    yield b'{"type":"MESSAGES_SNAPSHOT","metadata":%b,"messages":[' % encode({"@ag-ui/client": owned})
    count = 0
    while count < limit and (entries := await anext(messages, None)) is not None:
        if entries:
            yield (b"," if count else b"") + encode(entries[: limit - count])[1:-1]
        count += len(entries)
        entries.clear()
    yield b"]}"
