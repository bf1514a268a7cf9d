"""Where each record is in the store. Every owner is named here, and every key is built and parsed here.

The store maps `(space, owner, key)` to a value, and keeps each owner's keys in order. Numbers in keys have
leading zeros, so that they sort as numbers. Changing an owner or a key changes the format of users' data.

## A run's records

Their owner is the run's topic, `run/<id>`. An *ordinal* is the number of a message's place, in any version
of the transcript. A *point* numbers the places and the gaps between them: `records/paths.py` explains both.

| Key | Value |
|---|---|
| `state/<n>` | a `Record` of unfinished work. Number 0 is the `RunHead` |
| `delta/<turn>/<n>` | a few `StoredDelta` of the turn's streaming message. It grows by appends |
| `delta/<turn>/data/<n>` | the latest value of the streaming message's part `<n>`, a `Data` with an id |
| `place/<ordinal>` | a `PlacedMessage`: a message of any version, as views get it |
| `place/<ordinal>/annotations` | the message's annotations |
| `place/<ordinal>~ending` | in the gap after the place: the `Ending` of the message before |
| `place/<ordinal>~question/<n>` | in that gap: a `ClosedQuestion` |
| `place/<ordinal>/version/<head>`, or with `~` | None. A version branches off here, or in the gap |
| `version/<point>/<head>` | that `Version`. `<head>` is the ordinal of its first message |
| `path/<point>` | a `Span` of the transcript that starts at that point. The last span is not stored |
| `words/<ordinal>`, `words/title` | the terms by which search finds a message, or the title |
| `index/<message>` | a `MessageIndex`: the message's ordinal |
| `whole/<message>` | a `WholeMessage`, where views get less than the whole |
| `file/<sha256>` | a file's bytes, stored once however many messages have the file |
| `file/<sha256>/<message>` | None. The key says that the message has the file |
| `sent/<message>` | the `SendReceipt` of a send |
| `result/<message>` | the `Result` of a send |
| `outcome/<job>/<n>` | an `Outcome` for the job's worker to collect, until the job ends |
| `checkpoint/<agent>/<ordinal>` | the agent's checkpoint, saved when the next free place was `<ordinal>` |
| `summary/<agent>/<ordinal>` | the agent's `Summary`, saved likewise |
| `answered/<question>` | who answered the question, or None |
| `imported/<id>/<offset>` | the digest of one request of an import |
| `fork` | a `ForkProgress`, while the run is being copied from another and does not exist yet |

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
| `labelled` | `<label's hash>/<updated_at>/<run>` | empty. The run has that label |
| `unfinished` | `<run>` | the row of a run that a starting broker must wake |
| `queues` | `<run>` | empty. The run is a child that has pending entries and no turn |
| `long_work` | `<run>` | a mark that the run has records left to erase or to copy |
| `unindexed` | `<run>` | empty. The run has messages that search does not find yet |
| `timers` | `<job>/<attempt>/...` | when a timer began, on the clock of the broker's uptime |
| `workspaces` | `<name>` | empty. The workspace has tabs |
| `changes` | `<position>` | the `LoggedEntries` of the change log that end at that position |
| `cursors` | `<consumer's id>` | a `ConsumerCursor` |
| `consumers` | `<name>` | the consumer's id. Only the space `runwire:consumers` has these |
"""

import hashlib
from typing import Literal

from runwire_protocol.ids import root_of
from runwire_protocol.state import RunSummary
from runwire_protocol.wire import pack

END = "\x7f"
"""Sorts after every key. Keys are ASCII."""

LAST_NUMBER = 10**12 - 1
"""The highest number that fits in a numbered key of a run or a workspace."""


def just_after(key: str) -> str:
    """A bound that sorts after `key`, and before every later key."""
    return key + " "


def just_before(key: str) -> str:
    """A bound that sorts before `key`, and after every earlier key."""
    return key[:-1] + chr(ord(key[-1]) - 1) + END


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


