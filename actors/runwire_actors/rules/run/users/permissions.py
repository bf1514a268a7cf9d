"""What a request's `Caller` may do to a run, where that depends on the run's state.

A gateway could read the state and then decide, but the run might change in between. So it sends the limits
along, and `decide` checks them in the step that applies the command. A row of `table.py` says which agents a
message involves, and what work it can start.
"""

from collections.abc import Iterable
from itertools import pairwise

from runwire_actors.records.messages import Prompt
from runwire_actors.records.types import ChildRecord
from runwire_actors.rules.decision import Forward
from runwire_actors.rules.run.long_work.forking import ForkSource
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.state.run_store import RunStore
from runwire_actors.rules.run.sub_agents import asides
from runwire_actors.rules.run.transcript import who_acts
from runwire_actors.rules.run.users import addressing, editing, sending
from runwire_actors.rules.run.users.editing import EditFacts
from runwire_actors.rules.run.users.sending import SendFacts
from runwire_protocol import commands as c
from runwire_protocol.callers import Workload
from runwire_protocol.errors import RunwireError

# The agents that a message involves


def agents_if_command(run: LoadedRun, message: object, facts: object) -> Iterable[str]:
    """Whoever changes a run needs all its agents. Whoever only reads it needs none."""
    return own_agents(run, message, facts) if isinstance(message, c.Command) else ()


def own_agents(run: LoadedRun, message: object, facts: object) -> Iterable[str]:
    return run.head.agents if run.exists else ()


def no_agents(run: LoadedRun, message: object, facts: object) -> Iterable[str]:
    return ()


def agents_of_fork(run: LoadedRun, message: object, source: ForkSource | None) -> Iterable[str]:
    return (source or run).head.agents


def check_agents(run: LoadedRun, involved: Iterable[str]) -> None:
    allowed = run.now.caller.agents
    for agent in involved:
        if allowed is not None and agent not in allowed:
            raise RunwireError("forbidden", f"The caller's `agents` do not include {agent!r}.")


# The work that a command can start


def workload_of_send(run: LoadedRun, send: c.SendMessage, facts: SendFacts) -> Workload | Forward:
    """The most that a send can start here, or the send as it goes on to the child that it is for."""
    if facts.receipt:
        taken_by = facts.receipt.reply.run
        return Workload(run.head.agents, 0) if taken_by == run.id else asides.forward(send, taken_by)
    to = addressing.recipient(run, send, facts.edit)
    if isinstance(to, ChildRecord):
        return asides.forward(send, to.id)
    if send.silent:
        return Workload((to or (_unmuted(run) or run.head.agents)[0],), 1)
    each = _workload_of_prompt(run, to)
    return Workload(each.agents, each.turns * _exchanges_started_by(run, send))


def _exchanges_started_by(run: LoadedRun, send: c.SendMessage) -> int:
    """One, unless a send joins a held queue. It then releases an exchange for each change of claims there."""
    if not (run.busy and run.head.held):
        return 1
    queue = [entry.prompt for entry in run.entries.values() if entry.prompt]
    queue.append(Prompt(send.id, who_acts.origin_of(run, send)))
    return 1 + sum(not who_acts.same_cause(*pair) for pair in pairwise(queue))


def workload_of_regenerate(run: LoadedRun, command: c.Regenerate, edit: EditFacts) -> Workload:
    return _workload_of_prompt(run, edit.prompt.to if edit.prompt else None)


def workload_of_queue_edit(run: LoadedRun, command: c.EditPending, facts: object) -> Workload:
    """An edit makes a queued message the editor's, with the turns that will answer it."""
    entry = run.entries.get(command.id)
    if not (entry and entry.prompt):
        return Workload(run.head.agents, 0)
    return _workload_of_prompt(run, entry.prompt.to)


def _workload_of_prompt(run: LoadedRun, to: str | None) -> Workload:
    """The most turns in the exchange that answers a message to one agent, or with None to all.

    Messages in the queue may join that exchange, whomever they are for. And a muted agent may be unmuted
    while the message waits.
    """
    head = run.head
    has_queue = any(entry.prompt for entry in run.entries.values())
    if to in head.agents and not has_queue:
        return Workload((to,), 1)
    agents = head.agents if has_queue or run.busy else _unmuted(run)
    return Workload(agents, len(agents) + head.auto_turns if agents else 0)


def _unmuted(run: LoadedRun) -> tuple[str, ...]:
    return tuple(agent for agent in run.head.agents if agent not in run.head.muted)


def check_workload(run: LoadedRun, workload: Workload | Forward) -> None:
    """Refuse a command that can start more than its caller was granted. A child checks what is forwarded."""
    granted = run.now.caller.workload
    if granted and isinstance(workload, Workload) and not granted.covers(workload):
        raise RunwireError("run_busy", f"Run {run.id!r} changed while this was being checked. Try again.")


def check_is_repeat(facts: object) -> None:
    """Refuse a command that reaches its rule. Only a send can get that far and still be a repeat."""
    if not (isinstance(facts, SendFacts) and facts.receipt):
        raise RunwireError("forbidden", "This caller may only repeat a command that was accepted.")


async def read_for_workload(store: RunStore, query: c.GetWorkload) -> SendFacts | EditFacts | None:
    if isinstance(query.command, c.SendMessage):
        return await sending.read_for_send(store, query.command)
    if isinstance(query.command, c.Regenerate):
        return await editing.read_for_regenerate(store, query.command)
    return None


def get_workload(
    run: LoadedRun, query: c.GetWorkload, facts: SendFacts | EditFacts | None
) -> Workload | Forward:
    match query.command, facts:
        case c.SendMessage() as send, SendFacts() as send_facts:
            found = workload_of_send(run, send, send_facts)
            if isinstance(found, Forward):
                assert isinstance(found.request, c.SendMessage)
                return Forward(c.GetWorkload(found.request.run, found.request))
            return found
        case c.Regenerate() as regenerate, EditFacts() as edit:
            return workload_of_regenerate(run, regenerate, edit)
        case c.EditPending() as queue_edit, _:
            return workload_of_queue_edit(run, queue_edit, None)
    return Workload(run.head.agents, 0)
