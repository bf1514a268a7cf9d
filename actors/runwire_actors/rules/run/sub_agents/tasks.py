"""A child's task, on the child's side: how it starts, and how the parent can end it early.

A child is *on its task* in the exchange that its parent started. It is on its task again whenever it answers
a report from a child that it spawned on its task. The answers of those exchanges are sent to the parent. Any
other exchange was caused by a person: it outlives the parent's turn, and its answer is not sent to the
parent.
"""

from runwire_actors.records import notices as n
from runwire_actors.records.messages import Prompt
from runwire_actors.rules.run.jobs import children
from runwire_actors.rules.run.lifecycle import creating
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.transcript import pending
from runwire_actors.rules.run.turns import exchanges
from runwire_protocol.content.parts import Text
from runwire_protocol.state import Message


def on_spawned(run: LoadedRun, notice: n.ChildSpawned) -> None:
    """Create the child's run, and start the exchange that answers its task."""
    child = notice.child
    creating.make_head(
        run,
        agents=(child.agent,),
        title=child.name,
        agent_titled=True,
        last_status=n.ChildStatus(child, live=True),
        owes_answer=True,
    )
    author = notice.origin.author
    message = Message(run.mint("m"), "user", (Text(notice.text),), author=author, created_at=run.now.wall)
    prompt = Prompt(message.id, notice.origin, metadata=notice.metadata, trace=notice.trace)
    exchanges.start(run, prompt, [pending.new_entry(run, "user", message, prompt=prompt)])


def on_halted(run: LoadedRun, notice: n.ChildHalted) -> None:
    """Stop the child's task, or all its work, and drop the reports whose answers the parent was owed."""
    if not notice.only_task:
        exchanges.stop_all(run, exchanges.PARENT_ENDED)
    children.disown(run, lambda report: report.for_parent, only_task=True)
    if run.on_task:
        exchanges.stop_exchange(run, exchanges.PARENT_ENDED)
