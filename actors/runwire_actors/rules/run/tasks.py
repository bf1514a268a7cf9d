"""A child's side of the tree: the task that its parent gave it, and how that can end early.

A child is *on its task* in the exchange that its parent started, and in one that answers a report which came
of that. Only those are answered to the parent. Any other exchange is a person's, and wakes nobody.
"""

from msgspec.structs import replace

from runwire_actors.records import notices as n
from runwire_actors.records.types import Facts, Prompt
from runwire_actors.rules.run import children, exchanges, lifecycle, pending
from runwire_actors.rules.run.state import LoadedRun
from runwire_protocol.content.parts import Text
from runwire_protocol.state import Message


def on_spawned(run: LoadedRun, notice: n.Spawned, facts: Facts) -> None:
    child, reported = notice.child, n.Reported(notice.child, live=True)
    lifecycle.make(
        run, agents=(child.agent,), title=child.name, agent_titled=True, reported=reported, owes_answer=True
    )
    message = Message(run.mint("m"), "user", (Text(notice.text),), author=notice.origin.author)
    prompt = Prompt(message.id, notice.origin, metadata=notice.metadata)
    exchanges.start(run, prompt, [pending.entry_for(run, "user", message, prompt=prompt)])


def on_halted(run: LoadedRun, notice: n.Halted, facts: Facts) -> None:
    """The parent listens no more, so the reports that it was owed are dropped."""
    if not notice.only_task:
        exchanges.stop(run, "parent_ended")
    children.disown(run, lambda prompt: prompt.for_parent, only_task=True)
    if run.on_task:
        exchanges.cut_short(run, "parent_ended")


def report(run: LoadedRun) -> None:
    """Tell the parent how this run stands, if that has changed."""
    if last := run.head.reported:
        shown = replace(
            last.child,
            activity=run.replica.activity,
            live_below=run.replica.live_below,
            held=run.head.held,
            ending=run.head.ending,
        )
        if last.child.activity == "idle" != shown.activity:
            shown = replace(shown, started_at=run.now.wall)
        if (news := n.Reported(shown, run.exchange is not None or children.any_live(run))) != last:
            run.head.reported = news
            run.notify_parent(news)
