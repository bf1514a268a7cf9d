"""`connect`, which opens a connection to a broker, and `Client`, which reaches the runs of one space."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager, closing
from typing import Annotated, Any

from msgspec import Meta

from runwire.admin import Admin
from runwire.arguments import as_id, as_names, as_object, checked
from runwire.config.addresses import DEFAULT_URL
from runwire.config.data_folder import DataFolder, url_or_folder
from runwire.runs import Handle, Run
from runwire.sync.subscriptions import Subscriptions
from runwire.tabs import Workspace
from runwire.transport.connection import Connection
from runwire.views import View
from runwire_protocol import commands as c
from runwire_protocol.content.values import to_json
from runwire_protocol.conversation_commands import Search
from runwire_protocol.errors import RunwireError
from runwire_protocol.ids import AnyId, Id, Space, new_id, root_of
from runwire_protocol.state import FeedState, Hit, RunSummary
from runwire_protocol.topics import FEED
from runwire_protocol.worker_commands import ListOffers


class Client(Handle):
    """The runs and workspaces of one space. Get one from `connect`."""

    async def create_run(
        self,
        id: str | int | None = None,
        *,
        agents: Iterable[str],
        title: str | None = None,
        mode: c.Mode = "supersede",
        order: c.Order = "parallel",
        auto_turns: int = 0,
        mentions: bool = False,
        metadata: Any = None,
        labels: Mapping[str, str] | None = None,
    ) -> Run:
        """Create a run. The same id and arguments again return it; other arguments are `id_conflict`.

        `mode` is what a send does while the run is busy. The agents answer in `order`, and then take
        `auto_turns` more turns in rotation. With `mentions`, a leading `@name` means `to=`. `labels` are up
        to 32 short strings by key, by which lists and searches can be narrowed.
        """
        run = self.run(new_id() if id is None else id)
        names = as_names(agents)
        metadata = to_json(metadata, "metadata")
        settings = title, mode, order, auto_turns, mentions, metadata, as_object(labels, "labels")
        await self._ask(c.CreateRun(run.id, names, *settings))
        return run

    def run(self, id: str | int) -> Run:
        """Return the run with this id, without asking the broker whether it exists."""
        return Run(self, checked("run", as_id(id), AnyId))

    async def list_runs(
        self,
        *,
        cursor: str | None = None,
        limit: int = 100,
        labels: Mapping[str, str] | None = None,
        without_labels: Mapping[str, str | None] | None = None,
        roots_only: bool = False,
    ) -> list[RunSummary]:
        """List runs, the most recently updated first. For the next page, pass the last row's `cursor`.

        Only runs that have all of `labels` and none of `without_labels` are listed. In the latter, None
        stands for any value. `roots_only` leaves out sub-agents. Whatever changes between pages, no run comes
        twice, and none that is unchanged is missed.
        """
        wanted, unwanted = as_object(labels, "labels"), as_object(without_labels, "without_labels")
        return list(await self._ask(c.ListRuns(cursor, limit, wanted, unwanted, roots_only)))

    async def search(
        self,
        text: str,
        *,
        labels: Mapping[str, str] | None = None,
        limit: int = 20,
        cursor: str | None = None,
    ) -> list[Hit]:
        """Find the titles and finished messages that have all the words of `text`, newest first.

        The words may be in any order and letter case, and nothing in `text` is query syntax. Only runs that
        have all of `labels` are searched. For the next page, pass the last hit's `cursor`.
        """
        return list(await self._ask(Search(text, as_object(labels, "labels"), limit, cursor)))

    async def agents(self) -> list[str]:
        """The names of the agents that workers offer now."""
        return list((await self._ask(ListOffers())).agents)

    def watch_runs(self) -> View[FeedState]:
        """A live view of the status feed: every run with work in or below it, and the latest 200 others."""
        return View(self._subscriptions, self._space, FEED)

    def workspace(self, name: str | int) -> Workspace:
        """Return the workspace with this name, without asking the broker whether it exists."""
        return Workspace(self, checked("workspace", as_id(name), Id))

    def space(self, name: str) -> "Client":
        """A client for another space, on the same connection."""
        return Client(self._subscriptions, checked("space", name, Space))

    async def delete_space(self) -> None:
        """Delete every run of this space, with its files, and close every tab. Other spaces are untouched.

        Runs are deleted one by one. If this raises, the runs that are left are intact: call it again.
        """
        while runs := await self.list_runs():
            await asyncio.gather(*map(self._delete_if_present, {root_of(run.id) for run in runs}))
        while names := await self._ask(c.ListWorkspaces()):
            for name in names:
                await self.workspace(name).save_layout({})

    async def _delete_if_present(self, run: str) -> None:
        try:
            await self.run(run).delete()
        except RunwireError as error:
            if error.code != "not_found":
                raise

    @property
    def admin(self) -> Admin:
        """What spans all spaces: the change log, and the list of spaces."""
        return Admin(self._subscriptions, self._space)

    def now(self) -> float:
        """Unix seconds by the broker's clock. A turn's true age is `client.now() - turn.started_at`."""
        return time.time() + self._subscriptions.clock_offset_s


@asynccontextmanager
async def connect(
    url: str = DEFAULT_URL,
    *,
    data: str | os.PathLike[str] | None = None,
    space: str = "default",
    timeout_s: float = 10,
) -> AsyncIterator[Client]:
    """Connect to a broker, for the length of an `async with`.

    For a cluster, `url` is the address of any node, or of several with commas between. In its place, `data`
    names the folder that a broker on this machine has open, and the client follows that folder to a new port.
    Calls retry through a reconnect, and raise `unreachable` after `timeout_s`. Views reconnect without end.
    """
    url = checked("url", url, str)
    space = checked("space", space, Space)
    timeout_s = checked("timeout_s", timeout_s, Annotated[float, Meta(gt=0)])
    broker = url_or_folder(url, data)
    if isinstance(broker, DataFolder):
        broker.require_url()
    subscriptions = Subscriptions(Connection(broker, timeout_s))
    try:
        await subscriptions.greet()
        yield Client(subscriptions, space)
    finally:
        with closing(subscriptions):
            for reader in list(subscriptions.change_readers):
                await reader.close()
