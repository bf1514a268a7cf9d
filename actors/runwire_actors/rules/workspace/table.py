"""The table of everything that a workspace can be asked or told, and `decide`, which applies a row's rule."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Generic, TypeVar, cast

from runwire_actors.records import notices as n
from runwire_actors.rules.decision import Decision
from runwire_actors.rules.workspace import tabs
from runwire_actors.rules.workspace.loaded_workspace import LoadedWorkspace
from runwire_actors.rules.workspace.tabs import TabFacts
from runwire_protocol import commands as c

M = TypeVar("M")
"""The type of a row's message."""


@dataclass
class WorkspaceRow(Generic[M]):
    """How a workspace handles one type of message."""

    message: type[M]
    rule: Callable[[LoadedWorkspace, M, TabFacts], object]
    _: KW_ONLY
    names_runs: Callable[[M], list[str]] | None = None
    """Gives the runs that must be looked up for the rule's `TabFacts`."""
    adds_tabs: Callable[[LoadedWorkspace, M], bool] = lambda workspace, message: False
    """Says whether the command adds tabs, and so is refused at `QUOTAS_FOR_TABS` times the quota."""
    adds_to_quota: Callable[[M], bool] = lambda message: False
    """Says whether the command is refused if its space is over `max_space_bytes`."""
    served_when_full: bool = False
    """The command is taken even when the store is full."""


# Typed as `object`, since `Any` here would stop the type check from comparing the parts of each row.
_ROWS: list[object] = [
    WorkspaceRow(c.OpenTab, tabs.open_tab, names_runs=tabs.run_to_bind, adds_tabs=tabs.is_new_tab),
    WorkspaceRow(c.BindTab, tabs.bind_tab, names_runs=tabs.run_to_bind, adds_tabs=tabs.is_new_tab),
    WorkspaceRow(
        c.SaveLayout, tabs.save_layout, names_runs=tabs.runs_in_layout, adds_tabs=tabs.has_more_tabs
    ),
    WorkspaceRow(c.UseTab, tabs.use_tab, adds_to_quota=tabs.may_create_run),
    WorkspaceRow(c.ResolveTab, tabs.resolve_tab, served_when_full=True),
    WorkspaceRow(c.MarkRead, tabs.mark_read),
    WorkspaceRow(c.CloseTab, tabs.close_tab, served_when_full=True),
    WorkspaceRow(n.LastAnswerChanged, tabs.on_last_answer_changed),
    WorkspaceRow(n.RunGone, tabs.on_run_gone),
]

WORKSPACE_TABLE = {row.message: row for row in cast(list[WorkspaceRow[Any]], _ROWS)}


def decide(workspace: LoadedWorkspace, message: Any, facts: TabFacts) -> tuple[Any, Decision]:
    """Apply one command or notice to a workspace, and give the reply and all that the message causes."""
    workspace.decision = Decision()
    reply = WORKSPACE_TABLE[type(message)].rule(workspace, message, facts)
    return reply, workspace.decision
