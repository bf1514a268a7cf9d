"""When free space may be estimated without measuring the database."""

import resource
from contextlib import closing

import pytest

from runwire_broker.store import disk as disk_module
from runwire_broker.store.disk import Disk


@pytest.fixture
def disk(tmp_path, monkeypatch):
    monkeypatch.setattr(disk_module, "AMPLE_BYTES", 1)
    monkeypatch.setattr(disk_module, "MEASURE_EVERY_S", 3600)
    for name in ("runwire.db", "runwire.db-wal"):
        (tmp_path / name).touch()
    with closing(Disk(tmp_path)) as disk:
        assert disk.ample_bytes() is None  # the reserve has yet to be filled
        disk.free_bytes(0)
        assert disk.ample_bytes()
        yield disk


def test_a_disk_with_little_room_is_measured_each_time(disk, monkeypatch):
    monkeypatch.setattr(disk_module, "AMPLE_BYTES", 2**70)
    assert disk.ample_bytes() is None


def test_a_database_with_a_limit_on_its_size_is_measured_each_time(disk, monkeypatch):
    monkeypatch.setattr(resource, "getrlimit", lambda _: (2**40, 2**40))
    assert disk.ample_bytes() is None
