"""The rules of tabs: which run each tab shows, what it has read, and how a lost binding is repaired.

A tab has its binding as the UI last gave it, and apart from that the run that it last bound or sent to. If a
UI saves a layout in which a tab has lost its run, the tab's next use repairs the binding from that last run.
Only an explicit unbind, or the run's deletion, clears both.
"""

from msgspec import Struct
from msgspec.structs import replace

from runwire_actors.records.layouts import LastAnswers, TabBinding
from runwire_actors.records.notices import LastAnswerChanged, RunFollowed, RunGone
from runwire_actors.rules.decision import Forward
from runwire_actors.rules.run.decide import decide
from runwire_actors.rules.run.lifecycle.tabs import Resolve
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.users.sending import SendFacts
from runwire_actors.rules.workspace.loaded_workspace import LoadedWorkspace
from runwire_protocol import commands as c
from runwire_protocol.errors import RunwireError
from runwire_protocol.state import Resolution


class TabFacts(Struct, frozen=True):
    """What a workspace's rule is told of the world outside the workspace."""

    existing_runs: LastAnswers
    """Those of the runs that the command names which exist, each with its last answer."""
    unused_run_id: str
    """The id for the new run, if the command creates one."""


def run_to_bind(command: c.OpenTab | c.BindTab) -> list[str]:
    return [command.run] if command.run else []


def runs_in_layout(command: c.SaveLayout) -> list[str]:
    return list(dict.fromkeys(run for _, run in command.tabs if run))


def is_new_tab(workspace: LoadedWorkspace, command: c.OpenTab | c.BindTab) -> bool:
    return command.tab not in workspace.tabs


def has_more_tabs(workspace: LoadedWorkspace, command: c.SaveLayout) -> bool:
    return len(command.tabs) > len(workspace.tabs)


def may_create_run(command: c.UseTab) -> bool:
    return bool(command.agents)


def open_tab(workspace: LoadedWorkspace, command: c.OpenTab, facts: TabFacts) -> None:
    """Open a tab unless it is open, and bind it if the command names a run."""
    workspace.limits.check_count("tabs", len(workspace.tabs) + is_new_tab(workspace, command), "max_tabs")
    tab = workspace.tabs.get(command.tab, TabBinding())
    workspace.change({command.tab: _bound(workspace, tab, command.run, facts) if command.run else tab})


def bind_tab(workspace: LoadedWorkspace, command: c.BindTab, facts: TabFacts) -> None:
    """Bind an open tab to a run. With no run, unbind the tab and forget its last run too."""
    tab = _find_tab(workspace, command.tab)
    binding = _bound(workspace, tab, command.run, facts) if command.run else TabBinding()
    workspace.change({command.tab: binding})


def save_layout(workspace: LoadedWorkspace, command: c.SaveLayout, facts: TabFacts) -> None:
    """Make the tabs those of a layout, in its order, and close the others.

    A tab that the layout gives no run, or a run that does not exist, keeps its last run for a repair.
    """
    workspace.limits.check_count("tabs", len(command.tabs), "max_tabs")
    tabs: dict[str, TabBinding] = {}
    for id, run in command.tabs:
        tab = tabs.get(id) or replace(workspace.tabs.get(id, TabBinding()), run=None)
        tabs[id] = _bound(workspace, tab, run, facts) if run and run in facts.existing_runs else tab
    workspace.change(dict.fromkeys(workspace.tabs) | tabs)
    workspace.reorder(list(tabs))


def mark_read(workspace: LoadedWorkspace, command: c.MarkRead, facts: TabFacts) -> None:
    tab = _find_tab(workspace, command.tab)
    workspace.change({command.tab: replace(tab, read=workspace.last_answer_for(tab))})


def close_tab(workspace: LoadedWorkspace, command: c.CloseTab, facts: TabFacts) -> None:
    workspace.change({command.tab: None})


def resolve_tab(workspace: LoadedWorkspace, command: c.ResolveTab, facts: TabFacts) -> Resolution | Forward:
    """Say which run a tab shows, repairing its binding if need be. The run itself adds its snapshot."""
    tab = workspace.tabs.get(command.tab)
    if tab is None:
        return Resolution("gone")
    if not tab.last_run:
        return Resolution("unbound")
    _repair(workspace, command.tab)
    return Forward(Resolve(tab.last_run, "bound" if tab.run else "repaired"))


def use_tab(workspace: LoadedWorkspace, command: c.UseTab, facts: TabFacts) -> str:
    """Give the id of the run that a tab's send goes to. A tab with no run gets a new one, with `agents`."""
    if last_run := _find_tab(workspace, command.tab).last_run:
        _repair(workspace, command.tab)
        return last_run
    if not command.agents:
        raise RunwireError("not_found", f"Tab {command.tab!r} has no run. Bind it, or pass agents=.")
    run = command.new_run or facts.unused_run_id
    if command.message:
        _try_first_send(workspace, command.agents, replace(command.message, run=run))
    workspace.change({command.tab: TabBinding(run, run)}, agents=command.agents)
    return run


def on_last_answer_changed(workspace: LoadedWorkspace, notice: LastAnswerChanged, facts: TabFacts) -> None:
    """Note a followed run's new answer, which makes the run's tabs unread."""
    if notice.run in workspace.last_answers and workspace.last_answers[notice.run] != notice.message:
        workspace.change({}, answers={notice.run: notice.message})


def on_run_gone(workspace: LoadedWorkspace, notice: RunGone, facts: TabFacts) -> None:
    """Unbind the tabs of a deleted run for good. They stay open."""
    workspace.change(dict.fromkeys(sorted(workspace.tabs_of_run.get(notice.run, ())), TabBinding()))


def _find_tab(workspace: LoadedWorkspace, id: str) -> TabBinding:
    if id not in workspace.tabs:
        raise RunwireError("not_found", f"Workspace {workspace.name!r} has no tab {id!r}. Open it first.")
    return workspace.tabs[id]


def _bound(workspace: LoadedWorkspace, tab: TabBinding, run: str, facts: TabFacts) -> TabBinding:
    """Build the binding of a tab to `run`. If the run is new to the tab, its answers so far count as read."""
    if run not in facts.existing_runs:
        raise RunwireError("not_found", f"There is no run {run!r} in this space. Create it first.")
    read = tab.read if tab.last_run == run else workspace.last_answers.get(run, facts.existing_runs[run])
    return TabBinding(run, run, read)


def _repair(workspace: LoadedWorkspace, id: str) -> None:
    """If a layout has lost a tab's run, bind the tab to its last run again, and log one warning."""
    tab = workspace.tabs[id]
    if not tab.run:
        workspace.decision.log("warning", "tab_repaired", workspace=workspace.name, tab=id, run=tab.last_run)
        workspace.change({id: replace(tab, run=tab.last_run)})


def _try_first_send(workspace: LoadedWorkspace, agents: tuple[str, ...], message: c.SendMessage) -> None:
    """Raise the refusal, if any, that a new run would give a message, so that a refused send makes no run.

    The send is tried on a run that exists only in memory, and whose decisions are thrown away.
    """
    run = LoadedRun("", message.run, "", workspace.limits)
    decide(run, RunFollowed(workspace.name, agents), run.now)
    decide(run, message, run.now, SendFacts())
