"""How an open question is put to a person."""

import shlex
from typing import Any

from runwire import Question, Run, ToolCall
from runwire_protocol.values import as_text

LONG_CHARS = 200


def arguments_of(call: ToolCall) -> str:
    """The long ones come last, so that none hides a short one."""
    arguments = call.arguments
    if isinstance(arguments, dict):
        arguments = dict(sorted(arguments.items(), key=lambda each: max(len(as_text(each[1])), LONG_CHARS)))
    return as_text(arguments) + (
        f" … and {call.dropped_chars:,} more characters" if call.dropped_chars else ""
    )


def asking(question: Question) -> str:
    if call := question.call:
        return f"approval {question.id}: {call.name} {arguments_of(call)}"
    return f"question {question.id}: {question.prompt}"


def how_to_answer(run: Run, question: Question) -> str:
    space = "" if run._space == "default" else f" --space {shlex.quote(run._space)}"
    return f"answer with `runwire answer{space} {run.id} {question.id} VALUE`: {what_fits(question)}"


def what_fits(question: Question) -> str:
    return " or ".join(map(spelling, question.choices or ["any text"]))


def spelling(value: Any) -> str:
    return ("yes" if value else "no") if isinstance(value, bool) else as_text(value)
