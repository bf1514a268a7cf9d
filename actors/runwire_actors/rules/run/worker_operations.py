"""What workers do to a run, and what happens when they do it too late."""

import math

from msgspec.structs import replace

from runwire_actors.records.notices import JobExpired, Tick
from runwire_actors.records.types import CallRecord, Facts, TurnRecord, numbered
from runwire_actors.rules.run import (
    children,
    identity,
    jobs,
    pending,
    questions,
    remembered_approvals,
    rounds,
    transcript,
    turns,
)
from runwire_actors.rules.run.indexes import STEERING_ENTRIES
from runwire_actors.rules.run.lifecycle import suggest_title
from runwire_actors.rules.run.state import LoadedRun
from runwire_protocol import worker_commands as w
from runwire_protocol.content.values import check_json
from runwire_protocol.errors import Ending, Failure, RunwireError
from runwire_protocol.logs import log
from runwire_protocol.state import Message
from runwire_protocol.wire import pack

_NOT_WHEN_SILENT = (w.SealRound, w.ReportCall, w.Ask, w.Spawn)


def claim(run: LoadedRun, claim: w.Claim, facts: Facts) -> w.Assignment:
    """Hand a job to a worker. A worker starts nothing before this is on disk, so no call starts twice."""
    job = run.job(claim.job)
    if job is None or not job.live:
        raise jobs.ended(job)
    if (job.attempt, job.holder) != (claim.attempt, claim.worker):
        if claim.attempt != job.attempt + 1 or not getattr(jobs.signal(run, job), "wanted", False):
            raise jobs.ended(job)
        job.attempt, job.holder, job.traits = claim.attempt, claim.worker, claim.traits
        job.batch, job.reply = 0, ()
        run.save(job)
        if isinstance(job, TurnRecord):
            turns.update(run, job, state="spawning")
        jobs.arm(run, job)
    prompt = run.turn_of(job).prompt
    given = w.Assignment(
        run.info(facts), job.generation, prompt.origin, _message_for(job, facts), prompt.metadata
    )
    if isinstance(job, CallRecord):
        return replace(given, approved=job.approved)
    return replace(
        given,
        silent=job.silent,
        checkpoint=facts.checkpoint,
        settled=job.settled,
        steering=job.steering,
        allowed_tools=remembered_approvals.allowed_for(run, job, facts),
    )


def _message_for(job: TurnRecord | CallRecord, facts: Facts) -> Message:
    if isinstance(job, TurnRecord):
        return facts.message or Message(job.prompt.message, "user")
    message = facts.message or Message(job.id, "assistant", (job.part,))
    if job.changed_arguments is None:
        return message
    return replace(message, parts=(replace(job.part, arguments=job.changed_arguments, dropped_chars=0),))


def operate(run: LoadedRun, batch: w.Operate, facts: Facts) -> tuple[w.Done, ...]:
    job = jobs.fence(run, batch)
    if batch.number <= job.batch:
        return job.reply if batch.number == job.batch else ()
    if batch.number != job.batch + 1:
        raise RunwireError("invalid", f"Batch {batch.number} would leave a hole. Send {job.batch + 1} first.")
    job.batch = batch.number
    reply: list[w.Done] = []
    for operation in batch.operations:
        if type(operation) is w.Write:
            if isinstance(job, TurnRecord) and job.holder:
                _write(run, job, operation)
            continue
        try:
            if not job.holder:
                raise jobs.ended(job)
            reply.append(_perform(run, job, operation, facts))
        except RunwireError as error:
            reply.append(Failure.of(error))
    if job.holder:
        if isinstance(job, TurnRecord):
            jobs.arm(run, job)
        if reply or job.reply:  # a batch of deltas alone is remembered by the deltas' own records
            job.reply = tuple(reply)
            run.save(job)
    return tuple(reply)


def _write(run: LoadedRun, turn: TurnRecord, delta: w.Write) -> None:
    try:
        transcript.append(run, turn, delta)
    except RunwireError as error:
        turns.end(run, turn, Ending("failed", "too_large", error.message))


