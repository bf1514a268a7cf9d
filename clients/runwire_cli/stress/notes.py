"""What the director and its processes tell each other, as lines of JSON on pipes."""

from typing import Any

from msgspec import Struct


class Setup(Struct, frozen=True):
    """A process's one argument. `name` is the space, and starts the name of every agent and tool."""

    url: str
    name: str
    seed: int = 0
    loss: float = 0
    settings: dict[str, Any] = {}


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
    """What has been counted since the last one."""

    counts: dict[str, int]
    checks: dict[int, int]
    latencies_ms: dict[float, int]


class Memory(Note, frozen=True):
    mib: float


AnyNote = Ready | Done | Logged | Ran | Violated | Tally | Memory
