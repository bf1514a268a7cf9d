"""Declaring routes, and what is done for every request before and after its handler.

A route is one function under `@route(method, path, action)`. The annotations of its `body` or `query` and of
its result tell the parser and OpenAPI what it takes and gives, and its docstring is its summary there.
"""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, TypeVar, get_type_hints

from msgspec import Struct
from msgspec.structs import asdict
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from runwire.internal import checked
from runwire_broker.gateway.auth.access import check_names
from runwire_broker.gateway.auth.identity import ActionName
from runwire_broker.gateway.backend import Backend
from runwire_broker.gateway.http.parsing import bulk_fields_of, load_body, parse_query, to_struct
from runwire_broker.gateway.http.replies import refusal, reply
from runwire_broker.gateway.limits.bodies import BodyTooSlow
from runwire_broker.gateway.limits.quotas import Account
from runwire_broker.gateway.request_context import RequestContext
from runwire_protocol.ids import AnyId, Id

Handler = TypeVar("Handler", bound=Callable[..., Awaitable[Any]])
Class = TypeVar("Class", bound=type)

PATH_TYPES = {"run": AnyId, "id": AnyId, "workspace": Id, "tab": Id, "agent": Id}
"""The type of each parameter that a route's path may have."""


class RequestBody(Struct, frozen=True, forbid_unknown_fields=True):
    """The base of the types of bodies and queries. A field that the type does not name is refused."""


def schema_name(name: str) -> Callable[[Class], Class]:
    """Set a struct's name in OpenAPI, for a class that cannot have that name since another class has it."""

    def rename(struct: Class) -> Class:
        struct.__name__ = name
        return struct

    return rename


class RouteSpec(NamedTuple):
    """One row of the table of routes."""

    method: str
    path: str
    action: ActionName | None
    """What the caller must be authorized to do. None if only the handler can find out to which run."""
    handler: Callable[..., Awaitable[Any]]
    takes: Any
    """The type of the request's body, or of its query for a GET. None if it has neither."""
    gives: Any
    """The type of the handler's result."""
    run_in: str
    """The name of the path's parameter, or else of the body's field, that has the id of the action's run."""


class RouteTable(list[RouteSpec]):
    """A list of routes, which is also the decorator that adds a handler to the list."""

    def __call__(
        self, method: str, path: str, action: ActionName | None, *, run_in: str = "run"
    ) -> Callable[[Handler], Handler]:
        def add(handler: Handler) -> Handler:
            hints = get_type_hints(handler)
            takes = hints.get("body", hints.get("query"))
            self.append(RouteSpec(method, path, action, handler, takes, hints["return"], run_in))
            return handler

        return add


class PathEndpoint:
    """The ASGI app for one path's routes. It identifies the caller, admits the request, and replies."""

    def __init__(self, routes: list[RouteSpec]) -> None:
        self._routes = {route.method: route for route in routes}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        backend: Backend = scope["runwire"]
        route = self._routes["GET" if request.method == "HEAD" else request.method]
        identity = await backend.access.identify(request)
        with backend.quotas.admit(Account(identity.space), scope):
            context = RequestContext(request, backend, identity)
            try:
                with context.body_reader:
                    response = await self._answer(route, context)
            except ClientDisconnect:
                return
            except BodyTooSlow as error:
                response = refusal(error)
                response.status_code = 408
                response.headers["connection"] = "close"
            await backend.outgoing.respond(identity.space, response, scope, receive, send)

    async def _answer(self, route: RouteSpec, context: RequestContext) -> Response:
        """Parse the request, authorize its action, and call the route's handler."""
        for name, value in context.path.items():
            checked(name, value, PATH_TYPES[name])
        if context.idempotency_key is not None:
            checked("Idempotency-Key", context.idempotency_key, Id)
        arguments: list[Any] = []
        if route.takes and route.method == "GET":
            arguments.append(parse_query(context.request.query_params, route.takes))
            context.fields = {name: value for name, value in asdict(arguments[0]).items() if name != "text"}
        elif route.takes:
            arguments.append(await _read_body(context, route.takes))
        await _authorize(route, context, *arguments)
        result = await route.handler(context, *arguments)
        return result if isinstance(result, Response) else reply(result)


async def _authorize(route: RouteSpec, context: RequestContext, body: Any = None) -> None:
    """Authorize a route's action on its run, and check the agents and keys that a change names."""
    if route.action:
        run_id = context.path.get(route.run_in) or getattr(body, route.run_in, None)
        if route.action == "create":
            run_id = run_id or context.idempotency_key
        await context.authorize(context.action(route.action, run_id))
    if route.method != "GET":
        keys = [*getattr(body, "labels", ()), *getattr(body, "annotations", ())]
        check_names(context.identity, agents=getattr(body, "agents", None) or (), keys=keys)


async def _read_body(context: RequestContext, kind: Any) -> Any:
    """Receive a request's JSON body and return it as a struct of type `kind`."""
    # The bytes get no name, so that they are freed as soon as they have been parsed.
    fields = load_body(
        await context.body_reader.receive(context.request, kind) or b"{}", kind, context.backend.limits
    )
    context.fields = {name: value for name, value in fields.items() if name not in bulk_fields_of(kind)}
    return to_struct(fields, kind)
