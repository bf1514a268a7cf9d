"""What the stress runner and its child processes tell each other.

A process gets its setup in an environment variable. Then it reads orders from standard input and writes
messages to standard output, each as a line of JSON.
"""

from typing import Any

from msgspec import Struct

from runwire_cli.stress.judging.ledger import TurnAddress, UsageReport
from runwire_cli.stress.options import StressOptions
from runwire_protocol.changes import LogEntry

SETUP_VARIABLE = "RUNWIRE_STRESS_SETUP"
"""The environment variable that holds a process's `ProgramSetup`.

An argument would show the database's password to every user of the machine.
"""
NO_STORE_EXIT_CODE = 75
"""The exit code of a node that could not reach its database at start. It is started again."""


class GatewayAccess(Struct, frozen=True):
    """A gateway's port on loopback, and the secret that signs its tokens."""

    port: int
    secret: str

    @property
    def settings(self) -> dict[str, str]:
        return {"http": f"127.0.0.1:{self.port}", "jwt_secret": self.secret}


class ProgramSetup(Struct, frozen=True):
    """What a child process is told at its start. Each role reads only the fields that it needs."""

    url: str
    """The broker's address: where a broker listens, and where the other roles connect."""
    name: str
    """The prefix of the name of every space, agent and tool, and the name of the consumer."""
    seed: int = 0
    loss: float = 0
    """The share of its broadcasts that a broker drops, and also the share that it repeats."""
    settings: dict[str, Any] = {}
    """The settings of a broker or a gateway."""
    spaces: tuple[str, ...] = ()
    nodes: int = 0
    options: StressOptions | None = None
    gateway: GatewayAccess | None = None
    max_memory_mib: int = 0


class ProgramOrder(Struct, frozen=True):
    """Tells a child process to do `verb`. It answers with an `OrderDone` that has the same number."""

    number: int
    verb: str
    argument: str = ""


class ProgramMessage(Struct, frozen=True, tag=True):
    """The base of the messages that a child process sends to the runner."""


class ProgramReady(ProgramMessage, frozen=True):
    """The process has started and takes orders. `url` is the address that it serves or is connected to."""

    url: str


class OrderDone(ProgramMessage, frozen=True):
    """The process has carried out the order with this number."""

    number: int


class EntryLogged(ProgramMessage, frozen=True):
    """The process logged that a pending entry was `created`, `removed` or `promoted`."""

    run: str
    entry: str
    change: str


class ToolRan(ProgramMessage, frozen=True):
    """A worker or a viewer started to run a tool call."""

    run: str
    call: str


class UsageTried(ProgramMessage, frozen=True):
    """An agent is about to call `add_usage`."""

    report: UsageReport


class UsageAcknowledged(ProgramMessage, frozen=True):
    """An agent's `add_usage` has returned."""

    report: UsageReport


class TurnSeen(ProgramMessage, frozen=True):
    """A viewer saw a turn in this state."""

    turn: TurnAddress
    state: str


class ChangeSeen(ProgramMessage, frozen=True):
    """A consumer has a change, `lag_s` after its cause, and has not acknowledged it yet."""

    change: LogEntry
    at_us: int
    lag_s: float


class PromiseViolated(ProgramMessage, frozen=True):
    """The process's own judge found a violation of the promise with this number."""

    promise: int
    description: str


class CountsReported(ProgramMessage, frozen=True):
    """What the process has counted since its last such message, and the most memory that it has had."""

    counts: dict[str, int]
    checks: dict[int, int]
    latencies_ms: dict[float, int]
    peak_mib: int


class MemorySampled(ProgramMessage, frozen=True):
    """A broker's resident memory at this moment."""

    mib: float


class TermBegan(ProgramMessage, frozen=True):
    """A node has leased its partitions anew, and so has begun another term."""


class StoreInspected(ProgramMessage, frozen=True):
    """The size of PostgreSQL's table of records, and a few of the records that should be gone."""

    bytes: int
    leftovers: list[str]


AnyProgramMessage = (
    ProgramReady
    | OrderDone
    | EntryLogged
    | ToolRan
    | UsageTried
    | UsageAcknowledged
    | TurnSeen
    | ChangeSeen
    | PromiseViolated
    | CountsReported
    | MemorySampled
    | TermBegan
    | StoreInspected
)
