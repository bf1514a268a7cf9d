"""What is not supported is refused in a plain sentence."""

import sqlite3
import subprocess
import sys

import pytest

import runwire
from runwire_broker import Broker
from tests.support.needs import ROOT


async def test_an_old_sqlite_is_refused_before_anything_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    with pytest.raises(
        runwire.RunwireError, match=r"needs SQLite 3\.32 or newer, and this Python has 3\.31\.1"
    ):
        async with Broker(data=tmp_path / "data"):
            pass
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize(
    ("program", "prefix"),
    [
        ("import runwire", "ImportError"),
        ("import runwire_broker", "ImportError"),
        ("import runwire_cli.main", "runwire"),
    ],
)
def test_windows_is_refused_with_what_is_supported(program, prefix):
    windows = "import asyncio, sys; sys.platform = 'win32'; sys.modules['fcntl'] = None"
    ended = subprocess.run([sys.executable, "-c", f"{windows}; {program}"], capture_output=True, text=True)
    assert ended.returncode == 1
    assert ended.stderr.splitlines()[-1].startswith(
        f"{prefix}: Windows is not supported. runwire needs Linux"
    )


@pytest.mark.parametrize("unit", ["node", "gateway", "worker"])
def test_a_unit_names_the_systemd_that_it_needs_and_uses_no_newer_specifier(unit):
    text = (ROOT / f"config/systemd/runwire-{unit}.service").read_text()
    assert "systemd 247" in text and "%d" not in text
