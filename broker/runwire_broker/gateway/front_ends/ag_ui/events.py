"""Writing the events of one AG-UI run, and keeping count of what the client then has.

Events can only add to a client's messages. For any other change the writer marks the client as *stale*, and
a snapshot of all the messages puts it right.
"""

import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from functools import partial
from itertools import takewhile
from operator import eq
from typing import Any, NamedTuple

from msgspec.json import encode
from msgspec.structs import replace

from runwire import Message, Part, Question, Reasoning, RunState, Text, ToolCall
from runwire_broker.gateway.front_ends.ag_ui.calls import ShownCalls
from runwire_broker.gateway.front_ends.ag_ui.messages import (
    OWN_KEY,
    REASONING_SUFFIX,
    activity,
    ending_metadata,
    is_replaceable,
    metadata_of,
    prose_id,
    result_entries,
    snapshot_entries,
    state_event,
)
from runwire_broker.gateway.front_ends.chunks import Chunk, Chunks, Fragments, failure_message, without_nulls
from runwire_broker.gateway.front_ends.following import AnswerUpdate, call_id
from runwire_protocol.plain_json import plain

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


class AgUiClient(NamedTuple):
    """What a request tells of the client that made it."""

    is_legacy: bool
    """Whether it is older than AG-UI 1.0, and so throws at what that added."""
    tools: frozenset[str]
    """The names of the tools that it can run."""
    has_posted: bool = False
    """Whether it sent or resumed, and is not just watching."""
    message_ids: Sequence[str] = ()
    claimed: Sequence[str] = ()
    """The ids of the calls that an earlier stream has claimed for it."""
    left_out: dict[str, list[str]] = {}
    """The names of its `tools`, and the keys of its `metadata`, that its send could not carry."""


def error(code: str, message: str) -> Chunk:
    """Return the event that ends an AG-UI run with an error."""
    return {"type": "RUN_ERROR", "code": code, "message": message}


def _interrupt(question: Question, *, own_call: bool) -> Chunk:
    """Translate an open question into an interrupt. `own_call` marks an approval of the run's own call."""
    choices = {"enum": question.choices} if question.choices else None
    return without_nulls(
        id=question.id,
        reason="tool_call" if own_call else "confirmation" if question.call else "input_required",
        message=question.prompt,
        toolCallId=call_id(question) if own_call else None,
        responseSchema=_APPROVAL if question.call else choices,
        metadata={OWN_KEY: plain(question)},
    )


