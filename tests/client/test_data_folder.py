import asyncio
import fcntl
from contextlib import closing

import pytest

import runwire
from runwire import RunwireError
from runwire.data_folder import FolderLock, Holder, live_holder
from runwire.keys import Keys
from runwire_broker import Broker
from runwire_broker.store.sqlite import SqliteStore


async def runs_at(*url, **where):
    async with runwire.connect(*url, **where) as client:
        return [run.id for run in await client.list_runs()]


async def test_clients_and_workers_find_a_broker_by_its_folder(client, worker, tmp_path, monkeypatch):
    @worker.agent
    async def helper(turn):
        yield "Found."

    def blocking():
        with runwire.connect_sync(data=tmp_path / "data") as client:
            return client.run("chat").send("Hello").result()[0].text

    monkeypatch.setenv("HOME", str(tmp_path))
    await client.create_run("chat", agents=["helper"])
    assert await runs_at(data="~/data") == ["chat"]
    serving = asyncio.create_task(worker.serve(data=tmp_path / "data"))
    assert await asyncio.to_thread(blocking) == "Found."
    await worker.drain()
    await serving


async def test_a_broker_with_a_key_file_is_found_from_any_working_folder(tmp_path, monkeypatch):
    Keys.new().write(tmp_path / "server.key")
    monkeypatch.chdir(tmp_path)
    async with Broker(data="data", key="server.key", client_keys=["0" * 64]):
        monkeypatch.chdir(tmp_path / "data")
        assert await runs_at(data=".") == []


async def test_an_old_address_leads_to_no_other_broker_even_while_a_restore_has_the_folder(tmp_path):
    async with Broker(data=tmp_path / "mine") as first:
        pass
    async with Broker(data=tmp_path / "other", listen=first.url):
        with pytest.raises(RunwireError, match=r"No broker has the data folder .*mine' open"):
            await runs_at(data=tmp_path / "mine")
        with closing(SqliteStore(tmp_path / "mine")) as restoring:
            assert restoring.lock.previous.url == first.url
            with pytest.raises(RunwireError, match="No broker has"):
                await runs_at(data=tmp_path / "mine")


async def test_the_error_for_a_folder_in_use_gives_the_address(broker, tmp_path):
    with pytest.raises(RunwireError, match=f"in use by another broker, at {broker.url}. Stop"):
        await Broker(data=tmp_path / "data").__aenter__()
    assert await runs_at(data=tmp_path / "data") == []


def test_a_broker_gets_the_folder_in_the_middle_of_a_clients_look(tmp_path, monkeypatch):
    FolderLock(tmp_path).close()
    flock, started = fcntl.flock, []

    def start_meanwhile(file, operation):
        flock(file, operation)
        if operation & fcntl.LOCK_SH:
            started.append(FolderLock(tmp_path))

    monkeypatch.setattr(fcntl, "flock", start_meanwhile)
    assert live_holder(tmp_path) is None
    with closing(started[0]) as lock:
        for url in ("tcp://127.0.0.1:65000", "tcp://127.0.0.1:1"):
            lock.announce(Holder(url, "process"))
            assert live_holder(tmp_path).url == url


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        ("", "cannot be ''"),
        (5, "cannot be 5"),
        ("a\0", "cannot be read"),
        ("file", "Not a dir"),
        ("new", "No broker"),
    ],
)
async def test_what_is_no_data_folder_is_refused_and_not_made(tmp_path, monkeypatch, data, complaint):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    with pytest.raises(RunwireError, match=complaint):
        await runs_at(data=data)
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


async def test_an_address_and_a_folder_together_are_refused(broker, tmp_path):
    with pytest.raises(RunwireError, match="not both"):
        await runs_at(broker.url, data=tmp_path / "data")
