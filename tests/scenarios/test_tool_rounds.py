"""Tool rounds and pending entries, through real sockets."""

import asyncio
from collections import Counter
from contextlib import suppress

import pytest
import structlog

import runwire
from runwire import ToolCall
from runwire_actors.services.clock import Clock
from runwire_broker.testing import serving
from tests.support.rounds import answer, calling

ECHO, HANG = ToolCall("echo", {"value": "ok"}), ToolCall("hang", {})


@pytest.fixture
def gate():
    return asyncio.Event()


@pytest.fixture
def worker(worker, gate):
    @worker.tool
    async def echo(value):
        return value

    @worker.tool(timeout_s=300)
    async def hang():
        await gate.wait()
        return "at last"

    return worker


@pytest.fixture
async def run(client):
    return await client.create_run("run", agents=["helper"])


@pytest.fixture
async def view(run):
    async with run.watch() as view:
        yield view


@pytest.fixture
async def mid_round(worker, serve, run, view):
    """A turn with one result in and one call out. Gives the histories that the agent read."""
    histories = []

    @worker.agent
    async def helper(turn):
        if turn.text == "Go":
            await turn.call_tools([ECHO, HANG])
        histories.append(await turn.history())

    await serve(worker)
    await run.send("Go")
    await view.until(lambda state: state.pending)
    return histories


def idle(state):
    return state.activity == "idle"


def roles(messages):
    return [message.role for message in messages]


def nested(depth):
    return "[" * depth + "]" * depth


async def test_six_calls_with_one_unknown_tool_give_six_results_and_leave_nothing(worker, serve, client, run):
    results = calling(worker, ECHO, ECHO, ToolCall("missing", {}), ECHO, ECHO, ECHO)
    await serve(worker)
    state = await answer(client)
    assert [result.is_error for result in results] == [False, False, True, False, False, False]
    assert roles(state.messages) == ["user", "assistant", *["tool"] * 6, "assistant"]
    assert (state.pending, state.calls, list(await run.why())) == ((), (), [])
    assert state == await run.state()
    assert [row.pending_count for row in await client.list_runs()] == [0]


class Undumpable:
    def model_dump(self, mode):
        raise KeyError("secret")


@pytest.mark.settings(max_message_bytes=10_000)
@pytest.mark.parametrize(
    ("outcome", "says"),
    [
        (OSError("secret"), "raised OSError"),
        (asyncio.CancelledError(), "raised CancelledError"),
        (SystemExit("secret"), "raised SystemExit"),
        (runwire.TurnFailed("Try another path"), "Try another path"),
        ("x" * 20_000, "max_message_bytes"),
        ("x" * 2_000_000, "max_message_bytes"),
        (object(), "JSON"),
        (Undumpable(), "raised KeyError"),
    ],
    ids=lambda value: type(value).__name__,
)
async def test_a_bad_result_is_an_error_that_spares_its_siblings_and_its_agent(
    worker, serve, client, outcome, says
):
    @worker.tool
    async def bad():
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome

    results = calling(worker, ECHO, ToolCall("bad", {}), ECHO)
    await serve(worker)
    state = await answer(client)
    assert [result.is_error for result in results] == [False, True, False]
    assert says in results[1].output
    assert state.messages[-1].text == "Done"
    assert "secret" not in repr(state)


async def test_a_result_after_its_timeout_changes_nothing(worker, serve, client, run, monkeypatch):
    refused = asyncio.Event()

    @worker.tool(timeout_s=5)
    async def slow(call: runwire.Call):
        monkeypatch.setattr(Clock, "up", lambda clock: 5)
        with suppress(asyncio.CancelledError):
            await asyncio.Future()
        with pytest.raises(runwire.TurnEnded):
            await call.finish("late")
        refused.set()

    monkeypatch.setattr(Clock, "up", lambda clock: 0)
    results = calling(worker, ToolCall("slow", {}), ECHO)
    await serve(worker)
    state = await answer(client)
    await refused.wait()
    assert [result.output for result in results] == ["The tool timed out after 5 s.", "ok"]
    assert state == await run.state()


