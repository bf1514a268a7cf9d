"""Signals: what a run and the services around it tell each other in memory.

Unlike a notice, a signal is never stored. If the broker restarts, its sender finds the cause again and
repeats the signal.
"""

from msgspec import Struct

from runwire_protocol.commands import Query
from runwire_protocol.worker_commands import CoolDown, Kind, ResultReady, WarmUp

Tree = tuple[str, str]
"""A root run and all the runs below it, named by its space and the root's id."""


# From a run


class JobChanged(Struct, frozen=True):
    """Tells the dispatcher the present state of a live job: a turn, or a call that a worker is to run."""

    space: str
    run: str
    id: str
    kind: Kind
    name: str
    """The turn's agent, or the call's tool."""
    attempt: int
    holder: str | None
    """The worker that has claimed the job."""
    wanted: bool
    """Whether the job needs a worker now."""
    has_slot: bool
    """Whether the job takes up one of its worker's slots."""
    settled: int
    """How many outcomes the job has had."""
    near: str | None = None
    """For a call: the worker that holds the call's turn, which is preferred for the call too."""


class JobEnded(Struct, frozen=True):
    """Tells the dispatcher to forget a job, and to cancel it at any worker that holds it."""

    id: str
    failed: bool = False


class ResultAwaited(Struct, frozen=True):
    """Tells the run's actor to push `ResultReady` for the send `id` to the client that has just asked."""

    id: str


SignalFromRun = JobChanged | JobEnded | WarmUp | CoolDown | ResultAwaited | ResultReady
"""The first four are for the dispatcher, and the last two are about clients that wait for a send's result."""


# From a run's actor, which follows a halt through its tree


class HaltBegan(Struct, frozen=True):
    """Tells the dispatcher that a run has halted children, whose jobs are thus about to end."""

    tree: Tree


class HaltEnded(Struct, frozen=True):
    """Tells the dispatcher that one halt has reached all the runs that it was meant for."""

    tree: Tree


# To a run


class JobExpired(Struct, frozen=True):
    """Tells a run that a job's worker is lost, or that the job has waited too long for a worker or a slot."""

    id: str
    attempt: int
    reason: str
    """`worker_lost`, `no_worker` or `no_slot`."""
    handed_back: bool = False
    """Whether the job's worker is known to have quit in good order, which costs the job no attempt."""


class WakeUp(Struct, Query, frozen=True):
    """Tells a run to load itself, after a restart. The run replies with the jobs that workers hold."""


class RetentionDue(Struct, frozen=True):
    """Tells a run to delete itself if it has been idle since before the Unix time `before`."""

    before: float


class DoChunk(Struct, frozen=True):
    """Tells a run to do the next chunk of its long work: erasing, copying or indexing."""


class GiveUpFork(Struct, frozen=True):
    """Tells a run whose chunk has failed that, if it is an unfinished fork, it is to be erased instead."""


class Tick(Struct, frozen=True):
    """Tells an actor to check its deadlines, since one may have passed."""


SignalToRun = JobExpired | WakeUp | RetentionDue | DoChunk | GiveUpFork | Tick
