"""Describes an open question or approval to a person, and parses the arguments that they type for a call."""

import shlex
from typing import Any

import msgspec

from runwire import Question, Run, RunwireError, ToolCall
from runwire.internal import space_of
from runwire_cli.output.diffs import diff_lines
from runwire_protocol.content.values import as_text

LONG_CHARS = 200
"""The length above which an argument or a question could push other text out of sight.

A longer argument is shown after the short ones. For a longer question, the terminal UI says how to scroll.
"""


def format_arguments(call: ToolCall) -> str:
    """Return a call's arguments as text. Long values come last, so that none hides a short one."""
    arguments = call.arguments
    if isinstance(arguments, dict):
        arguments = dict(sorted(arguments.items(), key=lambda each: max(len(as_text(each[1])), LONG_CHARS)))
    dropped = f" … and {call.dropped_chars:,} more characters" if call.dropped_chars else ""
    return as_text(arguments) + dropped


def describe_question(question: Question) -> str:
    """Return the question's id with its prompt, or for an approval with the tool and its arguments."""
    if call := question.call:
        return f"approval {question.id}: {call.name} {format_arguments(call)}"
    return f"question {question.id}: {question.prompt}"


def how_to_answer(run: Run, question: Question) -> str:
    """Return a hint with the `runwire answer` command for this question, and the values that it takes."""
    space = "" if space_of(run) == "default" else f" --space {shlex.quote(space_of(run))}"
    return f"answer with `runwire answer{space} {run.id} {question.id} VALUE`: {describe_choices(question)}"


def always_allow_note(question: Question) -> str:
    """Return the asking agent's own description of what "always allow" grants, in brackets, or ""."""
    words = question.data.get("always_allow") if isinstance(question.data, dict) else None
    return f' (to the agent: "{words}")' if words and isinstance(words, str) else ""


def approval_flags_hint(question: Question) -> str:
    """Return a hint about --remember and --arguments, or "" if the question takes neither."""
    flags = [f"--remember to always allow it{always_allow_note(question)}"] * question.rememberable
    flags += ["--arguments JSON to change the call"] * question.editable
    return f"to yes, add {', or '.join(flags)}" if flags else ""


def diff_block(question: Question) -> str:
    """Return an approval's diff as lines, indented so that none can pass for a speaker or a note."""
    return "".join(f"  {line}\n" for line in diff_lines(question))


def parse_arguments(typed: str) -> dict[str, Any]:
    """Parse the JSON object that a person typed as a call's arguments. Raise `invalid` if it is not one."""
    try:
        return msgspec.json.decode(typed, type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        advice = 'The arguments must be a JSON object, such as {"amount": 10}.'
        raise RunwireError("invalid", f"{advice} {error}.") from None


def describe_choices(question: Question) -> str:
    """Return the answers that a question accepts, in words such as "yes or no"."""
    return " or ".join(map(format_answer, question.choices or ["any text"]))


def format_answer(value: Any) -> str:
    """Return an answer or a choice as a person would type it: True is "yes" and False is "no"."""
    return ("yes" if value else "no") if isinstance(value, bool) else as_text(value)
