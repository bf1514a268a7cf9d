"""The marks by which a run's long work is found again after a restart."""

from runwire_actors.records import keys
from runwire_actors.records.store import DELETED, Erase, Put
from runwire_actors.rules.run.state.loaded_run import LoadedRun


def needed(run: LoadedRun) -> list[str]:
    """The owners under which a run that exists needs a mark."""
    head = run.head
    return [keys.LONG_WORK] * bool(head.cuts) + [keys.UNINDEXED] * (head.unindexed is not None)


def has_work(run: LoadedRun) -> bool:
    """Whether a run that exists has a chunk to do. With `search` off, indexing waits until it is on again."""
    return bool(run.head.cuts) or (run.limits.search and run.head.unindexed is not None)


def update(run: LoadedRun) -> None:
    """Store or erase the marks of a run that exists, if a step has changed what work it has."""
    owners = needed(run)
    if owners == run.stored_marks:
        return
    changes = run.decision.changes
    changes += [Erase.one(owner, run.id) for owner in run.stored_marks]
    changes += [Put(owner, run.id, b"") for owner in owners]
    run.stored_marks = owners
    if has_work(run):
        run.decision.has_long_work = True


def mark_absent(run: LoadedRun, *, is_deleted: bool) -> None:
    """Mark a run that does not exist and yet has records: a deleted run, or a fork that is being copied."""
    clear(run)
    run.decision.changes.append(Put(keys.LONG_WORK, run.id, DELETED if is_deleted else b""))
    run.decision.has_long_work = True
    run.stored_marks = [keys.LONG_WORK]


def clear(run: LoadedRun) -> None:
    run.decision.changes += [Erase.one(owner, run.id) for owner in (keys.LONG_WORK, keys.UNINDEXED)]
    run.stored_marks = []
