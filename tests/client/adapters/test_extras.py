"""Each adapter needs an extra, and says how to install it."""

import sys
from importlib import import_module

import pytest

import runwire


@pytest.mark.parametrize(
    ("module", "extra", "package"),
    [
        ("acp", "acp", "agent-client-protocol"),
        ("ag_ui", "ag-ui", "ag-ui-protocol"),
        ("langgraph", "langgraph", "langgraph"),
        ("mcp", "mcp", "mcp"),
        ("openai", "openai", "openai"),
        ("openai_agents", "openai-agents", "openai-agents"),
        ("pydantic_ai", "pydantic-ai", "pydantic-ai"),
    ],
)
def test_a_missing_extra_names_the_install_command(module, extra, package, monkeypatch):
    adapter = f"runwire.adapters.{module}"
    import_module(adapter)
    for name in list(sys.modules):
        if name.startswith(adapter):
            monkeypatch.delitem(sys.modules, name)
        elif name.partition(".")[0] == module.removeprefix("openai_"):
            monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(runwire.RunwireError, match=f"{extra} extra.*pip install .*'{package}"):
        import_module(adapter)
