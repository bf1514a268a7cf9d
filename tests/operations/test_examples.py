"""What config/ holds for a cluster, and `make cluster`."""

import asyncio
import os
import re
import shlex
import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from string import Template
from types import SimpleNamespace

import pytest

import runwire
from runwire.config.addresses import parse_url
from runwire.config.keys import Keys
from runwire_broker.gateway.backend import TIMEOUT_S
from runwire_broker.settings import load
from runwire_cli.commands.admin.cluster import cluster as show
from runwire_cli.commands.admin.token import token as token_command
from tests.support.gateway import SECRET, bearer, token
from tests.support.postgres import settled, space_on
from tests.support.probes import becomes, scrape
from tests.support.processes import ROOT, Process

EXAMPLE = ROOT / "config/cluster"


def unit(name):
    return dict(re.findall(r"(?m)^(\w+)=(.*)", (ROOT / f"config/systemd/runwire-{name}.service").read_text()))


def environment(name):
    text = (EXAMPLE / Path(unit(name)["EnvironmentFile"]).name).read_text().replace("=SECRET", f"={SECRET}")
    return dict(re.findall(r"(?m)^(\w+)=(.*)", f"{unit(name)['Environment']}\n{text}"))


def service(name, folder, **changes):
    """A unit's command and environment, as systemd would make them."""
    env = environment(name) | changes
    command = Template(unit(name)["ExecStart"]).substitute(env, CREDENTIALS_DIRECTORY=folder)
    arguments = shlex.split(command.replace("/etc/runwire", str(folder)))[1:]
    return Process("-m", "runwire_cli", *arguments, env=env)


@pytest.fixture
def etc(tmp_path):
    server = Keys.new()
    client = Keys.new(server.public)
    server.write(tmp_path / "server.key")
    client.write(tmp_path / "client.key")
    text = (EXAMPLE / "node.toml").read_text().replace("PUBLIC_KEY_OF_A_CLIENT", client.public.hex())
    (tmp_path / "node.toml").write_text(text)
    return tmp_path


def test_the_example_loads_as_it_is_and_its_parts_name_the_same_nodes(etc):
    node = load({"key": "server.key"}, environment("node"), etc / "node.toml")
    assert load({}, environment("gateway")).allowed_origins == node.allowed_origins
    for name in ("gateway", "worker"):
        addresses, _ = parse_url(environment(name)["NODES"])
        assert (len(addresses), str(addresses[0])) == (3, node.advertise)


def test_a_command_that_needs_few_settings_reads_the_nodes_file_without_its_keys(etc, capsys):
    token_command(["ann", f"--config={etc}/node.toml", f"--jwt-secret={SECRET}"], standalone_mode=False)
    assert capsys.readouterr().out.count(".") == 2


def test_systemd_waits_for_longer_than_a_service_takes_to_stop():
    drain_s = int(re.search(r"--drain-s (\d+)", unit("worker")["ExecStart"])[1])
    for name, longest_s in (("node", TIMEOUT_S), ("gateway", TIMEOUT_S), ("worker", drain_s)):
        assert int(unit(name)["TimeoutStopSec"]) >= longest_s + 10


@pytest.mark.needs("postgres")
async def test_the_units_commands_work_together_over_curve(database, etc, web, capsys):
    here = {"RUNWIRE_HTTP": "127.0.0.1:0", "RUNWIRE_ADVERTISE": ""}
    sockets = {"RUNWIRE_LISTEN": "tcp://127.0.0.1:0", "RUNWIRE_EVENTS": "tcp://127.0.0.1:0"}
    async with service("node", etc, RUNWIRE_STORE=database, **here, **sockets) as node:
        url, own_http = re.search(r"url=(\S+) .* http=(\S+)", await node.logged("ready ")).groups()
        async with (
            service("gateway", etc, NODES=url, **here) as gateway,
            service("worker", etc, NODES=url, WORKER="runwire_cli.demo.scripted_agents:worker"),
        ):
            await becomes(web, (await gateway.logged("ready ")).partition("http=")[2], "ready")
            agents = await web.get(f"{own_http}/v1/agents", headers=bearer(token()))
            assert "narrator" in agents.text
            await show(f"{url}?key={etc}/client.key", timeout_s=30)
            assert capsys.readouterr().out.splitlines()[-1].split() == [url, "ready", "256", *"00001"]


@pytest.mark.needs("postgres")
async def test_make_cluster_serves_from_three_nodes_and_leaves_nothing_behind(web):
    with tempfile.TemporaryDirectory() as scratch:
        os.chmod(scratch, 0o755)  # PostgreSQL may run as another user
        make = await asyncio.create_subprocess_exec(
            *("make", "--assume-old=.venv/with-postgres", "--assume-old=.venv/with-metrics"),
            *(f"BIN={Path(sys.executable).parent}", "cluster"),
            cwd=ROOT,
            env={**os.environ, "TMPDIR": scratch, "RUNWIRE_CONFIG": "is not inherited"},
            stdout=asyncio.subprocess.PIPE,
            start_new_session=True,
        )
        try:
            printed = (await make.stdout.readuntil(b"Ctrl-C")).decode()
            nodes = re.findall(r"url=(\S+) http=(\S+)", printed)
            map = await settled([SimpleNamespace(url=url) for url, _ in nodes])
            async with runwire.connect(re.search(r"RUNWIRE_URL=(\S+)", printed)[1]) as client:
                for url, http in nodes:
                    run = await client.space(space_on(map, url)).create_run(agents=["clerk"])
                    await (await run.send("Hi")).result()
                    assert (await scrape(web, http))["turns_total:completed"] == 1
        finally:
            with suppress(ProcessLookupError):
                os.killpg(make.pid, signal.SIGINT)
            await make.communicate()
        assert os.listdir(scratch) == []
    pids = re.findall(r"pid=(\d+)", printed)
    assert (len(nodes), len(pids)) == (3, 5)
    for pid in pids:
        with pytest.raises(ProcessLookupError):
            os.kill(int(pid), 0)


def test_the_example_checks_the_databases_certificate():
    assert "sslmode=verify-full" in environment("node")["RUNWIRE_STORE"]
