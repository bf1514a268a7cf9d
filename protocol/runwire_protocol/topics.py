"""Topics. A topic's name is also the address of the actor that owns it, within a space."""

from collections.abc import Callable
from typing import Annotated, Any

from msgspec import Meta

from runwire_protocol.replicas.apply import FeedReplica, Replica, RunReplica, WorkspaceReplica
from runwire_protocol.state import FeedState, RunState, WorkspaceState

Topic = Annotated[str, Meta(pattern=r"^(?:feed|(?:run|workspace)/[A-Za-z0-9._:~-]{1,385})$(?!\n)")]

FEED = "feed"

KINDS: dict[str, tuple[type, Callable[[Any], Replica]]] = {
    "run": (RunState, RunReplica),
    "workspace": (WorkspaceState, WorkspaceReplica),
    FEED: (FeedState, FeedReplica),
}
"""Each kind of topic, with the type of its snapshots and the replica that follows it."""


def run_topic(run: str) -> str:
    return f"run/{run}"


def workspace_topic(name: str) -> str:
    return f"workspace/{name}"


def kind_of(topic: str) -> str:
    return topic.partition("/")[0]


def name_of(topic: str) -> str:
    return topic.partition("/")[2]
