"""The two decisions about a caller: who it is, in `identify`, and what it may do, in `authorize`.

Every route in `app.ROUTES`, the front ends' too, and every topic that a WebSocket watches goes through both.
A caller's space needs no check of its own, because a request only gets a client for that one space.

`may` and `may_call` are the tests that `authorize` applies to the action and to each agent. A route asks them
itself where it gives less in place of refusing, as the list of agents does.

Some requests have no caller. /metrics is for an operator, and `check_monitor` guards it. A link to a file is
its own permission, which `file_links` checks. The probes, the OpenAPI document and the console's static files
are open to anyone.
"""

from collections.abc import Collection
from functools import partial
from typing import NamedTuple

from starlette.requests import HTTPConnection

from runwire import Client, Run, RunwireError
from runwire.config.keys import Keys
from runwire.internal import read_patiently, request
from runwire_broker.gateway.auth.tokens import METRICS_SPACE, ActionName, Identity, TokenVerifier
from runwire_broker.settings import Settings
from runwire_protocol.commands import GetRunAgents, RunAgents, SendMessage

RESERVED_PREFIX = "_"
"""A label or annotation whose key starts with this can be read but not written, so a backend can trust it."""

_MENTION_CHARS = 200
"""How much of the start of a message is searched for the mention of a child."""


class Action(NamedTuple):
    """Something that a caller asks to do."""

    name: ActionName
    run_id: str | None = None
    """The existing run that is acted on. None if there is none, or the route has yet to find out which."""
    agents: Collection[str] = ()
    """The agents that the request itself names, such as those of a new run."""
    keys: Collection[str] = ()
    """The keys of the labels or annotations that the request names."""
    message: SendMessage | None = None
    """The message that is about to be sent to the run."""
    may_repeat_delete: bool = False
    """Whether this is a DELETE with an `Idempotency-Key`, which may be a retry.

    A missing run is then no error here, so that the broker can give the first request's reply again.
    """
    run_agents: RunAgents | None = None
    """The run's agents and children, if the route has just read them, so that they need not be read again."""


class Access:
    """Decides who a gateway's callers are, and what they may do."""

    def __init__(self, settings: Settings, keys: Keys) -> None:
        self.no_auth = settings.no_auth
        """Whether every caller is anonymous, and may do everything."""
        self._verifier = TokenVerifier(settings, keys)

    def close(self) -> None:
        self._verifier.close()

    async def identify(self, connection: HTTPConnection, socket_token: str | None = None) -> Identity:
        """Return who is calling, or raise `unauthorized`.

        A request has its token in a header. A WebSocket sends `socket_token` in a message, because a browser
        cannot set its headers.
        """
        if self.no_auth:
            return Identity()
        token = socket_token if connection.scope["type"] == "websocket" else _bearer_of(connection)
        if not token:
            raise _missing_token("default")
        return await self._verifier.verify(token)

    async def authorize(self, identity: Identity, action: Action, client: Client) -> None:
        """Raise `forbidden` unless the caller may do `action`. `client` is for the caller's space.

        A caller who may read may read all of its space. If its token lists agents, it may change a run only
        if all the run's agents are listed, and send a message to a child only if the child's agent is. It may
        answer any child's questions, since those are shown at the root.
        """
        self._check_right(identity, action.name)
        if action.name == "read":
            return
        for key in action.keys:
            if key.startswith(RESERVED_PREFIX):
                raise RunwireError(
                    "forbidden", f"The key {key[:100]!r} starts with `_`, so only a backend may change it."
                )
        if identity.agents is None:
            return
        involved = [] if action.run_id is None else await _agents_reached(client.run(action.run_id), action)
        for agent in (*involved, *action.agents):
            if not self.may_call(identity, agent):
                raise RunwireError("forbidden", f"The token's `agents` claim does not have {agent!r}.")

    def may(self, identity: Identity, action: ActionName) -> bool:
        """Return whether the caller's token gives it the right to a kind of action.

        `append` can put words in an agent's mouth, so a token has that right only if it says so.
        """
        if identity.can is None:
            return action != "append" or self.no_auth
        return action in identity.can

    def _check_right(self, identity: Identity, action: ActionName) -> None:
        if not self.may(identity, action):
            raise RunwireError("forbidden", f"This needs a token whose claim `runwire.can` has {action!r}.")

    def may_call(self, identity: Identity, agent: str) -> bool:
        """Return whether the caller's token lets it give work to an agent."""
        return identity.agents is None or agent in identity.agents

    async def check_monitor(self, request: HTTPConnection) -> None:
        """Raise unless the request has a token for /metrics."""
        if self.no_auth:
            return
        token = _bearer_of(request)
        if not token:
            raise _missing_token(METRICS_SPACE)
        identity = await self._verifier.verify_for_metrics(token)
        if identity.space != METRICS_SPACE:
            raise RunwireError("forbidden", f"Metrics need a token for the space {METRICS_SPACE!r}.")
        self._check_right(identity, "read")


async def _agents_reached(run: Run, action: Action) -> list[str]:
    """Return the run's own agents, and those of the children that the action's message could go to."""
    try:
        agents = action.run_agents or await request(run, GetRunAgents(run.id))
    except RunwireError as error:
        if error.code == "not_found" and action.may_repeat_delete:
            return []
        raise
    of_children = await _agents_of_addressed_children(run, agents, action.message) if action.message else []
    return [*agents.own, *of_children]


async def _agents_of_addressed_children(run: Run, agents: RunAgents, message: SendMessage) -> list[str]:
    """Return the agents of the children that a message could go to: by `to`, a mention or an edit.

    Whatever starts like a child's mention counts, so this errs towards refusing.
    """
    to = (message.to or "").lower()
    start = message.text.lstrip()[:_MENTION_CHARS].lower()
    edited = await read_patiently(partial(run.message, message.replaces)) if message.replaces else None
    return [
        child.agent
        for child in agents.children
        if to == child.name.lower()
        or start.startswith(f"@{child.name.lower()}")
        or (edited and edited.to_run_id == child.run_id)
    ]


def _bearer_of(request: HTTPConnection) -> str | None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


def _missing_token(space: str) -> RunwireError:
    return RunwireError("unauthorized", f"Send a bearer token. `runwire token me --space {space}` makes one.")
