"""Tool rounds: sealing the calls of one model response, and giving each call exactly one result.

Whatever happens to a call is its result, which waits as a pending entry. When the last result is in, one step
removes the entries and appends their messages in the order of the calls. `state/call_states.py` lists all
that can happen to a call.
"""

from collections.abc import Iterable
from itertools import islice
from typing import Any

from msgspec.structs import replace

from runwire_actors.records import keys
from runwire_actors.records.types import CallRecord, RoundRecord, TurnRecord
from runwire_actors.rules.run.jobs import children, deadlines, holding, outcomes, questions
from runwire_actors.rules.run.state import call_states
from runwire_actors.rules.run.state.call_states import CallEvent
from runwire_actors.rules.run.state.indexes import (
    CALLS_OF_TURN,
    CHILDREN_AWAITED_BY_CALL,
    LIVE_CALLS_OF_ROUND,
)
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.tools import changed_arguments, screen_offers
from runwire_actors.rules.run.transcript import drafts, messages, pending, streaming
from runwire_protocol import events as e
from runwire_protocol.content.parts import File, ToolCall, ToolResult
from runwire_protocol.errors import RunwireError
from runwire_protocol.state import CallState, Message
from runwire_protocol.worker_commands import Outcome, Traits

LOST = "The worker that ran this tool was lost. The call may or may not have taken effect."
NOT_APPROVED = "The call was not run: its turn ended before anyone approved it."
NOT_STARTED = "The call was not run: it ended before its agent started it."
NOT_CLAIMED = "The call was not run: no screen took it on."
_NOT_RUN = {
    call_states.ASKING: NOT_APPROVED,
    call_states.REPORTED_ASKING: NOT_APPROVED,
    call_states.HELD: NOT_STARTED,
    call_states.OFFERED: NOT_CLAIMED,
}
LOGGED_CALLS = 10
"""The most ids of unfinished calls that one `round_checked` line of the log names."""


def seal(
    run: LoadedRun,
    turn: TurnRecord,
    asked: tuple[ToolCall, ...],
    trace: str = "",
    *,
    reported: bool = False,
    on_screen: Iterable[tuple[int, float | None]] = (),
) -> RoundRecord:
    """Open a round: close the turn's message with the calls as its last parts, and give each call an id.

    The calls then need workers, unless they are `reported`, which means that the agent runs them itself.
    Those whose indexes are in `on_screen`, each with its timeout, need a screen.
    """
    open_calls = len(run.find(CALLS_OF_TURN, turn.id))
    run.limits.check_count("tool calls", open_calls + len(asked), "max_round_calls")
    parts = drafts.with_ids(run, turn, asked)
    written_bytes = run.buffers[turn.id].size_bytes if turn.open_message else 0
    run.check_size("The answer with its calls", written_bytes + sum(map(messages.size_of, parts)))

    if _is_before_a_steer(run, turn):
        streaming.close(run, turn)
    message = streaming.close(run, turn, calls=parts)
    assert message
    if reported:
        drafts.end_one(run, turn, parts[0].provider_id)
    else:
        drafts.end_all(run, turn)
    ids = tuple(str(part.id) for part in parts)
    round = run.save(RoundRecord(id=run.mint("r"), turn=turn.id, calls=ids, reported=reported, trace=trace))
    for id, whole, shown in zip(ids, parts, message.parts[-len(parts) :], strict=True):
        assert isinstance(shown, ToolCall)
        call = CallRecord(id=id, generation=turn.generation, turn=turn.id, round=round.id, part=shown)
        run.save(call)
        if shown.dropped_chars:
            messages.store_whole(run, replace(message, id=id, parts=(whole,), dropped_chars=0))
        screen_offers.show(run, call)

    timeouts = dict(on_screen)
    for index, part in enumerate(parts):
        call = run.calls[ids[index]]
        if reported:
            deadlines.start(run, call)
        elif problem := _why_not_runnable(turn, part, is_on_screen=index in timeouts):
            finish(run, call, CallEvent.MALFORMED, problem)
        elif index in timeouts:
            call.traits = Traits(timeouts[index])
            screen_offers.offer(run, call)
    return round


def _is_before_a_steer(run: LoadedRun, turn: TurnRecord) -> bool:
    """Whether another turn has taken a steer since this one's streaming message opened.

    Calls then go in a new message. Otherwise an edit of the steer would part them from their results.
    """
    answered = run.exchange.answered if run.exchange else []
    return bool(turn.open_message and answered and answered[-1].ordinal > turn.open_message.ordinal)


def _why_not_runnable(turn: TurnRecord, call: ToolCall, *, is_on_screen: bool) -> str | None:
    """Say why a call that a model wrote cannot be run, or give None if it can."""
    if not is_on_screen and call.name not in turn.traits.tools:
        tools = ", ".join(turn.traits.tools) or "none"
        return f"There is no tool named {call.name!r}. The tools are: {tools}."
    if not isinstance(call.arguments, dict):
        return "The call was not run: its arguments were cut short, or are not a JSON object."
    return None


