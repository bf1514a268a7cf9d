"""An answer that was cut, or failed, never passes for a finished one."""

import json

import pytest
from structlog.testing import capture_logs

import runwire
from tests.client.adapters.conversation import answer, failure, results
from tests.client.adapters.model_server import CALLED, DONE, delta, event, fragment

HALF = delta(content="Half")
WORDS = "The GPU fell off the bus"


@pytest.mark.parametrize("ending", [["length"], ["MAX_TOKENS"], ["model_length"], ["length", "stop"]])
async def test_an_answer_at_the_token_limit_is_partial(model, run, ending):
    model.play([HALF, *map(delta, ending), DONE])
    assert (await answer(run)).status == "partial"
    (turn,) = (await run.state()).turns
    assert (turn.state, turn.reason) == ("completed", "length")


@pytest.mark.parametrize("thought", [delta(reasoning="Hm"), delta(content="<think>Hm"), delta()])
async def test_the_token_limit_before_any_text_fails_the_turn(model, run, thought):
    model.play([thought, delta("length"), DONE])
    with pytest.raises(runwire.TurnEnded) as ended:
        await answer(run)
    assert (ended.value.state, ended.value.reason) == ("failed", "length")


@pytest.mark.parametrize(
    "reason",
    ["error", "abort", "insufficient_system_resource", "SAFETY", "content_filter: PROHIBITED_CONTENT"],
)
async def test_a_finish_reason_of_failure_fails_the_turn_and_runs_no_call(model, run, reason):
    model.play([fragment(0, "a", "double", '{"n":1}'), delta(reason, content="Half"), DONE])
    with capture_logs() as logs:
        await failure(run)
    assert reason in str(logs)
    kept = (await run.state()).messages[-1]
    assert (kept.text, kept.status, await results(run)) == ("Half", "partial", [])


async def test_a_routers_stop_does_not_hide_the_models_own_reason(model, run):
    model.play(
        [HALF, event(choices=[{"finish_reason": "stop", "native_finish_reason": "max_output_tokens"}])]
    )
    assert (await answer(run)).status == "partial"


async def test_the_word_null_is_no_finish_reason(model, run):
    model.play([delta("null", content="Half")])
    assert "cut the answer off" in await failure(run)


async def test_a_model_that_is_cut_within_its_calls_again_is_not_asked_for_ever(model, run):
    model.play([fragment(0, "a", "double", '{"n":1}'), fragment(1, "b", "double", '{"n":'), delta("length")])
    assert "Ask for less" in await failure(run)
    assert [failed for _, _, failed in await results(run)] == [False, True]


async def test_the_log_has_neither_a_quoted_request_nor_a_key_from_the_url(model, start):
    model.play((422, {"detail": [{"msg": f"{WORDS} at ?key=url-secret", "input": "my diary"}]}))
    with capture_logs() as logs:
        await failure(await start(f"{model.url}?key=url-secret"))
    assert WORDS in str(logs) and "diary" not in str(logs) and "url-secret" not in str(logs)


EMPTY = {
    "only DONE": [DONE],
    "only a role": [delta("stop", role="assistant"), DONE],
    "blank": [delta("stop", content="\n"), DONE],
    "only reasoning": [delta("stop", reasoning="Hm"), DONE],
    "only tags": [delta("stop", content="Hm</think>"), DONE],
    "calls that never came": CALLED,
}


@pytest.mark.parametrize("stream", EMPTY.values(), ids=EMPTY)
async def test_a_stream_with_no_answer_in_it_fails(model, run, stream):
    model.play(stream)
    assert "gave no answer" in await failure(run)


ERRORS = {
    "a string": event(error=WORDS),
    "with its cause nested": event(error={"message": "Provider error", "metadata": {"raw": WORDS}}),
    "in the choice": event(choices=[{"finish_reason": "error", "error": {"message": WORDS}}]),
    "beside the reason": event(choices=[{"finish_reason": "error", "native_finish_reason": WORDS}]),
    "at the top": event(object="error", message=WORDS, code=500),
    "by its type": event(type="error", code=WORDS),
    "beside usage": event(object="error", errorMessage=WORDS, usage={}),
    "a detail": event(detail=WORDS),
    "a status": event(choices=None, base_resp={"status_code": 1008, "status_msg": WORDS}),
    "an event of its own": f"event: error\ndata: {WORDS}\n\n".encode(),
    "a field of its own": f"error: {json.dumps({'message': WORDS})}\n\n".encode(),
    "plain data": f"data: {WORDS}\n\n".encode(),
    "bare JSON": json.dumps({"error": {"message": WORDS}}, indent=1).encode() + b"\n",
    "a page": f"<html>{WORDS}</html>\n".encode(),
}


@pytest.mark.parametrize("error", ERRORS.values(), ids=ERRORS)
async def test_however_an_error_comes_the_turn_fails_and_its_words_reach_only_the_log(model, run, error):
    for stream in [error], [HALF, error, delta("stop") if b"<html>" not in error else DONE]:
        model.play(stream)
        with capture_logs() as logs:
            assert WORDS not in await failure(run)
        assert WORDS in str(logs)
