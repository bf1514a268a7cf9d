"""Sub-agents, as their parent sees them. `tasks.py` has the child's side.

A child answers its task once, and that is its result. A background child's result also comes as a report,
which wakes the parent. So does whatever any child makes of a report from further down.
"""

from collections.abc import Callable, Iterable
from itertools import count

from msgspec.structs import replace

from runwire_actors.records import notices as n
from runwire_actors.records.types import ChildRecord, Facts, JobRecord, Prompt
from runwire_actors.rules.run import jobs, pending
from runwire_actors.rules.run.state import LoadedRun
from runwire_actors.rules.run.transcript import size_of
from runwire_protocol import events as e
from runwire_protocol.content.parts import Text
from runwire_protocol.errors import Ending, RunwireError
from runwire_protocol.ids import PATH_CHARS, child_id, depth_of, number_of
from runwire_protocol.state import ChildState, Message, Usage
from runwire_protocol.topics import run_topic
from runwire_protocol.wire import pack
from runwire_protocol.worker_commands import Outcome, Spawn

FINISHED_KEPT = 1000
NUMBERED_NAME_CHARS = 100


def spawn(run: LoadedRun, job: JobRecord, asked: Spawn) -> str:
    limits, turn = run.limits, run.turn_of(job)
    limits.check_count("levels of sub-agents", depth_of(run.id) + 1, "max_depth")
    limits.check_count("working sub-agents in one tree", run.now.live_children + 1, "max_live_children")
    run.check_size("The sub-agent's message", size_of(Text(asked.text)))
    limits.check_size("The metadata", len(pack(asked.metadata)), "inline_bytes")
    run.window.check_room("sub-agent")
    id = child_id(run.id, run.head.spawned + 1)
    if len(id.partition("~")[2]) > PATH_CHARS:
        raise RunwireError("limit_reached", "No id can name a sub-agent this deep, whatever max_depth is.")
    run.head.spawned += 1
    run.now = replace(run.now, live_children=run.now.live_children + 1)
    origin = turn.prompt.origin
    child = ChildRecord(
        id=id,
        shown=ChildState(id, _free_name(run, asked), asked.agent, "working", run.now.wall),
        awaited=True,
        job=job.id,
        turn=turn.id,
        call=asked.call_id,
        keyed=asked.key is not None,
        background=asked.background,
        wakes=Prompt("", origin, turn.agent, spawned_at=run.head.next_ordinal, for_parent=run.on_task),
    )
    note(run, child)
    run.notify(run_topic(id), n.Spawned(child.shown, asked.text, origin, asked.metadata))
    return id


def _free_name(run: LoadedRun, asked: Spawn) -> str:
    """The name that was asked for, with a number if an agent or a live child has it in any letter case."""

    def is_free(name: str) -> bool:
        other = run.named_children.get(name.lower())
        return not (other and is_live(other)) and name.lower() not in map(str.lower, run.head.agents)

    if asked.name and is_free(asked.name):
        return asked.name
    stem = (asked.name or asked.agent)[:NUMBERED_NAME_CHARS]
    return next(filter(is_free, (f"{stem}-{number}" for number in count(run.head.spawned))))


def is_live(child: ChildRecord) -> bool:
    return child.live or child.awaited


def any_live(run: LoadedRun) -> bool:
    return len(run.children) > len(run.finished_children)


def note(run: LoadedRun, child: ChildRecord) -> None:
    """Keep and show a child's record, and forget those that finished longest ago."""
    admit(run, child)
    finished = run.finished_children
    while len(finished) > FINISHED_KEPT or (finished and run.window.room <= 0):
        _forget(run, next(iter(finished.values())))


def admit(run: LoadedRun, child: ChildRecord) -> None:
    """Bring all that is kept about a child up to date with its record."""
    run.save(child)
    if run.replica.children.get(child.id) != child.shown:
        run.emit(e.ChildChanged(child.shown))
    if is_live(child):
        run.finished_children.pop(child.id, None)
    else:
        run.finished_children[child.id] = child
    name = child.shown.name.lower()
    if number_of(run.named_children.get(name, child).id) <= number_of(child.id):
        run.named_children[name] = child
    jobs.note_asking(run, child.job, child.id, asks=child.shown.activity == "waiting_for_user")


def _forget(run: LoadedRun, child: ChildRecord) -> None:
    run.drop(child)
    run.finished_children.pop(child.id, None)
    if run.named_children.get(name := child.shown.name.lower()) is child:
        del run.named_children[name]
    jobs.note_asking(run, child.job, child.id, asks=False)
    run.emit(e.ChildRemoved(child.id))


def halt(run: LoadedRun, children: Iterable[ChildRecord], *, only_task: bool = False) -> None:
    """Stop these children and all below them. An answer that is already on its way is no longer wanted."""
    for child in [child for child in children if is_live(child) or child.wakes]:
        if is_live(child):
            run.notify(run_topic(child.id), n.Halted(only_task))
        if child.awaited:
            jobs.settle(run, child.job, Outcome(child.id, ending=Ending("stopped", "stopped")))
        child.awaited, child.wakes = False, None
        admit(run, child)


def end_foreground(run: LoadedRun, awaited: Iterable[ChildRecord]) -> None:
    """End the unfinished tasks of a turn or a call that has ended."""
    halt(run, (child for child in awaited if not child.background), only_task=True)


def disown(run: LoadedRun, came_of: Callable[[Prompt], bool], *, only_task: bool = False) -> None:
    """Halt the children that came of some work, and drop their reports that wait."""
    children = [child for child in run.children.values() if child.wakes and came_of(child.wakes)]
    halt(run, children, only_task=only_task)
    for entry in list(run.entries.values()):
        if entry.kind == "subagent" and entry.prompt and came_of(entry.prompt):
            pending.discard(run, entry)


def is_own(run: LoadedRun, child: str) -> bool:
    """False for the child of a deleted run that had this id."""
    return number_of(child) <= run.head.spawned


def on_reported(run: LoadedRun, notice: n.Reported, facts: Facts) -> None:
    if is_own(run, id := notice.child.run_id):
        child = run.children.get(id) or ChildRecord(id=id, shown=notice.child)
        child.shown, child.live = notice.child, notice.live
        run.head.children_used_at = run.now.wall
        note(run, child)


def on_answered(run: LoadedRun, notice: n.Answered, facts: Facts) -> None:
    if (child := run.children.get(notice.run)) is None:
        return
    if child.awaited:
        jobs.settle(run, child.job, Outcome(child.id, value=notice.text, ending=notice.ending))
    if child.wakes and (child.background or not child.awaited):
        failed = notice.ending.state != "completed"
        text = notice.ending.exception().message if failed else notice.text
        report = Message("", "context", (Text(text),), agent=child.shown.agent, author=child.shown.name)
        queue_report(run, report, child.wakes, is_error=failed)
    child.awaited = False
    note(run, child)


def queue_report(run: LoadedRun, report: Message, wakes: Prompt, *, is_error: bool = False) -> None:
    report = replace(report, id=run.mint("m"))
    prompt = replace(wakes, message=report.id)
    pending.add(run, "subagent", report, prompt=prompt, source=report.author, is_error=is_error)


def on_deleted(run: LoadedRun, notice: n.Deleted, facts: Facts) -> None:
    if child := run.children.get(notice.run):
        _forget(run, child)


def spend(run: LoadedRun, usage: Usage) -> None:
    run.head.usage += usage
    run.emit(e.UsageChanged(run.head.usage))
    run.notify_parent(n.Spent(usage))


def on_spent(run: LoadedRun, notice: n.Spent, facts: Facts) -> None:
    spend(run, notice.usage)
