"""How an AG-UI server's response ends: changed, cut, empty or failed."""

import pytest
from structlog.testing import capture_logs

from runwire import Data, Reasoning, Text, TurnEnded
from tests.client.adapters.ag_ui.scripts import (
    HALF,
    assistant,
    calls,
    failed,
    finished,
    interrupted,
    returns,
    says,
    snapshot,
)
from tests.client.adapters.conversation import answer, answering, failure, said
from tests.client.adapters.model_server import event

THINKS = event(type="REASONING_MESSAGE_CHUNK", messageId="r", delta="Hmm.")
STATE = event(type="STATE_SNAPSHOT", snapshot={"n": 1})


def ending_with(events, *messages):
    """A response that ends with a snapshot of the request's messages and these."""
    return lambda request: [*events, snapshot(*request["messages"], *messages), finished()]


@pytest.mark.parametrize(
    ("messages", "text"),
    [
        ([assistant("Redacted")], "Redacted"),
        ([assistant("Redacted", "other")], "Redacted"),
        ([assistant("The secret is 42", "other")], "The secret is 42"),
        ([assistant("The secret is 42."), assistant("Bye", "next")], "The secret is 42.\n\nBye"),
    ],
)
async def test_a_snapshot_replaces_streamed_text_and_leaves_the_rest(server, run, messages, text):
    await answer(run)
    server.play(ending_with([THINKS, STATE, says("The secret is 42")], *messages))
    assert (await answer(run)).parts == (Reasoning("Hmm."), Data("ag-ui.state", {"n": 1}), Text(text))


async def test_a_snapshot_alone_is_an_answer_also_if_it_gives_the_history_other_ids(server, run):
    await answer(run)
    history = [assistant("Half", "a"), {"id": "b", "role": "user", "content": "Hi"}]
    server.play([snapshot(*history, assistant("Whole")), finished()])
    assert await said(run) == "Whole"


@pytest.mark.parametrize("id", ["first", "other"])
async def test_a_snapshot_repeats_no_text_from_before_a_call(server, run, id):
    events = [says("Looking.", "first"), calls("own"), returns("Seen"), says("Wrong")]
    server.play(ending_with(events, assistant("Looking.", id), assistant("Right")))
    assert await said(run) == "Looking.Right"


async def test_a_snapshot_repeats_no_text_from_before_a_question(server, run):
    server.play([says("Where?", "first"), interrupted()], ending_with([HALF], assistant("Half")))
    assert (await answering(run, "Hi", "Here"))[1] == "Where?Half"


async def test_a_server_need_say_nothing_after_a_persons_answer(server, run):
    server.play([interrupted()], [finished()])
    assert (await answering(run, "Hi", "Here"))[1] == ""


async def test_a_call_that_a_snapshot_removes_is_not_run(server, run, ran):
    server.play(ending_with([calls("look")], assistant("No")))
    assert (await said(run), ran) == ("No", [])


@pytest.mark.parametrize(
    "last",
    [
        finished(finishReason="length"),
        finished(metadata={"tanstack": {"finishReason": "length"}}),
        failed("The response was cut off", code="max_tokens"),
    ],
)
async def test_an_answer_that_a_token_limit_cut_is_partial_and_runs_no_call(server, run, ran, last):
    server.play([HALF, calls("look", ""), last])
    cut = await answer(run)
    (turn,) = (await run.state()).turns
    assert (cut.text, cut.status, turn.state, turn.reason) == ("Half", "partial", "completed", "length")
    assert not ran


async def test_reasoning_that_a_token_limit_cut_fails_for_length(server, run):
    server.play([THINKS, finished(finishReason="length")])
    with pytest.raises(TurnEnded) as ended:
        await answer(run)
    assert ended.value.reason == "length"


async def test_a_filtered_answer_fails(server, run):
    server.play([HALF, finished(finishReason="content_filter")])
    assert "filtered" in await failure(run)


async def test_a_call_that_has_not_ended_with_its_run_fails_the_turn(server, run, ran):
    server.play([HALF, event(type="TOOL_CALL_START", toolCallId="c", toolCallName="look"), finished()])
    assert "cut the answer off" in await failure(run)
    assert not ran


@pytest.mark.parametrize(
    "responses",
    [
        [[finished()]],
        [[THINKS, says(" \n"), finished()]],
        [[says("Mine", subagentRunId="s"), finished()]],
        [ending_with([HALF])],
        [[HALF, calls("look"), finished()], [finished()]],
    ],
    ids=["empty", "reasoning", "a sub-agent's", "removed", "after results"],
)
async def test_a_run_with_no_answer_in_it_fails(server, run, responses):
    server.play(*responses)
    assert "gave no answer" in await failure(run)


@pytest.mark.parametrize(
    "response",
    [
        [STATE, finished()],
        [event(type="CUSTOM", name="chart", value=1), finished()],
        [calls("own"), returns("Done"), finished()],
        [finished(result={"n": 1})],
    ],
)
async def test_a_change_of_state_a_custom_event_a_call_or_a_result_is_an_answer(server, run, response):
    server.play(response)
    assert (await answer(run)).parts


@pytest.mark.parametrize(
    "response",
    [
        [failed("No credit")],
        [failed("Sorry", code="No credit")],
        [event(type="RUN_ERROR", error={"message": "No credit"})],
        [HALF, event(error="No credit"), finished()],
        [HALF, event(type="error", errorText="No credit"), finished()],
        [b"data: No credit\n\n"],
        (500, "No credit"),
    ],
)
async def test_however_a_server_reports_an_error_its_words_reach_only_the_log(server, run, response):
    server.play(response)
    with capture_logs() as logs:
        assert "credit" not in await failure(run)
    assert "No credit" in next(log["said"] for log in logs if log["event"] == "upstream_failed")
