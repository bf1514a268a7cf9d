import random
import sqlite3
import string
from contextlib import closing

import pytest

from runwire_actors.records import words
from runwire_actors.records.keys import (
    CHANGES,
    END,
    LISTING,
    LONG_WORK,
    OUTBOX,
    RECEIPTS,
    UNFINISHED,
    UNINDEXED,
)
from runwire_actors.records.store import DELETED, StoreError
from runwire_broker.store.sqlite import ROWS_PER_STATEMENT, SqliteStore
from runwire_broker.store.sqlite_schema import EXTENSIONS, FORMAT
from runwire_protocol.errors import RunwireError
from tests.support.memory_store import MemoryStore


@pytest.fixture
def sqlite(tmp_path):
    with closing(SqliteStore(tmp_path)) as store:
        yield store


@pytest.fixture(params=["sqlite", "memory", pytest.param("postgres", marks=pytest.mark.needs("postgres"))])
async def store(request, new_place):
    if request.param == "memory":
        yield MemoryStore()
    else:
        async with new_place(request.param).open() as store:
            yield store


def puts(keys, value=b"v", space="s", owner="o", expires_at=None):
    return [(space, owner, key, value, expires_at) for key in keys]


async def keys(store, first="", last=END, space="s", owner="o", limit=10_000, **options):
    return "".join(key for key, _ in await store.scan(space, owner, first, last, limit=limit, **options))


@pytest.mark.parametrize("value", [b"", b"\x00\xff\xed\xa0\x80"])
async def test_a_value_comes_back_as_it_was_last_put(store, value):
    await store.commit([], puts("a", b"old"))
    await store.commit([], puts("a", value))
    assert (await store.get("s", "o", "a"), await store.get("s", "o", "b")) == (value, None)


async def test_a_scan_is_ordered_bounded_and_includes_both_ends(store):
    await store.commit([], puts("dbeac"))
    assert await keys(store, "b", "d") == "bcd"
    assert await keys(store, limit=2) == "ab"
    assert await keys(store, "a", "d", limit=2, backwards=True) == "dc"


async def test_many_values_come_in_the_order_of_their_keys(store):
    await store.commit([], puts("a", b"1") + puts("c", b"") + puts("b", space="z"))
    assert await store.long_reads.get_many("s", "o", "cba" * 100) == [b"", None, b"1"] * 100
    assert await store.get_many("s", "o", []) == []


async def test_the_unindexed_runs_of_all_spaces_are_found(store):
    await store.commit([], puts("ab", owner=UNINDEXED) + puts("c", space="z", owner=UNINDEXED) + puts("d"))
    assert sorted(await store.unindexed(limit=9)) == [("s", "a"), ("s", "b"), ("z", "c")]
    assert len(await store.unindexed(limit=2)) == 2


def words_of(owner, time, *terms, space="s"):
    return puts(["words/1"], words.encode(time, terms), space, owner)


async def owners_with(store, *terms, owners=(), before=END, limit=9):
    return [each.split("|")[1] for each in await store.candidates("s", terms, owners, before, limit=limit)]


async def test_candidates_have_all_the_terms_and_come_newest_first(store):
    rows = words_of("run/a", 10, "aa", "bb") + words_of("run/b", 9, "aa") + words_of("run/c", 1e30, "aa")
    others = words_of("run/d", -1) + words_of("run/e", 1, "aa", space="z") + words_of("timers", 1, "aa")
    await store.commit([], rows + others)
    assert await owners_with(store, "aa") == ["run/c", "run/a", "run/b"]
    assert await owners_with(store, "aa", limit=1) == ["run/c"]
    assert await owners_with(store, "aa", owners=["run/b", "run/c"]) == ["run/c", "run/b"]
    (candidate,) = await store.candidates("s", ["bb", "aa"], [], END, limit=9)
    assert candidate == "00000000010.000000|run/a|words/1"
    assert await owners_with(store, "aa", before=candidate) == ["run/b"]


async def test_the_index_follows_a_record_that_is_put_again_or_erased(store):
    await store.commit([], words_of("run/a", 1, "aa", "bb"))
    await store.commit([], words_of("run/a", 1, "bb", "cc"))
    assert [await owners_with(store, term) for term in ("aa", "bb", "cc")] == [[], ["run/a"], ["run/a"]]
    await store.commit([("s", "run/a", "", END)], words_of("run/b", 1, "cc"))
    assert [await owners_with(store, term) for term in ("aa", "bb", "cc")] == [[], [], ["run/b"]]


