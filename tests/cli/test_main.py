"""The table of commands, and how any command fails."""

import re
import socket
import sqlite3
import sys
from contextlib import closing
from importlib import metadata
from pathlib import Path

import pytest

from runwire_broker import settings
from runwire_cli import main
from runwire_cli.commands.services import worker

pytestmark = pytest.mark.usefixtures("app_module")


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("ls --url localhost:7420", "not a broker's address. One looks like"),
        ("worker app:worker --url http://localhost", "not a broker's address"),
        ("ls --url {deaf} --timeout-s 0.1", "No broker answered .*runwire serve"),
        ("tail nothing --url {url}", "nothing"),
        ("serve --data fresh --listen {url}", "address already in use.*--listen"),
        ("serve --data data --listen tcp://127.0.0.1:0", "in use by another broker"),
        ("serve --data newer --listen tcp://127.0.0.1:0", "newer format.*Upgrade"),
        ("serve --leas-s 1", "No such option.*--lease-s"),
        ("serve --lease-s soon", "lease_s .* 'soon'. It must be a number"),
    ],
)
async def test_a_mistake_gets_one_line_with_its_cause(start, broker, tmp_path, command, said):
    (tmp_path / "newer").mkdir()
    with closing(sqlite3.connect(tmp_path / "newer/runwire.db")) as database:
        database.execute("PRAGMA user_version = 999")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        command = command.format(url=broker.url, deaf=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
        code, out, err = await (await start(*command.split())).ends()
    assert (code > 0, out) == (True, "")
    assert re.fullmatch(f"runwire: .*{said}.*\n", err)


@pytest.fixture
def run_here(monkeypatch, capsys, tmp_path):
    """Run the command in this process, which is quicker, for what ends before any socket is opened."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(worker.logs, "configure", lambda level: None)

    def run_here(command):
        monkeypatch.setattr(sys, "argv", ["runwire", *command.split()])
        with pytest.raises(SystemExit) as ended:
            main.main()
        return ended.value.code, *capsys.readouterr()

    yield run_here
    sys.modules.pop("app", None)


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("worker absent:worker", "no module 'absent'.*folder"),
        ("worker needy:worker", "no module 'absent'. 'needy' needs it"),
        ("worker app:wroker", "Use app:worker"),
        ("worker app.py", "not MODULE:NAME"),
        ("worker --model m", "--openai URL with --model"),
        ("worker --ag-ui localhost", "not the AG-UI server's URL"),
        ("worker --acp absent", "no program 'absent'"),
        ("worker --acp a --ag-ui b", "Give one of these"),
        ("worker --openai http://127.0.0.1:0 --model m", "pip install 'openai>="),
        ("serve", "Unknown setting 'lease' in the environment.*'lease_s'"),
        ("send chat Hi --mode loud", "'loud' is not one of"),
        ("ls --label team", "--label: 'team' is not KEY=VALUE"),
        ("search word --label a=1 --label a=2", "one value for 'a'"),
    ],
)
def test_a_mistake_in_what_to_run_gets_one_line(run_here, monkeypatch, tmp_path, command, said):
    (tmp_path / "needy.py").write_text("import absent")
    monkeypatch.setitem(sys.modules, "openai", None)
    for name in [name for name in sys.modules if name.startswith("runwire.adapters.openai")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setenv("RUNWIRE_LEASE", "1")
    code, out, err = run_here(command)
    assert (code > 0, out) == (True, "")
    assert re.fullmatch(f"runwire: .*{said}.*\n", err)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("RUNWIRE_SPCE", "SPACE"),
        ("runwire_space", "SPACE"),
        ("RUNWIRE_URl", "URL"),
        ("RUNWIRE_URI", "URL"),
        ("RUNWIRE_LOCALKEY", "LOCAL_KEY"),
    ],
)
def test_a_misspelled_variable_stops_a_command_before_it_acts(run_here, monkeypatch, typed, meant):
    monkeypatch.setenv(typed, "bo")
    said = f"runwire: Unknown variable {typed!r}. Did you mean RUNWIRE_{meant}?\n"
    assert run_here("rm chat --url tcp://127.0.0.1:0") == (1, "", said)


def test_no_setting_is_taken_for_a_misspelled_variable(run_here, monkeypatch):
    for name, _, _ in settings.describe():
        monkeypatch.setenv(f"RUNWIRE_{name.upper()}", "1")
    assert run_here("--version")[0] == 0


def test_the_version_is_the_packages(run_here):
    assert run_here("--version") == (0, f"runwire {metadata.version('runwire')}\n", "")


def test_the_docs_list_every_command_and_only_flags_that_exist(run_here):
    page = (Path(__file__).parents[2] / "docs/command-line.md").read_text()
    usages = re.findall(r"^\| `runwire ([\w-]+)(.*?)` \|", page, re.MULTILINE)
    assert {name for name, _ in usages} == set(
        re.findall(r"^  (\w[\w-]*)  ", run_here("--help")[1], re.MULTILINE)
    )
    for name, usage in usages:
        assert set(re.findall(r"--\w+", usage)) <= set(re.findall(r"--\w+", run_here(f"{name} --help")[1]))


async def test_only_serve_pays_for_importing_the_broker(start):
    _, _, imports = await (await start("ls", "--help", PYTHONPROFILEIMPORTTIME="1")).ends()
    assert "runwire_cli.commands.conversations.runs" in imports
    assert not re.search(r"\| +(runwire_broker|openai|runwire_cli\.demo)$", imports, re.MULTILINE)


async def test_the_collector_skips_the_commands_own_imports_and_is_on_for_a_users_code(start, tmp_path):
    (tmp_path / "probe.py").write_text("import gc; print(gc.get_freeze_count() > 10_000, gc.isenabled())")
    _, out, _ = await (await start("worker", "probe:worker")).ends()
    assert out == "True True\n"
