"""Deleting a run: on a command, with its parent, or when it has been idle for longer than `retain_days`.

The step that deletes a run ends its work and erases only its state records. `long_work/erasing.py`
does the rest.
"""

from runwire_actors.records import notices as n
from runwire_actors.records.signals import RetentionDue
from runwire_actors.rules.run.jobs import children, questions
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.transcript import pending
from runwire_actors.rules.run.turns import exchanges
from runwire_actors.rules.run.turns.start_and_end import end_turn
from runwire_protocol.commands import DeleteRun, Result
from runwire_protocol.errors import Ending
from runwire_protocol.events import RunDeleted
from runwire_protocol.ids import child_id, number_of
from runwire_protocol.topics import run_topic, workspace_topic
from runwire_protocol.worker_commands import CoolDown

CHILDREN_DELETED_AT_ONCE = 32


def delete(run: LoadedRun, cause: DeleteRun | n.ParentDeleted | RetentionDue) -> None:
    """End all of a run's work, tell its first children and its workspaces, and delete it.

    Its parent is told only of a `DeleteRun`. With the other causes, the parent is gone or there is none.
    """
    head = run.head
    ending = Ending("stopped", "deleted")
    exchanges.invalidate(run, ending, keep_text=False)
    for silent_turn in [turn for turn in run.turns.values() if turn.live]:
        end_turn(run, silent_turn, ending, keep_text=False)
    for entry in list(run.entries.values()):
        pending.remove(run, entry, promoted=False)
        pending.set_result(run, entry.id, Result(ending))
    questions.withdraw(run, run.questions.values())

    if isinstance(cause, DeleteRun):
        run.notify_parent(n.RunGone(run.id))
    for number in range(1, min(head.spawned, CHILDREN_DELETED_AT_ONCE) + 1):
        run.notify(run_topic(child_id(run.id, number)), n.ParentDeleted(head.spawned))
    for workspace in head.workspaces:
        run.notify(workspace_topic(workspace), n.RunGone(run.id))
    run.decision.signals.append(CoolDown(run.info()))
    run.emit(RunDeleted())
    run.log("run_deleted", run.author)
    run.exists = False


def on_parent_deleted(run: LoadedRun, notice: n.ParentDeleted) -> None:
    """Delete a child whose parent is deleted, and pass the notice on to a later sibling.

    A run may have had any number of children, so they go a few at a time, in a relay. A child that was
    deleted earlier passes the notice on too.
    """
    assert run.parent
    next_sibling = number_of(run.id) + CHILDREN_DELETED_AT_ONCE
    if next_sibling <= notice.spawned:
        run.notify(run_topic(child_id(run.parent, next_sibling)), notice)
    if run.exists:
        delete(run, notice)


def on_retention_due(run: LoadedRun, signal: RetentionDue) -> None:
    """Delete a run if neither it nor any run below it has been used since `signal.before`.

    A child's status may still be on its way, so the tree's count of working children must be zero too.
    """
    assert run.head.summary
    used_at = max(run.head.summary.updated_at, run.head.children_used_at)
    has_work = run.unfinished or children.any_live(run) or run.now.live_children
    if used_at < signal.before and not has_work:
        run.decision.log("info", "run_aged_out", space=run.space, run=run.id)
        delete(run, signal)
