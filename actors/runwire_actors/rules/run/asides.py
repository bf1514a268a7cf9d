"""Asides: what a person sends to a child.

The child takes the message, and only then tells its parent, whose transcript shows it and to whom it
went. So a message that the child refuses is shown nowhere. Nothing in the parent comes of an aside, so an
edit of one is the child's to make too: in the parent it replaces that message alone.

An id is unique in one run only. So in the parent, an aside that was sent straight to the child has the
child's path after its id.
"""

from msgspec.structs import replace

from runwire_actors.records import notices as n
from runwire_actors.records.types import Facts, PendingRecord, SendReceipt
from runwire_actors.rules.decision import Forward
from runwire_actors.rules.run import children, exchanges, pending, transcript
from runwire_actors.rules.run.state import LoadedRun
from runwire_protocol.commands import SendMessage
from runwire_protocol.state import Message
from runwire_protocol.topics import run_topic


def id_in_parent(id: str, child: str, sent: SendReceipt | None) -> str:
    return id if sent and sent.reply.run == child else id + _path(child)


def _id_in_child(id: str, child: str) -> str:
    return id.removesuffix(_path(child))


def _path(child: str) -> str:
    return child[child.index("~") :]


# The parent's side


def forward(send: SendMessage, child: str) -> Forward:
    replaces = send.replaces and _id_in_child(send.replaces, child)
    return Forward(replace(send, run=child, to=None, replaces=replaces))


def on_addressed(run: LoadedRun, notice: n.Addressed, facts: Facts) -> None:
    child = str(notice.message.to_run_id)
    if children.is_own(run, child):
        message = replace(notice.message, id=id_in_parent(notice.message.id, child, facts.sent))
        shown = transcript.show(run, message)
        transcript.place(run, shown, has_whole=shown != message)


def on_retracted(run: LoadedRun, notice: n.Retracted, facts: Facts) -> None:
    if facts.index and facts.first_cut:
        run.removals += 1
        transcript.remove(run, facts.first_cut, facts.index.ordinal, facts.file_keys)


def unsend(run: LoadedRun, aside: Message) -> None:
    child = str(aside.to_run_id)
    run.notify(run_topic(child), n.Unsent(_id_in_child(aside.id, child)))


# The child's side


def tell_parent(run: LoadedRun, message: Message) -> None:
    if run.head.reported:
        name = run.head.reported.child.name
        run.notify_parent(n.Addressed(replace(message, to=name, to_run_id=run.id)))


def retract(run: LoadedRun, id: str) -> None:
    run.notify_parent(n.Retracted(run.id, id))


def queued(run: LoadedRun, id: str | None) -> PendingRecord | None:
    """An aside that still waits here. The parent shows it as a message, so it can be edited as one."""
    entry = run.entries.get(id or "")
    return entry if run.parent and entry and entry.kind == "user" else None


def on_unsent(run: LoadedRun, notice: n.Unsent, facts: Facts) -> None:
    """Take back a message that waits, or end the work on it. What has been answered stays."""
    if entry := queued(run, notice.id):
        pending.discard(run, entry, facts.file_keys, exchanges.SUPERSEDED)
    elif index := facts.index:
        children.disown(run, lambda report: not (report.for_parent or report.spawned_before(index.ordinal)))
        if run.exchange and notice.id in run.exchange.sends and not run.on_task:
            exchanges.invalidate(run, exchanges.SUPERSEDED, keep_text=False)
