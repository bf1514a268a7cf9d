"""Tracks what an ACP session remembers of a transcript, to tell whether the next turn can use the session."""

from runwire.adapters.formats.content import calls_of
from runwire_protocol.state import Message


class SessionMemory:
    """Records which messages an ACP session has seen, and the text and tool calls of its last answer."""

    def __init__(self, session_id: str) -> None:
        self.session_id = session_id
        self._seen_ids: set[str] = set()
        self._answer_text = ""
        self._answer_call_ids: list[str] = []

    def record_turn(self, history: list[Message], text: str, call_ids: list[str]) -> None:
        """Record that the session has seen `history`, and has answered it with `text` and these calls."""
        self._seen_ids = {message.id for message in history}
        self._answer_text = _without_white_space(text)
        self._answer_call_ids = call_ids

    def matches(self, history: list[Message]) -> bool:
        """Whether the session can go on with `history`.

        It can if every message that it has seen is still there, the only answer since then is its own, and
        there is something new to answer.
        """
        unseen = [message for message in history if message.id not in self._seen_ids]
        answers = [message for message in unseen if message.role == "assistant"]
        return (
            self._seen_ids <= {message.id for message in history}
            and _without_white_space("".join(answer.text for answer in answers)) == self._answer_text
            and [call.id for answer in answers for call in calls_of(answer)] == self._answer_call_ids
            and any(self.split_unseen(history))
        )

    def split_unseen(self, history: list[Message]) -> tuple[list[Message], list[Message]]:
        """Split what the session has not seen into past messages to recap, and messages for it to answer."""
        if not self._seen_ids:
            start = _start_of_unanswered(history)
            return history[:start], history[start:]
        return [], [
            message for message in history if _is_prompt(message) and message.id not in self._seen_ids
        ]


def _start_of_unanswered(history: list[Message]) -> int:
    """Return the index in `history` of the first message that a new session has to answer.

    That is the last user message, if only `context` messages follow it. Otherwise it is the index after the
    last answer or tool result.
    """
    start = len(history)
    while start and _is_prompt(history[start - 1]):
        start -= 1
        if history[start].role == "user":
            break
    return start


def _is_prompt(message: Message) -> bool:
    """Whether a message is addressed to the agent, and so is neither its answer nor a tool's result."""
    return message.role not in ("assistant", "tool")


def _without_white_space(text: str) -> str:
    """Remove all white space. Answers are compared in this form because `history()` leaves out blank text."""
    return "".join(text.split())
