"""How an ACP prompt ends: cut, empty or failed, and with which token counts."""

import json

import pytest
from structlog.testing import capture_logs

from runwire import TurnEnded
from tests.client.adapters.acp.scripts import calls, error, place, play, says, stops, told
from tests.client.adapters.conversation import answer, failure
from tests.support.stage import until

THINKS = says("Hmm.", "agent_thought_chunk")
CUT = play(says("Half a"), reply=stops("max_tokens"))


async def test_max_tokens_keeps_a_partial_answer_that_its_session_can_go_on_with(run, heard):
    cut = await answer(run, CUT)
    (turn,) = (await run.state()).turns
    assert (cut.text, cut.status, turn.state, turn.reason) == ("Half a", "partial", "completed", "length")
    await answer(run, "Go on")
    first, second = heard("session/prompt")
    assert (place(second), told(second)) == (place(first), ["Go on"])


async def test_a_session_that_is_cut_twice_in_a_row_is_replaced(run, heard):
    for text in (CUT, CUT, "Go on"):
        await answer(run, text)
    first, second, third = map(place, heard("session/prompt"))
    assert first == second != third


@pytest.mark.parametrize("updates", [[], [THINKS]])
async def test_max_tokens_with_no_text_fails_for_length(run, updates):
    with pytest.raises(TurnEnded) as ended:
        await answer(run, play(*updates, reply=stops("max_tokens")))
    assert ended.value.reason == "length"


@pytest.mark.parametrize("updates", [[], [THINKS, says(" \n"), {"sessionUpdate": "plan", "entries": []}]])
async def test_a_prompt_that_ends_with_no_answer_fails(run, updates):
    assert "gave no answer" in await failure(run, play(*updates))


async def test_a_call_alone_is_an_answer(run):
    await (await run.send(play(calls()))).result()


@pytest.mark.parametrize(
    "script",
    [
        {"reply": error("Internal error", data={"details": "No credit"})},
        {"reply": {"error": "No credit"}},
        {"reply": stops("error", message="No credit")},
        {"reply": stops("end_turn", _meta={"error": "No credit"})},
        {"updates": [{"sessionUpdate": "notice", "severity": "error", "title": "No credit"}]},
        {"updates": [says("Half")], "lines": [json.dumps({"id": None, **error("No credit")})]},
        {"lines": ["Error: No credit"], "reply": None},
    ],
)
async def test_however_a_program_reports_an_error_its_words_reach_only_the_log(run, script):
    with capture_logs() as logs:
        assert "credit" not in await failure(run, play(**script))
    assert "No credit" in next(log["said"] for log in logs if log["event"] == "upstream_failed")


@pytest.mark.parametrize("options", [{"env": ["AGENT_KEY"]}])
async def test_a_key_that_the_program_quotes_is_not_logged(run, monkeypatch):
    monkeypatch.setenv("AGENT_KEY", "sk-0123456789")
    with capture_logs() as logs:
        await failure(run, play(reply=error("Bad key sk-0123456789")))
    assert [log["said"] for log in logs if log["event"] == "upstream_failed"] == ["Bad key [AGENT_KEY]"]


async def tokens(run):
    usage = (await run.state()).usage
    return usage.input_tokens, usage.output_tokens


@pytest.mark.parametrize(
    "usage",
    [
        {"inputTokens": 1000, "outputTokens": 50, "cachedReadTokens": 900, "thoughtTokens": 20},
        {"inputTokens": 3, "outputTokens": 50, "cachedReadTokens": 900, "cachedWriteTokens": 97},
        {"inputTokens": 900, "outputTokens": 30, "cachedReadTokens": 100, "thoughtTokens": 20},
        {"inputTokens": 1000, "outputTokens": 30, "cachedReadTokens": 10, "thoughtTokens": 20},
        {"inputTokens": 100, "outputTokens": 50, "cachedReadTokens": 900, "totalTokens": 150},
    ],
)
async def test_cached_and_thought_tokens_count_once_whether_or_not_the_program_included_them(run, usage):
    await answer(run, play(says("Hi"), reply=stops("end_turn", usage={"totalTokens": 1050} | usage)))
    assert await tokens(run) == (1000, 50)


async def test_a_sessions_running_total_adds_only_what_was_not_counted(run):
    def counts(input, output):
        return {"inputTokens": input, "outputTokens": output, "totalTokens": input + output}

    def total(*both):
        return {"sessionUpdate": "usage_update", "used": 1, "size": 9, "cumulativeUsage": counts(*both)}

    await answer(run, play(says("Hi"), total(4, 1), total(10, 2)))
    assert await tokens(run) == (10, 2)
    await answer(run, play(says("Hi"), total(30, 5), reply=stops("end_turn", usage=counts(15, 3))))
    assert await tokens(run) == (30, 5)


async def test_a_stopped_prompt_reports_the_counts_in_its_reply_or_else_its_running_total(run):
    await run.send("hold")
    await until(run, lambda state: state.messages[-1].text == "Half")
    await run.stop()
    await until(run, lambda state: state.usage.input_tokens)
    assert await tokens(run) == (5, 2)

    counts = {"inputTokens": 10, "outputTokens": 1, "totalTokens": 11}
    total = {"sessionUpdate": "usage_update", "used": 1, "size": 9, "cumulativeUsage": counts}
    await run.send(play(total, says("More"), hold=True))
    await until(run, lambda state: state.messages[-1].text == "More")
    await run.stop()
    await until(run, lambda state: state.usage.input_tokens > 5)
    assert await tokens(run) == (15, 3)
