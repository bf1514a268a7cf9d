"""The tab-binding actor: the one owner of a workspace's tabs. `rules/workspace/` has its rules."""

from typing import Any

from runwire_actors.actors.topic import TopicActor
from runwire_actors.records import keys
from runwire_actors.records.layouts import LastAnswers, LayoutRecord
from runwire_actors.rules.decision import Decision
from runwire_actors.rules.workspace.loaded_workspace import LoadedWorkspace
from runwire_actors.rules.workspace.table import WORKSPACE_TABLE, decide
from runwire_actors.rules.workspace.tabs import TabFacts
from runwire_actors.services.envelope import Envelope
from runwire_actors.services.ports import LookUpRun, TopicPorts
from runwire_protocol.ids import new_id
from runwire_protocol.state import WorkspaceState
from runwire_protocol.topics import name_of
from runwire_protocol.wire import decoder

QUOTAS_FOR_TABS = 2
"""New tabs are refused only at this many times the quota, as people need tabs to find runs to delete."""

_ALL = 2**30


class WorkspaceActor(TopicActor):
    """Holds one workspace in memory, and decides its commands one at a time."""

    def __init__(self, ports: TopicPorts, look_up_run: LookUpRun, space: str, topic: str) -> None:
        super().__init__(ports, space, topic)
        self._look_up_run = look_up_run

    async def wake(self) -> None:
        rows = await self.ports.store.scan(
            self.space, self.topic, keys.LAYOUT, keys.LAYOUT + keys.END, limit=_ALL
        )
        stored = (decoder(LayoutRecord).decode(value) for _, value in rows)
        self._workspace = LoadedWorkspace(name_of(self.topic), self.ports.limits, stored)

    # A `Sync` comes through `reads` and `adds` too, and has no row because `TopicActor` answers it.

    def reads(self, message: Any) -> bool:
        row = WORKSPACE_TABLE.get(type(message))
        return row is not None and row.names_runs is not None

    async def read(self, envelope: Envelope) -> LastAnswers:
        """Find the last answer of each run that the command names and that exists, and check the limits."""
        limits = self.ports.limits
        row = WORKSPACE_TABLE[type(envelope.message)]
        assert row.names_runs
        if row.adds_tabs(self._workspace, envelope.message):
            await self.ports.quotas.check(self.space, times=QUOTAS_FOR_TABS)
        last_answers = {}
        for id in row.names_runs(envelope.message)[: limits.max_tabs]:
            if run := await self._look_up_run(self.space, id):
                if self._workspace.name not in run.workspaces:
                    what = f"workspaces with a tab on {id!r}"
                    limits.check_count(what, len(run.workspaces) + 1, "max_run_workspaces")
                last_answers[id] = run.last_answer
        return last_answers

    def adds(self, message: Any, facts: Any) -> bool:
        row = WORKSPACE_TABLE.get(type(message))
        return row is not None and row.adds_to_quota(message)

    def decide(self, envelope: Envelope, facts: LastAnswers | None) -> tuple[Any, Decision]:
        return decide(self._workspace, envelope.message, TabFacts(facts or {}, new_id()))

    def freeze(self) -> WorkspaceState:
        return self._workspace.freeze(self.position)
