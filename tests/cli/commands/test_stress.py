import asyncio
import json
import signal
import tempfile
from collections import Counter
from contextlib import closing, nullcontext, suppress
from functools import partial
from pathlib import Path

import pytest
from msgspec.structs import replace

import runwire
from runwire import (
    Message,
    Pending,
    Position,
    Resolution,
    RunState,
    RunSummary,
    Text,
    ToolCall,
    ToolResult,
    TurnState,
)
from runwire.transport.connection import Connection
from runwire_cli.stress import state
from runwire_cli.stress.judging import measurements
from runwire_cli.stress.judging.judge import APPROVED, UNKNOWN_TOOL, Evidence, Judge
from runwire_cli.stress.judging.plan import BACKGROUND_NAME, EDIT_ID, Plan, branches
from runwire_cli.stress.judging.stamps import Stamp
from runwire_cli.stress.judging.timeline import FaultPeriod, Timeline
from runwire_cli.stress.options import CLUSTER_FAULTS, OVERLOADS, SINGLE_BROKER_FAULTS, StressOptions
from runwire_cli.stress.programs.greedy import GreedyUser
from runwire_cli.stress.report import build_report, print_report
from runwire_cli.stress.users.connection import RetryingConnection
from runwire_protocol.commands import Stop
from tests.support.postgres import cluster

SMALL = ("--runs", 4, "--children", 40, "--workers", 1, "--viewers", 1, "--seed", 1, "--max-wait-s", 0)
on_linux = pytest.mark.skipif(not Path("/proc/self/stat").exists(), reason="reads /proc")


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
    assert found["entries"]["broker"]["promoted"]
    assert found["entries"]["viewer 1"]["promoted"]
    assert all(0 < each["p50"] <= each["max"] for each in found["latency_ms"].values())
    assert found["counts"]["quiet conversations judged"]
    assert found["quiet_latency_ms"]["send to first delta"]["count"]
    assert "no fault" in [wait["faults"] for wait in found["quiet_worst"]]
    assert sorted(found["peak_mib"]) == ["broker", "viewer 1", "worker 1", "worker 2"]
    assert not list(tmp_path.iterdir())


@pytest.mark.timeout(300)
async def test_a_running_broker_is_loaded_and_left_as_it_was(start, broker, client, chat):
    before = await client.list_runs()
    code, out, err = await (
        await start("stress", *SMALL, "--seconds", 1, "--url", broker.url, "--json")
    ).ends()
    found = json.loads(out)
    assert (code, err, found["faults"]) == (0, "", {})
    assert found["counts"]["conversations audited"] >= 4
    assert [await client.space(space).list_runs() for space in found["spaces"]] == [[], [], []]
    assert await client.list_runs() == before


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


@pytest.mark.parametrize("store_may_fail", [True, False])
async def test_only_a_store_fault_excuses_a_refusal_and_the_command_keeps_its_id(
    broker, monkeypatch, store_may_fail
):
    ids = []

    async def refuse_once(*_, command_id, **__):
        ids.append(command_id)
        if len(ids) == 1:
            raise runwire.RunwireError("store_unavailable", "Away.")

    monkeypatch.setattr(Connection, "request", refuse_once)
    connection = RetryingConnection(broker.url, Counter(), store_may_fail=store_may_fail)
    with closing(connection), nullcontext() if store_may_fail else pytest.raises(runwire.RunwireError):
        await connection.request("default", Stop("chat"))
    assert ids[0]
    assert ids == ids[:1] * (2 if store_may_fail else 1)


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
    assert len(children) == 3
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


def answer(numbers=range(10), status="complete", attempt="a"):
    text = "".join(str(Stamp(1, attempt, number, 100)) for number in numbers)
    return Message("m", "assistant", (Text(text),), status)


def logs(**sides):
    return Evidence(
        "r", logs={side: [("e", change) for change in log.split()] for side, log in sides.items()}
    )


def memory(second_half_mib):
    return measurements.memory_summary(
        [measurements.MemorySample(second, 100 if second < 150 else second_half_mib) for second in range(300)]
    )


