"""The states of a tool call, and every transition between them.

There are three kinds of call. Usually the broker hands a call to a worker as a job, and it starts as
`QUEUED`. An agent that runs its own tools only *reports* each call, which starts as `REPORTED` and is never a
job. Either becomes a *screen's* call if it is offered to screens before it has started.

    QUEUED ──▶ RUNNING ──▶ ASKING ──▶ QUEUED again       REPORTED ──▶ REPORTED_ASKING ──▶ HELD ◀──▶ REPORTED

    QUEUED, RUNNING, REPORTED or HELD ──▶ OFFERED ──▶ ON_SCREEN

A worker claims a queued call, and only then finds that the tool needs an approval. So it asks and lets go of
the call, and an approved call is queued and claimed again. `RUNNING` leads back to `QUEUED` only on the
worker's own word that the tool has not started, so a call that may have started is never run again.

An approved call that the agent runs itself is `HELD` until the agent says that it starts. So the broker knows
which reported calls are not running, and a resumable turn's next attempt may go on with those.

Whatever else happens to a call is its result: an output, an error, a denial, a timeout, a lost worker, the
end of its turn. All of these lead to `FINISHED`, and nothing leads out of it, so a call has exactly one.

No state is stored: `state_of` derives it from the call's record. Every rule that changes those fields does
so inside `transition`, which asserts that `TRANSITIONS` allows the event and that the fields then agree.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto

from runwire_actors.records.types import CallRecord
from runwire_actors.rules.run.state.loaded_run import LoadedRun


class CallStage(Enum):
    """The state of a call in the broker. Views get less: a `CallState` for each call that has no result."""

    QUEUED = auto()
    """The call needs a worker."""
    RUNNING = auto()
    """A worker has claimed the call, and its timeout has begun."""
    ASKING = auto()
    """The call waits for a person's approval, with no worker and no timeout."""
    REPORTED = auto()
    """The agent is running the call itself, and its timeout has begun."""
    REPORTED_ASKING = auto()
    """The agent waits for a person's approval before it runs the call itself. There is no timeout."""
    HELD = auto()
    """The agent is to run the call itself, and must say so first. Its timeout waits for a worker."""
    OFFERED = auto()
    """The call waits for a screen to claim it, and its timeout has begun."""
    ON_SCREEN = auto()
    """A screen has claimed the call, and its timeout has begun afresh."""
    FINISHED = auto()
    """The call has its result, which is pending until the rest of its round has too."""


class CallEvent(Enum):
    """Something that happens to a call."""

    CLAIMED = auto()
    HANDED_BACK_UNSTARTED = auto()
    HELD = auto()
    STARTED = auto()
    APPROVAL_ASKED = auto()
    APPROVED = auto()
    APPROVED_FROM_MEMORY = auto()
    OFFERED = auto()
    CLAIMED_BY_SCREEN = auto()
    RETURNED = auto()
    RAISED = auto()
    MALFORMED = auto()
    DENIED = auto()
    TIMED_OUT = auto()
    NO_WORKER = auto()
    WORKER_LOST = auto()
    TURN_ENDED = auto()
    RESTORED = auto()


QUEUED = CallStage.QUEUED
RUNNING = CallStage.RUNNING
ASKING = CallStage.ASKING
REPORTED = CallStage.REPORTED
REPORTED_ASKING = CallStage.REPORTED_ASKING
HELD = CallStage.HELD
OFFERED = CallStage.OFFERED
ON_SCREEN = CallStage.ON_SCREEN
FINISHED = CallStage.FINISHED

_OPEN = (QUEUED, RUNNING, ASKING, REPORTED, REPORTED_ASKING, HELD, OFFERED, ON_SCREEN)
TIMED = (RUNNING, REPORTED, HELD, OFFERED, ON_SCREEN)
"""The states in which a call has a timeout."""


def _finishes(*sources: CallStage) -> dict[CallStage, CallStage]:
    return dict.fromkeys(sources, FINISHED)


# fmt: off
TRANSITIONS = {
    # event                           {from: to}
    CallEvent.CLAIMED:                {QUEUED: RUNNING},
    CallEvent.HANDED_BACK_UNSTARTED:  {RUNNING: QUEUED},
    CallEvent.HELD:                   {REPORTED: HELD},
    CallEvent.STARTED:                {HELD: REPORTED},
    CallEvent.APPROVAL_ASKED:         {RUNNING: ASKING, REPORTED: REPORTED_ASKING, HELD: REPORTED_ASKING},
    CallEvent.APPROVED:               {ASKING: QUEUED,  REPORTED_ASKING: HELD},
    CallEvent.APPROVED_FROM_MEMORY:   {RUNNING: QUEUED, REPORTED: HELD, HELD: HELD},
    CallEvent.OFFERED:                {QUEUED: OFFERED, RUNNING: OFFERED, REPORTED: OFFERED, HELD: OFFERED},
    CallEvent.CLAIMED_BY_SCREEN:      {OFFERED: ON_SCREEN},
    # Each of these is the call's result. All but the first are errors
    CallEvent.RETURNED:               _finishes(RUNNING, REPORTED, REPORTED_ASKING, HELD, ON_SCREEN),
    CallEvent.RAISED:                 _finishes(RUNNING, REPORTED, REPORTED_ASKING, HELD, ON_SCREEN),
    CallEvent.MALFORMED:              _finishes(QUEUED),  # an unknown tool, or arguments that are no object
    CallEvent.DENIED:                 _finishes(ASKING, REPORTED_ASKING),
    CallEvent.TIMED_OUT:              _finishes(*TIMED),
    CallEvent.NO_WORKER:              _finishes(QUEUED),
    CallEvent.WORKER_LOST:            _finishes(RUNNING, REPORTED, REPORTED_ASKING, HELD),
    CallEvent.TURN_ENDED:             _finishes(*_OPEN),
    CallEvent.RESTORED:               _finishes(*_OPEN),
}
# fmt: on


def state_of(run: LoadedRun, call: CallRecord) -> CallStage:
    if not call.live:
        return FINISHED
    if call.on_screen:
        return ON_SCREEN if call.claimant else OFFERED
    if run.is_reported(call):
        if call.question:
            return REPORTED_ASKING
        return HELD if call.is_held else REPORTED
    if call.holder:
        return RUNNING
    return ASKING if call.question else QUEUED


@contextmanager
def transition(run: LoadedRun, call: CallRecord, event: CallEvent) -> Iterator[None]:
    """Wrap the code that applies `event` to a call's record, and assert that it follows `TRANSITIONS`."""
    source = state_of(run, call)
    assert source in TRANSITIONS[event], f"{event.name} cannot happen to a call that is {source.name}"
    yield
    reached = state_of(run, call)
    assert reached is TRANSITIONS[event][source], f"{event.name} took a {source.name} call to {reached.name}"
