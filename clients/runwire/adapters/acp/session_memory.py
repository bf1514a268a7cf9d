"""Tracks what an ACP session remembers of a transcript, to tell whether the next turn can use the session.

The session may remember far more than a turn should read. So only the messages since its last prompt are
compared. For all before them, the agent's checkpoint stands in: an edit or a deletion there rolls it back.
"""

from runwire.adapters.acp.prompts import is_prompt
from runwire.adapters.acp.usage import SessionUsage
from runwire.adapters.formats.content import calls_of
from runwire.agents.turn import Turn, history_end
from runwire_protocol.messages.bounds import HistoryBound
from runwire_protocol.state import Message

_FIRST_READ_MESSAGES = 16


class SessionMemory:
    """Records which messages an ACP session saw last, and the text and tool calls of its last answer."""

    def __init__(self, session_id: str) -> None:
        self.session_id = session_id
        self.usage = SessionUsage()
        self._turn_id = ""
        self._answered_id = ""
        self._seen_ids: set[str] = set()
        self._answer_text = ""
        self._answer_call_ids: list[str] = []

    async def record_turn(self, turn: Turn, seen: list[Message], text: str, call_ids: list[str]) -> None:
        """Record that the session has `seen` these messages, and has answered with `text` and these calls."""
        self._turn_id = turn.id
        self._answered_id = turn.message_id
        self._seen_ids = {message.id for message in seen}
        self._answer_text = _without_white_space(text)
        self._answer_call_ids = call_ids
        await turn.save_checkpoint(turn.id)

    async def latest_messages(self, turn: Turn) -> list[Message]:
        """Return the history from the message last answered, or nothing if what came before has changed."""
        count = _FIRST_READ_MESSAGES
        while turn.checkpoint == self._turn_id:
            history = await history_end(turn, HistoryBound(last=count))
            ids = [message.id for message in history]
            if self._answered_id in ids:
                return history[ids.index(self._answered_id) :]
            if len(history) <= count:
                break
            count *= 4
        return []

    def to_answer(self, latest: list[Message]) -> list[Message]:
        """Return the new messages for the session, or nothing if an answer in `latest` is not its own."""
        unseen = [message for message in latest if message.id not in self._seen_ids]
        answers = [message for message in unseen if message.role == "assistant"]
        text = _without_white_space("".join(answer.text for answer in answers))
        call_ids = [call.id for answer in answers for call in calls_of(answer)]
        is_own_answer = (text, call_ids) == (self._answer_text, self._answer_call_ids)
        return list(filter(is_prompt, unseen)) if is_own_answer else []


def _without_white_space(text: str) -> str:
    """Remove all white space. Answers are compared in this form because `history()` leaves out blank text."""
    return "".join(text.split())