async def test_every_store_indexes_as_many_terms_of_one_text_as_a_tsvector_holds(store):
    terms = sorted(words.terms("s", " ".join(map(str, range(110_000)))))
    await store.commit([], words_of("run/a", 1, *terms))
    assert await owners_with(store, terms[0], terms[words.MAX_TERMS - 1]) == ["run/a"]
    assert await owners_with(store, terms[words.MAX_TERMS]) == []


def test_a_python_whose_sqlite_lacks_fts5_is_told_so(tmp_path, monkeypatch):
    monkeypatch.setitem(EXTENSIONS, "FTS5", EXTENSIONS["FTS5"].replace("fts5", "absent"))
    with pytest.raises(RunwireError, match="needs SQLite's FTS5, which this Python lacks"):
        SqliteStore(tmp_path / "data")
    assert not (tmp_path / "data").exists()


async def test_sizes_are_a_scan_with_lengths_for_values(store):
    await store.commit([], puts("a", b"") + puts("b", bytes(70_000)) + puts("cd"))
    assert await store.long_reads.sizes("s", "o", "a", "c", limit=9) == [("a", 0), ("b", 70_000), ("c", 1)]
    assert await store.sizes("s", "o", "", "c", limit=2, backwards=True) == [("c", 1), ("b", 70_000)]


async def test_a_space_s_size_leaves_out_other_spaces_receipts_and_deleted_runs(store):
    marks = puts(["gone"], DELETED, owner=LONG_WORK) + puts(["edited"], b"", owner=LONG_WORK)
    await store.commit([], marks)
    before = await store.space_bytes("s")
    uncounted = (
        puts("a", space="z")
        + puts("a", owner=RECEIPTS)
        + puts("a", owner=CHANGES)
        + puts("a", owner="run/gone")
    )
    await store.commit([], puts(["key"], bytes(70_000), owner="run/edited") + uncounted)
    assert (await store.space_bytes("s") - before, await store.space_bytes("empty")) == (70_003, 0)


async def test_an_erase_comes_before_the_puts_and_keeps_to_its_space_and_owner(store):
    await store.commit([], puts("abcd") + puts("b", space="other") + puts("b", owner="other"))
    await store.commit([("s", "o", "a", "c")], puts("c"))
    assert await keys(store) == "cd"
    assert await keys(store, space="other") == await keys(store, owner="other") == "b"


async def test_an_erase_from_the_empty_key_to_the_end_takes_all_of_an_owner_s(store):
    await store.commit([], puts(["", "a", "~"]))
    await store.commit([("s", "o", "", END)], [])
    assert await store.scan("s", "o", "", END, limit=9) == []


async def test_a_commit_may_have_more_rows_than_a_statement(store):
    many = [f"{number:04}" for number in range(2 * ROWS_PER_STATEMENT + 1)]
    await store.commit([], puts(many))
    await store.commit([("s", "o", key, key) for key in many[1:-1]], [])
    assert await keys(store) == many[0] + many[-1]


async def test_what_is_left_over_comes_from_all_spaces_in_order_of_key(store):
    left = puts("1", space="z", owner=OUTBOX) + puts("2", owner=OUTBOX) + puts("r", owner=UNFINISHED)
    await store.commit([], puts("0") + left[::-1])
    assert await store.left_over() == [row[:4] for row in left]


async def test_only_records_whose_time_is_up_expire(store):
    await store.commit([], puts("ab", expires_at=5) + puts("c", expires_at=6) + puts("d"))
    await store.commit([], puts("b"))
    await store.expire(5)
    assert await keys(store) == "bcd"


async def test_listings_come_from_all_spaces_in_order_of_key_without_either_end(store):
    await store.commit([], puts("adb", owner=LISTING) + puts("ec", space="z", owner=LISTING) + puts("c"))
    assert await store.oldest(LISTING, "a", "e", limit=9) == [("s", "b"), ("z", "c"), ("s", "d")]
    assert await store.oldest(LISTING, "", END, limit=2) == [("s", "a"), ("s", "b")]


async def test_spaces_come_in_order_of_name_if_they_have_a_record_of_the_owners(store):
    assert await store.last_logged() is None
    await store.commit([], [*puts("ab", space="é", owner=CHANGES), *puts("c", space="B", owner=LISTING)])
    await store.commit([], [*puts("z", space="a"), *puts("a", space="b", owner=CHANGES)])
    assert await store.spaces((CHANGES, LISTING), "", limit=9) == ["B", "b", "é"]
    assert await store.spaces((CHANGES,), "B", limit=1, only_own=True) == ["b"]
    assert await store.last_logged() == "b"