def live_data(turn: str, position: int) -> str:
    return f"{delta_prefix(turn)}data/{position:012}"


def place(ordinal: int) -> str:
    return f"place/{ordinal:012}"


def at_point(point: int, name: str = "") -> str:
    """The key of a record that is at a point, beside any message. With no name, the prefix of all such."""
    ordinal, is_gap = divmod(point, 2)
    return f"{place(ordinal)}{'~' if is_gap else '/'}{name}"


def first_at(point: int) -> str:
    """The lowest key of a message or other record at this point."""
    return at_point(point).removesuffix("/")


def last_at(point: int) -> str:
    return at_point(point, END)


def point_and_name(key: str) -> tuple[int, str]:
    """Split a key that starts with `place/`. A message's own key has an empty name."""
    end = len(place(0))
    return 2 * number_in(key[:end]) + key.startswith("~", end), key[end + 1 :]


ANNOTATIONS = "annotations"
ENDING = "ending"
QUESTION = "question"
VERSION = "version"
"""These four are the kinds of record at a point. The last two have a number after them."""


def annotations(ordinal: int) -> str:
    return at_point(2 * ordinal, ANNOTATIONS)


def closed_question(point: int, number: int) -> str:
    return at_point(point, f"{QUESTION}/{number:012}")


def version_mark(point: int, head: int) -> str:
    return at_point(point, f"{VERSION}/{head:012}")


def version(point: int, head: int) -> str:
    return f"version/{point:012}/{head:012}"


def versions_from(first: int, last: int) -> tuple[str, str]:
    """The bounds of the keys of the versions that branch off from the point `first` to the point `last`."""
    return version(first, 0), version(last, LAST_NUMBER)


def path(point: int) -> str:
    return f"path/{point:012}"


WORDS_PREFIX = "words/"
TITLE_WORDS = f"{WORDS_PREFIX}title"


def words(ordinal: int) -> str:
    return f"{WORDS_PREFIX}{ordinal:012}"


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


def summary(agent: str, ordinal: int) -> str:
    return f"summary/{agent}/{ordinal:012}"


def answered(question: str) -> str:
    return f"answered/{question}"


def imported(id: str, offset: int) -> str:
    return f"{imported_prefix(id)}{offset:012}"


def imported_prefix(id: str) -> str:
    return f"imported/{id}/"


FORK = "fork"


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
LABELLED = "labelled"
LONG_WORK = "long_work"
UNINDEXED = "unindexed"
TIMERS = "timers"
WORKSPACES = "workspaces"
CHANGES = "changes"
CURSORS = "cursors"
CONSUMERS = "consumers"

UNCOUNTED_OWNERS = (RECEIPTS, CHANGES, CURSORS)
"""The owners whose records do not count toward a space's size, since no delete removes them."""

LEFT_OVER_OWNERS = (OUTBOX, UNFINISHED, LONG_WORK, TIMERS)
"""The owners whose records a broker reads, for all its spaces, when it starts."""


# A space's own records


def outbox(number: int) -> str:
    """The key of a notice. Notices are numbered from 1 as they are sent, and delivered in that order."""
    return f"{number:016}"


RESTORED_KEY = outbox(0)
"""A record at this key of the outbox says that the space comes from a backup, so its work must not go on."""


def logged(position: int) -> str:
    return f"{position:018}"


def receipt(topic: str, command_id: str) -> str:
    return f"{topic}/{command_id}"


def listing(row: RunSummary) -> str:
    """The key of a run's row, which sorts by the time of the last change."""
    return f"{listing_time(row.updated_at)}/{row.id}"


def listing_time(unix_s: float) -> str:
    """A bound that sorts after the keys of the rows that last changed before `unix_s`, and no others."""
    return f"{unix_s:018.6f}"


def label_prefix(key: str, value: str) -> str:
    """The start of the keys of the runs that have a label. The key of each one's row follows it."""
    return f"{hashlib.sha256(pack((key, value))).hexdigest()[:24]}/"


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
