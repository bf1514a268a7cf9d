"""What an agent keeps in a run for its later turns: checkpoints, and summaries of its history.

Both are stored in the transcript's last gap, so an edit rolls them back, and a version brings them with it.
"""

from runwire_actors.records import keys
from runwire_actors.records.messages import Summary
from runwire_actors.records.types import MessagePlace, TurnRecord
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.state.run_store import RunStore
from runwire_actors.rules.run.transcript import messages, places
from runwire_protocol.content.parts import Text
from runwire_protocol.errors import RunwireError
from runwire_protocol.state import Message
from runwire_protocol.wire import pack
from runwire_protocol.worker_commands import Compact, SaveCheckpoint

SUMMARY_SUFFIX = "~summary"
"""A summary's id is that of the last message that it covers, and this. So it can be a `through` too."""


def save_checkpoint(run: LoadedRun, turn: TurnRecord, checkpoint: SaveCheckpoint) -> None:
    """Store an agent's checkpoint. A silent turn has no place in the transcript, so its checkpoint is not."""
    if turn.silent:
        return
    run.check_size("The checkpoint", len(pack(checkpoint.value)))
    run.put(keys.checkpoint(turn.agent, places.last_gap(run) + 1), checkpoint.value)
    run.head.checkpointed = tuple(dict.fromkeys((*run.head.checkpointed, turn.agent)))


async def read_through(store: RunStore, through: str) -> MessagePlace | None:
    id = through.removesuffix(SUMMARY_SUFFIX)
    index = await store.transcript.index(id)
    return MessagePlace(id, index.ordinal) if index else None


def compact(run: LoadedRun, turn: TurnRecord, command: Compact, through: MessagePlace | None) -> None:
    """Store a summary, which the agent's history then has in place of everything through one message."""
    if through is None or through.id in run.replica.tails:
        raise RunwireError("not_found", f"The transcript has no finished message {command.through!r}.")
    if not command.summary.strip():
        raise RunwireError("invalid", "A summary needs some text.")
    if turn.silent and turn.erasures != run.head.erasures:
        raise RunwireError(
            "invalid", "Messages were erased during this silent turn, so its summary is not kept."
        )
    text = Text(command.summary)
    run.check_size("The summary", messages.size_of(text))
    message = Message(through.id + SUMMARY_SUFFIX, "context", (text,), created_at=run.now.wall)
    run.put(keys.summary(turn.agent, places.last_gap(run) + 1), Summary(message, through.ordinal))
    run.head.summarized = tuple(dict.fromkeys((*run.head.summarized, turn.agent)))
