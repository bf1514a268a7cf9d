"""An MCP server that may die and come back, and the calls that are sent to it.

A call is sent once, because after that nobody can know whether it has started. So the doubt is settled
first, with a request that is harmless to repeat: the tools are listed again, and if that fails, a new
connection is made. While another call is running there is no such check. That call shows that the connection
is open, and a new connection would end it.
"""

import asyncio
from contextlib import suppress
from typing import Any

from mcp import ConnectionClosedError, MCPError, types
from mcp.shared.dispatcher import ProgressFnT

from runwire.adapters.mcp.connection import McpConnection, OnTools
from runwire.adapters.mcp.endpoints import Endpoint
from runwire.adapters.upstream import log_failure
from runwire_protocol.errors import RunwireError, TurnFailed

START_S = 60.0
"""How long a server has to connect and list its tools. A program may have to be downloaded first."""

CHECK_S = 10.0
"""How long a connected server that runs no call has to list its tools, before it counts as hung."""


class McpServer:
    """Connects to one server whenever that is needed, and gives `on_tools` its tools each time."""

    def __init__(self, endpoint: Endpoint, on_tools: OnTools) -> None:
        self._endpoint = endpoint
        self._on_tools = on_tools
        self._connection: McpConnection | None = None
        self._check: asyncio.Task[Exception | None] | None = None
        self._running_calls = 0

    async def start(self) -> None:
        """Connect for the first time. Raises `unreachable`, with what to do about it."""
        if error := await self._check_connection():
            self._log_failure("An MCP server could not be reached.", error)
            failure = f"The MCP server {self._endpoint.address} did not list its tools."
            raise RunwireError("unreachable", f"{failure} {self._endpoint.advice}")

    async def close(self) -> None:
        if self._check:
            self._check.cancel()
            await asyncio.wait([self._check])
        await self._disconnect()

    async def ensure_connected(self) -> None:
        """Make sure that a call can be sent now, or raise `TurnFailed`."""
        if self._running_calls and not self._is_checking:
            return
        if error := await self._check_connection():
            raise self._failure("The tool was not run, because its server does not answer.", error)

    async def call(self, name: str, arguments: Any, on_progress: ProgressFnT) -> types.CallToolResult:
        """Call a tool, straight after `ensure_connected`. A cancel is passed on to the server."""
        assert self._connection
        self._running_calls += 1
        try:
            return await self._connection.client.call_tool(name, arguments, progress_callback=on_progress)
        except ConnectionClosedError as error:
            raise self._failure(
                "The tool's server was lost. The call may or may not have run.", error
            ) from None
        except Exception as error:
            if isinstance(error, MCPError) and error.code == types.INVALID_PARAMS:  # meant for the model
                raise TurnFailed(f"The tool refused the call: {self._without_key(error.message)}") from None
            raise self._failure(
                "The tool's server failed. The call may or may not have run.", error
            ) from None
        finally:
            self._running_calls -= 1

    @property
    def _is_checking(self) -> bool:
        return self._check is not None and not self._check.done()

    async def _check_connection(self) -> Exception | None:
        """Check the connection, in a task that all waiting calls share and that outlives their timeouts."""
        if not self._is_checking:
            self._check = asyncio.create_task(self._list_tools_or_reconnect())
        assert self._check
        return await asyncio.shield(self._check)

    async def _list_tools_or_reconnect(self) -> Exception | None:
        """Return None once the tools are listed, or else what kept a new connection from listing them."""
        if self._connection:
            with suppress(Exception):
                await asyncio.wait_for(self._connection.list_tools(), CHECK_S)
                return None
            await self._disconnect()
        self._connection = McpConnection(self._endpoint, self._on_tools)
        try:
            await asyncio.wait_for(self._connection.list_tools(), START_S)
        except Exception as error:
            await self._disconnect()
            return error
        return None

    async def _disconnect(self) -> None:
        if self._connection:
            await self._connection.close()
            self._connection = None

    def _failure(self, failure: str, error: Exception) -> TurnFailed:
        self._log_failure(failure, error)
        return TurnFailed(failure)

    def _log_failure(self, failure: str, error: BaseException) -> None:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        log_failure(failure, self._endpoint.address, self._without_key(f"{type(error).__name__}: {error}"))

    def _without_key(self, text: str) -> str:
        key = self._endpoint.api_key
        return text.replace(key, "[key]") if key else text
