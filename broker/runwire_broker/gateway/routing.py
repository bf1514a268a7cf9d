"""The table of routes. A handler's annotations say what it takes and gives, to the parser and to OpenAPI."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, TypeVar, get_type_hints

from msgspec import Struct
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from runwire.internal import checked
from runwire_broker.gateway.auth.tokens import bearer_of
from runwire_broker.gateway.backend import Backend
from runwire_broker.gateway.http.parsing import bulk_of, convert, fit, load_body
from runwire_broker.gateway.http.replies import refusal, reply
from runwire_broker.gateway.limits.bodies import Stalled
from runwire_broker.gateway.request_context import Visit
from runwire_protocol.ids import AnyId, Id

Handler = TypeVar("Handler", bound=Callable[..., Awaitable[Any]])

PATH_TYPES = {"run": AnyId, "id": AnyId, "workspace": Id, "tab": Id, "agent": Id}


class Body(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Route(NamedTuple):
    method: str
    path: str
    handler: Callable[..., Awaitable[Any]]
    takes: Any
    """The type of its body, or of its query if it is a GET."""
    gives: Any


class Routes(list[Route]):
    def __call__(self, method: str, path: str) -> Callable[[Handler], Handler]:
        def add(handler: Handler) -> Handler:
            hints = get_type_hints(handler)
            self.append(Route(method, path, handler, hints.get("body", hints.get("query")), hints["return"]))
            return handler

        return add


class Endpoint:
    """The ASGI app of one path."""

    def __init__(self, routes: list[Route]) -> None:
        self._routes = {route.method: route for route in routes}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        backend: Backend = scope["runwire"]
        identity = await backend.verifier.identify(bearer_of(request))
        with backend.quotas.admit(identity.space, scope):
            visit = Visit(request, backend, identity)
            try:
                with visit.intake:
                    response = await self._answer(visit)
            except ClientDisconnect:
                return
            except Stalled as error:
                response = refusal(error)
                response.status_code, response.headers["connection"] = 408, "close"
            await backend.outgoing.respond(identity.space, response, scope, receive, send)

    async def _answer(self, visit: Visit) -> Response:
        request = visit.request
        route = self._routes["GET" if request.method == "HEAD" else request.method]
        for name, value in visit.path.items():
            checked(name, value, PATH_TYPES[name])
        if visit.key is not None:
            checked("Idempotency-Key", visit.key, Id)
        if route.path.startswith("/v1/"):
            visit.client._command_id = visit.key
        arguments: list[Any] = []
        if route.takes and route.method == "GET":
            arguments.append(convert(dict(request.query_params), route.takes, strict=False))
        elif route.takes:
            arguments.append(await _read_body(visit, route.takes))
        if route.method != "GET" and "run" in visit.path:
            await visit.check_run(visit.run)
        result = await route.handler(visit, *arguments)
        return result if isinstance(result, Response) else reply(result)


async def _read_body(visit: Visit, kind: Any) -> Any:
    """Each form of a large field is let go as soon as the next has been made."""
    fields = load_body(await visit.intake.receive(visit.request, kind) or b"{}", kind, visit.backend.limits)
    visit.fields = {name: value for name, value in fields.items() if name not in bulk_of(kind)}
    return fit(fields, kind)
