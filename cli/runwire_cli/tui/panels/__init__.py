"""The panels around the transcript: pending entries, sub-agents, allowed tools and the open question."""