def _perform(
    run: LoadedRun, job: TurnRecord | CallRecord, operation: w.Operation, facts: Facts
) -> tuple[str, ...]:
    if isinstance(operation, w.FinishCall):
        _finish_call(run, job, operation)
        return ()
    check_json(operation, run.limits.max_json_depth)
    if isinstance(operation, _NOT_WHEN_SILENT) and run.turn_of(job).silent:
        raise RunwireError("invalid", "A silent turn can use no tools, questions or sub-agents.")
    match operation:
        case w.Spawn():
            return _spawn(run, job, operation)
        case w.StopChild(id):
            children.halt(run, [run.children[id]] if id in run.children else [])
        case w.ShowProgress(id, text):
            if call := _own_call(run, job, id):
                rounds.show_progress(run, call, text)
        case w.HandBack(not_started=True) if isinstance(job, CallRecord):
            jobs.release(run, job)
        case w.HandBack():
            _lose(run, job, handed_back=True)
        case w.RequestApproval(parameters, rememberable) if isinstance(job, CallRecord):
            if rememberable and job.part.name in remembered_approvals.allowed_for(run, job, facts):
                rounds.approve_unasked(run, job)
            else:
                job.parameters = parameters
                rounds.request_approval(run, job, asker=job, rememberable=rememberable, editable=True)
        case w.AskApproval() if isinstance(job, TurnRecord):
            return (_ask_approval(run, job, operation, facts),)
        case _ if isinstance(job, TurnRecord):
            return _perform_for_turn(run, job, operation)
        case _:
            raise RunwireError("invalid", "Only a turn can do that.")
    return ()


def _perform_for_turn(run: LoadedRun, turn: TurnRecord, operation: w.Operation) -> tuple[str, ...]:
    match operation:
        case w.SetState(state):
            turns.update(run, turn, state=state)
        case w.AwaitResource():
            turns.update(run, turn, awaits_resource=True)
        case w.AddPart():
            run.window.check_room("part")
            transcript.append(run, turn, operation)
        case w.Retract():
            transcript.discard(run, turn)
        case w.SealRound(calls, key):
            return (jobs.once(run, turn, "round", key, lambda: rounds.seal(run, turn, calls).id),)
        case w.ReportCall(call):
            return (
                jobs.once(
                    run, turn, "call", None, lambda: rounds.seal(run, turn, (call,), reported=True).calls[0]
                ),
            )
        case w.Ask():
            return (jobs.once(run, turn, "question", operation.key, lambda: _ask(run, turn, operation)),)
        case w.TakeSteering():
            return _take_steering(run, turn)
        case w.SaveCheckpoint() if turn.silent:
            pass  # it has no place in the transcript, so no edit could roll it back
        case w.SaveCheckpoint(value):
            run.check_size("The checkpoint", len(pack(value)))
            run.put(numbered(f"checkpoint/{turn.agent}", run.head.next_ordinal), value)
            run.head.checkpointed = tuple(dict.fromkeys((*run.head.checkpointed, turn.agent)))
        case w.SetTitle(title):
            suggest_title(run, title)
        case w.FinishTurn(reason, error):
            turns.end(run, turn, Ending("failed" if reason else "completed", reason, error))
        case _:
            raise RunwireError("invalid", "Only a tool call can do that.")
    return ()


def _own_call(run: LoadedRun, job: TurnRecord | CallRecord, id: str) -> CallRecord | None:
    """The call that a job may speak for, while it has no result: itself, or one that it reported."""
    call = run.calls.get(id)
    if call and call.live and (call is job or (call.turn == job.id and run.rounds[call.round].reported)):
        return call
    return None


