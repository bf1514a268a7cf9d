"""Terms: one runtime after another, and what commands are told between two of them."""

import asyncio
from collections.abc import Callable
from functools import partial

from runwire_actors.records.store import Store, StoreError
from runwire_actors.runtime.recovery import Departures
from runwire_actors.runtime.runtime import Runtime
from runwire_actors.services.envelope import Outlet
from runwire_actors.services.free_space import FULL
from runwire_actors.services.metrics import Metrics
from runwire_broker.cluster.ownership import Ownership, Reassigned
from runwire_protocol.errors import Failure
from runwire_protocol.limits import Limits
from runwire_protocol.logs import log

RETRY_S = 0.25
STALLED_S = 10

MOVED = Failure("moved", "This node does not serve that now. Ask for the map, and try again.")
_STARTING = Failure("overloaded", "The broker is starting. Try again in a moment.")
_UNAVAILABLE = Failure(
    "store_unavailable",
    "The broker cannot write to its store; its log says why. Service resumes when it can: try again.",
)
_STALLED = Failure("store_unavailable", f"A commit has waited over {STALLED_S} s for the store.")


class Supervisor:
    """`refuse` answers every request that a runtime had taken when it was dropped."""

    def __init__(
        self,
        store: Store,
        limits: Limits,
        tenure: Ownership,
        outlet: Outlet,
        refuse: Callable[[Failure], None],
        departures: Departures,
    ) -> None:
        self._tenure, self._refuse = tenure, refuse
        self.figures = Metrics()
        self._new_runtime = partial(Runtime, store, limits, outlet, self.figures, departures)
        self.runtime = self._new_runtime()
        self.started = self.runtime.open
        """Set when the first runtime has opened, or has failed."""
        self.excuse = _STARTING
        """What commands are told until the runtime is open."""
        self._cause = ""

    @property
    def refusal(self) -> Failure | None:
        """Why a command would not be served now, if it would not."""
        if not self._tenure.holds:
            return MOVED
        if not self.runtime.open.is_set():
            return _STARTING if self.excuse is MOVED else self.excuse
        if self.runtime.room.is_full:
            return FULL
        return _STALLED if self.runtime.journal.waited_s > STALLED_S else None

    async def run(self) -> None:
        """Serve until cancelled. While the store cannot be written, what it holds can still be read."""
        try:
            while True:
                try:
                    await self.runtime.run(self._tenure.keep())
                except Reassigned:
                    self.figures.counts["reassignments"] += 1
                    self._start_afresh(MOVED)
                except Exception as error:
                    self._on_failure(error)
                self.started.set()
                await self._begin_term()
                # A commit that was given up on may have landed since actors woke to be read.
                self._start_afresh(_STARTING)
        finally:
            self.runtime.close()

    def _on_failure(self, error: Exception) -> None:
        self._log(error)
        self.figures.counts["store_failures"] += 1
        self._start_afresh(_UNAVAILABLE if self._tenure.holds else MOVED)
        self.excuse = _UNAVAILABLE

    def _log(self, error: Exception) -> None:
        self._cause = str(error)
        log.error("store_unavailable", cause=self._cause, exc_info=not isinstance(error, StoreError))

    def _start_afresh(self, excuse: Failure) -> None:
        earlier, self.excuse = self.runtime, excuse
        earlier.close()
        self.runtime = self._new_runtime(earlier)
        self._refuse(excuse)

    async def _begin_term(self) -> None:
        while True:
            if failed := self.excuse is _UNAVAILABLE:
                await asyncio.sleep(RETRY_S)
            try:
                await self._tenure.begin()
            except Exception as error:  # whatever it is, giving up would leave a process that serves nothing
                if not failed:
                    self._on_failure(error)
                elif str(error) != self._cause:
                    self._log(error)
                if self.runtime.failed or len(self.runtime.actors) > 10_000:  # it evicts none until it runs
                    self._start_afresh(_UNAVAILABLE)
            else:
                if failed:
                    log.info("store_available")
                return
