"""An MCP server made with the official SDK. Run as a program, it speaks on its standard input and output."""

import asyncio
import os

from mcp import types
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError


def make_server(name="notes"):
    """Gives the server. Its `events` has what its tools have done."""
    server = MCPServer(name, log_level="CRITICAL")
    server.events = []

    @server.tool(name="math/add")
    async def add(a: int, b: int) -> int:
        """Adds."""
        return a + b

    @server.tool()
    async def erase() -> str:
        server.events.append("erased")
        return f"erased by {name}"

    @server.tool()
    async def picture(encoded: str = "", copies: int = 1) -> types.CallToolResult:
        image = types.ImageContent(data=encoded * copies, mime_type="image/png")
        return types.CallToolResult(content=[types.TextContent(text="Here"), image])

    @server.tool()
    async def refuse():
        raise ToolError("No such note")

    @server.tool()
    async def wait(context: Context):
        server.events.append("waiting")
        await context.report_progress(1, 4)
        try:
            await asyncio.Event().wait()
        finally:
            server.events.append("cancelled")

    @server.tool()
    async def swap(context: Context):
        server.remove_tool("erase")
        server.add_tool(lambda: "new", name="write_new")
        await context.notify_tools_changed()

    @server.tool()
    async def pid() -> int:
        return os.getpid()

    return server


if __name__ == "__main__":
    make_server().run()
