"""A visit: one HTTP request, with its verified caller, and the only way from a route to the broker."""

from collections.abc import Coroutine, Iterable
from functools import partial
from typing import Any, TypeVar

from msgspec.structs import replace
from starlette.requests import Request

from runwire import Run, RunwireError, Sent, Tab, Workspace
from runwire.sync.message_diff import fetch
from runwire_broker.gateway.auth.tokens import Identity
from runwire_broker.gateway.backend import Backend
from runwire_broker.gateway.http.connections import departure
from runwire_broker.gateway.limits.bodies import Intake
from runwire_protocol.commands import SendMessage

T = TypeVar("T")


class Visit:
    def __init__(self, request: Request, backend: Backend, identity: Identity) -> None:
        self.request, self.backend, self.identity = request, backend, identity
        self.client = backend.client.space(identity.space)
        self.path: dict[str, str] = request.path_params
        self.key = request.headers.get("idempotency-key")
        self.intake = Intake(backend.quotas.memory, identity.space, backend.limits)
        self.fields: dict[str, Any] = {}
        """The body's small fields as they came, with those that its type does not name."""

    @property
    def caller(self) -> dict[str, Any]:
        """Who acts, as the keywords of whatever may cause a turn."""
        return {"author": self.identity.author, "claims": self.identity.claims}

    @property
    def run(self) -> Run:
        return self.client.run(self.path["run"])

    @property
    def workspace(self) -> Workspace:
        return self.client.workspace(self.path["workspace"])

    @property
    def tab(self) -> Tab:
        return self.workspace.tab(self.path["tab"])

    def may_call(self, agent: str) -> bool:
        return self.identity.agents is None or agent in self.identity.agents

    def check_agents(self, agents: Iterable[str]) -> None:
        for agent in agents:
            if not self.may_call(agent):
                raise RunwireError("forbidden", f"The token's `agents` claim does not have {agent!r}.")

    async def check_run(self, run: Run) -> None:
        """A token that names its agents changes only runs that have no others."""
        if self.identity.agents is None:
            return
        try:
            self.check_agents((await run.state()).agents)
        except RunwireError as error:
            is_repeat = error.code == "not_found" and self.request.method == "DELETE" and self.key
            if not is_repeat:  # of the delete that removed it, for which the broker has the first reply
                raise

    def message(self, text: str, **options: Any) -> SendMessage:
        """A send of the caller's, for whichever run is given it."""
        return SendMessage("any", text=text, **self.caller, **options)

    async def send(self, run: Run, message: SendMessage) -> Sent:
        """By `to`, a mention or an edit a message can reach a child, whose agent is checked too."""
        if self.identity.agents is not None:
            state = await run.state()
            to, start = (message.to or "").lower(), message.text.lstrip()[:200].lower()
            edited = await fetch(partial(run.message, message.replaces)) if message.replaces else None
            reached = [
                child.agent
                for child in state.children
                if to == child.name.lower()
                or start.startswith(f"@{child.name.lower()}")
                or (edited and edited.to_run_id == child.run_id)
            ]
            self.check_agents([*state.agents, *reached])
        return await run._send(replace(message, run=run.id))

    async def while_connected(self, *work: Coroutine[Any, Any, T | None]) -> T | None:
        """Do something long, unless the caller leaves or the gateway closes."""
        return await self.backend.race(*work, departure(self.request.receive))
