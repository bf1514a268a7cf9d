"""A simple model of one run's versions, to hold the broker against.

A *path* is a list of the things in a transcript, in order: `Said` for a message, `Saved` for a checkpoint or
a summary, and a nested path for each earlier version, at the place where it branches off.
"""

from copy import copy
from dataclasses import dataclass, field


@dataclass(eq=False)
class Said:
    id: str
    role: str
    text: str
    """Empty for a tool's call, and for its result, which is the next message."""
    age: int
    """Lower for an older message."""
    agent: str | None = None
    heir: str | None = None
    """The run's agent, if it has inherited this."""
    files: tuple = ()
    annotations: dict = field(default_factory=dict)


@dataclass(eq=False)
class Saved:
    kind: str
    """`checkpoint` or `summary`."""
    agent: str
    text: str
    through: str | None = None
    is_certain: bool = False
    """Whether the agent heard that it was stored. If not, it may or may not have been."""


def messages_of(path):
    return [item for item in path if isinstance(item, Said)]


def paths_in(path):
    """A path, and all the versions inside it."""
    yield path
    for item in path:
        if isinstance(item, list):
            yield from paths_in(item)


def may_read(path, kind, agent):
    """What an agent may be given as its last checkpoint or summary. None stands for having none."""
    found = [None]
    for item in path:
        if isinstance(item, Saved) and (item.kind, item.agent) == (kind, agent):
            found = [item] if item.is_certain else [*found, item]
    return found


def history_of(path, agent, summary, last):
    """The role and text of each message that `Turn.history(last=last)` gives, at the start of a turn."""
    messages, history = messages_of(path), []
    if summary:
        del messages[: [said.id for said in messages].index(summary.through) + 1]
        history.append(("context", summary.text))
    for said in messages:
        if said.agent is None or agent in (said.agent, said.heir):
            history.append((said.role, said.text))
        elif said.text:
            history.append(("context", said.text))
    starts = [at for at, (role, _) in enumerate(history) if role == "user" or at == 0]
    return history[next((at for at in starts if len(history) - at <= last), starts[-1]) :]


def _position(path, item):
    return next(at for at, each in enumerate(path) if each is item)


def _age(path):
    return messages_of(path)[0].age


def _take_versions(path):
    """Remove and return the versions that branch off from a path before its first message."""
    end = next((at for at, item in enumerate(path) if isinstance(item, Said)), len(path))
    versions = [item for item in path[:end] if isinstance(item, list)]
    path[:end] = [item for item in path[:end] if isinstance(item, Saved)]
    return versions


class Tree:
    def __init__(self, agent, max_versions):
        self.path, self.agent, self.labels = [], agent, {}
        self._max_versions = max_versions

    def everything(self):
        """All that is said or saved, in any version."""
        return [item for path in paths_in(self.path) for item in path if not isinstance(item, list)]

    def versions_before(self, at):
        """The versions that branch off between a position and the last message before it."""
        start = max((n for n, item in enumerate(self.path[:at]) if isinstance(item, Said)), default=0)
        return [item for item in self.path[start:at] if isinstance(item, list)]

    def place_of(self, said):
        """The messages that have stood at the place of one of the transcript's, oldest first."""
        others = [messages_of(version)[0] for version in self.versions_before(self.path.index(said))]
        return sorted([said, *others], key=lambda each: each.age)

    def _set_aside(self, at):
        """End the transcript at a position. What follows becomes a version, if it has a message."""
        end = self.path[at:]
        self.path[at:] = _take_versions(end)
        if messages_of(end):
            self.path.append(end)

    def cut(self, at):
        """Begin an edit or a regenerate, and return how many versions that drops."""
        self._set_aside(at)
        dropped = sorted(self.versions_before(len(self.path)), key=_age, reverse=True)[
            self._max_versions - 1 :
        ]
        for version in dropped:
            del self.path[_position(self.path, version)]
        return len(dropped)

    def select(self, version):
        at = _position(self.path, version)
        del self.path[at]
        self._set_aside(at)
        self.path += version

    def delete(self, said):
        path = next(path for path in paths_in(self.path) if said in path)
        at = path.index(said) - (said.role == "tool")
        later = path[at + (1 if said.text else 2) :]
        for each in paths_in(later):
            each[:] = [item for item in each if not isinstance(item, Saved)]
        path[at:] = later
        if path is not self.path:
            outer = next(outer for outer in paths_in(self.path) if any(item is path for item in outer))
            at = _position(outer, path)
            outer[at : at + 1] = _take_versions(path) + ([path] if messages_of(path) else [])

    def fork(self, through):
        """Copy through a message: a user's without what its answer saved, and a call with its result."""
        end = len(self.path)
        if through and through.role == "user":
            end = self.path.index(through) + 1
        elif through:
            later = messages_of(self.path[self.path.index(through) + 1 :])
            end = next((self.path.index(said) for said in later if said.role != "tool"), end)
        fork = copy(self)
        fork.path = [copy(item) for item in self.path[:end] if not isinstance(item, list)]
        return fork

    def set_agent(self, agent, inherit):
        for said in messages_of(self.everything()):
            said.heir = agent if inherit and self.agent in (said.agent, said.heir) else None
        self.agent = agent