IDLE = RunState("r", Position("e", 1), "idle", 1000, messages=(answer(),))
WORKING = replace(IDLE, activity="working", turns=(TurnState("t", "a", "spawning", 1, 5.0),))
CALL = Message("c", "assistant", (ToolCall(UNKNOWN_TOOL, {}, id="1"),))
RESULT = Message("e", "tool", (ToolResult(UNKNOWN_TOOL, None, "", True, "1"),))
SUCCESS = replace(RESULT, parts=(replace(RESULT.parts[0], is_error=False),))
MIXED = replace(answer(), parts=answer(range(5)).parts + answer(range(5, 10), attempt="b").parts)
NOTHING, BOTH = Evidence("r"), "created removed"
TASK, ASIDE = Message("t", "user"), Message("a", "user", to_run_id="r~1")
REPORT = Message("x", "context", answer().parts, author=BACKGROUND_NAME)
FINAL = answer(range(10, 20), attempt="7_a").text
reports, excused_reports = (partial(Judge.check_reports, excused=excused) for excused in (False, True))


def holding(*messages, id="r"):
    return replace(IDLE, id=id, messages=messages)


SCOUT, ASKED = holding(TASK, answer()), holding(ASIDE, id="r~1")
REPORTED = holding(REPORT), BACKGROUND_NAME, SCOUT
HELD = replace(holding(), pending=(Pending("x", "subagent", REPORT.text, BACKGROUND_NAME),))

accepted = partial(Judge.check_quiet_request, faults="", excused=False)
answered, in_outage = (
    partial(Judge.check_quiet_turn, faults="", excused=excused) for excused in (False, True)
)
RUNNING = replace(WORKING, turns=(TurnState("t", "a", "running", 1, 5.0, attempt=1),))
SERVED = replace(
    holding(Message("m", "assistant", (Text(APPROVED),))),
    turns=(replace(RUNNING.turns[0], state="completed"),),
)
FAILED, RETRIED = (
    replace(SERVED, turns=(replace(SERVED.turns[0], **change),))
    for change in ({"state": "failed"}, {"attempt": 2})
)

