"""Creating, configuring and deleting a run, and keeping its row in the list of runs."""

import hashlib
from typing import Any

from msgspec import UNSET
from msgspec.structs import replace

from runwire_actors.records import notices as n
from runwire_actors.records.store import LISTING, QUEUES, UNFINISHED, Erase, Put
from runwire_actors.records.types import Facts, RunHead
from runwire_actors.rules.decision import digest
from runwire_actors.rules.run import children, exchanges, pending, questions, turns
from runwire_actors.rules.run.state import LoadedRun
from runwire_protocol import commands as c
from runwire_protocol import events as e
from runwire_protocol.errors import Ending, RunwireError
from runwire_protocol.ids import child_id, number_of
from runwire_protocol.logs import log
from runwire_protocol.state import TERMINAL, RunSummary, Usage
from runwire_protocol.topics import run_topic, workspace_topic
from runwire_protocol.wire import pack
from runwire_protocol.worker_commands import AddUsage, CoolDown, WarmUp

ROW_TITLE_CHARS = 200
CHILDREN_DELETED_AT_ONCE = 32


def create(run: LoadedRun, command: c.CreateRun, facts: Facts) -> None:
    content = digest(command)
    if run.exists:
        if run.head.created != content:
            raise RunwireError(
                "id_conflict", f"Run {run.id!r} exists with other arguments. Use client.run(id)."
            )
        return
    _check_agents(command.agents)
    run.limits.check_size("The metadata", len(pack(command.metadata)), "inline_bytes")
    names = ("agents", "title", "metadata", "mode", "order", "auto_turns", "mentions")
    make(run, content, **{name: getattr(command, name) for name in names})


def make(run: LoadedRun, created: bytes = b"", **fields: Any) -> None:
    key = hashlib.sha256(pack((run.space, run.id, run.mint("k")))).hexdigest()[:32]
    begin(run, RunHead(id=run.id, created=created, key=key, **fields))


def begin(run: LoadedRun, head: RunHead) -> None:
    run.head, run.exists = head, True
    configure(run)


def configure(run: LoadedRun, **fields: Any) -> None:
    head = run.head
    for name, value in fields.items():
        setattr(head, name, value)
    buffer_chars = run.window.buffer_chars(len(head.agents))
    run.emit(e.RunConfigured(head.title, head.metadata, head.agents, head.muted, buffer_chars))


def _check_agents(agents: tuple[str, ...]) -> None:
    if len(set(agents)) < len(agents):
        raise RunwireError("invalid", "An agent is named twice. Serve it under two names to have two of it.")


def update(run: LoadedRun, command: c.UpdateRun, facts: Facts) -> None:
    fields = {name: value for name in ("title", "metadata") if (value := getattr(command, name)) is not UNSET}
    run.limits.check_size("The metadata", len(pack(fields.get("metadata"))), "inline_bytes")
    run.head.agent_titled &= "title" not in fields
    configure(run, **fields)


def suggest_title(run: LoadedRun, title: str) -> None:
    """An agent's title never replaces a person's."""
    if run.head.agent_titled or not run.head.title:
        configure(run, title=title, agent_titled=True)


def set_agents(run: LoadedRun, command: c.SetAgents, facts: Facts) -> None:
    _check_agents(command.agents)
    if run.busy:
        raise RunwireError(
            "run_busy", f"Run {run.id!r} is answering. Stop it, or wait, to change its agents."
        )
    configure(run, agents=command.agents, muted=tuple(a for a in run.head.muted if a in command.agents))


def mute(run: LoadedRun, command: c.Mute, facts: Facts) -> None:
    head = run.head
    if command.agent not in head.agents:
        raise RunwireError("not_found", f"Run {run.id!r} has no agent {command.agent!r}.")
    muted = {*head.muted, command.agent} if command.muted else {*head.muted} - {command.agent}
    configure(run, muted=tuple(agent for agent in head.agents if agent in muted))


def warm(run: LoadedRun, command: c.Warm, facts: Facts) -> None:
    run.out.signals += [WarmUp(run.info(facts), a) for a in run.head.agents if a not in run.head.muted]


def get_link_secret(run: LoadedRun, query: c.GetLinkSecret, facts: Facts) -> str:
    return run.head.link_secret


def set_link_secret(run: LoadedRun, command: c.SetLinkSecret, facts: Facts) -> str:
    run.head.link_secret = run.head.link_secret or command.secret
    return run.head.link_secret


def add_usage(run: LoadedRun, command: AddUsage, facts: Facts) -> None:
    if command.run_key != run.head.key:
        raise RunwireError("not_found", f"That turn's run was deleted. {run.id!r} is now another.")
    usage = Usage(command.input_tokens, command.output_tokens)
    if turn := run.turns.get(command.turn):
        turns.update(run, turn, usage=turn.usage + usage, model=command.model or turn.model)
    children.spend(run, usage)


