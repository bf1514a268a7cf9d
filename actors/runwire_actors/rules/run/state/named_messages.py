"""Finding the messages that a front end's id stands for, so that it works wherever a message's own id does.

Such an id names the edit of a user's message that is now in the transcript, or the whole answer to that.
Each function gives back as it is an id that stands for nothing else.
"""

from runwire_actors.records import keys
from runwire_actors.records.paths import point_of
from runwire_actors.rules.run.state.open_rounds import is_answerable
from runwire_actors.rules.run.state.stored_transcript import StoredTranscript
from runwire_protocol.messages.front_end_ids import ANSWER_SUFFIX, VERSION_MARK, front_end_id


async def first_id(transcript: StoredTranscript, id: str) -> str:
    """The own id of the first message that `id` stands for. Versions and pages go by that."""
    return (await _own_ids(transcript, id))[0]


async def last_id(transcript: StoredTranscript, id: str) -> str:
    """The own id of the last of an agent's messages that `id` stands for, which has the final words."""
    return (await _own_ids(transcript, id))[-1]


async def _own_ids(transcript: StoredTranscript, id: str) -> list[str]:
    return list((await answer(transcript, id)).values()) or [await _standing(transcript, id)]


async def answer(transcript: StoredTranscript, id: str) -> dict[int, str]:
    """The ids of the agents' messages in the answer that `id` names, by ordinal. Empty for any other id."""
    if not id.endswith(ANSWER_SUFFIX) or await transcript.has(keys.index(id)):
        return {}
    prompt = await transcript.index(await _standing(transcript, id.removesuffix(ANSWER_SUFFIX)))
    found: dict[int, str] = {}
    if prompt and prompt.prompt:
        async for ordinal, message, _ in transcript.messages(point_of(prompt.ordinal) + 1):
            if is_answerable(message):
                break
            if message.role == "assistant":
                found[ordinal] = message.id
    return found


async def _standing(transcript: StoredTranscript, id: str) -> str:
    """The id of a front end's edit of the message `id`, if that has taken its place in the transcript."""
    if await transcript.index(id):
        return id
    prefix = keys.index(id + VERSION_MARK)
    async for key, _ in transcript.scan(prefix, prefix + keys.END):
        edit = key.removeprefix(keys.index(""))
        if front_end_id(edit) == id and await transcript.index(edit):
            return edit
    return id
