"""Pending entries: queued messages, notes, tool results and reports that have no place in the transcript yet.

Every entry leaves through `remove`, exactly once. A promotion removes the entry and adds its message in the
same step, so a view always has the one or the other. The entries that need an answer are *the queue*.
"""

from collections.abc import Iterable
from typing import Any

from runwire_actors.records import keys
from runwire_actors.records.messages import Prompt
from runwire_actors.records.types import MessagePlace, PendingRecord
from runwire_actors.rules.run.state.indexes import ENTRIES_TO_ANSWER, SENT_ENTRIES
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.transcript import messages
from runwire_protocol import events as e
from runwire_protocol.commands import Result
from runwire_protocol.content.parts import Text
from runwire_protocol.errors import Ending
from runwire_protocol.state import Message
from runwire_protocol.worker_commands import ResultReady


def new_entry(
    run: LoadedRun, kind: str, message: Message, keep_chars: int | None = None, **fields: Any
) -> PendingRecord:
    """Build the entry for a message without making it pending. `promote` takes such an entry too."""
    shown = messages.shorten_for_views(run, message, keep_chars)
    return PendingRecord(id=message.id, kind=kind, message=shown, has_whole=shown != message, **fields)


def add(run: LoadedRun, kind: str, message: Message, **fields: Any) -> PendingRecord:
    """Make a message pending, and show it to views. `fields` are further fields of its `PendingRecord`."""
    entry = run.save(new_entry(run, kind, message, shown_chars(run, message), **fields))
    show(run, entry)
    return entry


def show(run: LoadedRun, entry: PendingRecord) -> None:
    """Show an entry to views, and keep room in the snapshot for the step that will promote it."""
    run.emit(e.PendingAdded(entry.shown()))
    run.window.reserve(entry.message)


def shown_chars(run: LoadedRun, message: Message) -> int:
    """How many characters of a pending message's text views get. Outside ASCII each may take four bytes."""
    ascii_only = all(part.text.isascii() for part in message.parts if isinstance(part, Text))
    return run.window.allowance() // (1 if ascii_only else 4)


def check_room(run: LoadedRun, count: int = 1) -> None:
    """Refuse `count` more messages or notes if they would pass `max_pending`, or not fit in a snapshot."""
    run.limits.check_count("pending entries", len(run.find(SENT_ENTRIES)) + count, "max_pending")
    run.window.check_room("pending entry")


def remove(run: LoadedRun, entry: PendingRecord, *, promoted: bool) -> None:
    run.drop(entry)
    run.emit(e.PendingRemoved(entry.shown(with_text=False), promoted))


def promote(run: LoadedRun, entries: Iterable[PendingRecord]) -> list[MessagePlace]:
    """Put the entries' messages in the transcript, in order, and remove those entries that were pending.

    Returns the places of the messages that need an answer.
    """
    to_answer = []
    for entry in entries:
        if entry.id in run.entries:
            remove(run, entry, promoted=True)
        ordinal = messages.place(run, entry.message, entry.has_whole, entry.prompt)
        if entry.prompt:
            to_answer.append(MessagePlace(entry.id, ordinal))
    return to_answer


def discard(
    run: LoadedRun, entry: PendingRecord, file_keys: Iterable[str] = (), result: Ending | None = None
) -> None:
    """Remove an entry that will never be a message, with its stored files. Its send gets `result`, if any."""
    remove(run, entry, promoted=False)
    for key in (keys.whole(entry.id), *file_keys):
        run.erase(key)
    if result:
        set_result(run, entry.id, Result(result))
    set_held(run, run.head.held)


def first_in_queue(run: LoadedRun) -> Prompt | None:
    """The prompt of the oldest pending entry that needs an answer."""
    for entry in run.find(ENTRIES_TO_ANSWER):
        return entry.prompt
    return None


def set_held(run: LoadedRun, held: bool) -> None:
    """Hold or release the queue, and tell views if that is a change. An empty queue is never held."""
    held = held and first_in_queue(run) is not None
    if held != run.head.held:
        run.head.held = held
        run.emit(e.QueueHeld(held))


def hold(run: LoadedRun) -> None:
    """Keep the queue from starting an exchange until the next send.

    Clients that wait for a queued send's result are woken, and then read a result that says `held`.
    """
    set_held(run, True)
    queue = (entry for entry in run.entries.values() if entry.prompt)
    run.decision.signals += [ResultReady(run.space, run.id, entry.id) for entry in queue]


def set_result(run: LoadedRun, send: str, result: Result) -> None:
    """Store what came of the send with the id `send`, and wake the clients that wait for it."""
    run.put(keys.result(send), result)
    run.decision.signals.append(ResultReady(run.space, run.id, send))