def finish(
    run: LoadedRun,
    call: CallRecord,
    cause: CallEvent,
    output: Any,
    files: tuple[File, ...] = (),
    provider_data: Any = None,
    author: str | None = None,
) -> None:
    """Give a call its one result, close its question, and end its foreground children.

    The result is an error unless the `cause` is `RETURNED`. If it is the round's last, the round is promoted.
    """
    with call_states.transition(run, call, cause):
        call.result = _add_result_entry(run, call, cause, output, files, provider_data, author)
        if call.question in run.questions:
            questions.close(run, e.QuestionClosed(call.question))
            tell_reporting_agent(run, call, Outcome(call.question, value=False))
        if call.part.dropped_chars:
            run.erase(keys.whole(call.id))
        if call.on_screen:
            run.put(keys.answered(call.id), author)
        call.live = False
        call.timed_out = cause is CallEvent.TIMED_OUT
        holding.release_for_good(run, call)
    children.end_foreground(run, run.find(CHILDREN_AWAITED_BY_CALL, call.id))
    run.emit(e.CallEnded(call.id))
    _promote_if_complete(run, run.rounds[call.round])


def _add_result_entry(
    run: LoadedRun,
    call: CallRecord,
    cause: CallEvent,
    output: Any,
    files: tuple[File, ...],
    provider_data: Any,
    author: str | None,
) -> str:
    """Make a call's result pending, and give the entry's id. An output that is too large becomes an error."""
    if call.changed_arguments is not None:
        output = changed_arguments.explain_in_result(call.changed_arguments, output)
    result = ToolResult(
        call.part.name,
        call.part.provider_id,
        output,
        is_error=cause is not CallEvent.RETURNED,
        call_id=call.id,
        edited=call.changed_arguments is not None,
        denied=cause is CallEvent.DENIED,
        provider_data=provider_data,
    )
    try:
        run.limits.check_count("parts in the tool's result", 1 + len(files), "max_message_parts")
        run.check_size("The tool's result", messages.size_of(result) + sum(map(messages.size_of, files)))
    except RunwireError as error:
        result = replace(result, output=error.message, is_error=True, provider_data=None)
        files = ()
    agent = run.turn_of(call).agent
    message = Message(
        run.mint("m"), "tool", (result, *files), "complete", agent, author, call.turn, created_at=run.now.wall
    )
    entry = pending.add(
        run,
        "tool_result",
        message,
        is_error=result.is_error,
        source=result.name,
        call=call.id,
        round=call.round,
    )
    return entry.id


def _promote_if_complete(run: LoadedRun, round: RoundRecord) -> None:
    unfinished = [call.id for call in islice(run.find(LIVE_CALLS_OF_ROUND, round.id), LOGGED_CALLS)]
    run.decision.log("debug", "round_checked", run=run.id, round=round.id, out=unfinished)
    if not unfinished:
        _promote(run, round)


def _promote(run: LoadedRun, round: RoundRecord) -> None:
    """Move a complete round's results into the transcript in call order, and hand them to the turn."""
    calls = [run.calls[id] for id in round.calls]
    entries = [run.entries[str(call.result)] for call in calls]
    pending.promote(run, entries)
    for record in (*calls, round):
        run.drop(record)
    turn = run.save(run.turns[round.turn])  # saved so that the dispatcher hears if it needs a worker again
    if not round.reported:
        outcomes.add(run, turn.id, Outcome(round.id, tuple(entry.message for entry in entries)))
    elif turn.holder:
        deadlines.start(run, turn)


def fail_open_calls(run: LoadedRun, calls: Iterable[CallRecord], cause: CallEvent, output: str) -> None:
    """Give each of `calls` that is open the error `output`, or say that it was not run if that is known."""
    for call in [call for call in calls if call.live]:
        finish(run, call, cause, _NOT_RUN.get(call_states.state_of(run, call), output))


def tell_reporting_agent(run: LoadedRun, call: CallRecord, approval: Outcome) -> None:
    """If the agent runs this call itself, tell it whether the call is approved, and restart the timeout."""
    if run.is_reported(call):
        outcomes.add(run, call.turn, approval)
        deadlines.start(run, call)


def show_progress(run: LoadedRun, call: CallRecord, text: str) -> None:
    """Show views a call's progress text, or its end if it is long. Progress is not stored."""
    run.limits.check_size("The progress text", len(text.encode()), "inline_bytes")
    max_chars = run.window.allowance()
    shown = text if len(text) <= max_chars else "…" + text[-max_chars:]
    run.emit(e.CallChanged(CallState(call.id, call.part.name, shown)))
