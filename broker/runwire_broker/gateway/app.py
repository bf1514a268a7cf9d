"""`Gateway`, the ASGI app. It checks each request's size and origin, and hands the request to its route."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, Self

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection, Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route, WebSocketRoute
from starlette.types import Receive, Scope, Send
from starlette.websockets import WebSocketClose

from runwire import RunwireError
from runwire.config.addresses import DEFAULT_URL
from runwire.config.data_folder import DataFolder
from runwire_broker.gateway.auth import file_links
from runwire_broker.gateway.auth.access import MOUNT_PARAMS
from runwire_broker.gateway.auth.hooks import Authorize, BeforeSend, Hooks, Identify, load_hooks
from runwire_broker.gateway.auth.origins import check_origin, cors
from runwire_broker.gateway.backend import Backend
from runwire_broker.gateway.front_ends.ag_ui import routes as ag_ui
from runwire_broker.gateway.front_ends.ai_sdk import routes as ai_sdk
from runwire_broker.gateway.http.replies import refusal, reply
from runwire_broker.gateway.http.tracing import TracedEndpoint
from runwire_broker.gateway.limits.bodies import draining_unread_body
from runwire_broker.gateway.routes import calls, copies, events, messages, openapi, pages, runs, tabs
from runwire_broker.gateway.routes.downloads import DownloadEndpoint
from runwire_broker.gateway.routes.probes import Probes
from runwire_broker.gateway.routes.websocket import SocketEndpoint
from runwire_broker.gateway.routing import PathEndpoint
from runwire_broker.settings import load
from runwire_protocol.errors import Code
from runwire_protocol.limits import KIB

ROUTES = [
    route for module in (runs, messages, calls, copies, events, tabs, ai_sdk, ag_ui) for route in module.route
]
"""Every route that has a caller, but the WebSocket. OpenAPI and the docs are generated from this table."""
MAX_TARGET_BYTES = 8 * KIB
"""The most bytes in a request's path and query together."""


class Gateway:
    """The HTTP gateway to the broker at `url`, as an ASGI app. It takes the gateway's settings as keywords.

    Serve it with any ASGI server. To mount it in an app of your own, also open it with `async with` in
    that app's lifespan. The hooks are async functions: `identify(connection)` says who calls,
    `authorize(identity, action)` whether they may, and `before_send(identity, send)` can refuse or rewrite
    whatever is on its way to an agent.
    """

    def __init__(
        self,
        url: str | DataFolder = DEFAULT_URL,
        *,
        identify: Identify | None = None,
        authorize: Authorize | None = None,
        before_send: BeforeSend | None = None,
        **settings: Any,
    ) -> None:
        self._url = url
        self._settings = load(settings | {"http": ""} if identify else settings, {})  # any address will do
        self._hooks = load_hooks(self._settings, Hooks(identify, authorize, before_send))
        self._backend: Backend | None = None
        self._probes = Probes()
        self._app = Starlette(
            routes=[*self._routes(), *pages.routes()],
            exception_handlers={
                RunwireError: _error_response,
                HTTPException: _error_response,
                Exception: _error_response,
            },
            lifespan=self._lifespan,
        )
        # Assigned, to drop the middleware that Starlette's instrumentation adds: it records whole URLs.
        self._app.user_middleware = [cors(self._settings)] if self._settings.allowed_origins else []
        self._app.router.redirect_slashes = False

    async def __aenter__(self) -> Self:
        self._backend = Backend(self._url, self._settings, self._hooks)
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._backend:
            self._backend.close()
        self._backend = None

    @asynccontextmanager
    async def _lifespan(self, app: Starlette) -> AsyncIterator[None]:
        async with self:
            yield

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            receive, send = draining_unread_body(scope, receive, send)
            try:
                _check_target_size(scope)
                check_origin(HTTPConnection(scope), self._settings, has_identify=bool(self._hooks.identify))
                if not self._backend:
                    raise RunwireError("unreachable", "The gateway is not open. Use `async with gateway`.")
            except RunwireError as error:
                response = refusal(error) if scope["type"] == "http" else WebSocketClose()
                await response(scope, receive, send)
                return
        # The parameters of an app's mount are kept apart, since a route's own may have the same names.
        params = {MOUNT_PARAMS: scope.get("path_params", {}), "path_params": {}}
        await self._app({**scope, **params, "runwire": self._backend}, receive, send)

    def _routes(self) -> list[BaseRoute]:
        """Return Starlette's routes for everything but the static pages."""

        async def describe(request: Request) -> Response:
            return reply(openapi.document(ROUTES, needs_token=not self._settings.no_auth))

        by_path = {route.path: [other for other in ROUTES if other.path == route.path] for route in ROUTES}
        return [
            *(
                Route(
                    path,
                    TracedEndpoint(PathEndpoint(routes), path),
                    methods=[route.method for route in routes],
                )
                for path, routes in by_path.items()
            ),
            Route(file_links.PATH, DownloadEndpoint(), methods=["GET"]),
            WebSocketRoute("/v1/ws", SocketEndpoint()),
            Route("/openapi.json", describe),
            *self._probes.routes(),
        ]


def _check_target_size(scope: Scope) -> None:
    if len(scope["path"]) + len(scope["query_string"]) > MAX_TARGET_BYTES:
        raise RunwireError("too_large", f"A request's path and query may be {MAX_TARGET_BYTES:,} bytes.")


async def _error_response(request: Request, error: Exception) -> Response:
    """Turn any exception of a route, Starlette's own 404 and 405 too, into the JSON error object."""
    if isinstance(error, RunwireError):
        return refusal(error)
    if not isinstance(error, HTTPException):  # Starlette goes on to raise it, so the server logs it
        return refusal(RunwireError("internal", "The gateway failed. Its log has the cause."))
    code: Code = "not_found" if error.status_code == 404 else "invalid"
    response = refusal(RunwireError(code, f"{error.detail}. /openapi.json lists the routes."))
    response.status_code = error.status_code
    response.headers.update(error.headers or {})
    return response
