"""Offers a route of Vercel's AI SDK, as `useChat` would call it, as a runwire agent."""

from runwire.config.extras import needs

with needs("ai-sdk"):
    from runwire.adapters.ai_sdk.agent import offer

__all__ = ["offer"]
