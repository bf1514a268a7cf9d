"""A parent's records of its children, and halting children when the work that spawned them ends.

A foreground child ends with the turn or call that spawned it. A background child outlives both, until a stop
or an edit halts it. `sub_agents/` has the rest: spawning, a child's task, and its reports.
"""

from collections.abc import Callable, Iterable

from runwire_actors.records.messages import Prompt
from runwire_actors.records.notices import ChildHalted
from runwire_actors.records.types import ChildRecord
from runwire_actors.rules.run.jobs import deadlines, outcomes
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.transcript import pending
from runwire_protocol import events as e
from runwire_protocol.errors import Ending
from runwire_protocol.ids import number_of
from runwire_protocol.topics import run_topic
from runwire_protocol.worker_commands import Outcome

FINISHED_KEPT = 1000
"""The most finished children that a parent keeps records of, and shows to its views."""


def is_live(child: ChildRecord) -> bool:
    """Whether a child has work in or below it, or still owes the answer to its task."""
    return child.live or child.awaited


def any_live(run: LoadedRun) -> bool:
    return len(run.children) > len(run.finished_children)


def is_own(run: LoadedRun, child_id: str) -> bool:
    """Whether this run spawned the child, as opposed to a deleted run that had this run's id."""
    return number_of(child_id) <= run.head.spawned


def update(run: LoadedRun, child: ChildRecord) -> None:
    """Track a new or changed child, and forget the children that finished longest ago if room is short."""
    track(run, child)
    finished = run.finished_children
    while len(finished) > FINISHED_KEPT or (finished and run.window.room <= 0):
        forget(run, next(iter(finished.values())))


def track(run: LoadedRun, child: ChildRecord) -> None:
    """Save a child's record, show any change to views, and update the run's lookups of its children."""
    _save(run, child)
    if run.replica.children.get(child.id) != child.shown:
        run.emit(e.ChildChanged(child.shown))
    name = child.shown.name.lower()
    namesake = run.named_children.get(name, child)
    if namesake is child or number_of(namesake.id) <= number_of(child.id):
        run.named_children[name] = child
    deadlines.note_wait_for_person(run, child.job, child.id, waits=child.shown.activity == "waiting_for_user")


def _save(run: LoadedRun, child: ChildRecord) -> None:
    run.save(child)
    if is_live(child):
        run.finished_children.pop(child.id, None)
    else:
        run.finished_children[child.id] = child


def forget(run: LoadedRun, child: ChildRecord) -> None:
    """Drop the parent's record of a child, and take the child out of views. Its own run is not touched."""
    run.drop(child)
    run.finished_children.pop(child.id, None)
    name = child.shown.name.lower()
    if run.named_children.get(name) is child:
        del run.named_children[name]
    deadlines.note_wait_for_person(run, child.job, child.id, waits=False)
    run.emit(e.ChildRemoved(child.id))


def halt(
    run: LoadedRun, children: Iterable[ChildRecord], *, only_task: bool = False, jobs_end: bool = False
) -> None:
    """Stop these children and all runs below them, and ignore any answer of theirs that is on its way.

    With `only_task`, a child goes on with whatever people have sent to it. With `jobs_end`, the jobs that
    await the children end in this step too, and so are given no outcomes.
    """
    notice = ChildHalted(only_task)
    for child in [child for child in children if is_live(child) or child.report_prompt]:
        if is_live(child):
            run.notify(run_topic(child.id), notice)
        if child.awaited and not jobs_end:
            outcomes.add(run, child.job, Outcome(child.id, ending=Ending("stopped", "stopped")))
        child.awaited = False
        child.report_prompt = None
        _save(run, child)


def end_foreground(run: LoadedRun, awaited: Iterable[ChildRecord]) -> None:
    """Halt the tasks of the foreground children among `awaited`, because their turn or call has ended."""
    halt(run, (child for child in awaited if not child.background), only_task=True)


def disown(run: LoadedRun, is_unwanted: Callable[[Prompt], bool], *, only_task: bool = False) -> None:
    """Halt the children whose reports are no longer wanted, and discard such reports that are pending.

    `is_unwanted` is given the prompt of a child's reports, which says when and for whom it was spawned.
    """
    unwanted = [
        child for child in run.children.values() if child.report_prompt and is_unwanted(child.report_prompt)
    ]
    halt(run, unwanted, only_task=only_task)
    for entry in list(run.entries.values()):
        if entry.kind == "subagent" and entry.prompt and is_unwanted(entry.prompt):
            pending.discard(run, entry)
