"""The window: the part of a run that views hold, which must fit in a snapshot of `snapshot_bytes`.

The broker keeps count of the encoded size of everything in the run's replica. The rules ask that count
whether more fits, how much of a large value to show, and which old messages must leave. Views never count:
they are told by events.

The newest message may take 40% of a snapshot, and everything that is not a message 45%. Older messages get
what those two leave of 85%. The last 15% is for the turns and the encoding.
"""

from collections.abc import Container
from itertools import islice
from typing import assert_never

from runwire_protocol import events as e
from runwire_protocol.content.parts import Data, File, Reasoning, Text
from runwire_protocol.errors import RunwireError
from runwire_protocol.limits import Limits
from runwire_protocol.replicas.apply import RunReplica
from runwire_protocol.state import Message
from runwire_protocol.wire import pack

MIN_ALLOWANCE_BYTES = 64
NON_MESSAGES_PERCENT = 45
CONTENT_PERCENT = 85


class SizeTable:
    """The size in bytes of each of some items, by id and oldest first, and the sum of the sizes."""

    def __init__(self) -> None:
        self.sizes: dict[str, int] = {}
        self.total = 0

    def put(self, id: str, size: int) -> None:
        self.total += size - self.sizes.get(id, 0)
        self.sizes[id] = size

    def remove(self, id: str) -> None:
        self.total -= self.sizes.pop(id, 0)


class SnapshotWindow:
    """Counts the bytes that one run's snapshot would take, and says what else fits."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._others_budget_bytes = limits.snapshot_bytes * NON_MESSAGES_PERCENT // 100
        self._content_budget_bytes = limits.snapshot_bytes * CONTENT_PERCENT // 100
        self._messages = SizeTable()
        self._others = SizeTable()
        """Pending entries, calls, questions, children, settings, and streaming messages' other parts."""
        self._prose_bytes = 0
        """The most that the prose of one streaming message can take, at four bytes a character."""
        self.overdue: set[str] = set()
        """The ids of the first messages, if they stay only because they are streaming."""

    def buffer_chars(self, agents: int) -> int:
        """How many characters of a message views keep, when a run has this many agents.

        It is few enough that all the agents can stream four-byte characters at once.
        """
        return min(self._limits.buffer_chars, self._limits.snapshot_bytes // 10 // agents)

    @property
    def room(self) -> int:
        """How many more bytes fit in the share for things that are not messages. It can be negative.

        The newest message never leaves the window. So if it is larger than a streaming message's prose may
        be, the excess is taken from this share.
        """
        newest = next(reversed(self._messages.sizes.values()), 0)
        beyond_prose = max(0, newest - self._prose_bytes)
        return self._others_budget_bytes - self._others.total - beyond_prose

    @property
    def room_for_kept(self) -> int:
        """How many bytes of earlier messages the `TranscriptCut` event of an edit can carry."""
        return self._content_budget_bytes - self._others.total - self._prose_bytes

    def allowance(self, items: int = 1) -> int:
        """How many bytes views may be shown of each of `items` new values. It shrinks as `room` does."""
        return max(MIN_ALLOWANCE_BYTES, min(self._limits.inline_bytes, self.room // (4 * items)))

    def check_room(self, what: str) -> None:
        """Raise `limit_reached` if there is no room left. `what` names the thing to be added."""
        if self.room <= 0:
            raise RunwireError(
                "limit_reached",
                f"Another {what} does not fit in snapshot_bytes, {self._limits.snapshot_bytes:,}.",
            )

    def reserve(self, pending: Message) -> None:
        """Count a pending entry that has more than text at the size that its message will have.

        Views get only the text with an entry. But one step can promote the whole queue, and all its
        messages must then fit.
        """
        if pending.annotations or any(isinstance(part, File | Data) for part in pending.parts):
            self._others.put(pending.id, len(pack(pending)))

    def overflow(self, streaming: Container[str]) -> tuple[str, ...]:
        """The ids of the oldest messages, which no longer fit. The newest stays.

        So does a `streaming` one, but only until it ends, since later messages may have left before it.
        """
        sizes = self._messages.sizes
        excess_count = len(sizes) - self._limits.snapshot_messages
        excess_bytes = self._messages.total + self._others.total - self._content_budget_bytes
        if excess_count <= 0 and excess_bytes <= 0 and not self.overdue:
            return ()
        overdue, self.overdue = self.overdue, set()
        ids = []
        for id, size in islice(sizes.items(), max(len(sizes) - 1, 0)):
            if excess_count <= 0 and excess_bytes <= 0 and id not in overdue:
                break
            if id in streaming:
                self.overdue.add(id)
            else:
                ids.append(id)
                excess_count -= 1
                excess_bytes -= size
        return tuple(ids)

    def weigh(self, event: e.RunEvent, replica: RunReplica) -> None:
        """Update the count for an event that `replica` has just applied. The commonest are matched first."""
        messages = self._messages
        others = self._others
        match event:
            case e.TurnChanged() | e.RunStopped() | e.ExchangeStarted() | e.QueueHeld() | e.UsageChanged():
                pass  # the share for the turns and the encoding covers these
            case e.ChildChanged(child):
                others.put(child.run_id, len(pack(child)))
            case e.ChildRemoved(id) | e.CallEnded(id) | e.QuestionClosed(id) | e.DraftEnded(id):
                others.remove(id)
            case e.MessageAdded(message):
                streaming = message.status == "streaming"
                messages.put(message.id, self._prose_bytes if streaming else len(pack(message)))
            case e.PartsAdded(id, parts):
                others.put(id, others.sizes.get(id, 0) + len(pack(parts)))
            case e.MessageEnded(id):
                others.remove(id)
                messages.put(id, len(pack(replica.messages[id])))
            case e.MessageRemoved(id):
                others.remove(id)
                messages.remove(id)
            case e.MessageAnnotated() | e.MessageAnswered() | e.QuestionsKept() | e.VersionsCounted():
                self._weigh_finished(event.message_id, replica)
            case e.DataReplaced(id) if id in replica.tails:
                parts = replica.message(id).parts
                others.put(id, len(pack([part for part in parts if not isinstance(part, Text | Reasoning)])))
            case e.DataReplaced(id):
                self._weigh_finished(id, replica)
            case e.CallDrafted(draft):
                others.put(draft.id, len(pack(draft)))
            case e.ArgumentsAppended(id, text):
                others.put(id, others.sizes[id] + len(text.encode()))
            case e.MessagesPaged(ids):
                for id in ids:
                    messages.remove(id)
            case e.TranscriptCut(_, kept):
                self._messages = SizeTable()
                for message in kept:
                    self._messages.put(message.id, len(pack(message)))
            case e.PendingAdded(item) | e.PendingEdited(item) | e.CallChanged(item) | e.QuestionOpened(item):
                others.put(item.id, len(pack(item)))
            case e.PendingRemoved(entry):
                others.remove(entry.id)
            case e.ToolsAllowed(tools):
                others.put("allowed tools", len(pack(tools)))
            case e.RunConfigured():
                others.put("", len(pack(event)))
                self._prose_bytes = 4 * event.buffer_chars
            case e.TextAppended():
                pass  # a streaming message is counted at its largest from the start
            case e.RunDeleted():
                pass
            case _:
                assert_never(event)

    def _weigh_finished(self, id: str, replica: RunReplica) -> None:
        if id in replica.messages and id not in replica.tails:
            self._messages.put(id, len(pack(replica.messages[id])))