async def test_a_result_that_comes_twice_keeps_the_first(worker, serve, client):
    @worker.agent
    async def helper(turn):
        call = await turn.report_call(ToolCall("own", {}))
        await call.finish("first")
        await call.finish("second", is_error=True)

    await serve(worker)
    assert [message.text for message in (await answer(client)).messages[2:]] == ["first"]


@pytest.mark.usefixtures("mid_round")
async def test_a_view_always_holds_either_an_entry_or_its_message(run, view, gate):
    await run.send("Next", mode="queue")
    ids = [entry.id for entry in (await view.until(lambda state: len(state.pending) == 2)).pending]
    states = []
    gate.set()
    await view.until(lambda state: states.append(state) or idle(state))
    for state in states:
        held = Counter(item.id for item in (*state.pending, *state.messages))
        assert [held[id] for id in ids] == [1, 1]
    assert (len(states[0].pending), states[-1].pending) == (2, ())


async def test_calls_with_the_same_provider_id_each_get_their_own_result(worker, serve, client):
    results = calling(worker, *(ToolCall("echo", {"value": n}, provider_id="same") for n in (1, 2)))
    await serve(worker)
    calls = (await answer(client)).messages[1].parts
    assert [(r.provider_id, r.output, r.call_id) for r in results] == [
        ("same", 1, calls[0].id),
        ("same", 2, calls[1].id),
    ]
    assert calls[0].id != calls[1].id


async def test_a_stop_mid_round_leaves_a_valid_history(mid_round, run):
    await run.stop()
    await (await run.send("Next")).result()
    ((_, asked, done, cut, user),) = mid_round
    assert [(m.parts[0].call_id, m.parts[0].is_error) for m in (done, cut)] == [
        (asked.parts[0].id, False),
        (asked.parts[1].id, True),
    ]
    assert user.text == "Next"


@pytest.mark.parametrize("mode", ["supersede", "interrupt", "queue", "steer"])
async def test_a_message_sent_mid_round_never_parts_a_call_from_its_result(mid_round, run, view, gate, mode):
    await run.send("Next", mode=mode)
    gate.set()
    state = await view.until(idle)
    assert roles(state.messages) == roles(mid_round[-1]) == ["user", "assistant", "tool", "tool", "user"]


@pytest.mark.usefixtures("mid_round")
@pytest.mark.parametrize(
    "moment", [lambda s: True, lambda s: not s.calls, idle], ids=["early", "close", "late"]
)
async def test_a_message_is_either_recalled_or_promoted_and_the_caller_learns_which(run, view, gate, moment):
    sent = await run.send("Next", mode="queue")
    gate.set()
    await view.until(moment)
    (refusal,) = await asyncio.gather(run.recall(sent.id), return_exceptions=True)
    state = await view.until(idle)
    promoted = sent.id in [message.id for message in state.messages]
    assert (refusal and refusal.code, state.pending) == ("not_found" if promoted else None, ())


async def test_the_queue_keeps_its_order_and_edits_through_a_restart(site, worker):
    async with site.broker() as broker, site.connect(broker) as client:
        run = await client.create_run("run", agents=["helper"])
        for id in ("first", "z", "a", "m"):
            await run.send(id, id=id, mode="queue")
        await run.edit_pending("z", "edited")

    @worker.agent
    async def helper(turn):
        yield f"Re: {turn.text}"

    async with (
        site.broker() as broker,
        serving(worker, broker.url),
        site.connect(broker) as client,
        client.run("run").watch() as view,
    ):
        state = await view.until(idle)
    assert [message.text for message in state.messages] == ["first", "Re: first", "edited", "a", "m", "Re: m"]


