"""A data folder's locks, and clients that find their broker by its folder."""

import asyncio
import fcntl
import subprocess
import sys
from contextlib import AsyncExitStack, closing
from pathlib import Path

import pytest
from structlog.testing import capture_logs

import runwire
from runwire import RunwireError
from runwire.config.data_folder import FolderHolder, FolderLock, live_holder
from runwire.config.keys import Keys
from runwire_broker import Broker
from runwire_broker.store.sqlite import SqliteStore
from tests.support.frames import eventually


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
            lock.announce(FolderHolder(url, "process"))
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


@pytest.fixture
async def launched():
    """Holds a broker that the test closes early, with `aclose`."""
    async with AsyncExitStack() as stack:
        yield stack


async def test_a_view_a_request_and_a_turn_follow_the_folder_to_a_new_port(
    launched, worker, tmp_path, monkeypatch
):
    relaunched = asyncio.Event()

    @worker.agent
    async def helper(turn):
        yield "Before, "
        await relaunched.wait()
        yield "and after."

    monkeypatch.chdir(tmp_path)
    first = await launched.enter_async_context(Broker(data="mine"))
    serving = asyncio.create_task(worker.serve(data="mine"))
    async with runwire.connect(data="mine") as client:
        run = await client.create_run("chat", agents=["helper"])
        async with run.watch() as view:
            sent = await run.send("Hello")
            await view.until(lambda state: state.messages[-1].text == "Before, ")
            monkeypatch.chdir("/")
            await launched.aclose()
            creating = asyncio.create_task(client.create_run("meanwhile", agents=["helper"]))
            async with Broker(data=tmp_path / "other", listen=first.url), Broker(data=tmp_path / "mine"):
                await creating
                relaunched.set()
                state = await view.until(lambda state: state.activity == "idle")
                assert state.messages[-1].text == (await sent.result())[0].text == "Before, and after."
                assert sorted(await runs_at(data=tmp_path / "mine")) == ["chat", "meanwhile"]
                async with runwire.connect(first.url) as stranger:
                    assert (await stranger.list_runs(), await stranger.agents()) == ([], [])
                await worker.drain()
    await serving


async def test_a_view_gets_the_broadcasts_of_the_relaunched_broker(launched, tmp_path):
    first = await launched.enter_async_context(Broker(data=tmp_path))
    async with runwire.connect(data=tmp_path) as client:
        run = await client.create_run("chat", agents=["helper"])
        async with run.watch() as view:
            await launched.aclose()
            async with (
                Broker(data=tmp_path / "other", listen=first.url),
                Broker(data=tmp_path) as second,
                runwire.connect(second.url) as writer,
            ):
                gaps = None
                while gaps != view.stats.gaps:  # a step that was not broadcast to it counts as a gap
                    gaps = view.stats.gaps
                    await writer.run("chat").update(title=(title := f"After {gaps} gaps"))
                    await view.until(lambda state, title=title: state.title == title)


async def test_no_request_goes_to_a_broker_that_takes_the_port_between_ticks(launched, tmp_path, monkeypatch):
    monkeypatch.setattr("runwire.transport.connection.TICK_S", 3600)
    first = await launched.enter_async_context(Broker(data=tmp_path / "mine"))
    async with runwire.connect(data=tmp_path / "mine", timeout_s=2) as client:
        await launched.aclose()
        async with Broker(data=tmp_path / "other", listen=first.url):
            with pytest.raises(RunwireError, match=r"No broker answered at the data folder .*mine'"):
                await client.create_run("astray", agents=["helper"])
            assert await runs_at(first.url) == []


async def test_a_worker_waits_for_a_folders_broker_and_can_be_drained_meanwhile(worker, tmp_path):
    @worker.agent
    async def helper(turn):
        yield "Found."

    idle = runwire.Worker()
    serving = asyncio.gather(*(each.serve(data=tmp_path / "new") for each in (worker, idle)))
    await eventually(lambda: idle._sessions or serving.done())
    await idle.drain()
    assert not (tmp_path / "new").exists()
    async with Broker(data=tmp_path / "new"), runwire.connect(data=tmp_path / "new") as client:
        assert not serving.done()
        run = await client.create_run(agents=["helper"])
        assert (await (await run.send("Hello")).result())[0].text == "Found."
        await worker.drain()
    await serving


async def test_a_worker_is_refused_a_folder_that_cannot_be_read(worker, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(RunwireError, match="Not a dir"):
        await worker.serve(data=tmp_path / "file")


async def test_a_client_takes_up_a_new_key_file_once_it_can_be_read(launched, tmp_path):
    Keys.new().write(key := tmp_path / "server.key")
    await launched.enter_async_context(Broker(data=tmp_path))
    async with runwire.connect(data=tmp_path) as client:
        await launched.aclose()
        async with Broker(data=tmp_path, key=str(key), client_keys=["0" * 64]):
            hidden = key.rename(tmp_path / "hidden")
            with capture_logs() as logs:
                listing = asyncio.create_task(client.list_runs())
                await eventually(lambda: logs)
                hidden.rename(key)
                assert await listing == []
            assert [line["event"] for line in logs] == ["data_folder_unusable"]


ON_EVERY_ADDRESS = """
import asyncio, pathlib, sys
import runwire, runwire.config.data_folder, runwire_broker

async def main():
    async with runwire_broker.Broker(data=".", listen=sys.argv[1], key="server.key", client_keys=["0" * 64]):
        async with runwire.connect(data=".") as client:
            print(await client.list_runs(), runwire.config.data_folder.live_holder(pathlib.Path()).url)

asyncio.run(main())
"""


@pytest.mark.needs("bwrap")
@pytest.mark.parametrize(
    ("wildcard", "host"), [("*", "127.0.0.1"), ("0.0.0.0", "127.0.0.1"), ("[::]", "[::1]")]
)
def test_a_broker_that_listens_on_every_address_is_found_on_loopback(tmp_path, wildcard, host):
    """It runs in a network namespace, which has only loopback."""
    isolated = ["bwrap", "--unshare-net", "--die-with-parent", "--dev-bind", "/", "/"]
    if subprocess.run([*isolated, "true"]).returncode:
        pytest.skip("needs user namespaces")
    if ":" in host and not Path("/proc/net/if_inet6").exists():
        pytest.skip("needs IPv6")
    Keys.new().write(tmp_path / "server.key")
    command = [*isolated, sys.executable, "-c", ON_EVERY_ADDRESS, f"tcp://{wildcard}:7420"]
    found = subprocess.check_output(command, cwd=tmp_path, text=True, timeout=30)
    assert f"[] tcp://{host}:7420?key=" in found
