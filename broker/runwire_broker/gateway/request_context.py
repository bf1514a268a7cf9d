"""The request context, which is the first argument of every route's handler."""

from collections.abc import Callable, Coroutine, Iterable
from typing import Any, TypeVar

from starlette.requests import Request

from runwire import Client, Run, RunwireError, Tab, Workspace
from runwire_broker.gateway.auth.identity import Action, ActionName, Identity, caller_of
from runwire_broker.gateway.auth.screening import Screening
from runwire_broker.gateway.backend import Backend
from runwire_broker.gateway.http.connections import until_disconnected
from runwire_broker.gateway.limits.bodies import BodyReader
from runwire_protocol.commands import SendMessage

T = TypeVar("T")


class RequestContext:
    """One HTTP request, with its verified caller and the clients that reach that caller's space."""

    def __init__(self, request: Request, backend: Backend, identity: Identity) -> None:
        self.request = request
        self.backend = backend
        self.identity = identity
        self.client = self._client_with(None)
        """A client for the caller's space, whose commands each get a new id."""
        self.path: dict[str, str] = request.path_params
        """The parameters in the request's path, by name."""
        self.idempotency_key = request.headers.get("idempotency-key")
        self.body_reader = BodyReader(backend.quotas.memory, identity.space, backend.limits)
        self.fields: dict[str, Any] = {}
        """The query or the JSON body, with fields that its struct does not name, without `BULK_FIELDS`."""
        self._reads: list[Action] = []
        """What the caller was authorized to read, and must stay so for as long as the request is open."""

    def _client_with(self, command_id: str | None) -> Client:
        caller = caller_of(self.identity)
        return self.backend.connection.client(self.identity.space, command_id=command_id, caller=caller)

    @property
    def origin(self) -> dict[str, Any]:
        """The caller's `author` and `claims`, as keywords for any call that may start a turn."""
        return {"author": self.identity.subject, "claims": self.identity.claims}

    @property
    def idempotent_client(self) -> Client:
        """A client whose commands have the `Idempotency-Key` as their id, so that a retry repeats nothing.

        The routes in `front_ends/` use `client` instead. One request of theirs sends several commands to a
        run, which cannot share an id, and each of those is safe to repeat anyway.
        """
        return self._client_with(self.idempotency_key)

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

    def screening(self, *, idempotent: bool = True) -> Screening:
        """The way to the broker for every command that can start a turn or has a person's words."""
        backend = self.backend
        hook = backend.access.hooks.before_send
        command_id = self.idempotency_key if idempotent else None
        return Screening(hook, backend.connection, backend.rewritten_replies, self.identity, command_id)

    def action(self, name: ActionName, run_id: str | None) -> Action:
        """Describe an action that this request asks for, with the request's fields."""
        in_path = {key: value for key, value in self.path.items() if key != "run"}
        return Action(name, run_id, self.fields | in_path)

    async def authorize(self, action: Action) -> None:
        """Raise unless the caller may do `action`.

        The route's own action has been authorized before its handler runs. A handler calls this for what only
        it can know, such as whether a run must be created.
        """
        await self.backend.access.authorize(self.identity, action)
        if action.name == "read":
            self._reads.append(action)

    async def may(self, name: ActionName, run_id: str) -> bool:
        """Return whether the caller has a right to a run, for a route that does less without it."""
        return not await self.backend.access.refusal(self.identity, Action(name, run_id))

    async def readable(self, runs: Iterable[str]) -> set[str]:
        return await self.backend.access.readable(self.identity, runs)

    async def keep_checking(self, on_renewed: Callable[[Identity], object] = lambda identity: None) -> None:
        """Identify and authorize the caller again and again, and raise the first refusal."""
        access = self.backend.access
        while True:
            await access.wait_for_recheck()
            self.identity = await access.identify_again(self.request, self.identity)
            for action in self._reads:
                await access.authorize(self.identity, action)
            on_renewed(self.identity)

    def new_message(self, run: str, text: str, **options: Any) -> SendMessage:
        """Build a message from the caller."""
        return SendMessage(run, text=text, **self.origin, **options)

    async def wait_for(self, work: Coroutine[Any, Any, T]) -> T:
        """Return the result of work that has no timeout, unless the caller leaves or loses its rights."""
        result = await self.while_connected(work, self.keep_checking())
        if result is None:
            raise RunwireError("unreachable", "The gateway is closing. Ask again.")
        return result

    async def while_connected(self, *work: Coroutine[Any, Any, T | None]) -> T | None:
        """Run coroutines until one ends, and return its result.

        Return None if the caller leaves or the gateway closes first.
        """
        return await self.backend.race(*work, until_disconnected(self.request.receive))
