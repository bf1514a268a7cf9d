"""Who can read a data folder, and what a delete leaves in it."""

import asyncio
import shutil
import sqlite3
import stat
import threading
from contextlib import closing

import runwire
from runwire_actors.records import keys, words
from runwire_actors.records.signals import DoChunk
from runwire_actors.rules.run.long_work.chunk import Chunk
from runwire_actors.rules.run.table import RUN_TABLE
from runwire_broker import Broker
from runwire_broker.store.sqlite import SqliteStore
from runwire_broker.testing import serving
from tests.support.frames import eventually
from tests.support.stage import refusal, until


def files_with(text, folder):
    """In any letter case, as a search index would hold it."""
    return [file.name for file in folder.iterdir() if text.lower().encode() in file.read_bytes().lower()]


def test_files_that_were_left_open_to_others_are_closed(tmp_path):
    with closing(SqliteStore(tmp_path / "live")):
        left = shutil.copytree(tmp_path / "live", tmp_path / "left")  # as after a crash, with its log
    for file in left.iterdir():
        file.chmod(0o644)
    with closing(SqliteStore(left)):
        assert [stat.S_IMODE(file.stat().st_mode) for file in left.iterdir()] == [0o600] * 6


async def test_once_a_delete_is_acknowledged_no_file_has_the_runs_text(tmp_path, worker):
    @worker.agent
    async def helper(turn):
        if "~" not in turn.run_id:
            await (await turn.spawn("helper", turn.text)).result()
            await turn.ask(turn.text, choices=[turn.text])
        yield turn.text * 1000
        await turn.add_part(runwire.Data("small", 1))
        yield turn.text  # this one goes to the append log

    async with (
        Broker(data=tmp_path) as broker,
        serving(worker, broker.url),
        runwire.connect(broker.url) as client,
    ):
        run = await client.create_run(agents=["helper"], title="Secret")
        sent = await run.send("Secret", files=[runwire.File("text/plain", b"Secret" * 50_000)])
        (question,) = (await until(run, lambda state: state.questions)).questions
        assert "Secret" in (await refusal(run.answer(question.id, "Other"))).message
        await run.answer(question.id, "Secret")
        await sent.result()
        assert files_with("Secret", tmp_path)
        await run.delete()
        assert files_with("Secret", tmp_path) == []


async def test_a_deleted_message_s_words_are_in_no_file(tmp_path):
    async with Broker(data=tmp_path) as broker, runwire.connect(broker.url) as client:
        run = await client.create_run(agents=["helper"])
        secret, _ = await run.append([runwire.NewMessage("user", text) for text in ("A Secret", "A rest")])
        assert await client.search("secret")
        assert files_with("Secret", tmp_path)
        await run.delete_message(secret)
        assert files_with("Secret", tmp_path) == []


async def test_a_deleted_child_leaves_no_text_if_its_parent_s_cut_outlasts_it(tmp_path, worker, monkeypatch):
    @worker.agent
    async def helper(turn):
        if turn.text == "Go":
            await (await turn.spawn("helper", "Secret")).result()
        yield "Done"

    next_chunk, child_is_erased = RUN_TABLE[DoChunk].reads, False

    async def the_child_first(store, signal):
        nonlocal child_is_erased
        child_is_erased |= not store.run.exists
        return await next_chunk(store, signal) if child_is_erased else Chunk()

    monkeypatch.setattr(RUN_TABLE[DoChunk], "reads", the_child_first)
    async with (
        Broker(data=tmp_path) as broker,
        serving(worker, broker.url),
        runwire.connect(broker.url) as client,
    ):
        run = await client.create_run("chat", agents=["helper"])
        await (await run.send("Go")).result()
        await run.send("Other", replaces=(await run.send("Hello")).id)
        assert files_with("Secret", tmp_path)
        await client.run("chat~1").delete()
        assert files_with("Secret", tmp_path) == []


async def test_a_log_that_a_backup_was_reading_is_emptied_by_the_next_sweep(tmp_path):
    with closing(SqliteStore(tmp_path)) as store:
        await store.commit([], [("space", "run/a", "key", b"Secret", None)])
        with closing(sqlite3.connect(tmp_path / "runwire.db")) as backup:
            backup.executescript("BEGIN; SELECT * FROM records")
            await store.commit([("space", "run/a", "", "\x7f")], [])
            await store.compact()
            assert files_with("Secret", tmp_path)
        await store.expire(0)
        assert files_with("Secret", tmp_path) == []


async def test_a_search_that_is_reading_does_not_keep_deleted_text_in_the_log(tmp_path):
    reading, go_on = threading.Event(), threading.Event()
    with closing(SqliteStore(tmp_path)) as store:
        rows = [("space", "run/b", keys.words(n), words.encode(0, ["aa"]), None) for n in range(500)]
        await store.commit([], [("space", "run/a", "key", b"Secret", None), *rows])
        store._index._connection.set_progress_handler(lambda: reading.set() or not go_on.wait(), 2000)
        searching = asyncio.create_task(store.candidates("space", ["aa"], [], keys.END, limit=1))
        await eventually(reading.is_set)
        await store.commit([("space", "run/a", "", keys.END)], [])
        compacting = asyncio.create_task(store.compact())
        for _ in range(3):  # a `compact` that did not wait would have had all its turns on the write thread
            await store.commit([], [])
        go_on.set()
        await asyncio.gather(searching, compacting)
        assert files_with("Secret", tmp_path) == []
