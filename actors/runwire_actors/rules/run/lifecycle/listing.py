"""A run's row in the list of runs and in the status feed, and the other records by which a run is found.

Each run stores these in its own commit, so they are never behind the run itself.
"""

from msgspec.structs import replace

from runwire_actors.records import keys
from runwire_actors.records.store import Erase, Put
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_protocol.events import RunListed, RunUnlisted
from runwire_protocol.state import TERMINAL_STATES, RunSummary
from runwire_protocol.wire import pack

ROW_TITLE_CHARS = 200
LEAST_TIME_STEP_S = 1e-5
"""A changed row's `updated_at` rises by at least this much, so its key changes even if the clock does not."""


def update_row(run: LoadedRun) -> None:
    """Store the run's row if it has changed, or remove it if the run is deleted, and tell the feed."""
    changes = run.decision.changes
    old = run.head.summary
    new = _row(run, updated_at=old.updated_at if old else 0) if run.exists else None
    is_use = run.decision.is_use
    if new and new == old and not is_use:
        return
    if old:
        changes += [Erase.one(keys.LABELLED, key) for key in _label_keys(old)]
        changes.append(Erase.one(keys.LISTING, keys.listing(old)))
    if new:
        if is_use or not old or new != replace(old, labels=new.labels):  # labels alone do not move a run
            new = replace(new, updated_at=max(run.now.wall, new.updated_at + LEAST_TIME_STEP_S))
        run.head.summary = new
        changes.append(Put(keys.LISTING, keys.listing(new), pack(new)))
        changes += [Put(keys.LABELLED, key, b"") for key in _label_keys(new)]
    run.decision.row = RunListed(new) if new else RunUnlisted(run.id)
    if _is_idle_child_with_queue(new):
        changes.append(Put(keys.QUEUES, run.id, b""))
    elif _is_idle_child_with_queue(old):
        changes.append(Erase.one(keys.QUEUES, run.id))


def _row(run: LoadedRun, updated_at: float) -> RunSummary:
    replica = run.replica
    live_turns = (turn for turn in replica.turns.values() if turn.state not in TERMINAL_STATES)
    return RunSummary(
        run.id,
        replica.activity,
        updated_at,
        title=run.head.title and run.head.title[:ROW_TITLE_CHARS],
        started_at=min((turn.started_at for turn in live_turns), default=None),
        pending_count=len(replica.pending),
        parent=run.parent,
        live_below=replica.live_below,
        ending=run.head.ending,
        labels=run.head.labels,
        created_at=run.head.created_at,
    )


def _label_keys(row: RunSummary) -> list[str]:
    return [keys.label_prefix(*label) + keys.listing(row) for label in row.labels.items()]


def _is_idle_child_with_queue(row: RunSummary | None) -> bool:
    """Whether a child has pending entries and no turn. It may leave memory, so `why` needs a record of it."""
    return bool(row and row.parent and row.pending_count and row.started_at is None)


def mark_unfinished(run: LoadedRun, was_unfinished: bool) -> None:
    """Store, update or erase the record by which a starting broker finds this run and wakes it."""
    if run.exists and run.unfinished:
        if run.decision.row or not was_unfinished:
            run.decision.changes.append(Put(keys.UNFINISHED, run.id, pack(run.head.summary)))
    elif was_unfinished:
        run.decision.changes.append(Erase.one(keys.UNFINISHED, run.id))