def delete(run: LoadedRun, cause: c.DeleteRun | n.ParentDeleted | n.Aged, facts: Facts) -> None:
    head, ending = run.head, Ending("stopped", "deleted")
    exchanges.invalidate(run, ending, keep_text=False)
    for turn in [turn for turn in run.turns.values() if turn.live]:
        turns.end(run, turn, ending, keep_text=False)
    for entry in list(run.entries.values()):
        pending.remove(run, entry, promoted=False)
        pending.set_result(run, entry.id, c.Result(ending))
    questions.withdraw(run, run.questions.values())
    if isinstance(cause, c.DeleteRun):
        run.notify_parent(n.Deleted(run.id))
    for number in range(1, min(head.spawned, CHILDREN_DELETED_AT_ONCE) + 1):
        run.notify(run_topic(child_id(run.id, number)), n.ParentDeleted(head.spawned))
    for workspace in head.workspaces:
        run.notify(workspace_topic(workspace), n.Deleted(run.id))
    run.out.signals.append(CoolDown(run.info(facts)))
    run.emit(e.RunDeleted())
    run.exists = False


def on_parent_deleted(run: LoadedRun, notice: n.ParentDeleted, facts: Facts) -> None:
    """A run may have had any number of children, so they go a few at a time, in a relay.

    A child that was deleted earlier passes the notice on too.
    """
    assert run.parent
    if (number := number_of(run.id) + CHILDREN_DELETED_AT_ONCE) <= notice.spawned:
        run.notify(run_topic(child_id(run.parent, number)), notice)
    if run.exists:
        delete(run, notice, facts)


def on_aged(run: LoadedRun, signal: n.Aged, facts: Facts) -> None:
    """A child's report may be on its way, so both this run's record and the tree's count must say idle."""
    assert run.head.summary
    used_at = max(run.head.summary.updated_at, run.head.children_used_at)
    if used_at < signal.before and not (run.unfinished or children.any_live(run) or run.now.live_children):
        log.info("run_aged_out", space=run.space, run=run.id)
        delete(run, signal, facts)


def on_followed(run: LoadedRun, notice: n.Followed, facts: Facts) -> None:
    if notice.agents and not run.exists:
        make(run, agents=tuple(dict.fromkeys(notice.agents)))
    if not run.exists:
        run.notify(workspace_topic(notice.workspace), n.Deleted(run.id))
        return
    run.head.workspaces = tuple(dict.fromkeys((*run.head.workspaces, notice.workspace)))
    run.notify(workspace_topic(notice.workspace), n.Replied(run.id, run.head.last_answer))


def on_unfollowed(run: LoadedRun, notice: n.Unfollowed, facts: Facts) -> None:
    run.head.workspaces = tuple(name for name in run.head.workspaces if name != notice.workspace)


def listing_key(row: RunSummary) -> str:
    return f"{listing_time(row.updated_at)}/{row.id}"


def listing_time(unix_s: float) -> str:
    return f"{unix_s:018.6f}"


def relist(run: LoadedRun) -> None:
    """Keep the run's row in step with it: in the list of runs, and in the status feed."""
    head, old = run.head, run.head.summary
    if not run.exists:
        run.out.row = e.RunUnlisted(run.id)
    else:
        replica = run.replica
        starts = [turn.started_at for turn in replica.turns.values() if turn.state not in TERMINAL]
        title = head.title and head.title[:ROW_TITLE_CHARS]
        row = RunSummary(
            run.id,
            replica.activity,
            old.updated_at if old else 0,
            title,
            min(starts, default=None),
            len(replica.pending),
            run.parent,
            live_below=replica.live_below,
            ending=head.ending,
        )
        if row == old:
            return
        head.summary = replace(row, updated_at=max(run.now.wall, row.updated_at + 1e-5))
        run.out.row = e.RunListed(head.summary)
        run.out.changes.append(Put(LISTING, listing_key(head.summary), pack(head.summary)))
    if old:
        run.out.changes.append(Erase.one(LISTING, listing_key(old)))
    if run.exists and _rests_with_queue(head.summary):
        run.out.changes.append(Put(QUEUES, run.id, b""))
    elif _rests_with_queue(old):
        run.out.changes.append(Erase.one(QUEUES, run.id))


def _rests_with_queue(row: RunSummary | None) -> bool:
    """Whether `why` above a child must be told where to find it."""
    return bool(row and row.parent and row.pending_count and row.started_at is None)


def mark_unfinished(run: LoadedRun, was_unfinished: bool) -> None:
    """Keep the record by which a broker that starts finds this run and wakes it."""
    if run.exists and run.unfinished:
        if run.out.row or not was_unfinished:
            run.out.changes.append(Put(UNFINISHED, run.id, pack(run.head.summary)))
    elif was_unfinished:
        run.out.changes.append(Erase.one(UNFINISHED, run.id))
