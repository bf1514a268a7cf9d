"""A worker's batches of operations on its job: parts, tool calls, questions, sub-agents and endings.

Each batch passes the fence, and is applied once and in the order of its number. A refused operation does not
stop its batch: its refusal is its item in the reply.
"""

from functools import partial

from runwire_actors.records.types import CallRecord, TurnRecord
from runwire_actors.rules.run.jobs import children, deadlines, fence, holding, questions
from runwire_actors.rules.run.jobs.effect_keys import make_once
from runwire_actors.rules.run.lifecycle.configuring import suggest_title
from runwire_actors.rules.run.state import call_states, turn_states
from runwire_actors.rules.run.state.call_states import CallEvent
from runwire_actors.rules.run.state.loaded_run import Ancestors, LoadedRun
from runwire_actors.rules.run.state.turn_states import TurnEvent
from runwire_actors.rules.run.sub_agents import spawning
from runwire_actors.rules.run.tools import (
    approvals,
    remembered_approvals,
    reported_calls,
    rounds,
    screen_offers,
)
from runwire_actors.rules.run.transcript import answer_annotations, drafts, live_data, streaming
from runwire_actors.rules.run.turns.lost_workers import lose_worker
from runwire_actors.rules.run.turns.start_and_end import end_turn, save_turn
from runwire_actors.rules.run.workers import memory
from runwire_actors.rules.run.workers.operation_facts import OperationFacts
from runwire_actors.rules.run.workers.steering import take_steering
from runwire_protocol import operations as ops
from runwire_protocol import worker_commands as w
from runwire_protocol.content.parts import Data
from runwire_protocol.content.values import check_json
from runwire_protocol.errors import Ending, Failure, RunwireError

NO_TEXT = "The model reached its limit on tokens before it had written an answer."

_NOT_WHEN_SILENT = (ops.SealRound, ops.ReportCall, ops.Ask, ops.Spawn)


def stops_child(batch: w.Operate) -> bool:
    return any(type(operation) is ops.StopChild for operation in batch.operations)


def operate(run: LoadedRun, batch: w.Operate, facts: OperationFacts | None) -> tuple[ops.Done, ...]:
    """Apply a batch to its job. The reply has an item for each operation."""
    job = fence.check(run, batch)
    if batch.number <= job.batch:
        return job.reply if batch.number == job.batch else ()
    job.batch = batch.number
    facts = facts or OperationFacts()
    reply = tuple(_perform_or_refuse(run, job, operation, facts) for operation in batch.operations)
    if job.holder:
        if isinstance(job, TurnRecord):
            deadlines.start(run, job)
        job.reply = reply
        run.save(job)
    return reply


def _perform_or_refuse(
    run: LoadedRun, job: TurnRecord | CallRecord, operation: ops.Operation, facts: OperationFacts
) -> ops.Done:
    try:
        if not job.holder:  # an earlier operation of the batch has ended the job, or handed it back
            raise fence.refusal(run, job)
        return _perform(run, job, operation, facts)
    except RunwireError as error:
        return Failure.of(error)


def _perform(
    run: LoadedRun, job: TurnRecord | CallRecord, operation: ops.Operation, facts: OperationFacts
) -> tuple[str, ...]:
    """Apply one operation, and give the ids of what it made."""
    if isinstance(operation, ops.FinishCall):
        _finish_call(run, job, operation)
        return ()
    check_json(operation, run.limits.max_json_depth)
    if isinstance(operation, _NOT_WHEN_SILENT) and run.turn_of(job).silent:
        raise RunwireError("invalid", "A silent turn can use no tools, questions or sub-agents.")
    match operation:
        case ops.Spawn():
            return _spawn(run, job, operation)
        case ops.StopChild(id):
            children.halt(run, [run.children[id]] if id in run.children else [])
        case ops.ShowProgress(id, text):
            if call := _own_call(run, job, id):
                rounds.show_progress(run, call, text)
        case ops.HandToScreen(id):
            return _hand_to_screen(run, _own_call(run, job, id))
        case ops.HandBack(not_started=True) if isinstance(job, CallRecord):
            with call_states.transition(run, job, CallEvent.HANDED_BACK_UNSTARTED):
                holding.release(run, job)
        case ops.HandBack():
            lose_worker(run, job, handed_back=True)
        case ops.RequestApproval() if isinstance(job, CallRecord):
            _request_approval(run, job, operation, facts.ancestors)
        case _ if isinstance(job, TurnRecord):
            return _perform_for_turn(run, job, operation, facts)
        case _:
            raise RunwireError("invalid", "Only a turn can do that.")
    return ()


