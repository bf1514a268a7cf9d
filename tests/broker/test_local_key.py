"""The key that each OS user has without asking."""

import os
import stat
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import runwire
from runwire.config import local_key
from runwire.config.keys import Keys
from runwire.config.local_key import keys_of
from runwire_broker import Broker
from tests.support.processes import run_to_end

NOBODY = 65534
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to become another user")


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setattr(local_key, "_in_memory", None)
    monkeypatch.setenv("RUNWIRE_LOCAL_KEY", str(file := tmp_path / "state" / "local.key"))
    return file


@pytest.fixture(params=["shared", "damaged", "no folder", pytest.param("another's", marks=as_root)])
def unusable(request, file):
    if request.param == "no folder":
        file.parent.touch()
        return
    keys_of(None)
    {
        "shared": lambda: file.chmod(0o640),
        "damaged": lambda: file.write_text("public_key ="),
        "another's": lambda: os.chown(file, NOBODY, NOBODY),
    }[request.param]()


async def python(*arguments):
    return await run_to_end(sys.executable, *arguments)


def test_all_who_need_it_at_once_get_the_same_private_key(file):
    with ThreadPoolExecutor(16) as pool:
        assert set(pool.map(keys_of, [None] * 16)) == {Keys.read(str(file))}
    assert [stat.S_IMODE(path.stat().st_mode) for path in (file.parent, *file.parent.iterdir())] == [
        0o700,
        0o600,
    ]


@pytest.mark.parametrize(
    "command",
    [
        "serve --listen=tcp://127.0.0.1:0 --http=",
        "demo --once",
        "token ann",
        "ls --url=tcp://127.0.0.1:1",
        "gateway --http=127.0.0.1:0 --url=tcp://127.0.0.1:1",
    ],
)
async def test_a_command_refuses_to_start_without_it_and_names_the_ways_out(file, command):
    keys_of(None)
    file.chmod(0o644)
    code, out, err = await python("-m", "runwire_cli", *command.split())
    assert (code, out, err.count("\n")) == (1, "", 1), err
    assert "RUNWIRE_LOCAL_KEY" in err and "`key`" in err and str(file) in err


async def test_without_it_an_embedded_broker_serves_its_own_process(unusable, file, tmp_path):
    with pytest.raises(runwire.RunwireError, match="RUNWIRE_LOCAL_KEY"):
        keys_of(None)
    async with Broker(data=tmp_path / "data") as broker, runwire.connect(broker.url) as client:
        assert await client.list_runs() == []


def test_nobody_is_told_to_delete_a_folder_that_was_named_in_its_place(file):
    file.mkdir(0o755, parents=True)
    with pytest.raises(runwire.RunwireError, match="Is a directory"):
        keys_of(None)


async def test_whoever_read_a_shared_key_stays_out(file, tmp_path):
    keys_of(None)
    file.chmod(0o644)
    async with Broker(data=tmp_path / "data") as broker:
        with pytest.raises(runwire.RunwireError, match="hangs up on this key file"):
            async with runwire.connect(f"{broker.url}?key={file}"):
                pass


STRANGER = f"""
import asyncio, os, sys, tempfile, urllib.request, encodings.idna, platformdirs.unix
import runwire
from runwire.config.local_key import keys_of
from runwire_broker.gateway.auth.tokens import Issuer

url, http, *private = sys.argv[1:]

async def call(url):
    try:
        async with runwire.connect(url) as client:
            print(await client.list_runs())
    except runwire.RunwireError as error:
        print(error.code)

def get(token):
    request = urllib.request.Request(http + "/v1/runs", headers={{"authorization": "Bearer " + token}})
    try:
        print(urllib.request.build_opener(urllib.request.ProxyHandler({{}})).open(request).status)
    except urllib.error.HTTPError as error:
        print(error.code)

def try_everything():
    asyncio.run(call(url))
    asyncio.run(call(url + "?key=" + private[0]))
    get(Issuer.of_keys(keys_of(None)).issue("me", space="default"))
    print([os.access(path, os.R_OK) for path in private])

try_everything()  # as the owner, which also imports what another user may be unable to read
os.setgroups([]); os.setgid({NOBODY}); os.setuid({NOBODY})
with tempfile.TemporaryDirectory(dir="/tmp") as home:
    os.environ["RUNWIRE_LOCAL_KEY"] = home + "/local.key"
    try_everything()
"""


@as_root
async def test_another_os_user_gets_in_nowhere_and_reads_nothing(open_folder, monkeypatch):
    monkeypatch.setenv("RUNWIRE_LOCAL_KEY", key := str(open_folder / "local.key"))
    async with Broker(data=open_folder, http="127.0.0.1:0") as broker:
        files = [key, *map(str, open_folder.glob("runwire.db*"))]
        _, out, err = await python("-c", STRANGER, broker.url, broker.http_url, *files)
    assert len(files) > 1 and out.splitlines() == [
        *("[]", "[]", "200", str([True] * len(files))),
        *("unauthorized", "invalid", "401", str([False] * len(files))),
    ], err


@pytest.fixture
def open_folder():
    """One that every user can reach and list, which pytest's own are not."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)
