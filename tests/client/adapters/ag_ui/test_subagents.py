"""An AG-UI server's sub-agents are in sight, and are no part of its own answer."""

from structlog.testing import capture_logs

from tests.client.adapters.ag_ui.scripts import (
    WHOLE,
    assistant,
    calls,
    contents,
    finished,
    interrupted,
    returns,
    says,
    snapshot,
)
from tests.client.adapters.conversation import answer, answering, results, said
from tests.client.adapters.model_server import event

ITS = {"subagentRunId": "s"}
STARTS = event(type="SUBAGENT_STARTED", name="scout", **ITS)
SCOUTS = {"name": "scout", **ITS}


async def data(run):
    parts = [part for message in (await run.state()).messages for part in message.parts]
    return [(part.name.removeprefix("ag-ui."), part.value) for part in parts if part.type == "data"]


async def test_its_work_is_data_that_no_later_request_has(server, run):
    work = [
        event(type="REASONING_MESSAGE_CHUNK", messageId="r", delta="Hmm.", **ITS),
        event(type="TEXT_MESSAGE_START", messageId="a", **ITS),
        event(type="TEXT_MESSAGE_CONTENT", messageId="a", delta="Found"),
        event(type="TEXT_MESSAGE_END", messageId="a", **ITS),
        calls("search", id="inner", parentMessageId="a"),
        returns("3 hits", "inner"),
        event(type="SUBAGENT_FINISHED", result=3, **ITS),
    ]
    server.play([calls("task"), STARTS, *work, returns("Three"), *WHOLE], WHOLE)
    assert await said(run) == "Half"
    assert await results(run) == [("task", "Three", False)]
    assert await data(run) == [
        ("subagent", SCOUTS | {"status": "finished", "result": 3}),
        ("subagent.reasoning", SCOUTS | {"reasoning": "Hmm."}),
        ("subagent.text", SCOUTS | {"text": "Found"}),
        (
            "subagent.call",
            SCOUTS | {"tool": "search", "arguments": "{}", "output": "3 hits", "is_error": False},
        ),
    ]
    await answer(run)
    assert contents(server.requests[1]) == ["Hi", "", "Three", "Half", "Hi"]


async def test_chunks_of_several_at_once_stay_apart_with_or_without_their_ids(server, run):
    def more(delta, **fields):
        return event(type="TEXT_MESSAGE_CHUNK", delta=delta, **fields)

    first = [says("A", "a", **ITS), more("1"), says("B", "b", subagentRunId="t"), says("Own", "m")]
    server.play([*first, more("2", **ITS), says("3", "b"), more("!"), finished()])
    assert await said(run) == "Own!"
    assert [value["text"] for _, value in await data(run)] == ["A12", "B3"]


async def test_its_messages_in_a_snapshot_are_not_the_answer(server, run):
    messages = assistant("Streamed", "a"), assistant("Only here", "b", **ITS), assistant("Own")
    server.play([says("Streamed", "a", **ITS), snapshot(*messages), finished()])
    assert await said(run) == "Own"
    assert [value["text"] for _, value in await data(run)] == ["Streamed", "Only here"]


async def test_its_failure_is_shown_and_logged_and_the_agent_goes_on(server, run):
    half_a_call = event(type="TOOL_CALL_START", toolCallId="c", toolCallName="look", **ITS)
    server.play([STARTS, half_a_call, event(type="SUBAGENT_ERROR", message="No credit", **ITS), *WHOLE])
    with capture_logs() as logs:
        assert await said(run) == "Half"
    assert (await data(run), await results(run)) == ([("subagent", SCOUTS | {"status": "failed"})], [])
    assert "No credit" in str(logs)


async def test_its_call_is_approved_as_a_call_and_stays_out_of_the_history(server, run):
    asks = [STARTS, calls("pay", '{"amount":9}', **ITS), interrupted(toolCallId="c", **ITS)]
    server.play(asks, [STARTS, returns("Paid"), *WHOLE], WHOLE)
    (question,), _ = await answering(run, "Hi", True)
    assert (question.call.name, question.call.arguments) == ("pay", {"amount": 9})
    assert server.requests[1]["resume"][0]["payload"] == {"approved": True}
    assert await results(run) == [("pay", "Paid", False)]
    await answer(run)
    assert contents(server.requests[2]) == ["Hi", "Half", "Hi"]


async def test_its_call_of_a_workers_tool_is_run_and_answered_as_its_own(server, run, ran):
    server.play([calls("look", **ITS), finished()], WHOLE)
    await answer(run)
    assert [message.get("subagentRunId") for message in server.requests[1]["messages"]] == [None, "s", "s"]
    assert len(ran) == 1


async def test_it_shares_the_agents_state(server, run):
    server.play([event(type="STATE_SNAPSHOT", snapshot={"n": 1}, **ITS), *WHOLE], WHOLE)
    await answer(run)
    await answer(run)
    assert server.requests[1]["state"] == {"n": 1}
