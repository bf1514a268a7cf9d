"""A server that refuses a request breaks no chat for good."""

import json

import pytest

from runwire import NewMessage, Text, ToolCall, ToolResult
from tests.client.adapters.ag_ui.scripts import (
    HALF,
    WHOLE,
    calls,
    contents,
    failed,
    finished,
    interrupted,
    returns,
    says,
)
from tests.client.adapters.conversation import answer, failure
from tests.client.adapters.model_server import DROP, event
from tests.support.stage import until

TOO_LONG = failed("status_code: 400, body: This model's maximum context length is 1500 tokens")


def refusing(refusal):
    """A server that takes at most 6,000 characters of messages."""
    return lambda request: refusal if len(json.dumps(request["messages"])) > 6000 else WHOLE


async def fill(run, count=4):
    await run.append([NewMessage(role, "x" * 1000) for _ in range(count) for role in ("user", "assistant")])


@pytest.mark.parametrize("options", [{"max_chars": 3000}])
async def test_a_history_is_bounded_and_says_so(server, run):
    await fill(run)
    await answer(run)
    note, *rest = contents(server.requests[0])
    assert "left out" in note
    assert rest == ["x" * 1000] * 2 + ["Hi"]


async def test_a_request_that_is_too_large_is_made_again_with_less(server, run):
    await fill(run)
    server.play(refusing((413, "Too large")))
    assert (await answer(run)).text == "Half"


async def test_nothing_stays_of_a_response_that_was_refused(server, run):
    await fill(run)
    server.play(refusing([event(type="STATE_SNAPSHOT", snapshot={"n": 1}), TOO_LONG]))
    assert (await answer(run)).parts == (Text("Half"),)
    first, *_, last = server.requests
    assert last["state"] == {}
    assert last["threadId"] != first["threadId"]


@pytest.mark.parametrize("refusal", [[failed("Sorry")], [finished()], [], [DROP], (500, "Sorry")])
async def test_a_server_that_hides_why_it_fails_answers_the_next_message(server, run, refusal):
    await fill(run)
    server.play(refusing(refusal))
    await failure(run)
    assert (await answer(run)).text == "Half"


async def test_a_workers_result_that_is_too_long_is_shortened_and_its_tool_is_run_once(server, run, ran):
    server.play([HALF, calls("files.read", '{"chars":50000}'), finished()], refusing([TOO_LONG]))
    assert [message.text for message in await (await run.send("Hi")).result()] == ["Half", "Half"]
    assert ran == [50_000]
    assert "left out" in contents(server.requests[-1])[-1]


@pytest.mark.parametrize("work", [[calls("own"), returns("Done")], [says("Mine", subagentRunId="s")], [HALF]])
async def test_a_server_that_has_worked_is_not_asked_again_and_the_next_turn_has_less(server, run, work):
    await fill(run, 3)
    server.play(refusing([*work, TOO_LONG]))
    await failure(run)
    assert len(server.requests) == 1
    assert (await answer(run)).text == "Half"


async def test_a_request_with_a_persons_answer_is_not_made_again(server, run):
    await fill(run)
    server.play([interrupted()], [TOO_LONG])
    await run.send("Hi")
    (question,) = (await until(run, lambda state: state.questions)).questions
    await run.answer(question.id, "Yes")
    await until(run, lambda state: state.turns[-1].state == "failed")
    assert len(server.requests) == 2


async def test_a_users_message_never_follows_a_result_and_none_starts_with_an_answer(server, run):
    call, result = ToolCall("own", {}, "p"), ToolResult("own", "p", "Done")
    await run.append([NewMessage("assistant", [call]), NewMessage("tool", [result])])
    await answer(run)
    roles = [message["role"] for message in server.requests[0]["messages"]]
    assert roles == ["user", "assistant", "tool", "assistant", "user"]
