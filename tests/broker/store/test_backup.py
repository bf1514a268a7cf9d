import asyncio
import gzip
import os
import tracemalloc
from contextlib import contextmanager, suppress

import pytest

from runwire_actors.records.keys import OUTBOX
from runwire_actors.records.store import StoreError
from runwire_broker.store import backup_file
from runwire_protocol.errors import RunwireError
from tests.broker.store.places import Database, Folder, command

ROWS = [
    ("a", OUTBOX, "0000000000000001", b"\x00\xff\n", None),
    ("b", OUTBOX, "0000000000000001", b"", None),  # each node numbers its own notices
    ('ü "\\🦊', "o", "k", b"v", 1766000000.123456),
]
OTHER = ("other", "o", "k", b"v", None)


@pytest.fixture
def file(tmp_path):
    (tmp_path / "backups").mkdir()
    return tmp_path / "backups" / "backup.gz"


@pytest.fixture
def backup(file):
    with backup_file.writing(file) as add:
        for row in ROWS:
            add(row)
    return file


async def test_every_record_goes_from_either_store_to_either_and_to_its_partition(place, target, file):
    await place.put(ROWS)
    assert await place.back_up(file) == await target.restore(file, resume=True) == 3
    assert target.rows() == ROWS
    if isinstance(target, Database):
        assert target.sql("SELECT partition FROM runwire.records WHERE space < 'c' ORDER BY space") == [
            (67,),
            (249,),
        ]


@pytest.mark.needs("postgres")
async def test_the_commands_move_a_folder_to_postgresql(tmp_path, database, file):
    folder, target = Folder(tmp_path / "data"), Database(database)
    await folder.put(ROWS)
    assert await command("backup", file, *folder.flags) == (0, f"Copied 3 records from {folder.path}.\n")
    assert (list(file.parent.iterdir()), file.stat().st_mode & 0o777) == ([file], 0o600)
    await target.put([OTHER])
    code, output = await command("restore", file, *target.flags)
    assert (code, "add --replace" in output, target.rows()) == (1, True, [OTHER])
    said = "Restored 3 records to PostgreSQL.\n"
    assert await command("restore", file, "--replace", "--resume", *target.flags) == (0, said)
    assert target.rows() == ROWS


async def test_a_store_that_is_not_there_is_not_created(place, file):
    with pytest.raises(RunwireError, match="holds no store"):
        await place.back_up(file)
    assert (place.exists(), list(file.parent.iterdir())) == (False, [])


async def test_a_newer_store_is_neither_copied_nor_filled(place, backup):
    await place.put([OTHER])
    place.set_format(99)
    with pytest.raises(RunwireError, match="newer format 99"):
        await place.back_up(backup.with_name("another"))
    with pytest.raises(RunwireError, match="newer format 99"):
        await place.restore(backup, replace=True)
    assert place.rows() == [OTHER]


def test_a_file_is_never_overwritten_even_if_it_appears_meanwhile(file):
    with pytest.raises(RunwireError, match="exists already"), backup_file.writing(file):
        file.write_text("mine")
    assert (list(file.parent.iterdir()), file.read_text()) == ([file], "mine")


async def test_a_disk_that_fills_leaves_no_file(place, file):
    await place.put([("s", "o", "k", os.urandom(2**20), None)])
    program = "import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (2**17,) * 2)"
    program += "; from runwire_cli.main import main; main()"
    code, output = await command("backup", file, *place.flags, python=("-c", program))
    assert (code, output) == (1, f"runwire: The backup file '{file}' cannot be written (File too large).\n")
    assert list(file.parent.iterdir()) == []