# The promise, the check, evidence that keeps it, and evidence that breaks it.
CASES = [
    (1, Judge.check_arrived_text, ("r", 1, answer().text), ("r", 2, answer().text)),
    (1, Judge.check_answer, ("r", answer()), ("r", MIXED)),
    (
        1,
        Judge.check_final_state,
        (Evidence("r", cutoffs=[(2, 101)]), IDLE),
        (Evidence("r", cutoffs=[(2, 99)]), IDLE),
    ),
    (1, Judge.check_task_result, ("r", Plan(7), FINAL), ("r", Plan(8), FINAL)),
    (
        1,
        Judge.check_task_result,
        ("r", Plan(7), FINAL),
        ("r", Plan(7), answer(range(20), attempt="7_a").text),
    ),
    (
        1,
        excused_reports,
        (holding(), BACKGROUND_NAME, SCOUT),
        (holding(REPORT, REPORT), BACKGROUND_NAME, SCOUT),
    ),
    (1, reports, REPORTED, (holding(REPORT), BACKGROUND_NAME, holding(TASK, ASIDE, answer()))),
    (1, reports, REPORTED, (holding(REPORT, replace(REPORT, parts=())), BACKGROUND_NAME, SCOUT)),
    (1, Judge.check_halted_child, (IDLE, 101), (IDLE, 99)),
    (
        1,
        Judge.check_edited_run,
        (holding(Message(EDIT_ID, "user")),),
        (holding(Message(EDIT_ID, "user"), REPORT),),
    ),
    (1, Judge.check_edited_run, (holding(),), (HELD,)),
    (2, Judge.check_answer, ("r", answer([10, 11], "partial")), ("r", answer([10, 12], "partial"))),
    (2, Judge.check_answer, ("r", answer([0, 1], "streaming")), ("r", answer([0, 0], "streaming"))),
    (2, Judge.check_answer, ("r", answer([0], "streaming")), ("r", answer([1], "streaming"))),
    (2, Judge.check_view, (IDLE, IDLE), (IDLE, replace(IDLE, messages=()))),
    (2, Judge.check_entry_logs, (logs(v=BOTH), ["v"], None), (logs(v=BOTH), ["v"], "b")),
    (3, Judge.check_final_state, (NOTHING, IDLE), (NOTHING, replace(IDLE, pending=(Pending("p", "user"),)))),
    (3, Judge.check_transcript, (NOTHING, [CALL, RESULT]), (NOTHING, [CALL])),
    (3, Judge.check_transcript, (NOTHING, [CALL, RESULT]), (NOTHING, [CALL, RESULT, RESULT])),
    (3, Judge.check_transcript, (NOTHING, [CALL, RESULT]), (NOTHING, [CALL, SUCCESS])),
    (3, Judge.check_transcript, (Evidence("r", ran={"1": 1}), []), (Evidence("r", ran={"1": 2}), [])),
    (3, Judge.check_entry_logs, (logs(b="created"), [], None), (logs(b="created"), [], "b")),
    (3, Judge.check_entry_logs, (logs(v="created"), [], None), (logs(v="created"), ["v"], None)),
    (3, Judge.check_entry_logs, (logs(b=BOTH), [], None), (logs(b=f"{BOTH} removed"), [], None)),
    (3, reports, (HELD, BACKGROUND_NAME, SCOUT), (holding(), BACKGROUND_NAME, SCOUT)),
    (3, reports, (holding(), "kid", SCOUT), (holding(), "kid", holding(TASK, REPORT, answer()))),
    (4, Judge.check_idle, (IDLE,), (replace(IDLE, live_below=1),)),
    (4, Judge.check_feed_row, (None, IDLE), (RunSummary("r", "idle", 0), replace(IDLE, live_below=1))),
    (4, Judge.check_state, (WORKING,), (replace(WORKING, activity="idle"),)),
    (4, Judge.check_state, (IDLE,), (replace(IDLE, messages=(answer(status="streaming"),)),)),
    (4, Judge.check_send, ("m", 1, WORKING), ("m", 2, WORKING)),
    (4, Judge.check_turn_start, ("r", 5, 4, 6), ("r", 7, 4, 6)),
    (4, Judge.check_final_state, (NOTHING, IDLE), (NOTHING, WORKING)),
    (5, Judge.check_tab, ("r", "m", Resolution("repaired", IDLE)), ("r", "m", Resolution("unbound"))),
    (5, Judge.check_tab, ("r", "m", Resolution("bound", IDLE)), ("other", "m", Resolution("bound", IDLE))),
    (5, Judge.check_tab, ("r", "m", Resolution("bound", IDLE)), ("r", "newer", Resolution("bound", IDLE))),
    (6, Judge.check_mention, ("r~1", "a", holding(ASIDE), ASKED), ("r~1", "a", holding(), ASKED)),
    (
        6,
        Judge.check_mention,
        ("r~1", "a", holding(ASIDE), ASKED),
        ("r~1", "a", holding(ASIDE), holding(ASIDE)),
    ),
    (6, Judge.check_send, ("m", None, IDLE), ("lost", None, IDLE)),
    (6, Judge.check_answer, ("r", answer(range(9), "partial")), ("r", answer(range(9)))),
    (6, Judge.check_shown_messages, ("r", [answer(status="streaming")], []), ("r", [answer()], [])),
    (
        6,
        Judge.check_shown_messages,
        ("r", [answer([0], "streaming")], [answer()]),
        ("r", [answer()], [answer([0])]),
    ),
    (6, Judge.check_transcript, (Evidence("r", {"c": ""}), [CALL, RESULT]), (Evidence("r", {"c": ""}), [])),
    (6, Judge.check_transcript, (logs(b="promoted"), [CALL, RESULT]), (logs(b="promoted"), [])),
    (3, in_outage, (NOTHING, FAILED), (Evidence("r", ran={"1": 2}), SERVED)),
    (4, Judge.check_dead_worker_turn, (FAILED, 18), (RUNNING, 18)),
    (7, answered, (NOTHING, SERVED), (NOTHING, FAILED)),
    (7, answered, (NOTHING, SERVED), (NOTHING, RETRIED)),
    (7, answered, (NOTHING, SERVED), (NOTHING, replace(SERVED, messages=(answer(),)))),
    (7, accepted, ("send", 200, b""), ("send", 429, b"")),
    (7, accepted, ("send", 204, b""), ("send", 0, b"")),
    (
        7,
        Judge.check_quiet_wait,
        (measurements.QuietWait(3.9, "send", ""), 4),
        (measurements.QuietWait(4.1, "send", ""), 4),
    ),
    (
        7,
        Judge.check_quiet_wait,
        (measurements.QuietWait(99, "send", ""), 0),
        (measurements.QuietWait(99, "send", ""), 4),
    ),
    (7, Judge.check_peak_memory, ("broker", 1024, 1024, ""), ("broker", 1025, 1024, "")),
    (7, Judge.check_store_emptied, ([],), (["space run:chat head"],)),
    (7, Judge.check_memory_growth, (memory(110),), (memory(200),)),
]


