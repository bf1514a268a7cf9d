"""The tab-binding actor: the one owner of a workspace's tabs. `rules/workspace.py` has its rules."""

from typing import Any

from runwire_actors.actors.topic import TopicActor
from runwire_actors.records import keys
from runwire_actors.rules.decision import Decision
from runwire_actors.rules.workspace import LayoutRecord, LoadedWorkspace, runs_named
from runwire_actors.services.envelope import Envelope
from runwire_actors.services.ports import LookUpRun, TopicPorts
from runwire_protocol.commands import BindTab, OpenTab, SaveLayout, UseTab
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

    def reads(self, message: Any) -> bool:
        return isinstance(message, OpenTab | BindTab | SaveLayout)

    async def read(self, envelope: Envelope) -> dict[str, str | None]:
        """Find the last answer of each run that the command names and that exists, and check the limits."""
        limits = self.ports.limits
        if self._workspace.grows_by(envelope.message):
            await self.ports.quotas.check(self.space, times=QUOTAS_FOR_TABS)
        last_answers = {}
        for id in runs_named(envelope.message)[: limits.max_tabs]:
            if run := await self._look_up_run(self.space, id):
                if self._workspace.name not in run.workspaces:
                    what = f"workspaces with a tab on {id!r}"
                    limits.check_count(what, len(run.workspaces) + 1, "max_run_workspaces")
                last_answers[id] = run.last_answer
        return last_answers

    def adds(self, message: Any, facts: Any) -> bool:
        return type(message) is UseTab and bool(message.agents)

    def decide(self, envelope: Envelope, facts: Any) -> tuple[Any, Decision]:
        return self._workspace.decide(envelope.message, facts or {}, new_id())

    def freeze(self) -> WorkspaceState:
        return self._workspace.freeze(self.position)
