"""Sub-agents, as their parent sees them."""

from collections.abc import Iterable

from msgspec.structs import replace

from runwire_actors.rules import jobs, pending
from runwire_actors.rules import notices as n
from runwire_actors.rules.records import Child, Facts, Job, Prompt, Turn
from runwire_actors.rules.run import Run
from runwire_actors.rules.transcript import size_of
from runwire_protocol import events as e
from runwire_protocol.errors import Ending, RunwireError
from runwire_protocol.ids import PATH_CHARS, child_id, depth_of, number_of
from runwire_protocol.parts import Text
from runwire_protocol.state import ChildState, Message, Usage
from runwire_protocol.topics import run_topic
from runwire_protocol.wire import pack
from runwire_protocol.work import Outcome, Spawn

FINISHED_KEPT = 1000


def spawn(run: Run, job: Job, asked: Spawn) -> str:
    limits, turn = run.limits, run.turn_of(job)
    limits.check_count("levels of sub-agents", depth_of(run.id) + 1, "max_depth")
    limits.check_count("working sub-agents in one tree", run.now.live_children + 1, "max_live_children")
    limits.check_size("The sub-agent's message", size_of(Text(asked.text)))
    limits.check_size("The metadata", len(pack(asked.metadata)), "inline_bytes")
    run.window.check_room("sub-agent")
    id = child_id(run.id, run.head.spawned + 1)
    if len(id.partition("~")[2]) > PATH_CHARS:
        raise RunwireError("limit_reached", "No id can name a sub-agent this deep, whatever max_depth is.")
    run.head.spawned += 1
    run.now = replace(run.now, live_children=run.now.live_children + 1)
    name = asked.name or f"{asked.agent[:100]}-{run.head.spawned}"
    shown = ChildState(id, name, asked.agent, "working", run.now.wall)
    wakes = Prompt("", turn.prompt.origin, turn.agent) if asked.background else None
    keyed = asked.key is not None
    note(run, Child(id=id, shown=shown, awaited=True, job=job.id, turn=turn.id, keyed=keyed, wakes=wakes))
    run.notify(run_topic(id), n.Spawned(shown, asked.text, turn.prompt.origin, asked.metadata))
    return id


def note(run: Run, child: Child) -> None:
    """Keep and show a child's record, and forget those that finished longest ago."""
    run.save(child)
    if run.replica.children.get(child.id) != child.shown:
        run.emit(e.ChildChanged(child.shown))
    finished = run.finished_children
    if child.live or child.awaited:
        finished.pop(child.id, None)
    else:
        finished[child.id] = child
    while len(finished) > FINISHED_KEPT or (finished and run.window.room <= 0):
        _forget(run, next(iter(finished.values())))


def _forget(run: Run, child: Child) -> None:
    run.drop(child)
    run.finished_children.pop(child.id, None)
    run.emit(e.ChildRemoved(child.id))


def any_live(run: Run) -> bool:
    return len(run.children) > len(run.finished_children)


def named(run: Run, name: str) -> Child | None:
    return next((child for child in reversed(run.children.values()) if child.shown.name == name), None)


def halt(run: Run, children: Iterable[Child]) -> None:
    """Stop these children and all below them. An answer that is already on its way is no longer wanted."""
    for child in [child for child in children if child.live or child.awaited]:
        run.notify(run_topic(child.id), n.Halted())
        if child.awaited:
            child.awaited = False
            jobs.settle(run, child.job, Outcome(child.id, ending=Ending("stopped", "stopped")))
            note(run, child)


def in_foreground(run: Run, turn: Turn) -> list[Child]:
    return [child for child in run.children.values() if child.turn == turn.id and not child.wakes]


def on_reported(run: Run, notice: n.Reported, facts: Facts) -> None:
    if number_of(notice.child.run_id) > run.head.spawned:
        return  # it belongs to a deleted run that had this id
    child = run.children.get(notice.child.run_id) or Child(id=notice.child.run_id, shown=notice.child)
    child.shown, child.live = notice.child, notice.live
    run.head.children_used_at = run.now.wall
    note(run, child)


def on_answered(run: Run, notice: n.Answered, facts: Facts) -> None:
    child = run.children.get(notice.run)
    if child is None or not child.awaited:
        return
    child.awaited = False
    jobs.settle(run, child.job, Outcome(child.id, value=notice.text, ending=notice.ending))
    if child.wakes:
        failed = notice.ending.state != "completed"
        text = notice.ending.exception().message if failed else notice.text
        name = child.shown.name
        message = Message(run.mint("m"), "context", (Text(text),), agent=child.shown.agent, author=name)
        prompt = replace(child.wakes, message=message.id)
        pending.add(run, "subagent", message, prompt=prompt, source=name, is_error=failed)
    note(run, child)


def on_deleted(run: Run, notice: n.Deleted, facts: Facts) -> None:
    if child := run.children.get(notice.run):
        _forget(run, child)


def spend(run: Run, usage: Usage) -> None:
    run.head.usage += usage
    run.emit(e.UsageChanged(run.head.usage))
    run.notify_parent(n.Spent(usage))


def on_spent(run: Run, notice: n.Spent, facts: Facts) -> None:
    spend(run, notice.usage)


def report(run: Run) -> None:
    """Tell this run's own parent how it stands, if that has changed."""
    if last := run.head.reported:
        shown = replace(last.child, activity=run.replica.activity)
        if last.child.activity == "idle" != shown.activity:
            shown = replace(shown, started_at=run.now.wall)
        if (news := n.Reported(shown, run.exchange is not None or any_live(run))) != last:
            run.head.reported = news
            run.notify_parent(news)
