"""The run's side of tabs: which workspaces follow it. `rules/workspace/` has the workspace's side."""

from runwire_actors.records import notices as n
from runwire_actors.rules.run.lifecycle import creating
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_protocol.commands import Query, ToRun
from runwire_protocol.state import Resolution
from runwire_protocol.topics import workspace_topic


class Resolve(ToRun[Resolution], Query, frozen=True, tag="resolve"):
    """A `ResolveTab` that the workspace has forwarded to the tab's run, for the run to add its snapshot."""

    outcome: str


def resolve(run: LoadedRun, query: Resolve) -> Resolution:
    """Reply `bound` or `repaired`, as the workspace found the tab, or `unbound` if the run is gone.

    The actor adds the run's snapshot.
    """
    return Resolution(query.outcome if run.exists else "unbound")


def on_followed(run: LoadedRun, notice: n.RunFollowed) -> None:
    """Note a workspace that has a tab on this run, and tell it the last answer, or that the run is gone."""
    workspace = workspace_topic(notice.workspace)
    if notice.agents and not run.exists:
        creating.make_head(run, agents=tuple(dict.fromkeys(notice.agents)))
    if not run.exists:
        run.notify(workspace, n.RunGone(run.id))
        return
    run.head.workspaces = tuple(dict.fromkeys((*run.head.workspaces, notice.workspace)))
    run.notify(workspace, n.LastAnswerChanged(run.id, run.head.last_answer))


def on_unfollowed(run: LoadedRun, notice: n.RunUnfollowed) -> None:
    run.head.workspaces = tuple(name for name in run.head.workspaces if name != notice.workspace)
