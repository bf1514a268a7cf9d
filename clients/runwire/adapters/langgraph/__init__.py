"""Offers a compiled LangGraph graph as a runwire agent."""

from runwire.config.extras import needs

with needs("langgraph"):
    from runwire.adapters.langgraph.agent import offer

__all__ = ["offer"]
