"""The commands and settings of compose.yaml and the Dockerfile, run on loopback with no container."""

import os
import re
import sys
import tomllib
from contextlib import ExitStack
from pathlib import Path

import psycopg
import pytest
import yaml

from runwire_broker.gateway.backend import TIMEOUT_S
from runwire_broker.settings import load
from runwire_cli.harness.local_postgres import LocalPostgres
from runwire_cli.harness.ports import reserve_port
from tests.support.gateway import bearer
from tests.support.processes import ROOT, Process, run_to_end

SERVICES = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]
DOCKERFILE = (ROOT / "Dockerfile").read_text()
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())


class Service:
    """A service with a folder for each volume that it mounts, and other ports."""

    def __init__(self, name, volumes, ports):
        self.config, self._ports = SERVICES[name], ports
        mounts = (mount.split(":") for mount in self.config["volumes"])
        self._folders = {target: volumes[volume] for volume, target, *_ in mounts}
        script = re.search(r"COPY (\S+) /opt/runwire/bin/", DOCKERFILE)[1]
        path = [(ROOT / script).parent, Path(sys.executable).parent, os.environ["PATH"]]
        self.env = {name: self.here(value) for name, value in self.config.get("environment", {}).items()}
        self.env["PATH"] = os.pathsep.join(map(str, path))

    def here(self, text):
        for target, folder in self._folders.items():
            text = text.replace(target, str(folder))
        return re.sub(r"(?:node|0\.0\.0\.0|127\.0\.0\.1):(\d+)", lambda at: self._ports[at[1]], text)

    async def run(self, *command):
        code, out, _ = await run_to_end(*map(self.here, command), env=os.environ | self.env)
        return code, out

    def process(self, **env):
        program, *arguments = self.config["command"]
        assert program == "runwire"
        return Process("-m", "runwire_cli", *arguments, env=self.env | env)


@pytest.fixture
def ports():
    with ExitStack() as stack:
        reserved = {port: stack.enter_context(reserve_port()) for port in ("7420", "7421", "7480")}
        yield {port: f"127.0.0.1:{each.getsockname()[1]}" for port, each in reserved.items()}


@pytest.fixture
def socket_server():
    """A PostgreSQL with its socket in its own folder. It has a password, as others can reach it here."""
    with LocalPostgres(fsync="off", unix_socket_directories="..") as server:
        with psycopg.connect(server.url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {SERVICES['postgres']['environment']['POSTGRES_DB']}")
        yield server


@pytest.mark.needs("postgres")
async def test_the_services_work_together_with_the_keys_of_the_first_start(
    socket_server, ports, tmp_path, web
):
    volumes = {name: tmp_path / name for name in ("node-keys", "client-keys")}
    for folder in volumes.values():
        folder.mkdir()
    volumes["database-socket"] = socket_server.folder
    keys, node, worker = (Service(name, volumes, ports) for name in ("keys", "node", "worker"))

    def secrets():
        return {file: file.read_text() for file in tmp_path.glob("*-keys/*")}

    assert await keys.run(*keys.config["command"]) == (0, "")
    first = secrets()
    assert await keys.run(*keys.config["command"]) == (0, "") and secrets() == first
    assert [file.stat().st_mode & 0o777 for file in first] == [0o600] * 3
    load({}, node.config["environment"], Path(node.env["RUNWIRE_CONFIG"]))  # off loopback, as it is written

    _, *health_check = node.config["healthcheck"]["test"]
    assert (await node.run(*health_check))[0] == 1
    password = psycopg.conninfo.conninfo_to_dict(socket_server.url)["password"]
    async with node.process(PGPORT=str(socket_server.port), PGPASSWORD=password), worker.process() as served:
        assert (await node.run(*health_check))[0] == 0
        _, token = await node.run("runwire", "token", "me")
        agents = f"http://{ports['7480']}/v1/agents"
        assert "narrator" in (await web.get(agents, headers=bearer(token.strip()))).text
        assert (await web.get(agents)).status_code == 401
        assert await served.terminate() == 0


def test_only_the_gateway_is_published_and_the_database_has_no_network():
    assert [port for each in SERVICES.values() for port in each.get("ports", ())] == ["127.0.0.1:7480:7480"]
    assert SERVICES["postgres"]["network_mode"] == "none"
    assert SERVICES["worker"]["volumes"] == ["client-keys:/keys/client:ro"]


def test_compose_waits_for_longer_than_a_service_takes_to_stop():
    command = SERVICES["worker"]["command"]
    for name, longest_s in (("node", TIMEOUT_S), ("worker", int(command[command.index("--drain-s") + 1]))):
        assert int(SERVICES[name]["stop_grace_period"].removesuffix("s")) >= longest_s + 10


def test_the_image_gets_every_package_and_nothing_else_and_is_not_run_as_root():
    rules = [line for line in (ROOT / ".dockerignore").read_text().splitlines() if not line.startswith("#")]
    packages = PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    needed = {*packages, "pyproject.toml", PROJECT["project"]["readme"], "config/container/make-keys.sh"}
    assert (rules[0], {rule[1:] for rule in rules if rule.startswith("!")}) == ("*", needed)
    extras = re.search(r"ARG EXTRAS=(\S+)", DOCKERFILE)[1]
    assert (
        "postgres" in extras and set(extras.split(",")) <= PROJECT["project"]["optional-dependencies"].keys()
    )
    assert int(re.findall(r"(?m)^USER (\d+)", DOCKERFILE)[-1]) > 0
