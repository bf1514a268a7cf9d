"""The request context, which is the first argument of every route's handler."""

from collections.abc import Coroutine
from typing import Any, TypeVar

from starlette.requests import Request

from runwire import Client, Run, RunwireError, Sent, Tab, Workspace
from runwire.internal import send_message
from runwire_broker.gateway.auth.access import Action
from runwire_broker.gateway.auth.tokens import ActionName, Identity
from runwire_broker.gateway.backend import Backend
from runwire_broker.gateway.http.connections import until_disconnected
from runwire_broker.gateway.limits.bodies import BodyReader
from runwire_protocol.commands import RunAgents, SendMessage

T = TypeVar("T")


class RequestContext:
    """One HTTP request, with its verified caller and the clients that reach that caller's space."""

    def __init__(self, request: Request, backend: Backend, identity: Identity) -> None:
        self.request = request
        self.backend = backend
        self.identity = identity
        self.client = backend.connection.client(identity.space)
        """A client for the caller's space, whose commands each get a new id."""
        self.path: dict[str, str] = request.path_params
        """The parameters in the request's path, by name."""
        self.idempotency_key = request.headers.get("idempotency-key")
        self.body_reader = BodyReader(backend.quotas.memory, identity.space, backend.limits)
        self.fields: dict[str, Any] = {}
        """The JSON body as a dict, with any fields that its struct does not name. `BULK_FIELDS` are left out.
        """

    @property
    def caller(self) -> dict[str, Any]:
        """The caller's `author` and `claims`, as keywords for any call that may start a turn."""
        return {"author": self.identity.author, "claims": self.identity.claims}

    @property
    def idempotent_client(self) -> Client:
        """A client whose commands have the `Idempotency-Key` as their id, so that a retry repeats nothing.

        The routes in `front_ends/` use `client` instead. One request of theirs sends several commands to a
        run, which cannot share an id, and each of those is safe to repeat anyway.
        """
        return self.backend.connection.client(self.identity.space, command_id=self.idempotency_key)

    @property
    def run(self) -> Run:
        """The run that the path names."""
        return self.idempotent_client.run(self.path["run"])

    @property
    def workspace(self) -> Workspace:
        """The workspace that the path names."""
        return self.idempotent_client.workspace(self.path["workspace"])

    @property
    def tab(self) -> Tab:
        """The tab that the path names."""
        return self.workspace.tab(self.path["tab"])

    async def authorize(self, action: Action) -> None:
        """Raise `forbidden` unless the caller may do `action`.

        The route's own action has been authorized before its handler runs. A handler calls this for what only
        it can know, such as a run whose id is in the body.
        """
        await self.backend.access.authorize(self.identity, action, self.client)

    def may(self, action: ActionName) -> bool:
        """Return whether the caller has a right, for a route that does less for those who lack it."""
        return self.backend.access.may(self.identity, action)

    def new_message(self, text: str, **options: Any) -> SendMessage:
        """Build a message from the caller. `send` fills in its run."""
        return SendMessage("any", text=text, **self.caller, **options)

    async def send(self, run: Run, message: SendMessage, run_agents: RunAgents | None = None) -> Sent:
        """Send a message to a run, if the caller may reach every agent that the message could go to.

        Give `run_agents` only if they have just been read.
        """
        await self.authorize(Action("send", run.id, message=message, run_agents=run_agents))
        return await send_message(run, message)

    async def wait_for(self, work: Coroutine[Any, Any, T]) -> T:
        """Return the result of work that has no timeout, unless the caller leaves or the gateway closes."""
        result = await self.while_connected(work)
        if result is None:
            raise RunwireError("unreachable", "The gateway is closing. Ask again.")
        return result

    async def while_connected(self, *work: Coroutine[Any, Any, T | None]) -> T | None:
        """Run coroutines until one ends, and return its result.

        Return None if the caller leaves or the gateway closes first.
        """
        return await self.backend.race(*work, until_disconnected(self.request.receive))
