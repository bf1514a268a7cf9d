"""Where each record is in the store. Every owner is named here, and every key is built and parsed here.

The store maps `(space, owner, key)` to a value, and keeps each owner's keys in order. Numbers in keys have
leading zeros, so that they sort as numbers. Changing an owner or a key changes the format of users' data.

## A run's records

Their owner is the run's topic, `run/<id>`. An *ordinal* is the number of a place in the transcript.

| Key | Value |
|---|---|
| `state/<n>` | a `Record` of unfinished work. Number 0 is the `RunHead` |
| `delta/<turn>/<n>` | a few `StoredDelta` of the turn's streaming message. It grows by appends |
| `place/<ordinal>` | a `PlacedMessage`: a message of the transcript, as views get it |
| `index/<message>` | a `MessageIndex`: the message's ordinal |
| `whole/<message>` | a `WholeMessage`, where views get less than the whole |
| `file/<sha256>` | a file's bytes, stored once however many messages have the file |
| `file/<sha256>/<message>` | None. The key says that the message has the file |
| `sent/<message>` | the `SendReceipt` of a send |
| `result/<message>` | the `Result` of a send |
| `outcome/<job>/<n>` | an `Outcome` for the job's worker to collect, until the job ends |
| `checkpoint/<agent>/<ordinal>` | the agent's checkpoint, saved when the next free place was `<ordinal>` |
| `answered/<question>` | who answered the question, or None |

## A workspace's records

Their owner is the workspace's topic, `workspace/<name>`.

| Key | Value |
|---|---|
| `layout` | a `LayoutRecord` with all the tabs |
| `layout/<n>` | a `LayoutRecord` with what one later command changed |

## A space's own records

| Owner | Key | Value |
|---|---|---|
| `outbox` | `<n>` | the receiver's topic, and a notice that has not taken effect yet |
| `receipts` | `<topic>/<command id>` | the first reply to a command |
| `listing` | `<updated_at>/<run>` | the run's row in the list of runs |
| `unfinished` | `<run>` | the row of a run that a starting broker must wake |
| `queues` | `<run>` | empty. The run is a child that has pending entries and no turn |
| `erasing` | `<run>` | a mark that the run has records left to erase |
| `timers` | `<job>/<attempt>/...` | when a timer began, on the clock of the broker's uptime |
| `workspaces` | `<name>` | empty. The workspace has tabs |
"""

from typing import Literal

from runwire_protocol.ids import root_of
from runwire_protocol.state import RunSummary

END = "\x7f"
"""Sorts after every key. Keys are ASCII."""

LAST_NUMBER = 10**12 - 1
"""The highest number that fits in a numbered key of a run or a workspace."""


def number_in(key: str) -> int:
    """The number or ordinal at the end of a numbered key."""
    return int(key.rpartition("/")[2])


# A run's records

STATE_PREFIX = "state/"


def state(number: int) -> str:
    return f"{STATE_PREFIX}{number:012}"


HEAD = state(0)


def delta(turn: str, number: int) -> str:
    return f"delta/{turn}/{number:012}"


def delta_prefix(turn: str) -> str:
    return f"delta/{turn}/"


def place(ordinal: int) -> str:
    return f"place/{ordinal:012}"


def index(message: str) -> str:
    return f"index/{message}"


def whole(message: str) -> str:
    return f"whole/{message}"


def file(sha256: str) -> str:
    return f"file/{sha256}"


def file_reference(sha256: str, message: str) -> str:
    return f"file/{sha256}/{message}"


def file_reference_prefix(sha256: str) -> str:
    return f"file/{sha256}/"


def sent(message: str) -> str:
    return f"sent/{message}"


def result(message: str) -> str:
    return f"result/{message}"


def outcome(job: str, number: int) -> str:
    return f"outcome/{job}/{number:012}"


def outcome_prefix(job: str) -> str:
    return f"outcome/{job}/"


def checkpoint(agent: str, ordinal: int) -> str:
    return f"checkpoint/{agent}/{ordinal:012}"


def answered(question: str) -> str:
    return f"answered/{question}"


# A workspace's records

LAYOUT = "layout"
"""The key of a workspace's whole layout, and the prefix of the keys of the changes since."""


def layout_change(number: int) -> str:
    return f"{LAYOUT}/{number:012}"


# The owners of a space's own records

OUTBOX = "outbox"
RECEIPTS = "receipts"
LISTING = "listing"
UNFINISHED = "unfinished"
QUEUES = "queues"
ERASING = "erasing"
TIMERS = "timers"
WORKSPACES = "workspaces"

LEFT_OVER_OWNERS = (OUTBOX, UNFINISHED, ERASING, TIMERS)
"""The owners whose records a broker reads, for all its spaces, when it starts."""


# A space's own records


def outbox(number: int) -> str:
    """The key of a notice. Notices are numbered from 1 as they are sent, and delivered in that order."""
    return f"{number:016}"


RESTORED_KEY = outbox(0)
"""A record at this key of the outbox says that the space comes from a backup, so its work must not go on."""


def receipt(topic: str, command_id: str) -> str:
    return f"{topic}/{command_id}"


def listing(row: RunSummary) -> str:
    """The key of a run's row, which sorts by the time of the last change. It is also the row's cursor."""
    return f"{listing_time(row.updated_at)}/{row.id}"


def listing_time(unix_s: float) -> str:
    """A bound that sorts after the keys of the rows that last changed before `unix_s`, and no others."""
    return f"{unix_s:018.6f}"


def run_in_listing(key: str) -> str:
    return key.partition("/")[2]


def descendants_prefix(run: str) -> str:
    """The prefix that the ids of all children in `run`'s tree share, for scanning keys that are run ids."""
    return f"{root_of(run)}~"


TIMER_CLOCK = ""
"""The key, among a space's timers, that holds the broker's uptime when the timers were last stored."""


def dispatch_timer(job: str, attempt: int, kind: Literal["lease", "slot", "worker"]) -> str:
    """The key of a job's lease, of its wait for a slot, or of its wait for any worker that offers it."""
    return f"{job}/{attempt}/{kind}"


def timeout_timer(call: str, attempt: int, approved: bool) -> str:
    """The key of a call's timeout. An approval starts the timeout afresh, and so changes the key."""
    return f"{call}/{attempt}/timeout/{approved:d}"


def silence_timer(turn: str, attempt: int, batch: int, settled: int) -> str:
    """The key of a turn's watchdog. Each batch and each outcome starts it afresh, and so changes the key."""
    return f"{turn}/{attempt}/silence/{batch}/{settled}"
