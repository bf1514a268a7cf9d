"""Keeps a worker's tools in step with those that one MCP server lists, and runs their calls."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from mcp import types

from runwire.adapters.mcp.endpoints import Endpoint
from runwire.adapters.mcp.results import output_and_files
from runwire.adapters.mcp.server import McpServer
from runwire.agents.call import Call
from runwire.agents.offered_tool import NeedsApproval, OfferedTool
from runwire.agents.tool_parameters.given_schema import NO_PARAMETERS, SchemaParameters
from runwire_protocol.content.values import as_text
from runwire_protocol.errors import RunwireError, TurnFailed
from runwire_protocol.logs import log

_NAME_CHARS = 120
"""The length to which a server's name and a tool's are cut, so that both fit in the name that is offered."""


class ServerTools:
    """Adds one server's tools to `offered`, the worker's tools by name, and keeps them up to date there.

    `approval_for` takes the server's name for a tool and the worker's.
    """

    def __init__(
        self,
        endpoint: Endpoint,
        offered: dict[str, OfferedTool],
        approval_for: Callable[[str, str], NeedsApproval],
        timeout_s: float | None,
    ) -> None:
        self.server = McpServer(endpoint, self._update)
        self.names: dict[str, str] = {}
        """The worker's name for each tool, by the server's. A name is never given to another tool."""
        self._offered = offered
        self._approval_for = approval_for
        self._timeout_s = timeout_s
        self._listed: dict[str, types.Tool] = {}

    def _update(self, server_name: str, tools: list[types.Tool]) -> None:
        listed = {tool.name: tool for tool in tools}
        for name in self._listed.keys() - listed.keys():
            self._offered[self.names[name]].withdrawn = True
        for tool in listed.values():
            if tool != self._listed.get(tool.name):
                name = self.names.get(tool.name) or self._free_name(server_name, tool.name)
                self._offered[name] = self._offered_tool(tool, name)
                self.names[tool.name] = name
        self._listed = listed

    def _free_name(self, server_name: str, tool_name: str) -> str:
        """Return the tool's own name, or if that is taken, one that starts with the server's."""
        name = tool_name[:_NAME_CHARS]
        qualified = f"{server_name[:_NAME_CHARS]}_{name}"
        number = 0
        while not name or name in self._offered:
            number += 1
            name = qualified if number == 1 else f"{qualified}_{number}"
        if name != tool_name:
            log.info("mcp_tool_renamed", tool=tool_name, offered_as=name)
        return name

    def _offered_tool(self, tool: types.Tool, name: str) -> OfferedTool:
        description = tool.description or tool.title or ""
        try:
            parameters = SchemaParameters(NO_PARAMETERS | tool.input_schema, name)  # providers want both keys
        except RunwireError as error:
            # A provider might refuse every request that holds this schema. The server still checks the calls.
            log.warning("mcp_schema_not_valid", tool=name, reason=error.message)
            parameters = SchemaParameters(NO_PARAMETERS | {"additionalProperties": True}, name)
            description += f"\n\nIts arguments: {as_text(tool.input_schema)}"
        approval = self._approval_for(tool.name, name)
        return OfferedTool(
            partial(self._run, tool.name), name, description, parameters, approval, self._timeout_s
        )

    async def _run(self, name: str, call: Call) -> None:
        await self.server.ensure_connected()
        if name not in self._listed:
            raise TurnFailed("The tool's server no longer has it, so it was not run.")
        result = await self.server.call(name, call.arguments, _Progress(call).show)
        output, files = output_and_files(result)
        await call.finish(output, is_error=result.is_error, files=files)


class _Progress:
    """Shows a call's progress. Of the reports that come while one is being sent, only the last is shown."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self._reports = 0
        self._sending = asyncio.Lock()

    async def show(self, progress: float, total: float | None, message: str | None) -> None:
        self._reports += 1
        number = self._reports
        amount = f"{progress:.10g} of {total:.10g}" if total else f"{progress:.10g}"
        async with self._sending:
            if number == self._reports:
                with suppress(RunwireError):  # the call has ended
                    await self._call.progress(message or amount)
