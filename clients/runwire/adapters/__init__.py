"""Adapters, which offer other projects' models, frameworks, programs and tools in a worker.

`acp`, `ag_ui`, `ai_sdk`, `langgraph`, `mcp`, `openai`, `openai_agents` and `pydantic_ai` each export one
function, `offer`. Each needs an extra of its own and follows the releases of the project that it adapts, and
none imports another. What they share is in the modules beside them, in `formats` and in `fitting`.
"""
