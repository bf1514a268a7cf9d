"""Views of the tabs that are not on screen, so that a switch has something to draw at once, even offline."""

from collections.abc import Collection
from functools import partial

from textual.dom import DOMNode
from textual.worker import Worker

from runwire import RunState, View, Workspace
from runwire.sync.message_diff import fetch

KEPT_TABS = 32


class KeptViews:
    def __init__(self, owner: DOMNode, workspace: Workspace) -> None:
        self._owner, self._workspace = owner, workspace
        self._workers: dict[str, Worker[None]] = {}
        self._views: dict[str, View[RunState | None]] = {}

    def state_of(self, tab_id: str) -> RunState | None:
        return self._views[tab_id].state if tab_id in self._views else None

    def keep(self, tab_ids: Collection[str]) -> None:
        """Follow these tabs, and no others."""
        for id in self._workers.keys() - tab_ids:
            self._workers.pop(id).cancel()
            self._views.pop(id, None)
        for id in tab_ids - self._workers.keys():
            self._workers[id] = self._owner.run_worker(partial(fetch, partial(self._follow, id)))

    async def _follow(self, tab_id: str) -> None:
        async with self._workspace.tab(tab_id).watch() as view:
            self._views[tab_id] = view
            async for _ in view:  # unread events would pile up
                pass
