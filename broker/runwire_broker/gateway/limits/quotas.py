"""Counting each space's requests, connections and watches at one gateway, against the settings' limits."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple

from starlette.types import Scope

from runwire import RunwireError
from runwire_broker.gateway.http.connections import identified, max_identified_connections
from runwire_broker.gateway.limits.shares import Shares, counted
from runwire_broker.settings import Settings


class Account(NamedTuple):
    """Whose requests and connections are counted together: a space's own, or those of its links to files.

    Links are counted apart, so that whoever has been given one cannot use up the space's own requests.
    """

    space: str
    by_link: bool = False


class Quotas:
    """Counts each space's requests, connections, watches and memory. A limit raises `limit_reached`."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._open_connections: Counter[Account] = Counter()
        self._watches: Counter[str] = Counter()
        self._second = 0
        self._requests: Counter[Account] = Counter()
        """Each account's requests in the current second."""
        self._files = Shares(
            max_identified_connections(),
            "This space has its part of the gateway's open files. Close some streams, or raise `ulimit -n`.",
        )
        """The open files that identified connections may use, one each."""
        self.memory = Shares(
            settings.max_body_bytes_in_flight,
            "This space has its part of max_body_bytes_in_flight. Send fewer large requests at once.",
        )
        """The memory for the bodies of requests."""

    def count_request(self, account: Account) -> bool:
        """Count a request, and return whether the account is still within `requests_per_s`."""
        second = int(time.monotonic())
        if second != self._second:
            self._second = second
            self._requests = Counter()
        self._requests[account] += 1
        return self._requests[account] <= self._settings.requests_per_s

    @contextmanager
    def admit(self, account: Account, scope: Scope) -> Iterator[None]:
        """Count a request or a WebSocket, and its connection for the length of the block, or refuse it."""
        if not self.count_request(account):
            raise self._reached("requests_per_s")
        if self._open_connections[account] >= self._settings.max_connections:
            raise self._reached("max_connections")
        with counted(self._open_connections, account, 1), self._files.hold(account, 1), identified(scope):
            yield

    def hold_watch(self, space: str) -> AbstractContextManager[None]:
        """Count one watched topic for the length of a block, or refuse it."""
        if self._watches[space] >= self._settings.max_watches:
            raise self._reached("max_watches")
        return counted(self._watches, space, 1)

    def _reached(self, setting: str) -> RunwireError:
        most = getattr(self._settings, setting)
        return RunwireError("limit_reached", f"This space is at {setting}, {most:,}. Wait, or raise it.")
