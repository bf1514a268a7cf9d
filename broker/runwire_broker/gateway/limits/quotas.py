"""What one space may take of a gateway."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from starlette.types import Scope

from runwire import RunwireError
from runwire_broker.gateway.http.connections import identified, most_callers
from runwire_broker.gateway.limits.shares import Shares, counted
from runwire_broker.settings import Settings


class Quotas:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._held: Counter[tuple[str, str]] = Counter()
        self._second = 0
        self._requests: Counter[str] = Counter()
        self._connections = Shares(
            most_callers(),
            "This space has its part of the gateway's open files. Close some streams, or raise `ulimit -n`.",
        )
        self.memory = Shares(
            settings.max_body_bytes_in_flight,
            "This space has its part of max_body_bytes_in_flight. Send fewer large requests at once.",
        )

    def has_room(self, space: str) -> bool:
        """Count a request, and say whether it is within this second's share."""
        if (second := int(time.monotonic())) != self._second:
            self._second, self._requests = second, Counter()
        self._requests[space] += 1
        return self._requests[space] <= self._settings.requests_per_s

    @contextmanager
    def admit(self, space: str, scope: Scope) -> Iterator[None]:
        """Let a request or a WebSocket in, for as long as it lasts."""
        if not self.has_room(space):
            raise self._reached("requests_per_s")
        with self.hold(space, "max_connections"), self._connections.hold(space, 1), identified(scope):
            yield

    @contextmanager
    def hold(self, space: str, setting: Literal["max_connections", "max_watches"]) -> Iterator[None]:
        key = space, setting
        if self._held[key] >= getattr(self._settings, setting):
            raise self._reached(setting)
        with counted(self._held, key, 1):
            yield

    def _reached(self, setting: str) -> RunwireError:
        most = getattr(self._settings, setting)
        return RunwireError("limit_reached", f"This space is at {setting}, {most:,}. Wait, or raise it.")
