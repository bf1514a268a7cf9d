"""Handing turns and tool calls to workers."""
