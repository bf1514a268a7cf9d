"""What is not supported is refused in a plain sentence."""

import sqlite3

import pytest

import runwire
from runwire_broker import Broker


async def test_an_old_sqlite_is_refused_before_anything_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    with pytest.raises(
        runwire.RunwireError, match=r"needs SQLite 3\.32 or newer, and this Python has 3\.31\.1"
    ):
        async with Broker(data=tmp_path / "data"):
            pass
    assert not (tmp_path / "data").exists()
