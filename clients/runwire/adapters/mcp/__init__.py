"""Offers the tools of Model Context Protocol (MCP) servers as a worker's own, over stdio or HTTP."""

from runwire.config.extras import needs

with needs("mcp"):
    from runwire.adapters.mcp.tools import offer

__all__ = ["offer"]