async def test_the_longest_names_fit_even_if_they_cannot_be_compressed(store):
    chance = random.Random(0)
    space = "".join(chr(chance.randrange(0x10000, 0x10FFFF)) for _ in range(256))
    owner, key = ("".join(chance.choices(string.ascii_letters, k=size)) for size in (400, 600))
    await store.commit([], puts([key], space=space, owner=owner, expires_at=1))
    assert await keys(store, space=space, owner=owner) == key


@pytest.mark.parametrize("space", ["NULL", ' {"a", b\\} %s $1 \'; --', 'a"b\\c,{NULL} é😀'])
async def test_a_space_s_name_is_only_text(store, space):
    await store.commit([], puts("ab", space=space, owner=OUTBOX))
    await store.commit([(space, OUTBOX, "a", "a")], [])
    assert await store.left_over() == [(space, OUTBOX, "b", b"v")]


@pytest.mark.needs("postgres")
async def test_keys_are_in_the_order_of_their_bytes_whatever_the_database_s_collation(new_database):
    place, ordered = new_database("LOCALE_PROVIDER icu ICU_LOCALE 'en-US'"), "-./0:AZ_az~"
    assert place.sql("SELECT 'a' < 'Z'") == [(True,)]
    async with place.open() as store:
        await store.commit([], puts(ordered) + puts(ordered, owner=LISTING) + puts(ordered, owner=UNFINISHED))
        assert await keys(store) == ordered
        assert "".join(key for _, key in await store.oldest(LISTING, "", END, limit=99)) == ordered
        assert "".join(row[2] for row in await store.left_over()) == ordered
        await store.commit([("s", "o", "A", "Z")], [])
        assert await keys(store) == "-./0:_az~"


async def test_a_commit_that_fails_changes_nothing_and_the_next_one_works(place):
    async with place.open() as store:
        await store.commit([], puts("a"))
        with pytest.raises(StoreError):
            await store.commit([("s", "o", "a", "a")], puts("b") + puts("c", value=None))
        await store.commit([], puts("d"))
        assert await keys(store) == "ad"


@pytest.mark.needs("postgres")
@pytest.mark.parametrize(
    ("given", "used"),
    [("off", "on"), ("local", "on"), ("remote_write", "on"), ("remote_apply", "remote_apply")],
)
async def test_every_commit_is_synced_whatever_the_server_s_default(new_place, given, used):
    place = new_place("postgres")
    place.sql(f"ALTER DATABASE postgres SET synchronous_commit = {given}")
    try:
        assert place.sql("SHOW synchronous_commit") == [(given,)]
        async with place.open() as store:
            assert await store._writer.run("SELECT current_setting('synchronous_commit')") == [(used,)]
    finally:
        place.sql("ALTER DATABASE postgres RESET synchronous_commit")


def test_every_commit_is_synced_to_the_write_ahead_log(sqlite):
    pragmas = [
        sqlite._writer.execute(f"PRAGMA {name}").fetchone() for name in ("journal_mode", "synchronous")
    ]
    assert pragmas == [("wal",), (2,)]


async def test_a_folder_is_locked_until_its_store_closes(sqlite, tmp_path):
    await sqlite.commit([], puts("a"))
    with pytest.raises(RunwireError, match="in use by another broker"):
        SqliteStore(tmp_path)
    sqlite.close()
    with closing(SqliteStore(tmp_path)) as reopened:
        assert await keys(reopened) == "a"


def test_a_newer_folder_is_refused_and_left_as_it_is(tmp_path):
    with closing(sqlite3.connect(tmp_path / "runwire.db")) as database:
        database.execute(f"PRAGMA user_version = {FORMAT + 1}")
    before = (tmp_path / "runwire.db").read_bytes()
    with pytest.raises(RunwireError, match=r"newer format.*Upgrade runwire"):
        SqliteStore(tmp_path)
    assert (tmp_path / "runwire.db").read_bytes() == before


@pytest.mark.parametrize("folder", [".", "runwire.db"])
def test_a_folder_that_is_not_a_store_is_refused_with_the_cause(tmp_path, folder):
    (tmp_path / "runwire.db").write_text("not a database " * 100)
    with pytest.raises(RunwireError, match=r"cannot be opened \((file is not a database|File exists)\)"):
        SqliteStore(tmp_path / folder)
