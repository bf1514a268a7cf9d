"""The routes for a gateway's operator: /healthz, /readyz and /metrics."""

from typing import Protocol

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from runwire import RunwireError
from runwire.config.extras import needs
from runwire_broker.gateway.backend import Backend
from runwire_broker.gateway.http.replies import refusal, reply
from runwire_protocol.errors import Failure
from runwire_protocol.nodes.status import Status

READY_S = 2
"""How long /readyz waits for a node to answer."""

_PUBLIC_FAILURES = {
    "moved": Failure("store_unavailable", "The node has lost its lease in PostgreSQL; its log says why."),
    "unauthorized": Failure("unreachable", "The broker does not accept the gateway's key."),
}
"""What /readyz says in place of the failures with these codes, since it answers anyone."""


class LocalBroker(Protocol):
    """What the probes read of a broker that runs in the gateway's own process."""

    @property
    def refusal(self) -> Failure | None:
        """Why the broker cannot serve commands now, or None if it can."""

    def status(self) -> Status: ...


class Probes:
    """The handlers of /healthz, /readyz and /metrics. Without a local `broker`, /readyz asks the nodes."""

    broker: LocalBroker | None = None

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
        # One ready node is enough, or one dead node would take every gateway out of service.
        failure = self.broker.refusal if self.broker else await backend.connection.why_not_ready(READY_S)
        if failure:
            raise _PUBLIC_FAILURES.get(failure.code, failure).exception()
        return reply({"status": "ok"})

    async def _metrics(self, request: Request) -> Response:
        backend: Backend = request.scope["runwire"]
        await backend.access.check_monitor(request)
        try:
            with needs("metrics"):
                from runwire_broker.gateway.routes.metrics import CONTENT_TYPE, render
        except RunwireError as error:
            return refusal(RunwireError("not_found", error.message))
        text = render(self.broker.status() if self.broker else None, len(backend.channels.open))
        return Response(text, headers={"content-type": CONTENT_TYPE, "cache-control": "no-store"})
