"""Finding the messages that a front end's id stands for, so that it works wherever a message's own id does.

Such an id names the edit of a user's message that is now in the transcript, or the whole answer to that.
"""

from msgspec import Struct

from runwire_actors.records import keys
from runwire_actors.records.messages import MessageIndex
from runwire_actors.records.paths import point_of
from runwire_actors.records.types import MessagePlace
from runwire_actors.rules.run.state.open_rounds import is_answerable
from runwire_actors.rules.run.state.stored_transcript import StoredTranscript
from runwire_protocol.messages.front_end_ids import ANSWER_SUFFIX, VERSION_MARK, front_end_id


class _Standing(Struct, frozen=True):
    """A message of the transcript, by its own id."""

    id: str
    index: MessageIndex


async def places(transcript: StoredTranscript, id: str) -> list[MessagePlace]:
    """The messages of the transcript that `id` stands for, in order: an answer's, or else one or none."""
    if found := await answer(transcript, id):
        return found
    standing = await _standing(transcript, id)
    return [MessagePlace(standing.id, standing.index.ordinal)] if standing else []


async def answer(transcript: StoredTranscript, id: str) -> list[MessagePlace]:
    """The agents' messages in the answer that `id` names. Empty for any other id."""
    if not id.endswith(ANSWER_SUFFIX) or await transcript.has(keys.index(id)):
        return []
    asked = await _standing(transcript, id.removesuffix(ANSWER_SUFFIX))
    found = []
    if asked and asked.index.prompt:
        async for ordinal, message, _ in transcript.messages(point_of(asked.index.ordinal) + 1):
            if is_answerable(message):
                break
            if message.role == "assistant":
                found.append(MessagePlace(message.id, ordinal))
    return found


async def _standing(transcript: StoredTranscript, id: str) -> _Standing | None:
    """Find the message `id` in the transcript, or a front end's edit that has taken its place."""
    if index := await transcript.index(id):
        return _Standing(id, index)
    prefix = keys.index(id + VERSION_MARK)
    async for key, _ in transcript.scan(prefix, prefix + keys.END):
        edit = key.removeprefix(keys.index(""))
        if front_end_id(edit) == id and (index := await transcript.index(edit)):
            return _Standing(edit, index)
    return None
