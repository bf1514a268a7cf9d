"""Offers a program that speaks the Agent Client Protocol (ACP), such as a coding agent, as a runwire agent.

The program is a child process of the worker, and exchanges JSON-RPC messages with it, one to a line.
"""

from runwire.config.extras import needs

with needs("acp"):
    from runwire.adapters.acp.agent import offer

__all__ = ["offer"]