def _finish_call(run: LoadedRun, job: TurnRecord | CallRecord, result: w.FinishCall) -> None:
    if call := _own_call(run, job, result.call_id):
        try:
            check_json(result, run.limits.max_json_depth)
        except RunwireError as error:
            result = w.FinishCall(call.id, error.message, is_error=True)
        rounds.finish(run, call, result.output, is_error=result.is_error)


def _spawn(run: LoadedRun, job: TurnRecord | CallRecord, asked: w.Spawn) -> tuple[str, str]:
    if asked.call_id and not _own_call(run, job, asked.call_id):
        raise RunwireError("invalid", "That call has its result, so it can start no sub-agent.")
    id = jobs.once(run, job, "child", asked.key, lambda: children.spawn(run, job, asked))
    return id, run.children[id].shown.name if id in run.children else asked.name or asked.agent


def _ask_approval(run: LoadedRun, turn: TurnRecord, asked: w.AskApproval, facts: Facts) -> str:
    if not (call := _own_call(run, turn, asked.call_id)) or call.question:
        raise RunwireError("invalid", "That call has its result, or already waits for an approval.")
    questions.check(run, asked)
    if call.part.name in remembered_approvals.allowed_for(run, turn, facts):
        return rounds.approve_unasked(run, call)
    return rounds.request_approval(run, call, asker=turn, data=asked.data, rememberable=True)


def _ask(run: LoadedRun, turn: TurnRecord, asked: w.Ask) -> str:
    questions.check(run, asked)
    transcript.close(run, turn)
    keyed = asked.key is not None
    return questions.ask(run, turn, asked.prompt, keyed=keyed, choices=asked.choices, data=asked.data)


def _take_steering(run: LoadedRun, turn: TurnRecord) -> tuple[str, ...]:
    """Promote the `steer` messages, unless that would put one between a call and its result.

    One that came with other claims than the turn's stays in the queue, for a turn of its own.
    """
    entries = [
        entry
        for entry in run.find(STEERING_ENTRIES)
        if entry.prompt and entry.prompt.to in (None, turn.agent)
        if identity.same_claims(entry.prompt, turn.prompt)
    ]
    if turn.silent or run.rounds or run.head.held or not entries:
        return ()
    transcript.close(run, turn)
    pending.promote(run, entries)
    assert run.exchange
    ids = tuple(entry.id for entry in entries)
    run.save(run.exchange).sends += ids
    run.save(turn).steering += ids
    return ids


def _lose(run: LoadedRun, job: TurnRecord | CallRecord, *, handed_back: bool) -> None:
    if isinstance(job, TurnRecord):
        turns.lose(run, job, handed_back=handed_back)
    else:
        rounds.finish(run, job, rounds.LOST, is_error=True)


def on_expired(run: LoadedRun, expired: JobExpired, facts: Facts) -> None:
    job, lost = run.job(expired.id), expired.reason == "worker_lost"
    if job is None or not job.live or job.attempt != expired.attempt or lost != bool(job.holder):
        return
    log.info("job_expired", run=run.id, job=job.id, reason=expired.reason)
    if lost:
        _lose(run, job, handed_back=expired.handed_back)
    elif isinstance(job, TurnRecord):
        turns.end(run, job, Ending("failed", expired.reason))
    else:
        rounds.finish(run, job, f"No worker offers the tool {job.part.name!r}.", is_error=True)


def on_tick(run: LoadedRun, tick: Tick, facts: Facts) -> None:
    """The watchdog, and the tools' timeouts."""
    for id, deadline in list(run.deadlines.items()):
        if deadline > run.now.up or run.deadlines.get(id) != deadline:
            continue
        job = run.job(id)
        if isinstance(job, CallRecord):
            seconds = jobs.allowed_s(run, job)
            rounds.finish(run, job, f"The tool timed out after {seconds:g} s.", is_error=True)
        elif job and turns.is_blocked(run, job):
            jobs.arm(run, job)
        elif job:
            turns.end(run, job, Ending("failed", "no_slot" if job.state == "waiting" else "silence"))
    run.due = min(run.deadlines.values(), default=math.inf)
