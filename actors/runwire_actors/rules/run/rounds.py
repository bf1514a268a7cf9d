"""Tool rounds. Whatever happens to a call is its result, and the last result promotes them all."""

from itertools import islice
from typing import Any

from msgspec.structs import replace

from runwire_actors.records.types import CallRecord, RoundRecord, TurnRecord
from runwire_actors.rules.run import changed_arguments, children, jobs, pending, questions, transcript
from runwire_actors.rules.run.indexes import AWAITED_BY_CALL, CALLS_OF_TURN, LIVE_CALLS_OF_ROUND
from runwire_actors.rules.run.state import LoadedRun
from runwire_protocol import events as e
from runwire_protocol.commands import Answer
from runwire_protocol.content.parts import ToolCall, ToolResult
from runwire_protocol.errors import RunwireError
from runwire_protocol.logs import log
from runwire_protocol.state import CallState, Message
from runwire_protocol.worker_commands import Outcome

DENIED = "The user denied this call."
LOST = "The worker that ran this tool was lost. The call may or may not have taken effect."
NOT_APPROVED = "The call was not run: its turn ended before anyone approved it."
LOGGED_CALLS = 10


def seal(
    run: LoadedRun, turn: TurnRecord, asked: tuple[ToolCall, ...], *, reported: bool = False
) -> RoundRecord:
    """End the turn's message with its calls, and send them out."""
    out = len(run.find(CALLS_OF_TURN, turn.id))
    run.limits.check_count("tool calls", out + len(asked), "max_round_calls")
    parts = tuple(replace(part, id=run.mint("c"), dropped_chars=0) for part in asked)
    written = run.buffers[turn.id].size if turn.draft else 0
    run.check_size("The answer with its calls", written + sum(map(transcript.size_of, parts)))
    message = transcript.close(run, turn, calls=parts)
    assert message
    round = RoundRecord(
        id=run.mint("r"), turn=turn.id, calls=tuple(str(p.id) for p in parts), reported=reported
    )
    run.save(round)
    for id, whole, shown in zip(round.calls, parts, message.parts[-len(parts) :], strict=True):
        assert isinstance(shown, ToolCall)
        call = run.save(
            CallRecord(id=id, generation=turn.generation, turn=turn.id, round=round.id, part=shown)
        )
        if shown.dropped_chars:
            transcript.keep_whole(run, replace(message, id=id, parts=(whole,), dropped_chars=0))
        run.emit(e.CallChanged(CallState(id, shown.name)))
        if reported:
            jobs.arm(run, call)
    if not reported:
        for id, part in zip(round.calls, parts, strict=True):
            if objection := _objection(turn, part):
                finish(run, run.calls[id], objection, is_error=True)
    return round


def _objection(turn: TurnRecord, call: ToolCall) -> str | None:
    if call.name not in turn.traits.tools:
        return (
            f"There is no tool named {call.name!r}. The tools are: {', '.join(turn.traits.tools) or 'none'}."
        )
    if not isinstance(call.arguments, dict):
        return "The call was not run: its arguments were cut short, or are not a JSON object."
    return None


def finish(run: LoadedRun, call: CallRecord, output: Any, *, is_error: bool, denied: bool = False) -> None:
    """Give a call its one result."""
    assert call.live
    edited = call.changed_arguments is not None
    if call.changed_arguments is not None:
        output = changed_arguments.telling_of_change(call.changed_arguments, output)
    part = ToolResult(call.part.name, call.part.provider_id, output, is_error, call.id, edited, denied)
    try:
        run.check_size("The tool's result", transcript.size_of(part))
    except RunwireError as error:
        part = replace(part, output=error.message, is_error=True)
    message = Message(run.mint("m"), "tool", (part,), agent=run.turn_of(call).agent, turn_id=call.turn)
    where = {"source": part.name, "call": call.id, "round": call.round}
    call.result = pending.add(run, "tool_result", message, is_error=part.is_error, **where).id
    if call.question:
        questions.close(run, e.QuestionClosed(call.question))
        _tell_reporter(run, call, Outcome(call.question, value=False))
    if call.part.dropped_chars:
        run.erase(f"whole/{call.id}")
    jobs.end(run, call)
    children.end_foreground(run, run.find(AWAITED_BY_CALL, call.id))
    run.emit(e.CallEnded(call.id))
    _check(run, run.rounds[call.round])


def _check(run: LoadedRun, round: RoundRecord) -> None:
    out = [call.id for call in islice(run.find(LIVE_CALLS_OF_ROUND, round.id), LOGGED_CALLS)]
    log.debug("round_checked", run=run.id, round=round.id, out=out)
    if not out:
        promote(run, round)


def promote(run: LoadedRun, round: RoundRecord) -> None:
    calls = [run.calls[id] for id in round.calls]
    entries = [run.entries[str(call.result)] for call in calls]
    pending.promote(run, entries)
    for record in (*calls, round):
        run.drop(record)
    turn = run.save(run.turns[round.turn])
    if not round.reported:
        jobs.settle(run, turn.id, Outcome(round.id, tuple(entry.message for entry in entries)))
    elif turn.holder:
        jobs.arm(run, turn)


def settle(run: LoadedRun, turn: TurnRecord, output: str, *, only_reported: bool = False) -> None:
    """Give an error result to each call that the turn still has out."""
    for call in [call for call in run.find(CALLS_OF_TURN, turn.id) if call.live]:
        if run.rounds[call.round].reported or not only_reported:
            finish(run, call, NOT_APPROVED if call.question else output, is_error=True)


def request_approval(
    run: LoadedRun, call: CallRecord, *, asker: TurnRecord | CallRecord, **fields: Any
) -> str:
    """Park a call until a person answers. It has not started, so no worker needs to hold it."""
    jobs.release(run, call)
    prompt = f"Run {call.part.name}?"
    call.question = questions.ask(run, asker, prompt, choices=(True, False), call=call.part, **fields)
    return call.question


def approve_unasked(run: LoadedRun, call: CallRecord) -> str:
    """Approve a call of a tool that is allowed, as a person would who answered at once."""
    jobs.release(run, call)
    call.approved, id = True, run.mint("a")
    _tell_reporter(run, call, Outcome(id, value=True))
    return id


def _tell_reporter(run: LoadedRun, call: CallRecord, decision: Outcome) -> None:
    if run.rounds[call.round].reported:
        jobs.settle(run, call.turn, decision)
        jobs.arm(run, call)


def decide_approval(
    run: LoadedRun, call: CallRecord, answer: Answer, changed_arguments: dict[str, Any] | None
) -> None:
    _tell_reporter(run, call, Outcome(answer.question_id, value=answer.value, remembered=answer.remember))
    call.question, call.parameters = None, {}
    call.approved, call.changed_arguments = answer.value, changed_arguments
    run.save(call)
    if not call.approved:
        finish(
            run,
            call,
            DENIED + (f" They said: {answer.note}" if answer.note else ""),
            is_error=True,
            denied=True,
        )


def show_progress(run: LoadedRun, call: CallRecord, text: str) -> None:
    run.limits.check_size("The progress text", len(text.encode()), "inline_bytes")
    most = run.window.allowance()
    run.emit(
        e.CallChanged(CallState(call.id, call.part.name, text if len(text) <= most else "…" + text[-most:]))
    )
