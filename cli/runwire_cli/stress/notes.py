"""What the director and its processes tell each other, as lines of JSON on pipes."""

from typing import Any

from msgspec import Struct

from runwire_cli.stress.options import Options

SETUP = "RUNWIRE_STRESS_SETUP"
"""A variable and not an argument, which would show the database's password to every user of the machine."""
NO_STORE = 75
"""The exit code of a node that could not reach its database at start. It is started again."""


class GatewayAccess(Struct, frozen=True):
    """A gateway's port on loopback, and the secret that signs its tokens."""

    port: int
    secret: str

    @property
    def settings(self) -> dict[str, str]:
        return {"http": f"127.0.0.1:{self.port}", "jwt_secret": self.secret}


class Setup(Struct, frozen=True):
    """What a process starts with. `name` starts the name of every space, agent and tool."""

    url: str
    name: str
    seed: int = 0
    loss: float = 0
    settings: dict[str, Any] = {}
    spaces: tuple[str, ...] = ()
    nodes: int = 0
    options: Options | None = None
    gateway: GatewayAccess | None = None
    max_memory_mib: int = 0


class Order(Struct, frozen=True):
    number: int
    verb: str
    about: str = ""


class Note(Struct, frozen=True, tag=True):
    pass


class Ready(Note, frozen=True):
    url: str


class Done(Note, frozen=True):
    number: int


class Logged(Note, frozen=True):
    """A pending entry was `created`, `removed` or `promoted`."""

    run: str
    entry: str
    change: str


class Ran(Note, frozen=True):
    run: str
    call: str


class Violated(Note, frozen=True):
    promise: int
    words: str


class Tally(Note, frozen=True):
    """What has been counted since the last one, and the most memory that the process has had."""

    counts: dict[str, int]
    checks: dict[int, int]
    latencies_ms: dict[float, int]
    peak_mib: int


class Memory(Note, frozen=True):
    mib: float


class TermBegan(Note, frozen=True):
    pass


class Stored(Note, frozen=True):
    """PostgreSQL's records: their size, and a few of those that are not receipts."""

    bytes: int
    left: list[str]


AnyNote = Ready | Done | Logged | Ran | Violated | Tally | Memory | TermBegan | Stored
