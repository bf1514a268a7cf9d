"""The marks by which a run's long work is found again after a restart."""

from runwire_actors.records import keys
from runwire_actors.records.store import DELETED, Erase, Put
from runwire_actors.rules.decision import WorkLeft
from runwire_actors.rules.run.state.loaded_run import LoadedRun


def needed(run: LoadedRun) -> list[str]:
    """The owners under which a run that exists needs a mark."""
    owners = [keys.LONG_WORK] if run.head.erasures else []
    return owners if run.head.unindexed is None else [*owners, keys.UNINDEXED]


def work_left(run: LoadedRun) -> WorkLeft:
    """What long work a run that exists has. With `search` off, indexing waits until that is on again."""
    if run.head.erasures:
        return "records"
    return "index" if run.limits.search and run.head.unindexed is not None else "nothing"


def update(run: LoadedRun) -> None:
    """Store or erase the marks of a run that exists, if a step has changed what work it has."""
    owners = needed(run)
    if owners == run.stored_marks:
        return
    changes = run.decision.changes
    changes += [Erase.one(owner, run.id) for owner in run.stored_marks]
    changes += [Put(owner, run.id, b"") for owner in owners]
    run.stored_marks = owners
    if work_left(run) != "nothing":
        run.decision.work_left = work_left(run)


def mark_absent(run: LoadedRun, *, is_deleted: bool) -> None:
    """Mark a run that does not exist and yet has records: a deleted run, or a fork that is being copied."""
    clear(run)
    run.decision.changes.append(Put(keys.LONG_WORK, run.id, DELETED if is_deleted else b""))
    run.decision.work_left = "records"
    run.stored_marks = [keys.LONG_WORK]


def clear(run: LoadedRun) -> None:
    run.decision.changes += [Erase.one(owner, run.id) for owner in (keys.LONG_WORK, keys.UNINDEXED)]
    run.stored_marks = []