async def test_a_turn_stopped_while_it_has_only_reasoned_leaves_a_valid_history(
    worker, serve, run, view, gate
):
    @worker.agent
    async def helper(turn):
        if turn.text == "Think":
            await turn.write("Hmm", kind="reasoning")
            await gate.wait()
        return " ".join(roles(await turn.history()))

    await serve(worker)
    await run.send("Think")
    await view.until(lambda state: len(state.messages) == 2)
    await run.stop()
    assert [message.text for message in await (await run.send("Next")).result()] == ["user user"]


@pytest.mark.parametrize(
    "call",
    [
        ToolCall("echo", [1, 2]),
        ToolCall("echo", '{"value": '),
        ToolCall("echo", {"value": float("inf")}),
        ToolCall("echo", {"value": 10**30}),
        *(ToolCall("echo", f'{{"value": {nested(depth)}}}') for depth in (64, 900, 100_000)),
        ToolCall("\ud800\x00" * 1000, {}, provider_id="\udc00" * 1000),
        ToolCall(None, None, provider_id=0),
    ],
    ids=["list", "cut", "infinite", "huge", "deep", "deeper", "deepest", "garbled", "nameless"],
)
async def test_nothing_that_a_model_gives_as_a_call_breaks_this_turn_or_the_next(worker, serve, client, call):
    @worker.agent
    async def helper(turn):
        if turn.text == "Go":
            await turn.call_tools([call, ECHO])
        _, asked, bad, good, *_ = await turn.history()
        return f"{asked.parts[0].arguments} {bad.parts[0].is_error} {good.text}"

    await serve(worker)
    for text in ("Go", "Next"):
        assert (await answer(client, text)).messages[-1].text == "{} True ok"


async def test_why_names_a_hung_round_its_call_its_holder_and_its_deadline(worker, serve, run, view):
    @worker.tool(timeout_s=300)
    async def stuck(call: runwire.Call):
        await call.progress("Started")
        await asyncio.Future()

    calling(worker, ECHO, ToolCall("stuck", {}))
    await serve(worker)
    await run.send("Go")
    state = await view.until(lambda state: state.pending and state.calls[-1].progress)
    turn, round, call, entry = await run.why()
    assert (round.kind, round.id, entry.id) == ("round", state.pending[0].round_id, state.pending[0].id)
    assert (call.id, call.name, call.part_of) == (state.calls[0].id, "stuck", round.id)
    assert call.holder == turn.holder is not None
    assert call.deadline == pytest.approx(state.turns[0].started_at + 300, abs=60)


@pytest.fixture
def logs():
    capture = structlog.testing.LogCapture()
    structlog.configure(processors=[capture])
    yield capture.entries
    structlog.reset_defaults()


async def test_broker_and_client_log_the_same_entries_and_the_broker_each_check(
    logs, mid_round, run, view, gate
):
    (out,) = view.state.calls
    await run.recall((await run.send("Private words", mode="queue")).id)
    gate.set()
    await view.until(idle)
    fields = ("event", "run", "round", "pending", "kind", "source", "call", "seq")
    broker, client = (
        [[line[field] for field in fields] for line in logs if line.get("side") == side]
        for side in ("broker", "client")
    )
    assert broker == client
    assert Counter(line[0] for line in broker) == {
        "pending_created": 3,
        "pending_removed": 3,
        "pending_promoted": 2,
    }
    assert [line["out"] for line in logs if line["event"] == "round_checked"] == [[out.id], []]
    assert "Private words" not in repr(logs)


async def test_a_round_of_a_thousand_calls_gives_each_its_result_in_order(worker, serve, client):
    results = calling(worker, *(ToolCall("echo", {"value": n}) for n in range(1000)))
    await serve(worker)
    state = await answer(client)
    assert [result.output for result in results] == list(range(1000))
    assert (state.pending, state.calls, state.messages[-1].text) == ((), (), "Done")


@pytest.mark.settings(max_round_calls=2)
async def test_a_round_past_the_limit_fails_its_turn_and_names_the_setting(worker, serve, client):
    calling(worker, ECHO, ECHO, ECHO)
    await serve(worker)
    state = await answer(client)
    assert "max_round_calls" in state.turns[0].error
    assert roles(state.messages) == ["user"]
