import asyncio
import json
import os
import runpy
import signal
import sys
from contextlib import asynccontextmanager

import pytest

import runwire
from tests.client.adapters.model_server import DONE, ModelServer, delta, fragment, says
from tests.support.processes import ROOT, run_to_end


async def output_of(*arguments, typed="", **env):
    code, out, err = await run_to_end(sys.executable, *arguments, typed=typed, cwd=ROOT, env=os.environ | env)
    assert code == 0, out + err
    return out.splitlines()


async def test_research_reports_each_topic_though_one_fails():
    assert await output_of("examples/research.py") == [
        "tides: The Moon pulls the sea.",
        "dragons: failed, no sources",
        "seasons: The Earth's axis is tilted.",
        "3 sub-agents used 20 tokens",
    ]


async def test_the_chair_hears_the_council_and_a_mention_reaches_one_member():
    assert await output_of("examples/council.py") == [
        "user: Shall we ship?",
        "optimist: Yes, the tests pass.",
        "sceptic: No, it is Friday.",
        "chair: 1 of 2 in favour.",
        "user: @sceptic Are you sure?",
        "sceptic: No, it is Friday.",
    ]


@pytest.mark.parametrize(("typed", "outcome"), [("y", "Refunded 900."), ("n", "I could not refund that.")])
async def test_only_the_large_refund_waits_for_approval(typed, outcome):
    assert await output_of("examples/approval.py", typed=typed) == [
        "Refunded 20.",
        f"Allow refund {{'amount': 900}}? {outcome}",
    ]


async def test_of_two_screens_one_runs_the_tool():
    assert await output_of("examples/screen_tool.py") == ["Running locate", "It rains in Bergen."]


async def test_the_same_process_answers_again_without_a_word_of_the_superseded_answer():
    assert await output_of("examples/warm_process.py") == ["Request 2: NEW WORDS "]


@pytest.mark.parametrize("when", ["between turns", "in an answer"])
async def test_a_process_that_dies_fails_one_turn_and_is_replaced(client, worker, serve, when):
    example, processes = runpy.run_path(str(ROOT / "examples/warm_process.py")), []

    @asynccontextmanager
    async def open_process(run):
        async with example["open_process"](run) as process:
            processes.append(process)
            yield process

    async def kill():
        os.kill(processes[0].pid, signal.SIGKILL)
        await processes[0].wait()

    worker.agent(example["shouter"], resource=open_process)
    await serve(worker)
    run = await client.create_run(agents=["shouter"])
    await (await run.send("first")).result()
    if when == "between turns":
        await kill()
    sent = await run.send("long " * 1000)
    if when == "in an answer":
        async with run.watch() as view:
            await view.until(lambda state: "LONG" in state.messages[-1].text)
        await kill()
    with pytest.raises(runwire.TurnEnded, match="The process has ended"):
        await sent.result()
    [answer] = await (await run.send("again")).result()
    assert answer.text == "Request 1: AGAIN "


async def test_the_unit_test_passes():
    lines = await output_of("-m", "pytest", "-q", "-p", "no:cacheprovider", "examples/test_agent.py")
    assert "2 passed" in lines[-1]


async def test_the_model_is_asked_again_with_the_result_of_its_call():
    model = ModelServer()
    model.play(
        [
            fragment(0, "call_1", "count_letter", '{"word": "strawberry", '),
            fragment(0, arguments='"letter": "r"}'),
            delta("tool_calls"),
            DONE,
        ],
        says("There are three."),
    )
    async with await asyncio.start_server(model.handle, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
        lines = await output_of(
            "examples/openai_tools.py", "small", "How many?", OPENAI_BASE_URL=url, OPENAI_API_KEY="unused"
        )
    assert lines == ["There are three."]
    first, second = model.requests
    assert [tool["function"]["name"] for tool in first["tools"]] == ["count_letter"]
    *_, asked, result = second["messages"]
    assert result == {"role": "tool", "tool_call_id": asked["tool_calls"][0]["id"], "content": "3"}


@pytest.mark.parametrize(
    ("chat", "status", "body"), [("chat-1", 200, {"answer": "olleH"}), ("a b", 400, {"error": "invalid"})]
)
async def test_the_flask_view_gives_the_answer_or_the_error(
    broker, worker, serve, monkeypatch, chat, status, body
):
    @worker.agent
    async def assistant(turn: runwire.Turn):
        yield turn.text[::-1]

    await serve(worker)
    monkeypatch.setenv("RUNWIRE_URL", broker.url)
    browser = runpy.run_path(str(ROOT / "examples/flask_view.py"))["app"].test_client()
    response = await asyncio.to_thread(browser.post, f"/chats/{chat}", data={"text": "Hello"})
    assert response.status_code == status
    assert body.items() <= response.json.items()


async def test_the_compacting_agent_gives_the_model_its_summary_and_never_more_than_its_bound():
    model = ModelServer()
    summary = [json.dumps({"choices": [{"message": {"content": "We counted."}}]}).encode()]
    model.play(says("One."), says("Two."), summary, says("Three."), [delta("length", content="Fo"), DONE])
    typed = "".join(f"{line}\n" for line in ("a" * 400, "b" * 400, "c", "", "d" * 5000))
    async with await asyncio.start_server(model.handle, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
        lines = await output_of(
            "examples/compacting.py", "small", typed=typed, OPENAI_BASE_URL=url, OPENAI_API_KEY="unused"
        )
    assert lines == ["One.", "Two.", "Three.", "Fo"]
    *_, summarised, compacted, (shortened,) = ([m["content"] for m in r["messages"]] for r in model.requests)
    assert summarised[:-1] == ["a" * 400, "One.", "b" * 400, "Two."]
    assert compacted == ["[Context]\nWe counted.\n\nc"]
    assert (len(shortened), shortened[-10:]) == (1000, " left out]")
