"""Whom a message is for, by `to=` or an `@mention`: one agent, one child, or all agents.

Names ignore letter case.
"""

from itertools import islice

from runwire_actors.records.types import ChildRecord
from runwire_actors.rules.run.jobs import children
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.users.editing import EditFacts
from runwire_protocol.commands import SendMessage
from runwire_protocol.content.mentions import read_mention
from runwire_protocol.errors import RunwireError
from runwire_protocol.state import Message

NAMES_LISTED = 20
"""The most names of children that the refusal of an unknown name lists."""

Recipient = str | ChildRecord | None
"""The name of an agent, or a child, or None for all the agents."""


def recipient(run: LoadedRun, send: SendMessage, edit: EditFacts | None) -> Recipient:
    """Find whom a send is for. An edit keeps the recipient of its message, unless it names another agent."""
    named = _named_by(run, send)
    if edit and edit.target.to_run_id:
        return _child_of_edited_aside(run, edit.target, named)
    if send.replaces and not send.to and isinstance(named, ChildRecord):
        named = None  # an edit stays in the run that it edits
    earlier = edit.prompt.to if edit and edit.prompt else None
    return named or (earlier if earlier in run.head.agents else None)


def _child_of_edited_aside(run: LoadedRun, aside: Message, named: Recipient) -> ChildRecord:
    """Find the child that an aside went to, and refuse an edit of the aside that names anyone else."""
    child = run.children.get(str(aside.to_run_id))
    if not child:
        raise RunwireError("not_found", f"That message went to {aside.to!r}, which is gone.")
    name = named.shown.name if isinstance(named, ChildRecord) else named
    if name and name != child.shown.name:
        raise RunwireError("invalid", f"That message went to {aside.to!r}, and so must its edit.")
    return child


def _named_by(run: LoadedRun, send: SendMessage) -> Recipient:
    """Find whom a send names, by `to=` or else by a mention. A name that nobody has is refused."""
    if send.to:
        return _look_up(run, send.to)
    if not run.head.mentions:
        return None
    mention = read_mention(
        send.text,
        agents=run.head.agents,
        children=run.named_children,
        mode=send.mode,
        has_live_children=not (send.silent or send.replaces) and children.any_live(run),
    )
    if mention and not mention.is_known:
        raise _unknown_name(
            run, mention.name, " Nothing was sent. If it is no name, start with another word."
        )
    return _look_up(run, mention.name) if mention else None


def _look_up(run: LoadedRun, name: str) -> str | ChildRecord:
    """Find the agent that has a name, or else the latest child that has it."""
    if name in run.head.agents:
        return name
    agents = (agent for agent in run.head.agents if agent.lower() == name.lower())
    found = next(agents, None) or run.named_children.get(name.lower())
    if not found:
        raise _unknown_name(run, name)
    return found


def _unknown_name(run: LoadedRun, name: str, advice: str = "") -> RunwireError:
    """Build the refusal of a name that nobody has, with a list of the names that there are."""
    live = (child.shown.name for child in run.children.values() if children.is_live(child))
    listed = ", ".join(islice(live, NAMES_LISTED))
    if next(live, None):
        listed += ", and more"
    return RunwireError(
        "not_found",
        f"Run {run.id!r} has no agent or child {name!r}. Its agents: {', '.join(run.head.agents)}."
        + (f" Its live children: {listed}." if listed else "")
        + advice,
    )
