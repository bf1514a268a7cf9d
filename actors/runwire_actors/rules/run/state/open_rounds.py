"""Finding the tool rounds that a point of the transcript would split: their results come after it."""

from runwire_actors.records.paths import point_of
from runwire_actors.rules.run.state.stored_transcript import StoredTranscript
from runwire_protocol.messages.calls import calls_in, results_in
from runwire_protocol.state import Message


def is_answerable(message: Message) -> bool:
    """Whether a message is a user's that this run's agents answer, and not an aside for a child."""
    return message.role == "user" and not message.to_run_id


async def open_after(transcript: StoredTranscript, ordinal: int) -> tuple[set[str], list[int]]:
    """Find the calls that have no result up to a message, and the ordinals of their rounds' messages so far.

    No round goes on past a user's message, so nothing before the last one is read.
    """
    result_at: dict[str, int] = {}
    open_calls: set[str] = set()
    ordinals = []
    async for at, message, _ in transcript.messages(last=point_of(ordinal), backwards=True):
        if is_answerable(message):
            break
        result_at |= dict.fromkeys(results_in(message), at)
        calls = calls_in(message)
        if unanswered := calls - result_at.keys():
            open_calls |= unanswered
            ordinals += [at, *(result_at[id] for id in calls - unanswered)]
    return open_calls, ordinals
