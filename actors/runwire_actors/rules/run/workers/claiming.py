"""A worker's claim of a job, and the assignment that the worker gets in reply.

A worker starts nothing until its claim is on disk. So a worker that was frozen cannot run a tool whose call
has since been given up, and no call starts twice.
"""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from runwire_actors.records.types import CallRecord, TurnRecord
from runwire_actors.rules.run.jobs import deadlines, fence, holding
from runwire_actors.rules.run.jobs.traces import trace_of_job
from runwire_actors.rules.run.state import call_states, turn_states
from runwire_actors.rules.run.state.call_states import CallEvent
from runwire_actors.rules.run.state.loaded_run import Ancestors, LoadedRun
from runwire_actors.rules.run.state.run_store import RunStore
from runwire_actors.rules.run.state.turn_states import TurnEvent
from runwire_actors.rules.run.tools import remembered_approvals
from runwire_actors.rules.run.turns.start_and_end import save_turn
from runwire_protocol.state import Message
from runwire_protocol.worker_commands import Assignment, Claim


class ClaimFacts(Struct, frozen=True):
    """What an assignment needs from the store."""

    ancestors: Ancestors
    message: Message | None = None
    """The whole message that a turn is to answer, or the whole call if views have it shortened."""
    checkpoint: Any = None
    """For a turn: the last checkpoint of its agent."""


async def read_for_claim(store: RunStore, claim: Claim) -> ClaimFacts:
    job = store.run.job(claim.job)
    ancestors = await store.ancestors()
    if isinstance(job, TurnRecord):
        message = await store.whole_message(job.prompt.message)
        return ClaimFacts(ancestors, message, await store.checkpoint(job.agent))
    if job and job.part.dropped_chars:
        return ClaimFacts(ancestors, await store.whole_message(job.id))
    return ClaimFacts(ancestors)


def claim(run: LoadedRun, claim: Claim, facts: ClaimFacts) -> Assignment:
    """Give a job's next attempt to the worker that claims it. A repeated claim gets the assignment again.

    Not so once the attempt has sent a batch: its worker has then lost the job, and would start it afresh.
    """
    job = run.job(claim.job)
    if job is None or not job.live:
        raise fence.refusal(run, job)
    is_repeat = job.attempt == claim.attempt and job.holder == claim.worker and not job.batch
    if not is_repeat:
        if claim.attempt != job.attempt + 1 or not holding.needs_worker(run, job):
            raise fence.refusal(run, job)
        _start_attempt(run, job, claim)
    return _assignment(run, job, facts)


def _start_attempt(run: LoadedRun, job: TurnRecord | CallRecord, claim: Claim) -> None:
    if isinstance(job, TurnRecord):
        holding.assign(run, job, claim)
        turn_states.move(job, TurnEvent.CLAIMED)
        if claim.running:
            turn_states.move(job, TurnEvent.AGENT_RUNS)
        save_turn(run, job)
        deadlines.note_holder(run, job)
    else:
        with call_states.transition(run, job, CallEvent.CLAIMED):
            holding.assign(run, job, claim)
    deadlines.start(run, job)


def _assignment(run: LoadedRun, job: TurnRecord | CallRecord, facts: ClaimFacts) -> Assignment:
    prompt = run.turn_of(job).prompt
    message = _message_for(job, facts)
    common = Assignment(
        run.info(facts.ancestors),
        job.generation,
        prompt.origin,
        message,
        prompt.metadata,
        trace=trace_of_job(run, job),
    )
    if isinstance(job, CallRecord):
        return replace(common, approved=job.approved)
    return replace(
        common,
        silent=job.silent,
        checkpoint=facts.checkpoint,
        settled=job.settled,
        steering=job.steering,
        labels=run.head.labels,
        tools=prompt.tools,
        allowed_tools=remembered_approvals.allowed_for(run, job, facts.ancestors),
    )


def _message_for(job: TurnRecord | CallRecord, facts: ClaimFacts) -> Message:
    """The message that a turn is to answer, or one that holds a call with the arguments that are to run."""
    if isinstance(job, TurnRecord):
        return facts.message or Message(job.prompt.message, "user")
    message = facts.message or Message(job.id, "assistant", (job.part,))
    if job.changed_arguments is None:
        return message
    return replace(message, parts=(replace(job.part, arguments=job.changed_arguments, dropped_chars=0),))