@pytest.mark.parametrize(("promise", "check", "keeping", "breaking"), CASES)
def test_the_judge_tells_a_kept_promise_from_a_broken_one(promise, check, keeping, breaking):
    broken = []
    judge = Judge(lambda promise, words: broken.append(promise))
    check(judge, *keeping)
    assert broken == []
    check(judge, *breaking)
    assert broken == [promise]


def timeline_of(kind, workers=2):
    timeline = Timeline(StressOptions(1, 0, workers, 1, 600, 7, (kind,), None))
    timeline.periods.append(FaultPeriod(kind, 100, 115))
    return timeline


@pytest.mark.parametrize("kind", sorted({*SINGLE_BROKER_FAULTS, *CLUSTER_FAULTS, *OVERLOADS}))
def test_only_an_outage_that_the_quiet_space_can_feel_excuses_it_and_only_for_a_while(kind):
    timeline = timeline_of(kind)
    felt = kind == "restart-often" or not (kind in OVERLOADS or kind.endswith("-viewer"))
    excused = [timeline.has_outage(at, at + 1) for at in (98, 99.5, 110, 127, 129)]
    assert excused == [False, felt, felt, felt, False]
    assert [timeline.faults(at, at + 1) for at in (98, 110, 116)] == ["no fault", kind, "no fault"]


@pytest.mark.parametrize(("workers", "late"), [(1, True), (2, False)])
def test_a_blocked_worker_excuses_later_turns_only_if_there_is_no_other(workers, late):
    timeline = timeline_of("block-loop", workers)
    assert [timeline.may_be_blocked(at, at + 1) for at in (98, 101, 105, 116)] == [False, True, late, False]


def test_the_greedy_space_knows_every_overload():
    assert [kind for kind in OVERLOADS if not hasattr(GreedyUser, kind.replace("-", "_"))] == [
        "restart-often"
    ]


@pytest.mark.parametrize(
    ("limit", "words"), [(("--max-wait-s", 1e-9), "the quiet space waited"), (("--max-memory-mib", 1), "MiB")]
)
async def test_a_limit_that_cannot_be_kept_ends_the_run(start, limit, words):
    code, out, _ = await (await start("stress", *SMALL, "--faults", "none", *limit, "--json")).ends()
    assert code == 1
    assert words in json.loads(out)["promises"][6]["violations"][0]


async def test_a_wait_that_never_ends_is_reported_as_a_violation(monkeypatch, capsys):
    monkeypatch.setattr(state, "TICK_S", 0.001)
    monkeypatch.setattr(StressOptions, "stuck_after_s", 0.01)
    stress = state.StressState(StressOptions(1, 0, 1, 1, 1, 7, (), None))
    clock = asyncio.create_task(stress.watch_for_stuck_waits())
    with stress.expecting(3, "Godot"):
        await stress.finished.wait()
    clock.cancel()
    found = build_report(stress, 0)
    assert not found.ok
    assert Counter(each.verdict for each in found.promises) == {"violated": 1, "undecided": 6}
    print_report(found)
    assert "without faults for Godot" in capsys.readouterr().out.partition("Promise 3:")[2]


@pytest.mark.parametrize("children", [0, 1, 32, 33, 1000, 20_000])
def test_a_tree_has_as_many_sub_agents_as_were_asked_for(children):
    def size(children):
        return sum(1 + size(below) for below in branches(children))

    assert size(children) == children


def test_percentiles_are_ranks():
    found = measurements.percentiles(Counter(range(1, 101)))
    assert found == {"count": 100, "p50": 50, "p90": 90, "p99": 99, "max": 100}
