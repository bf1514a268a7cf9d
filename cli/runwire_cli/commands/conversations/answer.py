"""`runwire answer`: answers a question, or decides an approval."""

import sys
from typing import Annotated, Any

import typer

from runwire import Question, RunState, RunwireError
from runwire.internal import whole_question
from runwire_cli.commands.options import TIMEOUT_S, DataFolder, Json, RunId, Space, Timeout, Url, connect
from runwire_cli.output.questions import (
    always_allow_note,
    describe_choices,
    describe_question,
    diff_block,
    format_answer,
    parse_arguments,
)
from runwire_cli.output.terminal import one_line, print_json

_YES_OR_NO = {"yes": True, "y": True, "true": True, "no": False, "n": False, "false": False}
_MAX_LISTED_IDS = 5


async def answer(
    run_id: RunId,
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="[QUESTION] VALUE",
            help="The question's id, unless only one is open; then yes or no, a choice, or any text.",
        ),
    ],
    note: Annotated[str | None, typer.Option(help="A reason to go with the answer.")] = None,
    arguments: Annotated[
        str | None, typer.Option(metavar="JSON", help="Approve the call with these in place of its own.")
    ] = None,
    remember: Annotated[
        bool, typer.Option("--remember", help="Also approve this tool's later calls, in the run and below.")
    ] = False,
    url: Url = None,
    data: DataFolder = None,
    space: Space = "default",
    timeout_s: Timeout = TIMEOUT_S,
    json: Json = False,
) -> None:
    """Answer a question, or decide an approval, of a run or of one below it."""
    *named, typed = words
    if len(named) > 1:
        raise typer.BadParameter("Put an answer of several words in quotes.")
    try:
        changed = None if arguments is None else parse_arguments(arguments)
    except RunwireError as error:
        raise typer.BadParameter(error.message, param_hint="--arguments") from None
    async with connect(url, data, space, timeout_s) as client:
        run = client.run(run_id)
        state = await run.state()
        questions = {question.id: question for question in state.questions}
        if not named and typed in questions:
            raise typer.BadParameter(f"{typed} is a question. Put the answer after it.")
        id = named[0] if named else _only_question(state)
        # An answer to a question that is not open is sent anyway: only the broker can say why it is not.
        value = _parse_answer(questions[id], typed) if id in questions else typed
        if value is True and not named and questions[id].call and sys.stdin.isatty():
            _confirm(await whole_question(run, questions[id]), remember=remember)
        await run.answer(id, value, note=note, arguments=changed, remember=remember)
    if json:
        print_json({"id": id, "value": value})
    else:
        print(f"Answered {id}: {one_line(format_answer(value))}{', always' if remember else ''}", flush=True)


def _confirm(question: Question, *, remember: bool) -> None:
    """Show an approval and ask the person to confirm it. Raise if they do not.

    It is used when the command named no question. The one that is open now may not be the one that the
    person has read.
    """
    print(f"{one_line(describe_question(question))}\n{diff_block(question)}", end="", file=sys.stderr)
    later = f", and all its later calls{always_allow_note(question)}" if remember else ""
    if not typer.confirm(one_line(f"Approve this{later}?"), err=True):
        raise RunwireError("invalid", "Not answered.")


def _only_question(state: RunState) -> str:
    """Return the id of the run's one open question. Raise if it has none, or several."""
    ids = [question.id for question in state.questions]
    if not ids:
        raise RunwireError("not_found", f"Run {state.id!r} has no open question.")
    if len(ids) > 1:
        some = ", ".join(ids[:_MAX_LISTED_IDS]) + ", …" * (len(ids) > _MAX_LISTED_IDS)
        raise RunwireError("invalid", f"Run {state.id!r} has {len(ids)} open questions. Name one: {some}")
    return ids[0]


def _parse_answer(question: Question, typed: str) -> Any:
    """Return the question's choice that the typed text means, or the text itself if any text will do."""
    if not question.choices or typed in question.choices:
        return typed
    for choice in question.choices:
        if typed == format_answer(choice) or choice is _YES_OR_NO.get(typed.lower(), ...):
            return choice
    raise RunwireError(
        "invalid", f"{typed!r} does not answer {question.id}. It takes {describe_choices(question)}."
    )
