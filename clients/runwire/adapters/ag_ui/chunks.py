"""Rewrites AG-UI's chunk events as the start, content and end events for which they are a shorthand.

A chunk may leave out its id and its sub-agent, and nothing marks the last one. The agent and each of its
sub-agents have at most one series of chunks open, which their next event of another kind ends.
"""

from typing import NamedTuple
from uuid import uuid4

from ag_ui import core

from runwire.adapters.upstream import MalformedStream

_Chunk = core.TextMessageChunkEvent | core.ReasoningMessageChunkEvent | core.ToolCallChunkEvent
_EndsNoSeries = (
    core.RawEvent
    | core.ReasoningEncryptedValueEvent
    | core.ActivitySnapshotEvent
    | core.ActivityDeltaEvent
    | core.RunErrorEvent
)


class _Series(NamedTuple):
    """The chunks of one message or call. `kind` is their class."""

    kind: type
    id: str


class ChunkExpander:
    """Takes one response's events in order, and gives them back without chunk events."""

    def __init__(self) -> None:
        self._open: dict[str | None, _Series] = {}
        """The open series by their sub-agents' ids. None stands for the agent itself."""

    def expand(self, event: core.Event) -> list[core.Event]:
        if isinstance(event, _Chunk):
            return self._expand_chunk(event)
        if not self._open or isinstance(event, _EndsNoSeries):
            return [event]
        if isinstance(event, core.RunFinishedEvent | core.MessagesSnapshotEvent):
            return [*(end for owner in list(self._open) for end in self._end(owner)), event]
        return [*self._end(getattr(event, "subagent_run_id", None)), event]

    def _expand_chunk(self, chunk: _Chunk) -> list[core.Event]:
        id = chunk.tool_call_id if isinstance(chunk, core.ToolCallChunkEvent) else chunk.message_id
        owner = chunk.subagent_run_id
        continued = {
            whose: series.id
            for whose, series in self._open.items()
            if series.kind is type(chunk) and id in (None, series.id) and owner in (None, whose)
        }
        if continued:
            return [_content(chunk, continued.get(owner) or next(iter(continued.values())))]
        ended = self._end(owner)
        series = self._open[owner] = _Series(type(chunk), id or str(uuid4()))
        return [*ended, _start(chunk, series.id), _content(chunk, series.id)]

    def _end(self, owner: str | None) -> list[core.Event]:
        match self._open.pop(owner, None):
            case (core.ToolCallChunkEvent, id):
                return [core.ToolCallEndEvent(tool_call_id=id)]
            case (core.TextMessageChunkEvent, id):
                return [core.TextMessageEndEvent(message_id=id)]
            case (core.ReasoningMessageChunkEvent, id):
                return [core.ReasoningMessageEndEvent(message_id=id)]
        return []


def _start(chunk: _Chunk, id: str) -> core.Event:
    owner = chunk.subagent_run_id
    if isinstance(chunk, core.TextMessageChunkEvent):
        return core.TextMessageStartEvent(message_id=id, role=chunk.role, subagent_run_id=owner)
    if isinstance(chunk, core.ReasoningMessageChunkEvent):
        return core.ReasoningMessageStartEvent(message_id=id, role="reasoning", subagent_run_id=owner)
    if not (chunk.tool_call_id and chunk.tool_call_name):
        raise MalformedStream("a tool call with an id and a name")
    return core.ToolCallStartEvent(
        tool_call_id=id,
        tool_call_name=chunk.tool_call_name,
        parent_message_id=chunk.parent_message_id,
        subagent_run_id=owner,
    )


def _content(chunk: _Chunk, id: str) -> core.Event:
    delta = chunk.delta or ""
    if isinstance(chunk, core.TextMessageChunkEvent):
        return core.TextMessageContentEvent(message_id=id, delta=delta)
    if isinstance(chunk, core.ReasoningMessageChunkEvent):
        return core.ReasoningMessageContentEvent(message_id=id, delta=delta)
    return core.ToolCallArgsEvent(tool_call_id=id, delta=delta)
