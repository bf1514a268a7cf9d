"""A chat-completions server as an agent, with each response scripted."""

import re
import socket

import pytest
from structlog.testing import capture_logs

import runwire
from runwire.adapters import openai, upstream
from tests.client.adapters.conversation import answer, failure
from tests.client.adapters.model_server import CALLED, DONE, DROP, HOLD, KEY, delta, event, fragment, says
from tests.docs.generated import ROOT
from tests.support.stage import until


async def test_the_request_has_the_model_key_system_text_and_tools(model, run):
    model.play(says("Hello"))
    await answer(run)
    (request,) = model.requests
    assert request["model"] == "tiny"
    assert request["messages"] == [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Hi"},
    ]
    assert request["stream_options"] == {"include_usage": True}
    assert request["tools"][0]["function"]["description"] == "Twice a number."
    assert f"Bearer {KEY}" in model.heads[0]


async def test_a_local_server_needs_no_key_and_is_sent_no_empty_tools(model, start, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    model.play(says("Hello"))
    assert (await answer(await start(model.url))).text == "Hello"
    assert "tools" not in model.requests[0]


async def test_bad_calls_get_error_results_and_the_turn_goes_on(model, run):
    bad = [("double", '{"n":'), ("double", "[1]"), ("absent", "{}"), (None, "{}")]
    model.play([*(fragment(i, f"c{i}", *call) for i, call in enumerate(bad)), *CALLED], says("Sorry"))
    assert (await answer(run)).text == "Sorry"
    asked, *results = model.requests[1]["messages"][2:]
    assert [call["function"]["arguments"] for call in asked["tool_calls"]] == ["{}"] * 4
    assert [result["content"][:6] for result in results] == ["Error:"] * 4


async def test_a_model_that_only_calls_tools_is_ended(model, run, monkeypatch):
    monkeypatch.setattr("runwire.adapters.openai.agent.MAX_ROUNDS", 2)
    model.play([fragment(0, "a", "double", '{"n":1}'), *CALLED])
    assert "after 2 rounds" in await failure(run)
    assert len(model.requests) == 2


async def test_usage_is_the_sum_of_each_responses_last_total(model, run):
    totals = [event(choices=[], usage={"prompt_tokens": 10, "completion_tokens": n}) for n in (1, 3)]
    model.play([fragment(0, "a", "double", '{"n":1}'), *totals, DONE], [delta("stop", content="2"), *totals])
    await answer(run)
    state = await run.state()
    assert (state.usage, state.turns[0].model) == (runwire.Usage(20, 6), "tiny")


async def test_text_shows_as_it_comes_and_a_stop_closes_the_stream(model, run):
    model.play([delta(content="Once upon"), HOLD])
    async with run.watch() as view:
        await run.send("Hi")
        await view.until(lambda state: state.messages[-1].text == "Once upon")
    assert not model.hung_up.is_set()
    await run.stop()
    await model.hung_up.wait()


FAILURES = {
    "ended early": ([delta(content="Half")], "cut the answer off"),
    "dropped": ([delta(content="Half"), DROP], "cut the answer off"),
    "dropped in a call": (
        [fragment(0, "a", "double", '{"n":1}'), b'data: {"cho', DROP],
        "cut the answer off",
    ),
    "error event": ([event(error={"message": f"Overloaded {KEY}"}), DONE], "failed in mid-answer"),
    "not JSON": ([b"data: <html>\n\n"], "not a chat completion"),
    "filtered": ([delta("content_filter"), DONE], "Reword"),
    "400": ((400, f"Bad value for {KEY}"), "log says why"),
    "too long": ((400, f"Too long for {KEY}"), "Send a shorter message"),
    "401": ((401, f"Wrong key {KEY[:-2]}**"), "Set OPENAI_API_KEY"),
    "404": ((404, "No such model"), "Check the model's name"),
    "429": ((429, "Slow down"), "Wait and send again"),
}


@pytest.mark.parametrize(("response", "advice"), FAILURES.values(), ids=FAILURES)
async def test_a_failure_says_what_to_do_and_never_shows_the_key(model, run, response, advice):
    model.play(response)
    with capture_logs() as logs:
        error = await failure(run)
    assert advice in error
    assert not re.search(r"127\.0|Overloaded|Bad value|Too long|No such|Slow down", error)
    assert "sk-" not in error + str(logs)


@pytest.mark.parametrize(
    "endless",
    [[fragment(0, "a", "double", "1" * 1000)] * 10, [fragment(n, f"id{n}", "double") for n in range(10)]],
    ids=["arguments", "calls"],
)
async def test_tool_calls_that_never_end_fail_the_turn(model, run, monkeypatch, endless):
    monkeypatch.setattr(upstream, "MAX_CALLS_CHARS", 5000)
    model.play([*endless, HOLD])
    assert "too long" in await failure(run)


async def test_the_servers_address_and_its_own_words_go_to_the_log(model, run):
    model.play((400, f"Too long for {KEY}"))
    with capture_logs() as logs:
        await failure(run)
    (logged,) = [(log["address"], log["said"]) for log in logs if log["event"] == "upstream_failed"]
    assert logged == (model.url.split("/")[2], "Too long for [key]")


@pytest.mark.parametrize("reason", ["length", "MAX_TOKENS"])
@pytest.mark.parametrize("begun", [None, " ", "{}", '{"amount": 1'])
async def test_a_call_that_the_token_limit_cut_is_not_run_and_a_whole_one_is(
    model, worker, start, begun, reason
):
    paid = []

    @worker.tool
    async def pay(amount: int = 1000) -> None:
        paid.append(amount)

    calls = [fragment(0, "a", "pay", '{"amount": 5}'), fragment(1, "b", "pay", begun)]
    model.play([*calls, delta(reason), DONE], says("Done"))
    await answer(await start(model.url))
    assert paid == [5]
    assert "was not run" in model.requests[-1]["messages"][-1]["content"]


async def test_a_server_that_is_down_is_not_named(start):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        error = await failure(await start(f"http://me:password@{address}/v1"))
    assert error == "The model server does not answer. Start it, or check the URL."


@pytest.mark.parametrize("url", ["", "127.0.0.1:8000", "tcp://127.0.0.1:8000", "http://127.0.0.1:x/v1"])
def test_a_bad_url_is_refused_at_once(url):
    with pytest.raises(runwire.RunwireError, match="not the model server's URL"):
        openai.offer(runwire.Worker(), url, model="tiny")


def test_a_key_that_no_header_can_carry_is_refused_at_once(model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-a\nb")
    with pytest.raises(runwire.RunwireError, match="OPENAI_API_KEY holds"):
        openai.offer(runwire.Worker(), model.url, model="tiny")


async def test_the_how_tos_program_answers_with_its_tool(model, serve, client):
    code = (ROOT / "docs/how-to/openai.md").read_text().split("```python")[1].split("```")[0]
    exec(code.replace("http://127.0.0.1:8000/v1", model.url), app := {})
    await serve(app["worker"])
    calling = [fragment(0, "a", "weekday", '{"day": "2027-03-14"}'), *CALLED]
    model.play(calling, lambda request: says(request["messages"][-1]["content"]))
    assert (await answer(await client.create_run(agents=["assistant"]))).text == "Sunday"


async def test_an_open_approval_goes_on_with_the_next_worker(model, serve, client):
    paid = []

    async def start_worker():
        worker = runwire.Worker()
        worker.tool(lambda: paid.append(1), name="pay", approval=True)
        openai.offer(worker, model.url, model="tiny")
        await serve(worker)
        return worker

    model.play([fragment(0, "a", "pay", "{}"), *CALLED], says("Paid"))
    first = await start_worker()
    run = await client.create_run(agents=["assistant"])
    sent = await run.send("Hi")
    (question,) = (await until(run, lambda state: state.questions)).questions
    await first.drain(timeout_s=0)
    await start_worker()
    await run.answer(question.id, True)
    assert ((await sent.result())[-1].text, paid) == ("Paid", [1])
