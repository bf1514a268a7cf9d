"""SQLite on a small disk of its own, which really runs out."""

import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from runwire import File, RunwireError
from runwire_protocol.limits import KIB, MIB
from tests.support.frames import eventually
from tests.support.processes import BrokerProcess
from tests.support.stage import refusal

pytestmark = pytest.mark.needs("bwrap")


def on_small_disk(folder):
    return (
        "bwrap",
        "--dev-bind",
        "/",
        "/",
        "--die-with-parent",
        "--size",
        str(32 * MIB),
        "--tmpfs",
        str(folder),
    )


@pytest.fixture
async def broker(tmp_path):
    broker = BrokerProcess(tmp_path / "data")
    broker.wrapper = on_small_disk(tmp_path)
    async with broker:
        yield broker


@pytest.fixture
def disk(broker, tmp_path):
    (pid,) = Path(f"/proc/{broker.pid}/task/{broker.pid}/children").read_text().split()
    return Path(f"/proc/{pid}/root{tmp_path}")


async def send_photo(run, size):
    return await run.send("Look", files=[File("image/png", os.urandom(size))])


async def test_a_disk_that_runs_have_filled_gets_room_by_deleting_one(broker, client, disk):
    kept, large = [await client.create_run(agents=["absent"]) for _ in range(2)]
    first = await kept.send("Kept")
    for size in (MIB, 40 * KIB):
        with pytest.raises(RunwireError) as refused:
            for _ in range(1000):
                await send_photo(large, size)
        assert refused.value.code == "store_unavailable"
    assert "Delete runs" in refused.value.message

    await large.delete()
    await eventually(lambda: shutil.disk_usage(disk).free > 16 * MIB)
    await broker.logged("store_available")
    second = await send_photo(kept, MIB)
    assert [message.id for message in await kept.history()] == [first.id, second.id]


async def test_a_disk_that_something_else_has_filled_gets_room_by_deleting_a_run(broker, client, disk):
    kept, large = [await client.create_run(agents=["absent"]) for _ in range(2)]
    for _ in range(12):
        await send_photo(large, MIB)
    await (await client.create_run(agents=["absent"])).delete()  # which empties the log, and its room too
    with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
        (disk / "other").write_bytes(bytes(32 * MIB))
    assert (await refusal(send_photo(kept, 8 * MIB))).code == "store_unavailable"

    await large.delete()
    await eventually(lambda: shutil.disk_usage(disk).free > 4 * MIB)
    await send_photo(kept, MIB)


def test_a_store_opens_on_a_disk_with_no_byte_left(tmp_path):
    program = f"""
import contextlib, pathlib
from runwire_broker.store.sqlite import SqliteStore
folder = pathlib.Path({str(tmp_path)!r})
with contextlib.closing(SqliteStore(folder)) as store:
    store.free_bytes()
with contextlib.suppress(OSError):
    (folder / "other").write_bytes(bytes({32 * MIB}))
SqliteStore(folder).close()"""
    subprocess.run([*on_small_disk(tmp_path), sys.executable, "-c", program], check=True)
