"""Which tool calls an AG-UI client is shown, and when.

A page runs any call of one of its tools that it sees without a result. So such a call is *withheld*: it comes
as events only to the one stream that claims it, and to the others in a snapshot, once it has its result.
A call of a tool that the page has not named is given like any other. If its agent then hands it to a screen,
a snapshot marks it for the stream that claims it, and removes it for the others.

A draft is shown as a call that has not ended. It has the id that its call will have, so the call usually just
ends it. Where it cannot, a snapshot removes it first, since the end of a call is a page's cue to run it.
"""

import re
from collections.abc import Container, Iterable
from typing import NamedTuple

from runwire import CallDraft, RunState, ToolCall, ToolResult
from runwire.internal import MessageUpdate
from runwire_broker.gateway.front_ends.ag_ui.messages import CLAIMED
from runwire_broker.gateway.front_ends.chunks import Chunk, without_nulls
from runwire_broker.gateway.http.replies import dumps

_STRING_OR_SPACE = re.compile(r'("[^"\\]*(?:\\.[^"\\]*)*"?)|\s+')


class PlacedCall(NamedTuple):
    """A tool call, and the id of the message that has it."""

    message_id: str
    call: ToolCall


class ShownCalls:
    """The calls of one stream. `tools` names the client's own, and `claimed` has the ids of those it runs."""

    def __init__(self, tools: Container[str], claimed: Iterable[str]) -> None:
        self._tools = tools
        self.claimed = set(claimed)
        self.withheld: dict[str, PlacedCall] = {}
        """The calls that the client must not see yet, by id."""
        self.hidden: set[str] = set()
        """The ids of the calls that a snapshot must leave out."""
        self.by_snapshot: set[str] = set()
        """The ids of the calls whose results must come in a snapshot, not as events."""
        self.drafts: dict[str, str] = {}
        """The arguments so far of each call that has been started and not ended, by id."""

    def observe(self, updates: Iterable[MessageUpdate], state: RunState | None) -> bool:
        """Decide which calls to withhold, before `updates` are written. Return whether one is out already."""
        for_screens = {call.id for call in state.calls if call.client} if state else set()
        for message, parts, _ in updates:
            for part in parts:
                if isinstance(part, ToolCall) and (part.name in self._tools or part.id in for_screens):
                    self.withheld[str(part.id)] = PlacedCall(message.id, part)
                    self.by_snapshot.add(str(part.id))
                elif isinstance(part, ToolResult):
                    self.withheld.pop(str(part.call_id), None)
        is_too_late = not for_screens <= self.by_snapshot
        if state:
            finished = {entry.call_id for entry in state.pending}
            self.claimed &= for_screens
            self.hidden = (self.withheld.keys() | for_screens) - finished - self.claimed
            self.by_snapshot |= self.hidden
        return is_too_late

    def win(self, ids: Iterable[str]) -> None:
        """Note that the client is to run these calls, so that a snapshot marks those that it has already."""
        given = {id for id in ids if id not in self.withheld}
        self.claimed |= given
        self.hidden -= given

    def has_dead_drafts(self, state: RunState) -> bool:
        """Return whether the client has a draft that will not become a call of its own."""
        alive = {draft.id for draft in state.call_drafts}
        alive |= {call.id for call in state.calls if not (call.client and call.claimed)}
        return not self.drafts.keys() <= alive

    def draft(self, draft: CallDraft, parent_id: str | None) -> list[Chunk]:
        """Return the events for what is new in a draft."""
        chunks = [] if draft.id in self.drafts else [_start(draft.id, draft.name, parent_id)]
        chunks += _arguments(draft.id, draft.text[len(self.drafts.get(draft.id, "")) :])
        self.drafts[draft.id] = draft.text
        return chunks

    def rest_of(self, call: ToolCall) -> str | None:
        """Return the text that completes what the client has of a call's arguments, or None if none does."""
        given = _STRING_OR_SPACE.sub(r"\1", self.drafts.get(str(call.id), ""))
        whole = dumps(call.arguments)
        return whole[len(given) :] if whole.startswith(given) else None

    def call(self, call: ToolCall, parent_id: str | None, *, is_claimed: bool = False) -> list[Chunk]:
        """Return the events for a call, or for the rest of it if the client has its draft."""
        id = str(call.id)
        chunks = [] if id in self.drafts else [_start(id, call.name, parent_id)]
        chunks += _arguments(id, self.rest_of(call) or "")
        self.drafts.pop(id, None)
        end = without_nulls(type="TOOL_CALL_END", toolCallId=id, metadata=CLAIMED if is_claimed else None)
        return [*chunks, end]

    def end_drafts(self) -> list[Chunk]:
        """Return the events that end all drafts, which a snapshot must have removed."""
        chunks = [{"type": "TOOL_CALL_END", "toolCallId": id} for id in self.drafts]
        self.drafts.clear()
        return chunks


def _start(id: str, name: str, parent_id: str | None) -> Chunk:
    return without_nulls(type="TOOL_CALL_START", toolCallId=id, toolCallName=name, parentMessageId=parent_id)


def _arguments(id: str, text: str) -> list[Chunk]:
    return [{"type": "TOOL_CALL_ARGS", "toolCallId": id, "delta": text}] if text else []
