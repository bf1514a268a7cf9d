"""Offers a model on any server that speaks OpenAI's chat completions as a runwire agent."""

from runwire.config.extras import needs

with needs("openai"):
    from runwire.adapters.openai.agent import offer

__all__ = ["offer"]
