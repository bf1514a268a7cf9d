"""Offers an `Agent` of the OpenAI Agents SDK as a runwire agent."""

from runwire.config.extras import needs

with needs("openai-agents"):
    from runwire.adapters.openai_agents.agent import offer

__all__ = ["offer"]
