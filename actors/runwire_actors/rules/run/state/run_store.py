"""Reading what is stored for a run that is in memory, for the functions that gather a rule's facts."""

from functools import partial
from typing import Any

from runwire_actors.records import keys
from runwire_actors.records.messages import MessageIndex, PlacedMessage, Summary, WholeMessage
from runwire_actors.records.store import Reads
from runwire_actors.records.types import MessagePlace, RunHead, TurnRecord
from runwire_actors.rules.run.state import named_messages
from runwire_actors.rules.run.state.indexes import STEERING_ENTRIES
from runwire_actors.rules.run.state.loaded_run import Ancestors, LoadedRun
from runwire_actors.rules.run.state.run_records import EncodedWhole, RunRecords, read_head
from runwire_actors.rules.run.state.stored_transcript import StoredTranscript
from runwire_protocol.errors import RunwireError
from runwire_protocol.ids import parent_of
from runwire_protocol.state import Message


def no_such_message(run_id: str, id: str) -> RunwireError:
    return RunwireError("not_found", f"Run {run_id!r} has no message {id!r}.")


class RunStore(RunRecords):
    """Reads what is stored for the run `run`. Make a new one for each request."""

    transcript: StoredTranscript
    """The transcript as it was when the read started. A run that does not exist has none."""

    def __init__(self, reads: Reads, run: LoadedRun) -> None:
        super().__init__(reads, run.space, run.id)
        self.run = run
        if run.exists:
            self.transcript = StoredTranscript(reads, run.space, run.id, run.head)
        self.had_steering = bool(run.find(STEERING_ENTRIES))
        """Whether a `steer` message was waiting then. One that is taken later may not be on disk yet."""

    async def existing_index(self, id: str) -> MessageIndex:
        """Find where the message `id` is in the transcript, or raise `not_found`."""
        index = await self.transcript.index(id)
        if index is None:
            raise no_such_message(self.run_id, id)
        return index

    async def named_places(self, id: str) -> list[MessagePlace]:
        """Find the messages that `id`, which may be a front end's, stands for, or raise `not_found`."""
        found = await named_messages.places(self.transcript, id)
        if not found:
            raise no_such_message(self.run_id, id)
        return found

    async def whole_record(self, id: str, *, encoded: bool = False) -> WholeMessage | None:
        """Read a message's `WholeMessage`, unless it has none or is hidden. See `whole_message`."""
        if self.run.exists and not self.transcript.is_plain:
            index = await self.get(keys.index(id), MessageIndex)
            if index and not await self.transcript.holds(index.ordinal):
                return None
        whole: WholeMessage | None = await self.get(keys.whole(id), EncodedWhole if encoded else WholeMessage)
        return whole

    async def whole_message(self, id: str, *, encoded: bool = False) -> Message | None:
        """Find a message with nothing shortened, whether it is placed, streaming, pending or silent.

        It may lack its details. With `encoded`, stored tool outputs and data values are not decoded. That is
        for passing them on.
        """
        run = self.run
        if turn := self.turn_writing(id):
            return turn.message_with(run.buffers[turn.id].parts())
        if whole := await self.whole_record(id, encoded=encoded):
            return await self.with_files(whole)
        if id in run.entries:
            return run.entries[id].message
        if id in run.replica.messages:
            return run.replica.messages[id]
        index = await self.transcript.index(id)
        if index is None:
            return None
        place: PlacedMessage | None = await self.get(keys.place(index.ordinal), PlacedMessage)
        return place.message if place else None

    def turn_writing(self, id: str) -> TurnRecord | None:
        """The turn whose streaming message has this id. Such a message is in memory, and not in the store."""
        turns = self.run.turns.values()
        return next((turn for turn in turns if turn.open_message and turn.open_message.id == id), None)

    async def checkpoint(self, agent: str) -> Any:
        """Read the agent's last checkpoint in the transcript, or give None."""
        if agent not in self.run.head.checkpointed:
            return None
        return await self.transcript.latest(partial(keys.checkpoint, agent), Any)

    async def summary(self, agent: str) -> Summary | None:
        """Read the agent's last summary in the transcript, or give None."""
        if agent not in self.run.head.summarized:
            return None
        summary: Summary | None = await self.transcript.latest(partial(keys.summary, agent), Summary)
        return summary

    async def ancestors(self) -> Ancestors:
        """Read the heads of the runs above this one. They hold the tree's metadata and its approvals."""
        heads: list[RunHead] = []
        id = self.run.parent
        while id and (head := await read_head(self.reads, self.space, id)):
            heads.insert(0, head)
            id = parent_of(id)
        return tuple(heads)
