"""Asides: what a person sends to a child.

The child takes the message, and only then tells its parent, whose transcript shows the text and to whom it
went. So a message that the child refuses is shown nowhere.
"""

from msgspec.structs import replace

from runwire_actors.rules import children, exchanges, pending, transcript
from runwire_actors.rules import notices as n
from runwire_actors.rules.records import Facts
from runwire_actors.rules.run import Run
from runwire_protocol.parts import Text
from runwire_protocol.state import Message
from runwire_protocol.topics import run_topic


def tell_parent(run: Run, message: Message) -> None:
    if run.head.reported:
        name = run.head.reported.child.name
        run.notify_parent(
            n.Addressed(replace(message, parts=(Text(message.text),), to=name, to_run_id=run.id))
        )


def on_addressed(run: Run, notice: n.Addressed, facts: Facts) -> None:
    """An id is unique in one run only. So a send that did not come through this one gets the child's path."""
    message, child = notice.message, str(notice.message.to_run_id)
    if children.is_own(run, child):
        if not (facts.sent and facts.sent.reply.run == child):
            message = replace(message, id=f"{message.id}~{child.partition('~')[2]}")
        shown = transcript.show(run, message)
        transcript.place(run, shown, has_whole=shown != message)


def unsend(run: Run, aside: Message) -> None:
    run.notify(run_topic(str(aside.to_run_id)), n.Unsent(aside.id.partition("~")[0]))


def on_unsent(run: Run, notice: n.Unsent, facts: Facts) -> None:
    """Take back a message that waits, or end the work on it. What has been answered stays."""
    if notice.id in run.entries:
        pending.discard(run, run.entries[notice.id], facts.file_keys, exchanges.SUPERSEDED)
    elif run.exchange and run.exchange.sends == [notice.id] and not run.on_task:
        exchanges.invalidate(run, exchanges.SUPERSEDED, keep_text=False)
