"""How an open question is put to a person."""

import shlex
from typing import Any

from runwire import Question, Run
from runwire_protocol.values import as_text


def asking(question: Question) -> str:
    if call := question.call:
        return f"approval {question.id}: {call.name} {as_text(call.arguments)}"
    return f"question {question.id}: {question.prompt}"


def how_to_answer(run: Run, question: Question) -> str:
    space = "" if run._space == "default" else f" --space {shlex.quote(run._space)}"
    return f"answer with `runwire answer{space} {run.id} {question.id} VALUE`: {what_fits(question)}"


def what_fits(question: Question) -> str:
    return " or ".join(map(spelling, question.choices or ["any text"]))


def spelling(value: Any) -> str:
    return ("yes" if value else "no") if isinstance(value, bool) else as_text(value)
