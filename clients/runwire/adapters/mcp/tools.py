"""`offer`, which has a worker keep MCP servers' tools on offer for as long as it serves."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

from runwire.adapters.mcp.endpoints import Endpoint, HttpEndpoint, ProgramEndpoint
from runwire.adapters.mcp.server_tools import ServerTools
from runwire.adapters.programs import checked_variable_names
from runwire.agents.call import Call
from runwire.agents.offered_tool import NeedsApproval
from runwire.agents.worker import Worker, tools_of
from runwire.arguments import as_names, checked
from runwire_protocol.errors import RunwireError
from runwire_protocol.limits import Seconds


def offer(
    worker: Worker,
    *servers: str | Sequence[str],
    approval: bool | Iterable[str] | Callable[[Call], Any] = False,
    timeout_s: float | None = None,
    env: Iterable[str] = (),
    api_key_variable: str | None = None,
) -> None:
    """Offer the tools of MCP servers as this worker's own. Each server is a command or a URL.

    The worker connects when it starts to serve, and `serve` raises if a server does not answer then. Later
    it reconnects before a call. `approval` names the tools that need one, where `*` stands for any text, or
    is as for `worker.tool`. Of the worker's environment a program gets only the usual variables, and those
    that `env` names. The variable `api_key_variable` holds the bearer token for a URL.
    """
    variables = checked_variable_names(env)
    endpoints = [_endpoint(server, variables, api_key_variable) for server in servers]
    if len({endpoint.address for endpoint in endpoints if endpoint.api_key}) > 1:
        raise RunwireError(
            "invalid",
            f"The key in {api_key_variable} would go to several servers. "
            "Call runwire.adapters.mcp.offer for each, with an `api_key_variable` of its own.",
        )
    approvals = _Approvals(approval)
    timeout_s = checked("timeout_s", timeout_s, Seconds | None)
    all_tools = [ServerTools(each, tools_of(worker), approvals.of_tool, timeout_s) for each in endpoints]
    worker.lifespan(partial(_connected, all_tools, approvals))


def _endpoint(
    server: str | Sequence[str], variables: frozenset[str], api_key_variable: str | None
) -> Endpoint:
    if isinstance(server, str) and server.startswith(("http://", "https://")):
        return HttpEndpoint(server, api_key_variable)
    return ProgramEndpoint(server, variables)


class _Approvals:
    """Says which tools need an approval. A pattern matches a tool by the server's name or the worker's."""

    def __init__(self, approval: bool | Iterable[str] | Callable[[Call], Any]) -> None:
        self._for_others: NeedsApproval = False
        self._patterns: Sequence[str] = ()
        if isinstance(approval, bool) or callable(approval):
            self._for_others = approval
        else:
            self._patterns = as_names(approval)

    def of_tool(self, *names: str) -> NeedsApproval:
        return any(_matches(pattern, names) for pattern in self._patterns) or self._for_others

    def check_all_match(self, names: set[str]) -> None:
        """Refuse a pattern that matches no tool. A typing error must not let a tool run unasked."""
        for pattern in self._patterns:
            if not _matches(pattern, names):
                raise RunwireError(
                    "invalid",
                    f"{pattern!r} is to need an approval, but is no MCP tool's name. "
                    f"There are: {', '.join(sorted(names)) or 'none'}.",
                )


def _matches(pattern: str, names: Iterable[str]) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for name in names)


@asynccontextmanager
async def _connected(all_tools: list[ServerTools], approvals: _Approvals) -> AsyncIterator[None]:
    try:
        for tools in all_tools:  # in order, so that of two tools with one name the same one always keeps it
            await tools.server.start()
        approvals.check_all_match(
            {name for tools in all_tools for name in (*tools.names, *tools.names.values())}
        )
        yield
    finally:
        await asyncio.gather(*(tools.server.close() for tools in all_tools))
