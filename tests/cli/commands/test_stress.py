import asyncio
import json
import signal
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

from runwire_cli.stress.options import CLUSTER_FAULTS, SINGLE_BROKER_FAULTS
from tests.support.postgres import cluster
from tests.support.sites import Alone

SMALL = ("--runs", 4, "--children", 40, "--workers", 1, "--viewers", 1, "--seed", 1, "--max-wait-s", 0)
on_linux = pytest.mark.skipif(not Path("/proc/self/stat").exists(), reason="reads /proc")


def assert_usage_was_billed(figures):
    assert figures["tokens billed"] >= figures["tokens acknowledged"] > 0
    assert figures["turns ended"] >= figures["turns seen by a user or viewer"] > 0
    assert any(name.startswith("reports billed after") for name in figures)


@pytest.mark.timeout(300)
async def test_the_promises_hold_under_every_fault(start, tmp_path):
    command = await start("stress", *SMALL, "--workers", 2, "--seconds", 4, "--json", TMPDIR=str(tmp_path))
    code, out, err = await command.ends()
    assert (code, err) == (0, ""), out
    found = json.loads(out)
    assert [each["verdict"] for each in found["promises"] if each["checks"]] == ["kept"] * 7
    assert [kind for kind, times in found["faults"].items() if times] == list(SINGLE_BROKER_FAULTS)
    assert found["counts"]["broadcasts dropped"]
    assert found["counts"]["sub-agents audited"] >= 40
    assert any(name.startswith("teams ") for name in found["counts"])
    assert found["counts"]["conversations revised and forked"]
    assert_usage_was_billed(found["change_log"])
    assert found["entries"]["broker"]["promoted"]
    assert found["entries"]["viewer 1"]["promoted"]
    assert all(0 < each["p50"] <= each["max"] for each in found["latency_ms"].values())
    assert found["counts"]["quiet conversations judged"]
    assert found["quiet_latency_ms"]["send to first delta"]["count"]
    assert "no fault" in [wait["faults"] for wait in found["quiet_worst"]]
    assert sorted(found["peak_mib"]) == [
        "broker",
        "consumer 1",
        "consumer 2",
        "viewer 1",
        "worker 1",
        "worker 2",
    ]
    assert not list(tmp_path.iterdir())


@pytest.mark.timeout(300)
async def test_a_running_broker_is_loaded_and_left_as_it_was(start, broker, client, chat, tmp_path):
    before = await client.list_runs()
    code, out, err = await (
        await start("stress", *SMALL, "--seconds", 1, "--url", broker.url, "--json")
    ).ends()
    found = json.loads(out)
    assert (code, err, found["faults"]) == (0, "", {})
    assert found["counts"]["conversations audited"] >= 4
    assert [await client.space(space).list_runs() for space in found["spaces"]] == [[], [], []]
    assert await client.list_runs() == before
    assert Alone(tmp_path / "data").query("SELECT key FROM records WHERE owner = 'consumers'") == []
    assert found["change_log"]["tokens billed"]


@pytest.fixture
def open_folder():
    """Under root, PostgreSQL runs as another user, who cannot reach `tmp_path`."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.mark.needs("postgres")
@pytest.mark.timeout(600)
async def test_the_promises_hold_on_three_nodes_under_every_fault(start, open_folder):
    load = (*SMALL, "--children", 10, "--workers", 2, "--seconds", 2)
    code, out, err = await (
        await start("stress", "--nodes", 3, *load, "--json", TMPDIR=str(open_folder))
    ).ends()
    assert (code, err) == (0, ""), out
    found = json.loads(out)
    assert [each["verdict"] for each in found["promises"] if each["checks"]] == ["kept"] * 7
    assert [kind for kind, times in found["faults"].items() if times] == list(CLUSTER_FAULTS)
    assert sorted(found["nodes"]) == ["node 1", "node 2", "node 3"]
    assert all(node["sends acknowledged"] for node in found["nodes"].values())
    assert found["counts"]["terms ended by a lost lease or database"]
    assert_usage_was_billed(found["change_log"])
    assert found["store_bytes"]
    assert not list(open_folder.iterdir())


@pytest.mark.needs("postgres")
@pytest.mark.timeout(300)
async def test_one_address_of_a_running_cluster_is_enough_to_load_every_node(start, database):
    async with cluster(database) as nodes:
        command = await start(
            "stress", *SMALL, "--children", 0, "--seconds", 1, "--url", nodes[0].url, "--json"
        )
        code, out, err = await command.ends()
    assert (code, err) == (0, ""), out
    loaded = {url for url, node in json.loads(out)["nodes"].items() if node["conversations audited"]}
    assert loaded == {node.url for node in nodes}


def processes():
    """Each living process's id, with its state and its parent."""
    found = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, parent = path.read_text().rpartition(")")[2].split()[:2]
            found[int(path.parent.name)] = state, int(parent)
    return {id: facts for id, facts in found.items() if facts[0] != "Z"}


@on_linux
@pytest.mark.timeout(300)
@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
async def test_nothing_outlives_the_command_even_if_paused(start, tmp_path, number, code):
    command = await start("stress", *SMALL, "--seconds", 9, "--faults", "pause-broker", TMPDIR=str(tmp_path))
    children = {}
    while "T" not in children.values():
        assert command.process.returncode is None
        await asyncio.sleep(0.02)
        children = {id: state for id, (state, parent) in processes().items() if parent == command.process.pid}
    command.process.send_signal(number)
    assert await command.ends() == (code, "", "")  # each child holds standard error open while it lives
    assert len(children) == 5
    assert not list(tmp_path.iterdir())


@on_linux
@pytest.mark.needs("postgres")
@pytest.mark.timeout(300)
@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
async def test_postgres_and_its_folder_do_not_outlive_the_command(start, open_folder, number, code):
    command = await start("stress", *SMALL, "--nodes", 2, "--seconds", 999, TMPDIR=str(open_folder))
    family = {}
    while list(family.values()).count(command.process.pid) < 3:  # the nodes start once PostgreSQL is up
        assert command.process.returncode is None
        await asyncio.sleep(0.02)
        family = {id: parent for id, (_, parent) in processes().items()}
    (pid_file,) = open_folder.glob("*/data/postmaster.pid")
    server = int(pid_file.read_text().split()[0])
    command.process.send_signal(number)
    assert await command.ends() == (code, "", "")
    assert server not in processes()
    assert not list(open_folder.iterdir())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--faults", "kill-broker,fire"], "'fire' is no fault"),
        (["--faults", "all", "--url", "tcp://127.0.0.1:0"], "with --url nothing is killed"),
        (["--runs", 0], "--runs"),
        (["--faults", "kill-node"], "no fault of one broker"),
        (["--nodes", 3, "--url", "tcp://127.0.0.1:0"], "with --url no node is started"),
    ],
)
async def test_bad_options_are_refused_by_name(start, arguments, words):
    code, out, err = await (await start("stress", *arguments)).ends()
    assert (code, out) == (2, "")
    assert words in err


@pytest.mark.parametrize(
    ("limit", "words"), [(("--max-wait-s", 1e-9), "the quiet space waited"), (("--max-memory-mib", 1), "MiB")]
)
async def test_a_limit_that_cannot_be_kept_ends_the_run(start, limit, words):
    code, out, _ = await (await start("stress", *SMALL, "--faults", "none", *limit, "--json")).ends()
    assert code == 1
    assert words in json.loads(out)["promises"][6]["violations"][0]
