"""Installs each rival, when it is first needed, in a folder of its own under `.venv-rivals`."""

import os
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

ROOT = Path(__file__).parents[2]
FOLDER = (ROOT / ".venv-rivals").resolve()
PYTHONS = ("python3.12", "python3.13", "python3.14", "python3")
PYPI = {
    # The last has only pre-releases, and pip takes one only if a bound names one.
    "aegra": ["aegra-api==0.11.0", "aegra-cli==0.11.0", "opentelemetry-instrumentation==0.67b2"],
    "langgraph": ["langgraph-cli[inmem]==0.4.40", "langgraph-api==0.16.7", "langgraph-runtime-inmem==0.36.7"],
}
NPM = ["resumable-stream@2.2.13", "redis@6.4.0"]


def python_program(name: str) -> Path:
    """The command `aegra` or `langgraph`, beside the same releases of LangGraph that runwire's worker has."""
    folder = FOLDER / name
    pins = [*PYPI[name], *(f"{library}=={version(library)}" for library in ("langgraph", "langchain-core"))]
    if not _has(folder, pins):
        subprocess.run([_python(), "-m", "venv", "--clear", folder], check=True)
        _install(folder, pins, folder / "bin" / "pip", "install", "--quiet", "--disable-pip-version-check")
    return folder / "bin" / name


def node_modules() -> Path:
    folder = FOLDER / "resumable-stream"
    if not _has(folder, NPM):
        if not shutil.which("npm"):
            sys.exit("resumable-stream needs Node and npm. On Debian, `make tools` installs them.")
        _install(folder, NPM, "npm", "install", "--prefix", folder, "--no-audit", "--no-fund")
    return folder / "node_modules"


def _has(folder: Path, pins: list[str]) -> bool:
    record = folder / "installed.txt"
    return record.exists() and record.read_text().split() == pins


def _install(folder: Path, pins: list[str], *command: str | Path) -> None:
    print("Installing", *pins, flush=True)
    subprocess.run([*command, *pins], check=True)
    (folder / "installed.txt").write_text("\n".join(pins))


def _python() -> str:
    """A Python that is new enough for Aegra."""
    chosen = os.environ.get("RIVALS_PYTHON")
    check = ("-c", "import sys; sys.exit(sys.version_info < (3, 12))")
    for path in filter(None, map(shutil.which, [chosen] if chosen else [sys.executable, *PYTHONS])):
        if subprocess.run([path, *check], capture_output=True, check=False).returncode == 0:
            return path
    sys.exit("The rivals need Python 3.12 or newer. Put one on the PATH, or give its path in RIVALS_PYTHON.")