class AgUiEventWriter:
    """Turns the updates of one answer into the events of one AG-UI run."""

    def __init__(self, thread_id: str, run_id: str, client: AgUiClient) -> None:
        self.client = client
        self.calls = ShownCalls(client.tools, client.claimed)
        self.is_stale = False
        """Whether the client's messages are wrong in a way that only a snapshot can mend."""
        self._is_untidy = False
        """Whether a call is in a message of its own, since its draft came before its real message."""
        self._ids = {"threadId": thread_id, "runId": run_id}
        self._roles = dict.fromkeys(client.message_ids, "")
        """The client's messages in order: the role of each that this writer has given it, by id."""
        self._metadata: dict[str, dict[str, Any]] = {}
        """The `metadata` that the client has on the answer's messages, by id."""
        self._streaming: Message | None = None
        self._activities = 0
        """How many activities that cannot be replaced the streaming message has so far."""
        self._prose_id = ""
        """The id of the AG-UI message of text or reasoning that has been started and not ended, if any."""

    def start(self) -> list[Chunk]:
        metadata = {OWN_KEY: {"leftOut": self.client.left_out}} if self.client.left_out else None
        return [without_nulls(type="RUN_STARTED", **self._ids, metadata=metadata)]

    async def snapshots(self, shown: Messages, load: Load) -> Chunks:
        """Yield the events that replace the client's messages with `shown`. The last may be streaming."""
        yield self._end_prose()
        self.is_stale = self._is_untidy = False
        had = self._roles
        # The client appends the messages that it lacks. So if it lacks one in the middle, a first snapshot
        # makes it drop all that it has after that place.
        ids = [entry["id"] async for message in shown() for entry in self._entries_of(message)] if had else []
        staying = set(ids)
        kept = [id for id in had if id in staying]
        in_place = sum(takewhile(bool, map(eq, kept, ids)))
        if in_place < len(kept):
            yield _snapshot(self._entries(shown, load, {}), limit=in_place)
        yield _snapshot(self._entries(shown, load, had))
        yield self.calls.end_drafts()

    def _entries_of(self, message: Message) -> list[Chunk]:
        calls = self.calls
        hidden = calls.hidden | calls.drafts.keys()
        return snapshot_entries(
            message, is_legacy=self.client.is_legacy, hidden=hidden, claimed=calls.claimed
        )

    async def _entries(self, shown: Messages, load: Load, had: dict[str, str]) -> AsyncIterator[list[Chunk]]:
        """Yield the AG-UI messages for each of `shown`, and record that they replace those in `had`."""
        self._roles = {}
        async for message in shown():
            entries = self._entries_of(await load(message))
            self._record(message, entries)
            yield entries
        # The client keeps its reasoning if a snapshot has none, so stale reasoning is sent again, empty.
        # Before 1.0 the same goes for activities.
        reasoning = next((id for id in had if id.endswith(REASONING_SUFFIX)), None)
        if reasoning and "reasoning" not in self._roles.values():
            self._roles[reasoning] = "reasoning"
            yield [{"id": reasoning, "role": "reasoning", "content": ""}]
        removed = next((id for id, role in had.items() if role == "activity"), None)
        if removed and self.client.is_legacy and "activity" not in self._roles.values():
            self._roles[removed] = "activity"
            yield [{"id": removed, "role": "activity", "activityType": "runwire.removed", "content": {}}]

    def _record(self, message: Message, entries: list[Chunk]) -> None:
        """Note that a snapshot has given the client `entries` for a message."""
        self._roles |= {entry["id"]: entry["role"] for entry in entries}
        if message.role == "user":
            self._metadata.clear()
        elif message.id in self._roles and (metadata := metadata_of(message)):
            self._metadata[message.id] = metadata
        self._streaming = replace(message, parts=()) if message.status == "streaming" else None
        activities = [entry for entry in entries if entry["role"] == "activity"] if self._streaming else []
        self._activities = sum("id" not in entry["content"] for entry in activities)
        left_out = self.calls.drafts.keys() - self.calls.hidden
        self.is_stale |= any(isinstance(part, ToolCall) and part.id in left_out for part in message.parts)

    def write(self, update: AnswerUpdate) -> list[Chunk]:
        """Return the events for what is new in an answer's messages."""
        chunks: list[Chunk] = []
        for message, data in update.revisions:
            chunks += [chunk for part in data for chunk in self._part(message, part)]
            chunks += self._annotate(message)
        for message, parts, status in update.messages:
            if message.role == "tool":
                chunks += self._result(replace(message, parts=parts))
            elif message.role != "context":
                chunks += [chunk for part in parts for chunk in self._part(message, part)]
                chunks += self._annotate(message)
            self._streaming = message if status == "streaming" else None
            if not self._streaming:
                chunks += self._end_prose()
                self._activities = 0
        return chunks

    def check(self, update: AnswerUpdate, won: Sequence[str], *, is_last: bool) -> None:
        """Mark the client as stale if events cannot give it `update` and the calls that it has `won`."""
        assert update.state
        calls = self.calls
        self.is_stale |= calls.has_dead_drafts(update.state)
        self.is_stale |= any(
            id in calls.claimed or calls.rest_of(calls.withheld[id].call) is None for id in won
        )
        if is_last:
            self.is_stale |= bool(calls.drafts.keys() - set(won) or ending_metadata(update.ending))
            self.is_stale |= self._is_untidy and not won

    def write_drafts(self, state: RunState) -> list[Chunk]:
        """Return the events for what is new in the drafts of calls."""
        chunks: list[Chunk] = []
        parent = self._streaming
        for draft in state.call_drafts:
            if parent and parent.turn_id != draft.turn_id:
                continue
            if draft.name in self.client.tools:
                # If the stream broke here, the page would run any draft whose arguments it can parse.
                draft = replace(draft, text=draft.text.rstrip("} \t\r\n"))
                if not (draft.text and self.client.has_posted):
                    continue
            if draft.id not in self.calls.drafts:
                chunks += self._end_prose()
                self._roles[parent.id if parent else draft.id] = "assistant"
                self._is_untidy |= not parent
            chunks += self.calls.draft(draft, parent.id if parent else None)
        return chunks

    def write_won(self, won: Sequence[str]) -> list[Chunk]:
        """Return the events for the calls that the client is to run."""
        chunks = self._end_prose()
        for id in (id for id in won if id not in self.calls.claimed):
            message_id, call = self.calls.withheld[id]
            # CopilotKit runs only the calls of messages that it did not have when its request began.
            parent_id = None if message_id in self.client.message_ids else message_id
            chunks += self.calls.call(call, parent_id, is_claimed=True)
        return chunks

    def end(self, update: AnswerUpdate, won: Sequence[str] = ()) -> list[Chunk]:
        """Return the events that end the AG-UI run: with interrupts, an error, a cancellation or success."""
        chunks = [*self.write_won(won), *self.calls.end_drafts()]
        ending = update.ending
        interrupts = [
            *(_interrupt(question, own_call=True) for question in update.approvals),
            *(_interrupt(question, own_call=False) for question in update.questions),
        ]
        outcome: dict[str, Any] | None = {"type": "success"}
        if interrupts:
            outcome = {"type": "interrupt", "interrupts": interrupts}
        elif ending and ending.state == "failed":
            return [*chunks, error(str(ending.reason), failure_message(ending))]
        elif ending and ending.state != "completed":
            outcome = None if self.client.is_legacy else {"type": "cancelled"}
        elif won and not self.client.is_legacy:
            outcome = {"type": "success", "pendingToolCallIds": won}
        finished = without_nulls(outcome=outcome, metadata=ending_metadata(ending))
        return [*chunks, {"type": "RUN_FINISHED", **self._ids, **finished}]

    def _part(self, message: Message, part: Part) -> list[Chunk]:
        if isinstance(part, Text | Reasoning):
            id = prose_id(message, part)
            chunks = [] if id == self._prose_id else self._end_prose() + self._start_prose(id, part)
            kind = "TEXT_MESSAGE_CONTENT" if isinstance(part, Text) else "REASONING_MESSAGE_CONTENT"
            return [*chunks, {"type": kind, "messageId": id, "delta": part.text}]
        if isinstance(part, ToolCall):
            if part.id in self.calls.by_snapshot:
                return []
            self.is_stale |= self.calls.rest_of(part) is None
            if part.id not in self.calls.drafts:
                self._roles[message.id] = "assistant"
            return [*self._end_prose(), *self.calls.call(part, message.id)]
        if event := state_event(part):
            return [event]
        entry = activity(message, part, self._activities)
        self._activities += not is_replaceable(part)
        return [self._event_for("ACTIVITY_SNAPSHOT", entry)]

    def _result(self, message: Message) -> list[Chunk]:
        result, *files = result_entries(message, is_legacy=self.client.is_legacy)
        if result["toolCallId"] in self.calls.by_snapshot or message.id in self._roles:
            self.is_stale = True
            return []
        activities = map(partial(self._event_for, "ACTIVITY_SNAPSHOT"), files)
        return [self._event_for("TOOL_CALL_RESULT", result), *activities]

    def _event_for(self, type: str, entry: Chunk) -> Chunk:
        """Return the event that adds or replaces a whole AG-UI message."""
        self._roles[entry["id"]] = entry["role"]
        return {"type": type, "messageId": entry["id"]} | {
            name: value
            for name, value in entry.items()
            if name != "id" and (name, value) != ("role", "activity")
        }

    def _annotate(self, message: Message) -> list[Chunk]:
        """Return the events for a change in a message's annotations. They are merged, so none can delete."""
        had = self._metadata.get(message.id, {})
        if not (had or message.annotations) or message.id not in self._roles:
            return []
        metadata = self._metadata[message.id] = metadata_of(message) or {}
        self.is_stale |= not had.keys() <= metadata.keys()
        if metadata == had:
            return []
        chunks = (
            []
            if self._prose_id == message.id
            else self._end_prose() + self._start_prose(message.id, Text(""))
        )
        return [*chunks, *(end | {"metadata": metadata} for end in self._end_prose())]

    def _start_prose(self, id: str, part: Text | Reasoning) -> list[Chunk]:
        self._prose_id = id
        self._roles[id] = "assistant" if isinstance(part, Text) else "reasoning"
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
