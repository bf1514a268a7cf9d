"""A program that refuses a prompt breaks no chat for good, and a bound ends no session."""

import json

import pytest

from runwire import File, NewMessage
from tests.client.adapters.acp.scripts import calls, error, place, play, says, stops, told
from tests.client.adapters.conversation import answer, failure, results
from tests.support.sample_files import PNG

TOO_LONG = error("Internal error", data={"details": "Prompt is too long"})
BOUNDED = pytest.mark.parametrize("options", [{"max_chars": 3000}])


@pytest.fixture
def refuse(tmp_path):
    """Have the program play a script whenever a session has an image, "forbidden", or over `max_chars`."""
    return lambda **script: (tmp_path / "model.json").write_text(json.dumps(script))


async def fill(run, count=8):
    await run.append([NewMessage(role, "x" * 1000) for _ in range(count) for role in ("user", "assistant")])


@BOUNDED
async def test_a_recap_is_bounded_and_says_so(run, heard):
    await fill(run)
    await answer(run)
    note, *recap = told(heard("session/prompt")[0])
    assert "left out" in note
    assert recap == ["x" * 1000] * 2 + ["Hi"]


@BOUNDED
async def test_a_session_lasts_while_the_bound_slides_past_all_that_it_has_seen(run, heard):
    many_calls = play(*(calls(toolCallId=str(number)) for number in range(20)))
    for text in ("One", "long 5000", "Two", many_calls, "long 5000", "Three"):
        await answer(run, text)
    prompts = heard("session/prompt")
    assert len(set(map(place, prompts))) == 1
    assert told(prompts[-1]) == ["Three"]


@BOUNDED
async def test_a_session_is_replaced_when_a_message_from_before_the_bound_is_deleted(run, heard):
    await answer(run, "Secret", id="secret")
    await answer(run, "long 5000")
    await answer(run, "Two")
    await run.delete_message("secret")
    await answer(run, "Three")
    *_, before, after = map(place, heard("session/prompt"))
    assert before != after


@BOUNDED
async def test_a_huge_message_is_shortened_also_where_a_session_is_warm(run, heard):
    await answer(run)
    await answer(run, "x" * 10_000)
    assert len(told(heard("session/prompt")[-1])[-1]) <= 3000


@pytest.mark.parametrize(
    "script",
    [
        {"reply": TOO_LONG},
        {"updates": [says("Prompt is too long")], "reply": TOO_LONG},
        {"reply": stops("max_tokens")},
    ],
)
async def test_a_session_that_fills_up_gives_way_to_one_with_less(run, heard, refuse, script):
    refuse(max_chars=6000, **script)
    for _ in range(10):
        assert (await answer(run, "x" * 1000)).text == "Half"
    prompts = heard("session/prompt")
    assert any("left out" in told(prompt)[0] for prompt in prompts)
    assert len(set(map(place, prompts))) < 8


async def test_a_file_that_is_refused_becomes_a_note(run, heard, refuse):
    refuse(reply=error("Invalid params", -32602))
    await answer(run, files=[File("image/png", PNG, name="dot.png")])
    await answer(run, "Next")
    *_, without, last = heard("session/prompt")
    assert "not shown: dot.png" in str(without)
    assert place(last) == place(without)


@pytest.mark.parametrize(
    "script",
    [
        {},
        {"reply": error("Internal error")},
        {"reply": None},
        {"updates": [says("No.")], "reply": stops("refusal")},
    ],
    ids=["empty", "unexplained", "crash", "refusal"],
)
async def test_a_message_that_fails_with_no_cause_does_not_fail_the_next(run, heard, refuse, script):
    refuse(**script)
    await answer(run, "One")
    await failure(run, "forbidden")
    assert (await answer(run, "Next")).text == "Half"
    one, _, note, _ = told(heard("session/prompt")[-1])[:4]
    assert (one, "left out" in note) == ("One", True)


async def test_a_prompt_that_ran_a_tool_is_not_repeated_and_a_later_one_has_less(run, refuse):
    await fill(run, 4)
    refuse(max_chars=7000, updates=[calls()], reply=TOO_LONG)
    await failure(run)
    assert len(await results(run)) == 1
    assert (await answer(run)).text == "Half"


async def test_a_program_that_dies_in_mid_answer_is_not_prompted_again(run, heard):
    await answer(run)
    await failure(run, "die")
    assert len(heard("session/prompt")) == 2


@pytest.mark.parametrize("code", [-32000, -32003, -32004])
async def test_a_failure_that_no_history_causes_is_not_repeated(run, heard, code):
    await answer(run)
    await failure(run, play(reply=error("No", code)))
    assert len(heard("session/prompt")) == 2
