"""The worker's side: serving agents and tools."""
