import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from runwire_broker.cluster import leases
from runwire_broker.store.sqlite import SqliteStore
from runwire_protocol.errors import RunwireError
from tests.broker.store.places import Database

ROW = ("s", "o", "k", b"v", 1.0)
DOUBLE = "UPDATE {0} SET expires_at = expires_at * 2"
ADD_ONE = "UPDATE {0} SET expires_at = expires_at + 1"


@pytest.fixture
def upgrade(monkeypatch):
    """Become a later version of runwire, which has these further migrations."""

    def upgrade(place, *scripts):
        migrations = place.module.MIGRATIONS + [script.format(place.records) for script in scripts]
        monkeypatch.setattr(place.module, "MIGRATIONS", migrations)
        for module in (place.module, leases):
            monkeypatch.setattr(module, "FORMAT", len(migrations))

    return upgrade


async def test_further_migrations_are_applied_once_whole_and_in_order(place, upgrade):
    await place.put([ROW])
    format = place.format()
    upgrade(place, f"{DOUBLE}; {DOUBLE}", ADD_ONE)
    for _ in range(2):
        async with place.open():
            assert (place.format(), place.rows()) == (format + 2, [(*ROW[:4], 5.0)])


async def test_an_upgrade_that_fails_changes_nothing(place, upgrade):
    await place.put([ROW])
    before = place.format(), place.rows()
    upgrade(place, DOUBLE, f"ALTER TABLE {{0}} RENAME value TO other; {ADD_ONE}; DROP TABLE absent")
    with pytest.raises(RunwireError, match="absent"):
        await place.put([])
    assert (place.format(), place.rows()) == before


async def test_a_backup_does_not_migrate_an_older_store(place, upgrade, tmp_path):
    await place.put([ROW])
    before = place.format(), place.rows()
    upgrade(place, DOUBLE)
    with pytest.raises(RunwireError, match=r"older format.*the runwire that wrote it"):
        await place.back_up(tmp_path / "backup")
    assert (place.format(), place.rows()) == before


@pytest.mark.needs("postgres")
async def test_a_database_is_not_migrated_under_older_nodes(database, upgrade):
    place = Database(database)
    async with place.open() as store:
        await store.commit([], [ROW])
        upgrade(place, DOUBLE)
        with pytest.raises(RunwireError, match="older nodes use it"):
            await place.put([])
        assert place.rows() == [ROW]


def test_an_old_file_is_rewritten_at_the_first_start_that_has_room_for_it(tmp_path, monkeypatch, caplog):
    def shrinks_after_a_start():
        SqliteStore(tmp_path).close()
        with closing(sqlite3.connect(tmp_path / "runwire.db")) as database:
            return database.execute("PRAGMA auto_vacuum").fetchone() != (0,)

    shutil.copy(Path(__file__).parent / "fixtures/format-1/data/runwire.db", tmp_path)
    with monkeypatch.context() as short:
        short.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=100_000))
        assert not shrinks_after_a_start()
    assert "store_not_rewritten" in caplog.text
    assert shrinks_after_a_start()
