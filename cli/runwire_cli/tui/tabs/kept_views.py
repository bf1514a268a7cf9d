"""Keeps views open for tabs that are not on screen, so that a switch can draw at once, even offline."""

from collections.abc import Collection
from functools import partial

from textual.dom import DOMNode
from textual.worker import Worker

from runwire import RunState, View, Workspace
from runwire.internal import read_patiently

KEPT_TABS = 32
"""The most tabs whose views are kept open."""


class KeptViews:
    """Follows a changing set of tabs, each in a Textual worker of `owner`, and gives their latest states."""

    def __init__(self, owner: DOMNode, workspace: Workspace) -> None:
        self._owner = owner
        self._workspace = workspace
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
            self._workers[id] = self._owner.run_worker(partial(read_patiently, partial(self._follow, id)))

    async def _follow(self, tab_id: str) -> None:
        async with self._workspace.tab(tab_id).watch() as view:
            self._views[tab_id] = view
            async for _ in view:  # events must be read, or they would pile up
                pass
