"""`decide`: everything that can happen to a run, and what follows each."""

from collections.abc import Callable, Iterable
from typing import Any

from runwire_actors.records import notices as n
from runwire_actors.records import types as r
from runwire_actors.records.store import Put
from runwire_actors.rules.decision import Decision, Now
from runwire_actors.rules.run import (
    answering,
    asides,
    children,
    exchanges,
    jobs,
    lifecycle,
    pending,
    questions,
    remembered_approvals,
    restoring,
    sending,
    tasks,
    transcript,
    why,
    worker_operations,
)
from runwire_actors.rules.run.buffer import Buffer
from runwire_actors.rules.run.state import LoadedRun
from runwire_protocol import commands as c
from runwire_protocol import events as e
from runwire_protocol import worker_commands as w
from runwire_protocol.errors import RunwireError, TurnEnded
from runwire_protocol.state import CallState, Message
from runwire_protocol.wire import pack

RULES: dict[type, Callable[[LoadedRun, Any, r.Facts], Any]] = {
    c.CreateRun: lifecycle.create,
    c.UpdateRun: lifecycle.update,
    c.SetAgents: lifecycle.set_agents,
    c.Mute: lifecycle.mute,
    c.Warm: lifecycle.warm,
    c.GetLinkSecret: lifecycle.get_link_secret,
    c.SetLinkSecret: lifecycle.set_link_secret,
    c.DeleteRun: lifecycle.delete,
    c.SendMessage: sending.send,
    c.Regenerate: sending.regenerate,
    c.Stop: sending.stop,
    c.Answer: answering.answer,
    answering.AnswerFromAbove: answering.answer,
    c.ForgetApproval: remembered_approvals.forget,
    c.AddContext: pending.add_context,
    c.EditPending: sending.edit_pending,
    c.Recall: sending.recall,
    c.CheckRunExists: lambda run, query, facts: None,
    c.Why: why.why,
    w.Claim: worker_operations.claim,
    w.Operate: worker_operations.operate,
    w.AddUsage: lifecycle.add_usage,
    n.JobExpired: worker_operations.on_expired,
    n.Tick: worker_operations.on_tick,
    n.Spawned: tasks.on_spawned,
    n.Halted: tasks.on_halted,
    n.Unsent: asides.on_unsent,
    n.Addressed: asides.on_addressed,
    n.Retracted: asides.on_retracted,
    n.Remembered: remembered_approvals.remember,
    n.ParentDeleted: lifecycle.on_parent_deleted,
    n.Aged: lifecycle.on_aged,
    n.Followed: lifecycle.on_followed,
    n.Unfollowed: lifecycle.on_unfollowed,
    n.Reported: children.on_reported,
    n.Answered: children.on_answered,
    n.Spent: children.on_spent,
    n.Deleted: children.on_deleted,
    n.Asked: questions.on_asked,
    n.Withdrawn: questions.on_withdrawn,
}

NO_FACTS = r.Facts()


def decide(run: LoadedRun, message: Any, now: Now, facts: r.Facts = NO_FACTS) -> tuple[Any, Decision]:
    """Apply one request, notice or signal to a run. A refusal is raised, and has changed nothing."""
    if not run.exists and not isinstance(message, c.CreateRun | n.Spawned | n.Followed | n.ParentDeleted):
        if isinstance(message, w.Operate | w.Claim):
            raise TurnEnded("stopped", "deleted")
        if isinstance(message, c.Request):
            raise not_found(run)
        return None, Decision()
    run.now, existed = now, run.exists
    was_unfinished = existed and (type(message) is w.Operate or run.unfinished)
    try:
        reply = RULES[type(message)](run, message, facts)
    except RunwireError as error:
        if run.touched or run.out.events or run.out.changes:
            raise AssertionError("A rule changed the run and then refused") from error
        raise
    only_deltas = type(message) is w.Operate and not run.touched
    if (existed or run.exists) and not only_deltas:
        _conclude(run, was_unfinished)
    out, run.out = run.out, Decision()
    return reply, out


