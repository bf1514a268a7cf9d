"""The names of topics. A topic is what a view follows: a run, a workspace or the status feed.

Within a space, a topic's name is also the address of the actor that owns the topic.
"""

from collections.abc import Callable
from typing import Annotated, Any

from msgspec import Meta

from runwire_protocol.ids import PATTERN_END
from runwire_protocol.replicas.apply import FeedReplica, Replica, RunReplica, WorkspaceReplica
from runwire_protocol.state import FeedState, RunState, WorkspaceState

Topic = Annotated[str, Meta(pattern=r"^(?:feed|(?:run|workspace)/[A-Za-z0-9._:~-]{1,385})" + PATTERN_END)]

FEED = "feed"

TOPIC_KINDS: dict[str, tuple[type, Callable[[Any], Replica]]] = {
    "run": (RunState, RunReplica),
    "workspace": (WorkspaceState, WorkspaceReplica),
    FEED: (FeedState, FeedReplica),
}
"""For each kind of topic, the type of its snapshots and the class of its replica."""


def run_topic(run: str) -> str:
    return f"run/{run}"


def workspace_topic(name: str) -> str:
    return f"workspace/{name}"


def kind_of(topic: str) -> str:
    """The kind of a topic: `run`, `workspace` or `feed`."""
    return topic.partition("/")[0]


def name_of(topic: str) -> str:
    """The run's id or the workspace's name in a topic. Empty for the feed."""
    return topic.partition("/")[2]
