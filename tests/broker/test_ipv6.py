"""Hosts that have an IPv6 address, alone or beside an IPv4 one. Nothing leaves loopback."""

import socket
import subprocess
import sys

import pytest

import runwire
from runwire_broker import Broker
from runwire_cli.harness.ports import reserve_port
from tests.support.keys import Keyring
from tests.support.needs import ROOT

HOSTS = "::1 six.test both.test\n127.0.0.1 four.test both.test\n"


@pytest.fixture(autouse=True)
def ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("needs IPv6")


@pytest.mark.needs("bwrap")
@pytest.mark.parametrize("host", ["six.test", "four.test"])
def test_a_name_is_listened_on_and_reached_by_whichever_family_listens(tmp_path, host):
    (tmp_path / "hosts").write_text(HOSTS)
    (tmp_path / "nsswitch.conf").write_text("hosts: files\n")
    sandbox = ["bwrap", "--dev-bind", "/", "/", "--die-with-parent"]
    if subprocess.run([*sandbox, "true"]).returncode:
        pytest.skip("needs user namespaces")
    for name in ("hosts", "nsswitch.conf"):
        sandbox += ["--ro-bind", tmp_path / name, f"/etc/{name}"]
    names = [host, "both.test", "localhost"]
    program = [sys.executable, "-m", "tests.support.named_hosts", tmp_path, host, *names]
    said = subprocess.check_output([*sandbox, *program], cwd=ROOT, text=True, timeout=50)
    assert said.splitlines() == [*(f"{name} broadcast" for name in names), "http 200"]


@pytest.mark.needs("postgres")
async def test_a_node_is_reached_by_the_name_that_it_advertises(database):
    with reserve_port() as reserved:
        port = reserved.getsockname()[1]
        node = Broker(store=database, listen=f"tcp://[::1]:{port}", advertise=f"tcp://localhost:{port}")
        async with node, runwire.connect(node.url) as client:
            await client.create_run("chat", agents=["helper"])
            assert [run.id for run in await client.list_runs()] == ["chat"]


async def test_a_wrong_key_is_explained_whichever_family_the_name_is_reached_by(tmp_path):
    keys = Keyring(tmp_path)
    async with Broker(data=tmp_path / "data", listen="tcp://[::1]:0", **keys.settings()) as broker:
        with pytest.raises(runwire.RunwireError, match="made for another server"):
            async with runwire.connect(keys.url(broker.url.replace("[::1]", "localhost"), "foreign")):
                pass


async def test_a_view_follows_a_name_whose_broker_comes_back_on_the_other_family(tmp_path):
    with reserve_port() as reserved:
        port = reserved.getsockname()[1]
        async with (
            Broker(data=tmp_path, listen=f"tcp://127.0.0.1:{port}") as first,
            runwire.connect(f"tcp://localhost:{port}") as client,
            (run := await client.create_run(agents=["helper"])).watch() as view,
        ):
            await first.__aexit__()
            async with Broker(data=tmp_path, listen=f"tcp://[::1]:{port}"):
                await run.send("Hi")
                await view.until(lambda state: state.messages and view.live)
