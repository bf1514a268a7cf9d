"""How a parent knows the state of its children: each child sends its status whenever that changes.

A parent counts the work below it from these statuses, so it never asks a child.
"""

from msgspec.structs import replace

from runwire_actors.records.notices import ChildStatus, RunGone
from runwire_actors.records.types import ChildRecord
from runwire_actors.rules.run.jobs import children
from runwire_actors.rules.run.state.loaded_run import LoadedRun


def tell_parent(run: LoadedRun) -> None:
    """In a child, send the parent this run's status if it differs from the last one that was sent."""
    last = run.head.last_status
    if last is None:
        return
    shown = replace(
        last.child,
        activity=run.replica.activity,
        live_below=run.replica.live_below,
        held=run.head.held,
        ending=run.head.ending,
    )
    if last.child.activity == "idle" and shown.activity != "idle":
        shown = replace(shown, started_at=run.now.wall)
    status = ChildStatus(shown, live=run.exchange is not None or children.any_live(run))
    if status != last:
        run.head.last_status = status
        run.notify_parent(status)


def on_child_status(run: LoadedRun, notice: ChildStatus) -> None:
    """Take in a child's new status. A child that the parent had forgotten gets a record again."""
    id = notice.child.run_id
    if id in run.children or children.is_own(run, id):
        child = run.children.get(id) or ChildRecord(id=id, shown=notice.child)
        child.shown = notice.child
        child.live = notice.live
        run.head.children_used_at = run.now.wall
        children.update(run, child)


def on_child_gone(run: LoadedRun, notice: RunGone) -> None:
    if child := run.children.get(notice.run):
        children.forget(run, child)
