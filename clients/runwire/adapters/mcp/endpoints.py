"""The two places where an MCP server can be: a program that the worker starts, and a URL."""

import os
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from typing import Any, TextIO, cast

import httpx2
from mcp import StdioServerParameters, stdio_client
from mcp.client import Transport
from mcp.client.streamable_http import streamable_http_client

from runwire.adapters.programs import environment_with, parse_command
from runwire.adapters.upstream import UpstreamServer
from runwire_protocol.limits import MIB

LONGEST_EVENT_BYTES = 64 * MIB
"""The SDK's own limit, 1 MiB, would lose a result that holds a screenshot."""

_HTTP_TIMEOUT = httpx2.Timeout(30, read=None)  # a call has its own timeout
_HTTP_LIMITS = httpx2.Limits(max_connections=None)  # each running call holds a connection
_WORKERS_STDERR = cast(TextIO, None)


class ProgramEndpoint:
    """A program that speaks MCP on its standard input and output."""

    api_key = ""
    advice = "Check that the command starts an MCP server, and what it printed."

    def __init__(self, command: str | Sequence[str], variables: Collection[str]) -> None:
        self._program, *self._arguments = parse_command(command)
        self._variables = variables
        self.address = os.path.basename(self._program)  # the arguments may hold a secret

    def transport(self) -> Transport:
        environment = environment_with(self._variables)
        program = StdioServerParameters(command=self._program, args=self._arguments, env=environment)
        return stdio_client(program, _WORKERS_STDERR)


class HttpEndpoint:
    """A server that speaks MCP's streamable HTTP."""

    def __init__(self, url: str, api_key_variable: str | None) -> None:
        checked = UpstreamServer(
            url,
            kind="MCP server",
            example_url="http://127.0.0.1:8000/mcp",
            api_key_variable=api_key_variable or "",
            not_found_advice="",
        )
        self._url = url
        self._api_key_variable = api_key_variable or "a variable that `api_key_variable` names"
        self._last_status: int | None = None
        self.api_key = checked.api_key
        self.address = httpx2.URL(url).netloc.decode()  # the rest of a URL may hold a secret

    @property
    def advice(self) -> str:
        """What to do after a connection has failed. The SDK's errors leave out the HTTP status."""
        if self._last_status is None:
            return "Start it, or check the URL."
        if self._last_status in (401, 403):
            return f"It answered {self._last_status}. Put a valid key in {self._api_key_variable}."
        return f"It answered {self._last_status}. Check that the URL is its streamable HTTP endpoint."

    @asynccontextmanager
    async def transport(self) -> AsyncIterator[Any]:
        self._last_status = None
        async with (
            httpx2.AsyncClient(
                headers={"Authorization": f"Bearer {self.api_key}"} if self.api_key else {},
                timeout=_HTTP_TIMEOUT,
                limits=_HTTP_LIMITS,
                event_hooks={"response": [self._note_status]},
            ) as http,
            streamable_http_client(
                self._url,
                http_client=http,
                max_sse_event_size=LONGEST_EVENT_BYTES,
                keep_open_on_network_error=True,  # or one call's lost connection would end the others
            ) as streams,
        ):
            yield streams

    async def _note_status(self, response: httpx2.Response) -> None:
        self._last_status = response.status_code


Endpoint = ProgramEndpoint | HttpEndpoint
