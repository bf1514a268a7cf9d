"""The tab-binding actor: the one owner of a workspace's tabs."""

from typing import Any

from runwire_actors.mail import Mail
from runwire_actors.rules.decision import Decision
from runwire_actors.rules.records import HEAD, Head
from runwire_actors.rules.tabs import LAYOUT, Layout, Workspace, runs_named
from runwire_actors.topic_actor import TopicActor
from runwire_protocol.commands import BindTab, OpenTab, SaveLayout
from runwire_protocol.ids import new_id
from runwire_protocol.state import WorkspaceState
from runwire_protocol.topics import name_of, run_topic
from runwire_protocol.wire import decoder


class TabActor(TopicActor):
    READS = frozenset({OpenTab, BindTab, SaveLayout})

    async def wake(self) -> None:
        stored = await self.runtime.store.get(self.space, self.topic, LAYOUT)
        layout = decoder(Layout).decode(stored) if stored else Layout()
        self._workspace = Workspace(name_of(self.topic), self.runtime.limits, layout)

    async def read(self, mail: Mail) -> dict[str, str | None]:
        known = {}
        for run in runs_named(mail.message)[: self.runtime.limits.max_tabs]:
            if head := await self.runtime.store.get(self.space, run_topic(run), HEAD):
                known[run] = decoder(Head).decode(head).last_answer
        return known

    def decide(self, mail: Mail, facts: Any) -> tuple[Any, Decision]:
        return self._workspace.decide(mail.message, facts or {}, new_id())

    def freeze(self) -> WorkspaceState:
        return self._workspace.freeze(self.position)
