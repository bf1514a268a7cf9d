"""The tab-binding actor: the one owner of a workspace's tabs."""

from typing import Any

from runwire_actors.actors.run import RunActor
from runwire_actors.actors.topic import TopicActor
from runwire_actors.records.notices import Followed
from runwire_actors.records.store import END
from runwire_actors.records.types import HEAD, RunHead
from runwire_actors.rules.decision import Decision
from runwire_actors.rules.workspace import LAYOUT, LayoutRecord, LoadedWorkspace, runs_named
from runwire_actors.services.envelope import Envelope
from runwire_protocol.commands import BindTab, OpenTab, SaveLayout, UseTab
from runwire_protocol.ids import new_id
from runwire_protocol.state import WorkspaceState
from runwire_protocol.topics import name_of, run_topic
from runwire_protocol.wire import decoder

QUOTAS_FOR_TABS = 2
"""Tabs are how a person gets to the runs to delete, so they are refused only at this many times the quota."""

_ALL = 2**30


class WorkspaceActor(TopicActor):
    READS = frozenset({OpenTab, BindTab, SaveLayout})

    async def wake(self) -> None:
        rows = await self.runtime.store.scan(self.space, self.topic, LAYOUT, LAYOUT + END, limit=_ALL)
        stored = (decoder(LayoutRecord).decode(value) for _, value in rows)
        self._workspace = LoadedWorkspace(name_of(self.topic), self.runtime.limits, stored)

    async def read(self, mail: Envelope) -> dict[str, str | None]:
        known, limits = {}, self.runtime.limits
        if self._workspace.grows_by(mail.message):
            await self.runtime.quotas.check(self.space, times=QUOTAS_FOR_TABS)
        for run in runs_named(mail.message)[: limits.max_tabs]:
            if stored := await self.runtime.store.get(self.space, run_topic(run), HEAD):
                head = decoder(RunHead).decode(stored)
                if self._workspace.name not in (followers := self._followers(head)):
                    what = f"workspaces with a tab on {run!r}"
                    limits.check_count(what, len(followers) + 1, "max_run_workspaces")
                known[run] = head.last_answer
        return known

    def _followers(self, stored: RunHead) -> set[str]:
        """The workspaces with a tab on a run. In a flood of binds, what is stored is far behind."""
        actor = self.runtime.actors.get((self.space, run_topic(stored.id)))
        if not isinstance(actor, RunActor):
            return set(stored.workspaces)
        head = actor.run.head if actor.awake and actor.run.exists else stored
        unread = (envelope.message.message for envelope in actor.actor_inbox.envelopes)
        return {*head.workspaces, *(notice.workspace for notice in unread if type(notice) is Followed)}

    def adds(self, message: Any, facts: Any) -> bool:
        return type(message) is UseTab and bool(message.agents)

    def decide(self, mail: Envelope, facts: Any) -> tuple[Any, Decision]:
        return self._workspace.decide(mail.message, facts or {}, new_id())

    def freeze(self) -> WorkspaceState:
        return self._workspace.freeze(self.position)
