"""Ports: all that an actor may use of the world outside it.

The runtime fills these in and hands them to each actor that it makes. So an actor never imports the runtime
or another actor, and a test can run one with ports of its own.
"""

from collections.abc import Awaitable, Callable, Container
from typing import NamedTuple, Protocol

from msgspec import Struct

from runwire_actors.records.store import Store
from runwire_actors.services.background import BackgroundTasks
from runwire_actors.services.clock import Clock
from runwire_actors.services.envelope import Deliver, Envelope
from runwire_actors.services.free_space import FreeSpace
from runwire_actors.services.journal import Journal
from runwire_actors.services.log_writer import LogWriter
from runwire_actors.services.long_reads import LongReads
from runwire_actors.services.long_work import LongWork
from runwire_actors.services.metrics import Metrics
from runwire_actors.services.outbox import Outbox
from runwire_actors.services.quotas import StorageQuotas
from runwire_actors.services.scheduler import Scheduler
from runwire_actors.services.timers import Timers
from runwire_actors.services.working_children import WorkingChildren
from runwire_protocol.limits import Limits
from runwire_protocol.worker_commands import Push


class Outlet(Protocol):
    """The way out to the broker's sockets, for everything but replies."""

    def publish(self, prefix: bytes, seq: int, step: bytes) -> None:
        """Broadcast an encoded step to the subscribers of the topic that has this prefix."""

    def push(self, peer: bytes, push: Push) -> None:
        """Send one connection a message that it has not asked for."""


class ActorPorts(Struct, frozen=True, kw_only=True):
    """What every actor gets, the dispatcher included. None of it can read or write the store."""

    scheduler: Scheduler
    clock: Clock
    limits: Limits
    metrics: Metrics
    outlet: Outlet
    deliver: Deliver
    unrecovered: Container[str]
    """The spaces whose unfinished runs and outbox have not been taken up yet, after a restart."""


class TopicPorts(ActorPorts, frozen=True, kw_only=True):
    """What the actor of a run, a workspace or a feed gets: also the means to read, write and send notices."""

    store: Store
    journal: Journal
    log_writer: LogWriter
    outbox: Outbox
    quotas: StorageQuotas
    background: BackgroundTasks


class RunPorts(Struct, frozen=True, kw_only=True):
    """What a run's actor gets beyond the `TopicPorts`."""

    tell_dispatcher: Callable[[Envelope], None]
    tell_feed: Callable[[str, Envelope], None]
    """Tells the status feed of a space, but only if somebody is watching that feed."""
    timers: Timers
    free_space: FreeSpace
    long_reads: LongReads
    long_work: LongWork
    working_children: WorkingChildren


class RunForTab(NamedTuple):
    """A run's last answer and its workspaces, which a workspace looks up before it binds a tab to the run."""

    last_answer: str | None
    workspaces: set[str]
    """The workspaces that already have a tab on the run."""


LookUpRun = Callable[[str, str], Awaitable[RunForTab | None]]
"""The port by which a workspace's actor asks about a run, by space and id. None means that there is none."""