async def test_a_backup_is_of_one_moment_and_holds_up_no_commit(place, file, monkeypatch):
    old, new = (
        [("s", "o", f"{key:04}", value * 2**14, None) for key in range(600)] for value in (b"a", b"b")
    )
    loop, writing, first = asyncio.get_running_loop(), backup_file.writing, [True]

    @contextmanager
    def interrupted(path):
        def add_after_a_commit(row):
            if first and first.pop():
                asyncio.run_coroutine_threadsafe(store.commit([], new), loop).result()
            add(row)

        with writing(path) as add:
            yield add_after_a_commit

    monkeypatch.setattr(backup_file, "writing", interrupted)
    async with place.open() as store:
        await store.commit([], old)
        await place.back_up(file)
    assert (sorted(backup_file.read(file)) == old, place.rows() == new) == (True, True)


async def test_memory_does_not_grow_with_the_store(place, file):
    await place.put([("s", "o", str(key), bytes(2**16), None) for key in range(256)])
    tracemalloc.start()
    try:
        await place.back_up(file)
        await place.restore(file, replace=True)
        assert tracemalloc.get_traced_memory()[1] < 2**22
    finally:
        tracemalloc.stop()


async def test_a_store_in_use_is_not_restored_and_goes_on(place, backup):
    async with place.open() as store:
        with pytest.raises(RunwireError, match="is in use"):
            await place.restore(backup, replace=True)
        await store.commit([], [OTHER])
    assert place.rows() == [OTHER]


async def test_what_a_store_holds_is_discarded_only_with_replace(place, backup):
    await place.put([OTHER])
    with pytest.raises(RunwireError, match=r"not empty.*--replace"):
        await place.restore(backup)
    assert place.rows() == [OTHER]
    await place.restore(backup, replace=True, resume=True)
    assert place.rows() == ROWS


async def test_a_restore_that_fails_at_its_last_record_changes_nothing(place, file):
    await place.put([OTHER])
    with backup_file.writing(file) as add:
        for row in [*ROWS, ROWS[0]]:
            add(row)
    with pytest.raises(RunwireError, match="cannot be filled"):
        await place.restore(file, replace=True)
    assert place.rows() == [OTHER]


@pytest.mark.needs("postgres")
async def test_a_node_that_was_paused_past_its_lease_cannot_write_after_a_restore(database, backup):
    place = Database(database)
    async with place.open() as paused:
        place.sql("UPDATE runwire.nodes SET expires_at = '-infinity'")
        await place.restore(backup, resume=True)
        with pytest.raises(StoreError, match="lost its lease"):
            await paused.commit([], [OTHER])
    assert place.rows() == ROWS


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: data[:-1], "is cut short"),
        (lambda data: data[:-8] + bytes(4) + data[-4:], "is damaged"),
        (lambda data: data + data, "is damaged"),
        (lambda data: b"SQLite format 3", "not made by `runwire backup`"),
        (lambda data: gzip.compress(b"runwire backup 99\n"), "newer format 99.*Upgrade runwire"),
    ],
)
async def test_a_bad_file_is_refused_with_the_cause_and_creates_no_store(place, backup, spoil, cause):
    backup.write_bytes(spoil(backup.read_bytes()))
    with pytest.raises(RunwireError, match=cause):
        await place.restore(backup)
    assert not place.exists()


@pytest.mark.parametrize(("name", "cause"), [("absent", "No such file"), (".", "is a folder")])
async def test_what_is_not_a_file_is_refused(tmp_path, name, cause):
    with pytest.raises(RunwireError, match=cause):
        await Folder(tmp_path / "data").restore(tmp_path / name)


def test_no_cut_and_no_flipped_bit_gives_other_records(backup):
    whole = backup.read_bytes()
    for size in range(len(whole)):
        backup.write_bytes(whole[:size])
        with pytest.raises(RunwireError):
            list(backup_file.read(backup))
    for bit in range(8 * len(whole)):
        backup.write_bytes((int.from_bytes(whole) ^ 1 << bit).to_bytes(len(whole)))
        with suppress(RunwireError):  # some bits, such as the date's, mean nothing
            assert list(backup_file.read(backup)) == ROWS
