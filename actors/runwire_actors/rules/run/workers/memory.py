"""What an agent keeps in a run for its later turns: checkpoints, and summaries of its history.

Both are stored in the transcript's last gap, so an edit rolls them back, and a version brings them with it.
"""

from functools import partial
from typing import NamedTuple

from runwire_actors.records import keys
from runwire_actors.records.messages import Summary
from runwire_actors.records.types import MessagePlace, TurnRecord
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.state.open_rounds import open_after
from runwire_actors.rules.run.state.run_store import RunStore
from runwire_actors.rules.run.transcript import messages, places
from runwire_protocol.content.parts import Text
from runwire_protocol.errors import RunwireError
from runwire_protocol.operations import Compact, SaveCheckpoint
from runwire_protocol.state import Message
from runwire_protocol.wire import pack

SUMMARY_SUFFIX = "~summary"
"""A summary's id is that of the last message that it covers, and this. So it can be a `through` too."""


async def read_last_checkpoint_key(store: RunStore, agent: str) -> str | None:
    found = await store.transcript.latest_record(partial(keys.checkpoint, agent))
    return found[0] if found else None


def save_checkpoint(
    run: LoadedRun, turn: TurnRecord, checkpoint: SaveCheckpoint, last_key: str | None
) -> None:
    """Store an agent's checkpoint. A silent turn has no place in the transcript, so its checkpoint is not."""
    if turn.silent:
        return
    run.check_size("The checkpoint", len(pack(checkpoint.value)))
    if checkpoint.overwrites and last_key:
        run.put(last_key, checkpoint.value)
    else:
        run.put(keys.checkpoint(turn.agent, places.open_last_gap(run) + 1), checkpoint.value)
    run.head.checkpointed = tuple(dict.fromkeys((*run.head.checkpointed, turn.agent)))
    if turn.is_paused != checkpoint.is_pause:
        turn.is_paused = checkpoint.is_pause
        run.save(turn)


class Coverage(NamedTuple):
    """The last message that a summary covers, and the ordinals of the earlier messages that it does not."""

    through: MessagePlace
    uncovered: tuple[int, ...]


async def read_coverage(store: RunStore, command: Compact) -> Coverage | None:
    """Find what a summary covers, or give None if `through` is not in the transcript.

    Two kinds of earlier message stay in the history: those that were not finished when the agent read it, and
    those of a round whose results come after `through`, since a result is of no use without its call.
    """
    transcript = store.transcript
    id = command.through
    if not await transcript.index(id):
        id = id.removesuffix(SUMMARY_SUFFIX)
    index = await transcript.index(id)
    if index is None:
        return None
    _, uncovered = await open_after(transcript, index.ordinal)
    for unread in (*command.unread, *store.run.replica.tails):
        if (earlier := await transcript.index(unread)) and earlier.ordinal < index.ordinal:
            uncovered.append(earlier.ordinal)
    return Coverage(MessagePlace(id, index.ordinal), tuple(sorted(set(uncovered))))


def compact(run: LoadedRun, turn: TurnRecord, command: Compact, coverage: Coverage | None) -> None:
    """Store a summary, which the agent's history then has in place of everything through one message."""
    if coverage is None or coverage.through.id in run.replica.tails:
        raise RunwireError("not_found", f"The transcript has no finished message {command.through!r}.")
    through, uncovered = coverage
    if not command.summary.strip():
        raise RunwireError("invalid", "A summary needs some text.")
    if turn.silent and turn.times_erased != run.head.times_erased:
        raise RunwireError(
            "invalid", "Messages were erased during this silent turn, so its summary is not kept."
        )
    text = Text(command.summary)
    run.check_size("The summary", messages.size_of(text))
    message = Message(through.id + SUMMARY_SUFFIX, "context", (text,), created_at=run.now.wall)
    run.put(
        keys.summary(turn.agent, places.open_last_gap(run) + 1), Summary(message, through.ordinal, uncovered)
    )
    run.head.summarized = tuple(dict.fromkeys((*run.head.summarized, turn.agent)))
