"""Offers a pydantic-ai `Agent` as a runwire agent."""

from runwire.config.extras import needs

with needs("pydantic-ai"):
    from runwire.adapters.pydantic_ai.agent import offer

__all__ = ["offer"]
