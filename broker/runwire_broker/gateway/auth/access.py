"""The two decisions about a caller: who it is, in `identify`, and what it may do, in `authorize`.

Every route in `app.ROUTES`, the front ends' too, and every topic that a WebSocket watches goes through both,
and an open stream does so again every `RECHECK_S`. A caller's space needs no check of its own, because a
request only gets a client for that one space. Which agents a run has is checked by the run's own rules.

`allows` and `readable` ask `authorize` for a route that gives less in place of refusing, as a list does.

Some requests have no caller. /metrics is for an operator, and `check_monitor` guards it. A link to a file is
its own permission, which `file_links` checks. The probes, the OpenAPI document and the console's static files
are open to anyone.
"""

import asyncio
from collections.abc import Iterable, Sequence

from msgspec.structs import replace
from starlette.requests import HTTPConnection

from runwire import RunwireError
from runwire.config.keys import Keys
from runwire_broker.gateway.auth.hooks import HookFailed, Hooks, call_hook, checking_result, hook_failed
from runwire_broker.gateway.auth.identity import (
    Action,
    Identity,
    actions_on,
    checked_identity,
    expired_error,
    has_expired,
)
from runwire_broker.gateway.auth.origins import check_same_site
from runwire_broker.gateway.auth.tokens import METRICS_SPACE, TokenVerifier
from runwire_broker.settings import Settings
from runwire_protocol.content.values import to_json

RESERVED_PREFIX = "_"
"""A label or annotation whose key starts with this can be read but not written, so a backend can trust it."""
RECHECK_S = 20.0
"""How often an open stream asks the hooks again. With the time that they may take, it is under a minute."""
CHECKS_AT_ONCE = 16
"""How many calls of the `authorize` hook one request or stream makes at a time."""
MOUNT_PARAMS = "runwire.mount_params"
"""The key in an ASGI scope of the parameters of the path at which an app has mounted the gateway."""


