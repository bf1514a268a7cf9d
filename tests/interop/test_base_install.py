import re
import subprocess
import sys
import tomllib

from tests.support.needs import ROOT

FRAMEWORKS = {
    "acp",
    "ag_ui",
    "agents",
    "httpx",
    "langchain_core",
    "langgraph",
    "mcp",
    "openai",
    "pydantic",
    "pydantic_ai",
}


def test_the_base_install_has_no_dependency_for_an_adapter():
    required = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    names = " ".join(re.match(r"[\w-]+", requirement)[0] for requirement in required)
    assert names == (
        "chardet imagesize jsonschema-rs msgspec platformdirs pyjwt pykka pyzmq rich starlette structlog "
        "typer uvicorn websockets"
    )


def test_importing_runwire_its_gateway_and_its_command_loads_no_framework():
    code = "import sys, runwire, runwire_broker.gateway.app, runwire_cli.main; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "runwire" in loaded
    assert loaded & FRAMEWORKS == set()
