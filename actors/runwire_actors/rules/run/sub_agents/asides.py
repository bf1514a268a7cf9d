"""Asides: the messages that a person sends to a child.

The child accepts the message first, and only then tells its parent, whose transcript shows the message and
its recipient. So a message that the child refuses is shown nowhere. An aside starts no work in the parent. So
an edit of one is forwarded to the child too, and in the parent it replaces that one message and cuts nothing.

A message's id is unique only within its run. So if an aside was sent straight to the child, its id in the
parent has the child's path, such as `~201`, appended.
"""

from msgspec import Struct
from msgspec.structs import replace

from runwire_actors.records import keys
from runwire_actors.records import notices as n
from runwire_actors.records.receipts import SendReceipt
from runwire_actors.records.types import PendingRecord
from runwire_actors.rules.decision import Forward
from runwire_actors.rules.run.jobs import children
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.state.run_store import RunStore
from runwire_actors.rules.run.transcript import messages, pending, places, versions
from runwire_actors.rules.run.turns import exchanges
from runwire_protocol.commands import SendMessage
from runwire_protocol.ids import parent_of
from runwire_protocol.state import Message
from runwire_protocol.topics import run_topic


class RemovalFacts(Struct, frozen=True):
    """What a rule must know to remove one aside, whether it is placed or still pending."""

    id: str
    ordinal: int | None
    """The aside's place, if it has one."""
    file_keys: tuple[str, ...]
    """The keys of the stored files, and of the references to files, that go with it."""
    regrouping: versions.Regrouping = versions.Regrouping()


async def _read_id_in_parent(store: RunStore, id: str, child: str) -> str:
    """Find the id that a child's message has in the parent: its own if it was sent through the parent."""
    receipt: SendReceipt | None = await store.get(keys.sent(id), SendReceipt)
    came_through_parent = receipt is not None and receipt.reply.run == child
    return id if came_through_parent else id + _path(child)


def _id_in_child(id: str, child: str) -> str:
    return id.removesuffix(_path(child))


def _path(child: str) -> str:
    """A child's id without the root's id at its start, such as `~201`."""
    return child[child.index("~") :]


# The parent's side


def forward(send: SendMessage, child: str) -> Forward:
    """Hand a send on to the run of the child that it is for."""
    replaces = send.replaces and _id_in_child(send.replaces, child)
    return Forward(replace(send, run=child, to=None, replaces=replaces))


async def read_accepted_id(store: RunStore, notice: n.AsideAccepted) -> str:
    """Find the id under which the parent is to show an aside."""
    return await _read_id_in_parent(store, notice.message.id, str(notice.message.to_run_id))


def on_accepted(run: LoadedRun, notice: n.AsideAccepted, id: str) -> None:
    """Show in the parent's transcript a message that a child has accepted. It starts no exchange here."""
    if children.is_own(run, str(notice.message.to_run_id)):
        message = replace(notice.message, id=id)
        shown = messages.shorten_for_views(run, message)
        messages.place(run, shown, has_whole=shown != message)


async def read_removed(store: RunStore, notice: n.AsideRemoved) -> RemovalFacts:
    id = await _read_id_in_parent(store, notice.id, notice.run)
    index = await store.transcript.index_in_any_version(id)
    if index is None:
        return RemovalFacts(id, None, ())
    path, version = await versions.read_path_of(store.transcript, index.ordinal)
    regrouping = await versions.read_removal(path, version, [index.ordinal])
    return RemovalFacts(id, index.ordinal, await store.file_keys(id), regrouping)


def on_removed(run: LoadedRun, notice: n.AsideRemoved, aside: RemovalFacts) -> None:
    """Take a message that has left the child out of the parent, whichever version has it."""
    if aside.ordinal is not None:
        places.note_erasing(run)
        messages.remove(run, aside.id, aside.ordinal, aside.file_keys)
        versions.regroup(run, aside.regrouping)
        run.log("transcript_changed", None, message_id=aside.id)


def tell_child_of_cut(run: LoadedRun, aside: Message) -> None:
    child = str(aside.to_run_id)
    if parent_of(child) == run.id:  # an aside that a fork or an import brought is of another run's child
        run.notify(run_topic(child), n.AsideCut(_id_in_child(aside.id, child)))


# The child's side


def tell_parent_of_send(run: LoadedRun, message: Message) -> None:
    """In a child, have the parent show a person's message. In a root run this does nothing."""
    if run.head.last_status:
        name = run.head.last_status.child.name
        run.notify_parent(n.AsideAccepted(replace(message, to=name, to_run_id=run.id)))


def tell_parent_of_removal(run: LoadedRun, id: str) -> None:
    """In a child, have the parent stop showing a person's message. In a root run this does nothing."""
    run.notify_parent(n.AsideRemoved(run.id, id))


def find_queued(run: LoadedRun, id: str | None) -> PendingRecord | None:
    """Find an aside that is still pending here. The parent shows it as a message, so it can be edited."""
    entry = run.entries.get(id or "")
    return entry if run.parent and entry and entry.kind == "user" else None


async def read_cut(store: RunStore, notice: n.AsideCut) -> RemovalFacts:
    index = await store.transcript.index(notice.id)
    return RemovalFacts(notice.id, index.ordinal if index else None, await store.file_keys(notice.id))


def on_cut(run: LoadedRun, notice: n.AsideCut, aside: RemovalFacts) -> None:
    """In a child, undo an aside that the parent has cut: discard it if pending, or else end its work.

    Whatever the child has already answered stays in its transcript.
    """
    if entry := find_queued(run, notice.id):
        pending.discard(run, entry, aside.file_keys, exchanges.SUPERSEDED)
    elif aside.ordinal is not None:
        ordinal = aside.ordinal
        children.disown(run, lambda report: not (report.for_parent or report.spawned_before(ordinal)))
        if run.exchange and notice.id in run.exchange.sends and not run.on_task:
            exchanges.invalidate(run, exchanges.SUPERSEDED, keep_text=False)
