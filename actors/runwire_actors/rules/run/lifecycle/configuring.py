"""Changing a run's settings: its title, metadata, labels and agents, muting, and the secret for its links."""

from typing import Any

from msgspec import UNSET

from runwire_actors.records.types import Inheritance
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.transcript import indexing
from runwire_protocol import commands as c
from runwire_protocol.content.labels import merged_labels
from runwire_protocol.errors import RunwireError
from runwire_protocol.events import RunConfigured
from runwire_protocol.wire import pack

MAX_INHERITED = 1000
"""The most pairs of an agent and an earlier one whose answers it sees as its own."""


def show_settings(run: LoadedRun) -> None:
    head = run.head
    buffer_chars = run.window.buffer_chars(len(head.agents))
    run.emit(RunConfigured(head.title, head.metadata, head.agents, head.muted, buffer_chars, head.labels))


def _settings_changed(run: LoadedRun) -> None:
    show_settings(run)
    run.log("run_updated", run.author)


def check_agents(agents: tuple[str, ...]) -> None:
    if len(set(agents)) < len(agents):
        raise RunwireError("invalid", "An agent is named twice. Serve it under two names to have two of it.")


def check_metadata(run: LoadedRun, metadata: Any) -> None:
    run.limits.check_size("The metadata", len(pack(metadata)), "inline_bytes")


def update(run: LoadedRun, command: c.UpdateRun) -> None:
    """Set the run's title, its metadata or its labels. No agent replaces a title that is set this way."""
    labels = merged_labels(run.head.labels, command.labels)
    if command.metadata is not UNSET:
        check_metadata(run, command.metadata)
        run.head.metadata = command.metadata
    if command.title is not UNSET:
        run.head.title = command.title
        run.head.agent_titled = False
        indexing.index_title(run)
    run.head.labels = labels
    _settings_changed(run)


def sets_metadata(command: c.UpdateRun, facts: None) -> bool:
    """Whether an update counts against the quota. A title, labels or cleared metadata do not."""
    return bool(command.metadata)


def suggest_title(run: LoadedRun, title: str) -> None:
    """Set the title that an agent suggests, unless a person has given the run one."""
    if run.head.agent_titled or not run.head.title:
        run.head.title = title
        run.head.agent_titled = True
        indexing.index_title(run)
        _settings_changed(run)


def set_agents(run: LoadedRun, command: c.SetAgents) -> None:
    """Replace the run's agents, unless the run is busy. Those that stay keep their muting."""
    check_agents(command.agents)
    if run.busy:
        raise RunwireError(
            "run_busy", f"Run {run.id!r} is answering. Stop it, or wait, to change its agents."
        )
    run.head.inherited = _inherited_after(run, command)
    run.head.agents = command.agents
    run.head.muted = tuple(agent for agent in run.head.muted if agent in command.agents)
    _settings_changed(run)


def _inherited_after(run: LoadedRun, command: c.SetAgents) -> tuple[Inheritance, ...]:
    """Work out whose answers each agent is to see as its own. An heir passes on what it inherited."""
    head = run.head
    until = {(heir, agent): end for heir, agent, end in head.inherited if heir in command.agents}
    if command.inherit:
        left = [(agent, head.next_ordinal) for agent in head.agents if agent not in command.agents]
        left += [(agent, end) for heir, agent, end in head.inherited if heir not in command.agents]
        for heir in (agent for agent in command.agents if agent not in head.agents):
            for agent, end in left:
                until[heir, agent] = max(end, until.get((heir, agent), 0))
    if len(until) > MAX_INHERITED:
        raise RunwireError("limit_reached", f"A run's agents inherit at most {MAX_INHERITED:,} times in all.")
    return tuple(Inheritance(heir, agent, end) for (heir, agent), end in until.items() if heir != agent)


def mute(run: LoadedRun, command: c.Mute) -> None:
    """Mute or unmute an agent. A muted agent answers only the messages that name it."""
    head = run.head
    if command.agent not in head.agents:
        raise RunwireError("not_found", f"Run {run.id!r} has no agent {command.agent!r}.")
    muted = {*head.muted, command.agent} if command.muted else {*head.muted} - {command.agent}
    head.muted = tuple(agent for agent in head.agents if agent in muted)
    _settings_changed(run)


def get_link_secret(run: LoadedRun, query: c.GetLinkSecret) -> str:
    return run.head.link_secret


def set_link_secret(run: LoadedRun, command: c.SetLinkSecret) -> str:
    """Give the run a secret for signing links, unless it has one, and reply with the one that it then has."""
    run.head.link_secret = run.head.link_secret or command.secret
    return run.head.link_secret
