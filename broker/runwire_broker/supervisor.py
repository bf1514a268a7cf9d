"""The supervisor: it replaces the runtime whenever that ends, and says why commands are refused meanwhile.

A runtime ends when a commit fails, or when the node's partitions change. The time in which one serves is
called a *term*. Between two terms a stand-in runtime answers queries, but takes no commands.
"""

import asyncio
from collections.abc import Callable
from functools import partial

from runwire_actors.records.store import Store, StoreError
from runwire_actors.runtime.recovery import Departures
from runwire_actors.runtime.runtime import Runtime
from runwire_actors.services.free_space import FULL
from runwire_actors.services.metrics import Metrics
from runwire_actors.services.ports import Outlet
from runwire_broker.cluster.ownership import Ownership, Reassigned
from runwire_protocol.errors import Failure
from runwire_protocol.limits import Limits
from runwire_protocol.logs import log

RETRY_S = 0.25
STALLED_S = 10
"""A broker whose commit has taken longer than this says that it is not ready."""
STAND_IN_ACTORS = 10_000
"""The runtime between two terms evicts no actors, so it is replaced when it has more than this."""

MOVED = Failure("moved", "This node does not serve that now. Ask for the map, and try again.")
_STARTING = Failure("overloaded", "The broker is starting. Try again in a moment.")
_UNAVAILABLE = Failure(
    "store_unavailable",
    "The broker cannot write to its store; its log says why. Service resumes when it can: try again.",
)
_STALLED = Failure("store_unavailable", f"A commit has waited over {STALLED_S} s for the store.")


class Supervisor:
    """Keeps one runtime running. On dropping a runtime, it calls `refuse` to fail the unanswered requests."""

    def __init__(
        self,
        store: Store,
        limits: Limits,
        ownership: Ownership,
        outlet: Outlet,
        refuse: Callable[[Failure], None],
        departures: Departures,
    ) -> None:
        self._ownership = ownership
        self._refuse = refuse
        self.metrics = Metrics()
        self._new_runtime = partial(Runtime, store, limits, outlet, self.metrics, departures)
        self.runtime = self._new_runtime()
        self.started = self.runtime.open
        """Set when the first runtime has opened, or has failed."""
        self.refusal_until_open = _STARTING
        """What commands are told until the runtime is open."""
        self._cause = ""

    @property
    def refusal(self) -> Failure | None:
        """Why a command would be refused now, or None if the broker is ready."""
        if not self._ownership.has_lease:
            return MOVED
        if not self.runtime.open.is_set():
            return _STARTING if self.refusal_until_open is MOVED else self.refusal_until_open
        if self.runtime.free_space.is_full:
            return FULL
        return _STALLED if self.runtime.journal.waited_s > STALLED_S else None

    async def run(self) -> None:
        """Serve until cancelled. While the store cannot be written, what it holds can still be read."""
        try:
            while True:
                try:
                    await self.runtime.run(self._ownership.keep_term())
                except Reassigned:
                    self.metrics.counts["reassignments"] += 1
                    self._start_afresh(MOVED)
                except Exception as error:
                    self._on_failure(error)
                self.started.set()
                await self._begin_term()
                # Drop the stand-in too: an abandoned commit may have landed after its actors read the store.
                self._start_afresh(_STARTING)
        finally:
            self.runtime.close()

    def _on_failure(self, error: Exception) -> None:
        self._log(error)
        self.metrics.counts["store_failures"] += 1
        self._start_afresh(_UNAVAILABLE if self._ownership.has_lease else MOVED)
        self.refusal_until_open = _UNAVAILABLE

    def _log(self, error: Exception) -> None:
        self._cause = str(error)
        log.error("store_unavailable", cause=self._cause, exc_info=not isinstance(error, StoreError))

    def _start_afresh(self, refusal: Failure) -> None:
        """Replace the runtime with one that is not open yet, and fail unanswered requests with `refusal`."""
        self.refusal_until_open = refusal
        earlier = self.runtime
        earlier.close()
        self.runtime = self._new_runtime(earlier)
        self._refuse(refusal)

    async def _begin_term(self) -> None:
        """Return once the store takes a trial write, and this broker knows which spaces it owns."""
        while True:
            failed = self.refusal_until_open is _UNAVAILABLE
            if failed:
                await asyncio.sleep(RETRY_S)
            try:
                await self._ownership.begin_term()
            except Exception as error:  # whatever it is, giving up would leave a process that serves nothing
                if not failed:
                    self._on_failure(error)
                elif str(error) != self._cause:
                    self._log(error)
                if self.runtime.failed or len(self.runtime.actors) > STAND_IN_ACTORS:
                    self._start_afresh(_UNAVAILABLE)
            else:
                if failed:
                    log.info("store_available")
                return
