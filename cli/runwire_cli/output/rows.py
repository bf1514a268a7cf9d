"""The rows that the command line prints for what a run has outside its transcript.

A row is one line about a pending entry, a tool call, a sub-agent, a question or a turn. Each has a key that
stays the same from one state to the next, so a command prints a row only when it is new or has changed.
"""

from typing import Literal, NamedTuple

from runwire import Run, RunState
from runwire.internal import whole_question
from runwire_cli.output.questions import approval_flags_hint, describe_question, diff_block, how_to_answer
from runwire_cli.output.status import length_notice, run_status, turn_status
from runwire_cli.output.terminal import one_line

ROW_CHARS = 300
"""The length to which a printed row is cut."""


class RowKey(NamedTuple):
    """Identifies a row: the kind of thing that it is about, and that thing's id."""

    kind: Literal[
        "queued_message",
        "other_entry",
        "call_draft",
        "call",
        "resource",
        "child",
        "question",
        "answer_command",
        "approval_flags",
        "turn",
        "held_queue",
    ]
    id: str = ""


def waiting_rows(run: Run, state: RunState) -> dict[RowKey, str]:
    """The rows that explain why an answer is not coming yet: resources, sub-agents and open questions."""
    rows = {RowKey("resource", turn.id): turn_status(turn) for turn in state.turns if turn.awaits_resource}
    for child in state.children:
        status = run_status(child)
        rows[RowKey("child", child.run_id)] = f"sub-agent {child.name} ({child.run_id}) is {status}"
    for question in state.questions:
        rows[RowKey("question", question.id)] = describe_question(question)
        rows[RowKey("answer_command", question.id)] = how_to_answer(run, question)
        if hint := approval_flags_hint(question):
            rows[RowKey("approval_flags", question.id)] = hint
    return rows


def all_rows(run: Run, state: RunState) -> dict[RowKey, str]:
    """The `waiting_rows`, plus pending entries, calls' progress, turns that ended early and a held queue."""
    rows = {}
    for entry in state.pending:
        key = RowKey("queued_message" if entry.kind == "user" else "other_entry", entry.id)
        source = f" from {entry.source}" if entry.source else ""
        rows[key] = f"pending {entry.kind}{source}: {entry.text}"
    for draft in state.call_drafts:
        rows[RowKey("call_draft", draft.id)] = f"a call of {draft.name} is being written"
    for call in state.calls:
        if call.progress:
            rows[RowKey("call", call.id)] = f"{call.name}: {call.progress}"
    rows |= waiting_rows(run, state)
    for turn in state.turns:
        if turn.state == "failed":
            rows[RowKey("turn", turn.id)] = f"{turn.agent} failed: {turn.error or turn.reason}"
        elif turn.state == "stopped":
            rows[RowKey("turn", turn.id)] = f"{turn.agent} was stopped"
        elif turn.reason == "length":
            rows[RowKey("turn", turn.id)] = length_notice(turn)
    if state.held:
        rows[RowKey("held_queue")] = "the queue is held until the next send"
    return rows


async def printed_row(run: Run, state: RunState, key: RowKey, row: str) -> str:
    """The text to print for a row, cut to `ROW_CHARS`.

    An approval is fetched whole and is not cut, because a person must be able to read all that they approve.
    """
    for question in state.questions:
        if question.call and key == RowKey("question", question.id):
            return describe_question(await whole_question(run, question))
    return one_line(row, ROW_CHARS)


def diff_under(state: RunState, key: RowKey) -> str:
    """The diff to print under a row. It is empty unless the row is an approval that carries one."""
    return "".join(diff_block(each) for each in state.questions if key == RowKey("question", each.id))
