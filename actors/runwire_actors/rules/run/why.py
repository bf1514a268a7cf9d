"""For each unfinished thing in a run: what it waits for, who holds it, and until when."""

from collections.abc import Iterator

from runwire_actors.records.types import CallRecord, Facts, PendingRecord, TurnRecord
from runwire_actors.rules.run import turns
from runwire_actors.rules.run.indexes import AWAITED_BY_JOB, QUESTIONS_OF_JOB, ROUNDS_OF_TURN
from runwire_actors.rules.run.state import LoadedRun
from runwire_protocol.commands import Why
from runwire_protocol.state import Wait

NEEDS_WORKER = "a worker"
"""The dispatcher knows more of these, and fills in the rest."""


def why(run: LoadedRun, query: Why, facts: Facts) -> tuple[Wait, ...]:
    return tuple(_waits(run))


def _waits(run: LoadedRun) -> Iterator[Wait]:
    for turn in run.turns.values():
        if turn.live:
            deadline = None if turns.is_blocked(run, turn) else _deadline(run, turn.id)
            yield Wait(run.id, "turn", turn.id, _turn(run, turn), turn.holder, deadline, turn.agent)
    for round in run.rounds.values():
        out = [call for id in round.calls if (call := run.calls[id]).live]
        yield Wait(run.id, "round", round.id, f"{len(out)} of {len(round.calls)} results", part_of=round.turn)
        for call in out:
            holder = run.turn_of(call).holder if round.reported else call.holder
            deadline = _deadline(run, call.id)
            yield Wait(
                run.id, "call", call.id, _call(run, call, holder), holder, deadline, call.part.name, round.id
            )
    for asking in run.questions.values():
        if asking.job:
            yield Wait(run.id, "question", asking.id, "a person's answer", part_of=asking.job)
    for entry in run.entries.values():
        yield Wait(run.id, "pending", entry.id, _entry(run, entry), name=entry.kind, part_of=entry.round)


def _deadline(run: LoadedRun, job: str) -> float | None:
    return run.now.wall + run.deadlines[job] - run.now.up if job in run.deadlines else None


def _turn(run: LoadedRun, turn: TurnRecord) -> str:
    blockers = {
        "tool results": run.find(ROUNDS_OF_TURN, turn.id),
        "a person's answer": run.find(QUESTIONS_OF_JOB, turn.id),
        "sub-agents": run.find(AWAITED_BY_JOB, turn.id),
    }
    if turns.is_blocked(run, turn):
        return " and ".join(name for name, blocks in blockers.items() if blocks)
    if turn.holder is None:
        return NEEDS_WORKER
    if turn.shown().awaits_resource:
        return "its resource to open"
    return {"spawning": "the agent to start", "running": "the agent's next write"}.get(
        turn.state, "a free slot"
    )


def _call(run: LoadedRun, call: CallRecord, holder: str | None) -> str:
    if call.question:
        return "a person's approval"
    if call.id in run.paused:
        return "a person's answer below it"
    return "the tool's result" if holder else NEEDS_WORKER


def _entry(run: LoadedRun, entry: PendingRecord) -> str:
    if entry.round:
        return "the rest of its round"
    if run.head.held or not entry.prompt:
        return "a person's next send"
    return "the agent to take it, or the exchange to end" if entry.steer else "the exchange to end"
