"""Adapters, which offer other projects' models, frameworks and programs as runwire agents.

`acp`, `ag_ui`, `langgraph`, `openai` and `pydantic_ai` each export one function, `offer`. Each needs an extra
of its own and follows the releases of the project that it adapts, and none imports another. What they share
is in the modules beside them and in `formats`.
"""
