"""PostgreSQL as operators run it: with timeouts, firewalls, standbys and publications."""

import asyncio
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from structlog.testing import capture_logs

import runwire
from runwire_actors.records.store import StoreError
from runwire_broker.store.postgres import schema, sessions
from runwire_broker.store.postgres.sessions import PostgresSession
from runwire_cli.harness.local_postgres import LocalPostgres, find
from tests.broker.store.places import Database
from tests.support.frames import eventually
from tests.support.puppet import texts

pytestmark = pytest.mark.needs("postgres")

ROW = ("s", "o", "k", b"v", None)
FORMAT_1 = Path(__file__).parents[1] / "store/fixtures/format-1/postgres.sql"
STORE_CONNECTIONS = """
FROM pg_stat_activity WHERE application_name LIKE 'runwire-%' AND query LIKE ANY (
    ARRAY['%runwire.commit%', '%runwire.records%']
)"""


@pytest.mark.parametrize("closer", ["idle_session_timeout", "pg_terminate_backend"])
async def test_a_command_is_served_after_idle_connections_were_closed(start, database, closer):
    options = "?options=-c%20idle_session_timeout%3D300" if closer == "idle_session_timeout" else ""
    node, place = await start(store=database + options), Database(database)
    async with runwire.connect(node.url) as client:
        run = await client.create_run("chat", agents=["helper"])
        await run.send("Before")
        runtime = node._server.runtime
        if not options:
            await eventually(lambda: runtime.journal.latest.committed)
            place.sql(f"SELECT pg_terminate_backend(pid) {STORE_CONNECTIONS}")
        await eventually(lambda: not place.sql(f"SELECT 1 {STORE_CONNECTIONS}"))
        await run.send("After")
        assert texts(await run.state()) == ["Before", "After"]
        assert [each.id for each in await client.list_runs()] == ["chat"]
        assert node._server.runtime is runtime


async def test_a_connection_that_a_firewall_has_forgotten_is_replaced(relay, monkeypatch):
    monkeypatch.setattr(sessions, "TRUSTED_IDLE_S", 0)
    monkeypatch.setattr(sessions, "PING_TIMEOUT_S", 0.1)
    session = PostgresSession(relay.url, "runwire", 30)
    first = await session.run("SELECT pg_backend_pid()")
    relay.sleep()
    relay.wake()
    assert await session.run("SELECT pg_backend_pid()") != first
    session.disconnect()


async def test_a_commit_whose_connection_breaks_on_the_way_is_not_sent_again(database, relay):
    async with Database(relay.url).open() as store:
        committing = asyncio.create_task(store.commit([], [("s", "o", "k", b"Once", None)]))
        await relay.delay(b"Once")
        relay.cut()
        with pytest.raises(StoreError):
            await committing
    assert Database(database).rows() == []


@pytest.fixture
def own_server():
    with LocalPostgres(fsync="off") as server:
        yield server


async def test_a_server_that_has_restarted_is_not_taken_for_a_closed_idle_connection(own_server):
    session = PostgresSession(own_server.url, "runwire", 30)
    await session.run("SELECT 1")
    own_server.stop(signal.SIGINT)
    own_server.start()
    with pytest.raises(StoreError, match="restarted"):
        await session.run("SELECT 1")
    assert await session.run("SELECT 1") == [(1,)]
    session.disconnect()


async def test_of_several_hosts_the_primary_is_taken_and_a_lone_standby_serves_a_backup(
    own_server, database, postgres, tmp_path
):
    await Database(own_server.url).put([ROW])
    password = postgres.url.split(":")[2].partition("@")[0]
    Database(own_server.url).sql(f"ALTER ROLE runwire PASSWORD '{password}'")
    own_server.stop(signal.SIGINT)
    (own_server.folder / "data/standby.signal").touch()
    shutil.chown(own_server.folder / "data/standby.signal", own_server.folder.stat().st_uid)
    own_server.start()
    standby = Database(database.replace(f":{postgres.port}/", f":{own_server.port}/"))
    assert standby.sql("SELECT pg_is_in_recovery()") == [(True,)]

    await Database(database.replace("@", f"@127.0.0.1:{own_server.port},")).put([ROW])
    assert Database(database).rows() == [ROW]
    await standby.back_up(tmp_path / "backup")


async def test_a_first_host_that_is_silent_leaves_time_for_the_second(database):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        session = PostgresSession(
            database.replace("@", f"@127.0.0.1:{silent.getsockname()[1]},"), "runwire", 6
        )
        assert await session.run("SELECT 1") == [(1,)]
        session.disconnect()


@pytest.mark.parametrize("earlier", [None, FORMAT_1], ids=["first start", "format 1"])
async def test_a_publication_of_all_tables_fails_no_start(database, earlier):
    place = Database(database)
    if earlier:
        subprocess.run([find("psql"), "-qX", "-vON_ERROR_STOP=1", "-f", earlier, database], check=True)
    place.sql("CREATE PUBLICATION everything FOR ALL TABLES")
    try:
        await place.put([ROW])
        assert place.format() == schema.FORMAT
    finally:
        place.sql("DROP PUBLICATION everything")


async def test_a_node_that_waits_for_a_restore_says_so_and_outwaits_a_lock_timeout(
    start, database, monkeypatch
):
    monkeypatch.setattr(schema, "LOG_LOCK_WAIT_AFTER_S", 0.2)
    with capture_logs() as lines:
        async with schema.prepared(database, 256):
            lines.clear()
            starting = asyncio.create_task(start(store=database + "?options=-c%20lock_timeout%3D50"))
            await eventually(lambda: lines or starting.done())
            assert [line["event"] for line in lines] == ["waiting_for_store_lock"]
        await starting
