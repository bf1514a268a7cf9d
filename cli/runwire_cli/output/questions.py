"""How an open question is put to a person."""

import shlex
from typing import Any

import msgspec

from runwire import Question, Run, RunwireError, ToolCall
from runwire_cli.output.diffs import diff_lines
from runwire_protocol.content.values import as_text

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


def grant_of(question: Question) -> str:
    """What follows "always allow": the asker's own words for what that grants, if it gave any."""
    words = question.data.get("always_allow") if isinstance(question.data, dict) else None
    return f' (to the agent: "{words}")' if words and isinstance(words, str) else ""


def other_ways(question: Question) -> str:
    """The flags that an approval takes, if any."""
    ways = [f"--remember to always allow it{grant_of(question)}"] * question.rememberable
    ways += ["--arguments JSON to change the call"] * question.editable
    return f"to yes, add {', or '.join(ways)}" if ways else ""


def diff_block(question: Question) -> str:
    """The diff as whole lines, indented so that none can pass for a speaker or a note."""
    return "".join(f"  {line}\n" for line in diff_lines(question))


def parse_arguments(typed: str) -> dict[str, Any]:
    try:
        return msgspec.json.decode(typed, type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        advice = 'The arguments must be a JSON object, such as {"amount": 10}.'
        raise RunwireError("invalid", f"{advice} {error}.") from None


def what_fits(question: Question) -> str:
    return " or ".join(map(spelling, question.choices or ["any text"]))


def spelling(value: Any) -> str:
    return ("yes" if value else "no") if isinstance(value, bool) else as_text(value)