def _perform_for_turn(
    run: LoadedRun, turn: TurnRecord, operation: ops.Operation, facts: OperationFacts
) -> tuple[str, ...]:
    """Apply one of the operations that only a turn has, and give the ids of what it made."""
    match operation:
        case ops.SetState(state):
            turn_states.move(turn, TurnEvent(state))
            save_turn(run, turn)
        case ops.AwaitResource():
            turn.awaits_resource = True
            save_turn(run, turn)
        case ops.AddPart(Data(id=str()) as part):
            live_data.put(run, turn, part, facts.finished)
        case ops.AddPart():
            run.window.check_room("part")
            streaming.append(run, turn, operation)
        case ops.Retract():
            streaming.discard(run, turn)
        case ops.CutShort():
            turn.is_cut_short = True
        case ops.AnnotateAnswer(changes):
            answer_annotations.annotate(run, turn, changes)
        case ops.WriteArguments():
            drafts.write(run, turn, operation)
        case ops.SealRound(calls, key, trace, on_screen):
            seal = partial(rounds.seal, run, turn, calls, trace, on_screen=on_screen)
            return (make_once(run, turn, "round", key, lambda: seal().id),)
        case ops.ReportCall():
            return (reported_calls.report(run, turn, operation),)
        case ops.AskApproval(id):
            call = _own_call(run, turn, id)
            return (reported_calls.ask_approval(run, turn, call, operation, facts.ancestors),)
        case ops.HoldCall(id):
            reported_calls.hold(run, _own_call(run, turn, id))
        case ops.StartCall(id):
            return (id,) if reported_calls.start(run, _own_call(run, turn, id)) else ()
        case ops.Ask():
            return (make_once(run, turn, "question", operation.key, lambda: _ask(run, turn, operation)),)
        case ops.TakeSteering():
            return take_steering(run, turn)
        case ops.SaveCheckpoint():
            memory.save_checkpoint(run, turn, operation, facts.last_checkpoint_key)
            facts.last_checkpoint_key = None  # what was read may no longer be the last
        case ops.Compact():
            memory.compact(run, turn, operation, facts.coverage[operation])
        case ops.SetTitle(title):
            suggest_title(run, title)
        case ops.FinishTurn():
            end_turn(run, turn, _ending(run, turn, operation))
        case _:
            raise RunwireError("invalid", "Only a tool call can do that.")
    return ()


def _ending(run: LoadedRun, turn: TurnRecord, finish: ops.FinishTurn) -> Ending:
    if finish.reason:
        return Ending("failed", finish.reason, finish.error)
    if not turn.is_cut_short:
        return Ending("completed")
    return (
        Ending("completed", "length")
        if streaming.has_text(run, turn)
        else Ending("failed", "length", NO_TEXT)
    )


def _own_call(run: LoadedRun, job: TurnRecord | CallRecord, id: str) -> CallRecord | None:
    """Find the unfinished call `id` if the job may speak for it: the job is that call, or reported it."""
    call = run.calls.get(id)
    if call is None or not call.live:
        return None
    reported_by_job = call.turn == job.id and run.is_reported(call)
    return call if call is job or reported_by_job else None


def _finish_call(run: LoadedRun, job: TurnRecord | CallRecord, result: ops.FinishCall) -> None:
    """Give a call the result that its worker sends. An output that is not JSON becomes an error result."""
    call = _own_call(run, job, result.call_id)
    if call is None:
        return
    try:
        check_json(result, run.limits.max_json_depth)
    except RunwireError as error:
        result = ops.FinishCall(call.id, error.message, is_error=True)
    cause = CallEvent.RAISED if result.is_error else CallEvent.RETURNED
    rounds.finish(run, call, cause, result.output, result.files, result.provider_data)


def _hand_to_screen(run: LoadedRun, call: CallRecord | None) -> tuple[str, ...]:
    if call is None:
        return ()
    if call.question:
        raise RunwireError("invalid", "That call waits for an approval.")
    screen_offers.offer(run, call)
    return (call.round,)


def _request_approval(
    run: LoadedRun, call: CallRecord, request: ops.RequestApproval, ancestors: Ancestors
) -> None:
    """Get the approval for a call that a worker has claimed: from memory, or else from a person."""
    if request.rememberable and call.part.name in remembered_approvals.allowed_for(run, call, ancestors):
        approvals.approve_from_memory(run, call)
    else:
        call.parameters = request.parameters
        approvals.ask(run, call, asker=call, rememberable=request.rememberable, editable=True)


def _ask(run: LoadedRun, turn: TurnRecord, asked: ops.Ask) -> str:
    """Close the turn's streaming message, open a question, and give the question's id."""
    questions.check_limits(run, asked)
    streaming.close(run, turn)
    return questions.ask(
        run, turn, asked.prompt, has_effect_key=asked.key is not None, choices=asked.choices, data=asked.data
    )


def _spawn(run: LoadedRun, job: TurnRecord | CallRecord, asked: ops.Spawn) -> tuple[str, str]:
    """Spawn a child, or find the one that has the same effect key, and give its id and its name."""
    if asked.call_id and not _own_call(run, job, asked.call_id):
        raise RunwireError("invalid", "That call has its result, so it can start no sub-agent.")
    id = make_once(run, job, "child", asked.key, lambda: spawning.spawn(run, job, asked))
    name = run.children[id].shown.name if id in run.children else asked.name or asked.agent
    return id, name