def erase(run: LoadedRun, chunk: r.Chunk) -> Decision:
    """Erase one chunk of a run that is deleted, or of what its edits have cut."""
    run.out.changes += chunk.erases
    if chunk.through is not None:
        rest = run.head.cuts[0]._replace(first=chunk.through + 1)
        run.head.cuts = (rest, *run.head.cuts[1:]) if rest.first <= rest.last else run.head.cuts[1:]
        _store_head(run)
    if not (run.head.cuts if run.exists else chunk.more):
        run.mark_erasing(False)
    out, run.out = run.out, Decision()
    return out


def not_found(run: LoadedRun) -> RunwireError:
    return RunwireError("not_found", f"There is no run {run.id!r} in this space. Create it first.")


def _conclude(run: LoadedRun, was_unfinished: bool) -> None:
    """Whatever a rule did, bring all that follows from it up to date, in the same step."""
    if run.exists:
        if run.now.restored:
            restoring.halt(run)
        exchanges.advance(run)
        questions.reveal(run)
        _page_out(run)
        tasks.report(run)
    lifecycle.relist(run)
    lifecycle.mark_unfinished(run, was_unfinished)
    for number, (record, exists) in run.touched.items():
        if isinstance(record, r.JobRecord):
            run.out.signals.append(jobs.signal(run, record))
        if exists:
            run.put(r.numbered("state", number), record)
        else:
            run.erase(r.numbered("state", number))
    run.touched.clear()
    if not run.exists:
        run.erase_under("state/")
        run.mark_erasing()
        run.clear()
    else:
        _store_head(run)


def _store_head(run: LoadedRun) -> None:
    if (head := pack(run.head)) != run.stored_head:
        run.stored_head = head
        run.out.changes.append(Put(run.topic, r.HEAD, head))


def _page_out(run: LoadedRun) -> None:
    if ids := run.window.overflow(run.replica.tails):
        run.emit(e.MessagesPaged(ids))


def wake(
    run: LoadedRun,
    now: Now,
    records: Iterable[r.Record],
    messages: Iterable[Message],
    deltas: dict[str, list[r.Delta]],
) -> list[Any]:
    """Rebuild a run from its records, the head first, and give the signals that the dispatcher needs."""
    run.now = now
    for record in records:
        _restore(run, record)
    if not run.exists:
        return []
    drafts = {turn.id: turn for turn in run.turns.values() if turn.draft}
    recent = {message.id: message for message in messages}
    for message in [transcript.draft_of(turn) for turn in drafts.values() if not turn.silent]:
        if message.id not in recent:
            run.emit(e.MessageAdded(message))
    for message in recent.values():
        run.emit(e.MessageAdded(message))
    for turn in drafts.values():
        run.buffers[turn.id] = Buffer()
        for delta in deltas[turn.id]:
            transcript.take(run, turn, delta.addition, transcript.size_added(delta.addition))
            turn.batch = max(turn.batch, delta.batch)
    questions.reveal(run)
    _page_out(run)
    live: list[r.JobRecord] = [job for job in (*run.turns.values(), *run.calls.values()) if job.live]
    for job in live:
        if job.holder or (
            isinstance(job, r.CallRecord) and run.rounds[job.round].reported and not job.question
        ):
            jobs.arm(run, job, job.used_s if isinstance(job, r.CallRecord) else 0)
    run.out, run.stored_head = Decision(), pack(run.head)
    run.touched.clear()
    return [jobs.signal(run, job) for job in live]


def _restore(run: LoadedRun, record: r.Record) -> None:
    if isinstance(record, r.RunHead):
        lifecycle.begin(run, record)
        for event in (
            e.RunStopped(record.generation),
            e.QueueHeld(record.held),
            e.UsageChanged(record.usage),
        ):
            run.emit(event)
        remembered_approvals.keep(run, record.allowed)
        return
    run.save(record)
    match record:
        case r.TurnRecord(silent=False):
            run.emit(e.TurnChanged(record.shown()))
        case r.CallRecord(live=True):
            run.emit(e.CallChanged(CallState(record.id, record.part.name)))
        case r.PendingRecord():
            pending.announce(run, record)
        case r.QuestionRecord():
            questions.admit(run, record)
        case r.ChildRecord():
            children.admit(run, record)