class Access:
    """Decides who a gateway's callers are, and what they may do."""

    def __init__(self, settings: Settings, keys: Keys, hooks: Hooks) -> None:
        self.no_auth = settings.no_auth
        """Whether every caller is anonymous, and may do everything."""
        self.hooks = hooks
        self._settings = settings
        self._verifier = TokenVerifier(settings, keys)

    def close(self) -> None:
        self._verifier.close()

    # Who calls

    async def identify(self, connection: HTTPConnection) -> Identity:
        """Return who is calling, or raise `unauthorized`."""
        if self.no_auth:
            return Identity(space="default")
        if self._is_for_hook(connection):
            return await self._ask_identify(connection)
        token = _bearer_of(connection)
        if not token:
            raise _missing_token("default")
        return await self._verifier.verify(token)

    async def identify_again(self, connection: HTTPConnection, identity: Identity) -> Identity:
        """Return who the caller of an open stream is now. What a token says cannot change."""
        if not self._is_for_hook(connection):
            return identity
        now = await self.identify(connection)
        if (now.space, now.subject) != (identity.space, identity.subject):
            raise RunwireError("unauthorized", "The caller's name or space has changed. Connect again.")
        return now

    async def wait_for_recheck(self) -> None:
        """Wait until an open stream must ask again. Without hooks, no answer would ever differ."""
        await (asyncio.sleep(RECHECK_S) if self.hooks.identify or self.hooks.authorize else asyncio.Future())

    def _is_for_hook(self, connection: HTTPConnection) -> bool:
        """Whether the `identify` hook decides. Beside it, tokens are taken only from a configured issuer."""
        return bool(self.hooks.identify) and not (self._settings.has_issuer and _bearer_of(connection))

    async def _ask_identify(self, connection: HTTPConnection) -> Identity:
        assert self.hooks.identify
        check_same_site(connection, self._settings)
        at_mount = HTTPConnection({**connection.scope, "path_params": connection.scope[MOUNT_PARAMS]})
        found = await call_hook("identify", self.hooks.identify, at_mount)
        if not found:
            raise RunwireError("unauthorized", "You are not signed in.")
        if not isinstance(found, Identity):
            raise hook_failed("identify", f"It returned a {type(found).__name__}, and no Identity.")
        with checking_result("identify"):
            claims = {} if found.claims is None else found.claims  # with None, people would share turns
            identity = checked_identity(replace(found, claims=to_json(claims, "claims")))
        if has_expired(identity):
            raise expired_error()
        return identity

    async def check_monitor(self, request: HTTPConnection) -> None:
        """Raise unless the request has a token for /metrics. No hook is asked."""
        if self.no_auth:
            return
        token = _bearer_of(request)
        if not token:
            raise _missing_token(METRICS_SPACE)
        identity = await self._verifier.verify_for_metrics(token)
        if identity.space != METRICS_SPACE or identity.runs is not None:
            raise RunwireError("forbidden", f"Metrics need a token for all of the space {METRICS_SPACE!r}.")
        self.check_rights(identity, Action("read"))

    # What it may do

    async def authorize(self, identity: Identity, action: Action) -> None:
        """Raise unless the caller's own rights allow an action, and then the `authorize` hook too."""
        self.check_rights(identity, action)
        if self.hooks.authorize and not await call_hook("authorize", self.hooks.authorize, identity, action):
            raise RunwireError("forbidden", f"This needs the right {action.name!r}, which you do not have.")

    def check_rights(self, identity: Identity, action: Action) -> None:
        """Raise unless `can` and `runs` allow an action. A run outside `runs` is as one that does not exist.

        `append` can put words in an agent's mouth, so a caller has that right only where it is named.
        """
        limits: list[Iterable[str]] = [] if identity.can is None else [identity.can]
        if identity.runs is not None and action.run_id:
            on_run = actions_on(action.run_id, identity.runs)
            if on_run is None:
                raise RunwireError("not_found", f"There is no run {action.run_id!r} among the caller's runs.")
            limits.append(on_run)
        elif identity.runs is not None and (action.name != "read" or "workspace" in action.fields):
            raise RunwireError("forbidden", "A caller with `runs` has no workspaces, and makes no other run.")
        is_unnamed_append = action.name == "append" and not (limits or self.no_auth)
        if is_unnamed_append or any(action.name not in names for names in limits):
            raise RunwireError("forbidden", f"This needs a caller whose rights name {action.name!r}.")

    async def refusal(self, identity: Identity, action: Action) -> RunwireError | None:
        """Return what `authorize` raises, if anything. A hook's failure is no decision, and is raised."""
        try:
            await self.authorize(identity, action)
        except HookFailed:
            raise
        except RunwireError as error:
            return RunwireError(error.code, error.message)
        return None

    async def refusals(self, identity: Identity, actions: Sequence[Action]) -> list[RunwireError | None]:
        """Do as `refusal` does for each action, a few at a time."""
        found: list[RunwireError | None] = []
        for start in range(0, len(actions), CHECKS_AT_ONCE):
            some = actions[start : start + CHECKS_AT_ONCE]
            found += await asyncio.gather(*(self.refusal(identity, action) for action in some))
        return found

    def may_hide_runs(self, identity: Identity) -> bool:
        """Whether a caller who may list the runs of its space might not be allowed to read them all."""
        return identity.runs is not None or self.hooks.authorize is not None

    async def readable(self, identity: Identity, runs: Iterable[str]) -> set[str]:
        """Return those of `runs` that a caller who may list runs may read."""
        ids = list(dict.fromkeys(runs))
        if not self.may_hide_runs(identity):
            return set(ids)
        refusals = await self.refusals(identity, [Action("read", id) for id in ids])
        return {id for id, refusal in zip(ids, refusals, strict=True) if not refusal}


def may_call(identity: Identity, agent: str) -> bool:
    """Return whether the caller may give work to an agent."""
    return identity.agents is None or agent in identity.agents


def check_names(identity: Identity, *, agents: Iterable[str] = (), keys: Iterable[str] = ()) -> None:
    """Raise `forbidden` for an agent, or a key of a label or annotation, that a change may not name."""
    for key in keys:
        if key.startswith(RESERVED_PREFIX):
            raise RunwireError(
                "forbidden", f"The key {key[:100]!r} starts with `_`, so only a backend may change it."
            )
    for agent in agents:
        if not may_call(identity, agent):
            raise RunwireError("forbidden", f"The caller's `agents` do not include {agent!r}.")


def with_token(connection: HTTPConnection, token: str | None) -> HTTPConnection:
    """Return a WebSocket's connection as if it had the token of its `auth` message in a header.

    A browser cannot set a WebSocket's headers.
    """
    if not token:
        return connection
    others = [header for header in connection.scope["headers"] if header[0] != b"authorization"]
    bearer = b"authorization", f"Bearer {token}".encode(errors="replace")
    return HTTPConnection({**connection.scope, "headers": [*others, bearer]})


def _bearer_of(request: HTTPConnection) -> str | None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


def _missing_token(space: str) -> RunwireError:
    return RunwireError("unauthorized", f"Send a bearer token. `runwire token me --space {space}` makes one.")
