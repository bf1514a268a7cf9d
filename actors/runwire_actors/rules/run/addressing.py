"""Whom a message is for: one of the run's agents, one of its children, or all. Names ignore letter case."""

from itertools import islice

from runwire_actors.records.types import ChildRecord, Facts
from runwire_actors.rules.run import children
from runwire_actors.rules.run.state import LoadedRun
from runwire_protocol.commands import SendMessage
from runwire_protocol.content.mentions import mention_like_word, mentioned_names
from runwire_protocol.errors import RunwireError

NAMES_LISTED = 20


def recipient(run: LoadedRun, send: SendMessage, facts: Facts) -> str | ChildRecord | None:
    """An edit is for whoever the message that it replaces was for, unless it names another agent."""
    named = _addressee(run, send)
    if facts.message and facts.message.to_run_id:
        child = run.children.get(facts.message.to_run_id)
        if not child:
            raise RunwireError("not_found", f"That message went to {facts.message.to!r}, which is gone.")
        if named and (named.shown.name if isinstance(named, ChildRecord) else named) != child.shown.name:
            raise RunwireError("invalid", f"That message went to {facts.message.to!r}, and so must its edit.")
        return child
    if send.replaces and not send.to and isinstance(named, ChildRecord):
        named = None  # an edit stays in the run that it edits
    earlier = facts.index and facts.index.prompt and facts.index.prompt.to
    return named or (earlier if earlier in run.head.agents else None)


def _addressee(run: LoadedRun, send: SendMessage) -> str | ChildRecord | None:
    if send.to:
        if found := _named(run, send.to):
            return found
        raise _nobody(run, send.to, "")
    if not run.head.mentions:
        return None
    for name in mentioned_names(send.text):
        if found := _named(run, name):
            return found
    may_be_a_slip = not (send.mode or send.silent or send.replaces) and children.any_live(run)
    if may_be_a_slip and (word := mention_like_word(send.text)):
        raise _nobody(run, word, " Nothing was sent. If it is no name, start with another word.")
    return None


def _named(run: LoadedRun, name: str) -> str | ChildRecord | None:
    if name in run.head.agents:
        return name
    agents = (agent for agent in run.head.agents if agent.lower() == name.lower())
    return next(agents, None) or run.named_children.get(name.lower())


def _nobody(run: LoadedRun, name: str, advice: str) -> RunwireError:
    live = (child.shown.name for child in run.children.values() if children.is_live(child))
    listed = ", ".join(islice(live, NAMES_LISTED)) + (", and more" if next(live, None) else "")
    return RunwireError(
        "not_found",
        f"Run {run.id!r} has no agent or child {name!r}. Its agents: {', '.join(run.head.agents)}."
        + (f" Its live children: {listed}." if listed else "")
        + advice,
    )
