"""The routes for those who run the gateway: /healthz, /readyz and /metrics."""

import asyncio
from contextlib import suppress
from typing import Any, Protocol

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from runwire import RunwireError
from runwire.config.extras import needs
from runwire.transport.connection import ANY_NODE, Connection
from runwire_broker.gateway.auth.tokens import bearer_of
from runwire_broker.gateway.backend import Backend
from runwire_broker.gateway.http.replies import refusal, reply
from runwire_protocol.commands import CheckReady
from runwire_protocol.errors import Failure
from runwire_protocol.nodes.status import Status

READY_S = 2

_NO_ANSWER = Failure("unreachable", "The broker does not answer.")
_FOR_ANYONE = {
    "moved": Failure("store_unavailable", "The node has lost its lease in PostgreSQL; its log says why."),
    "unauthorized": Failure("unreachable", "The broker does not accept the gateway's key."),
}


class Host(Protocol):
    """The broker that a gateway is a part of."""

    @property
    def refusal(self) -> Failure | None: ...

    def status(self) -> Status: ...


class Probes:
    host: Host | None = None

    def routes(self) -> list[BaseRoute]:
        return [
            Route("/healthz", self._healthy),
            Route("/readyz", self._ready),
            Route("/metrics", self._metrics),
        ]

    async def _healthy(self, request: Request) -> Response:
        return reply({"status": "ok"})

    async def _ready(self, request: Request) -> Response:
        backend: Backend = request.scope["runwire"]
        if (
            failure := self.host.refusal
            if self.host
            else await _refusal_of_all(backend.subscriptions.connection)
        ):
            raise _FOR_ANYONE.get(failure.code, failure).exception()
        return reply({"status": "ok"})

    async def _metrics(self, request: Request) -> Response:
        backend: Backend = request.scope["runwire"]
        await backend.verifier.check_monitor(bearer_of(request))
        try:
            with needs("metrics"):
                from runwire_broker.gateway.routes.metrics import CONTENT_TYPE, render
        except RunwireError as error:
            return refusal(RunwireError("not_found", error.message))
        text = render(self.host.status() if self.host else None, len(backend.channels.open))
        return Response(text, headers={"content-type": CONTENT_TYPE, "cache-control": "no-store"})


async def _refusal_of_all(connection: Connection) -> Failure | None:
    """None as soon as any node is ready. Or one dead node would take every gateway out of service."""
    answers: asyncio.Queue[Any] = asyncio.Queue()
    flights = [
        connection.submit(ANY_NODE, CheckReady(), answers.put_nowait, on=line)
        for line in connection.lines.values()
    ]
    failures = []
    for flight in flights:
        flight.patient, flight.timed = False, True
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(READY_S):
                for _ in flights:
                    if not isinstance(answer := await answers.get(), RunwireError):
                        return None
                    failures.append(Failure.of(answer))
    finally:
        for flight in flights:
            connection.abandon(flight)
    return [*failures, *(flight.refusal for flight in flights if flight.refusal), _NO_ANSWER][0]
