"""One connection to an MCP server, from its handshake until it is closed."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import anyio
from mcp import Client, MCPError, types
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost

from runwire import tracing
from runwire.adapters.mcp.endpoints import Endpoint
from runwire_protocol.logs import log

MAX_PAGES = 1000
"""The most pages that a list of tools may have."""

CLOSE_S = 10.0
"""How long a connection may take to close. The SDK has killed a program well before that."""

OnTools = Callable[[str, list[types.Tool]], None]
"""Takes a server's name for itself, and all its tools."""


class McpConnection:
    """Keeps the SDK's client open in a task of its own, since only the task that opened it may close it."""

    def __init__(self, endpoint: Endpoint, on_tools: OnTools) -> None:
        self.client = Client(
            endpoint.transport(),
            message_handler=self._on_message,
            cache=None,
            validate_tool_results=False,  # the tool has run by then, so the model should have what it gave
        )
        self._address = endpoint.address
        self._on_tools = on_tools
        self._listing = asyncio.Lock()
        self._tools_changed = asyncio.Event()
        self._handshake_over = asyncio.Event()
        self._error: Exception | None = None
        self._scope = anyio.CancelScope()  # cancelling the task would also cut short the end of a program
        with tracing.activated(None):  # it outlives the call that reconnects
            self._task = asyncio.create_task(self._stay_open())

    async def list_tools(self) -> None:
        """Wait for the handshake, and give `on_tools` the server's tools. Raises if either fails."""
        await self._handshake_over.wait()
        if self._error:
            raise self._error
        async with self._listing:  # so that an older list never replaces a newer one
            tools = await self._read_pages()
            self._on_tools(self.client.server_info.name if self.client.server_info else "mcp", tools)

    async def _read_pages(self) -> list[types.Tool]:
        tools: list[types.Tool] = []
        cursor = None
        for _ in range(MAX_PAGES):
            page = await self.client.list_tools(cursor=cursor)
            tools += page.tools
            cursor = page.next_cursor
            if not cursor:
                return tools
        raise ValueError(f"The list of tools has more than {MAX_PAGES} pages")

    async def close(self) -> None:
        """End the connection, and with it the server's process if the worker started one."""
        self._scope.cancel()
        await asyncio.wait([self._task], timeout=CLOSE_S)

    async def _stay_open(self) -> None:
        try:
            with self._scope:
                async with self.client, anyio.create_task_group() as tasks:
                    self._handshake_over.set()
                    tasks.start_soon(self._subscribe_to_changes)
                    await self._follow_changes()
        except Exception as error:
            self._error = error
            self._handshake_over.set()

    async def _subscribe_to_changes(self) -> None:
        """Ask to be told when the tools change. Servers of the older protocol versions say so unasked."""
        with suppress(ListenNotSupportedError, MCPError, SubscriptionLost):
            async with self.client.listen(tools_list_changed=True) as changes:
                async for _ in changes:
                    self._tools_changed.set()

    async def _on_message(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._tools_changed.set()

    async def _follow_changes(self) -> None:
        while True:
            await self._tools_changed.wait()
            self._tools_changed.clear()
            try:
                await self.list_tools()
            except (MCPError, ValueError) as error:  # the next call lists them again
                log.warning("mcp_tools_not_listed", address=self._address, error=type(error).__name__)
