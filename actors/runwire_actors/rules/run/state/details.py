"""A message's details: its annotations, its ending, the questions closed after it, and its version's number.

Details change after a message is finished, and some depend on which version follows it. So they are small
records of their own around the message, and are joined to it when it is read.
"""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from runwire_protocol.limits import Limits
from runwire_protocol.state import ClosedQuestion, Message
from runwire_protocol.wire import pack

SHOWN_QUESTIONS = 50
QUESTIONS_SHARE = 32
"""The closed questions that views get with one message take at most one part in this many of a snapshot."""

_NO_DETAILS = Message("", "")


def _details_of(message: Message) -> dict[str, Any]:
    names = "annotations", "ending", "questions", "version", "version_count"
    return {name: getattr(message, name) for name in names}


def with_details(message: Message, source: Message) -> Message:
    """Give `message` with the details of `source`, another copy of it."""
    return replace(message, **_details_of(source))


def without_details(message: Message) -> Message:
    return with_details(message, _NO_DETAILS)


def shown_questions(questions: Sequence[ClosedQuestion], limits: Limits) -> tuple[ClosedQuestion, ...]:
    """The latest of a message's closed questions, as many as views get."""
    room = limits.snapshot_bytes // QUESTIONS_SHARE
    shown = []
    for question in reversed(questions[-SHOWN_QUESTIONS:]):
        room -= len(pack(question))
        if room < 0:
            break
        shown.append(question)
    return tuple(reversed(shown))


def for_views(message: Message, limits: Limits) -> Message:
    """Give a message with only as many closed questions as views get."""
    if not message.questions:
        return message
    return replace(message, questions=shown_questions(message.questions, limits))
