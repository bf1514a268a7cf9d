"""Whatever a server refuses, the chat goes on, and the model is told what is left out."""

import asyncio
import json

import pytest

import runwire
from runwire import File
from runwire.adapters import openai
from tests.client.adapters.conversation import answer, failure, said
from tests.client.adapters.formats.provider_rules import check_openai
from tests.client.adapters.model_server import CALLED, DONE, DROP, delta, event, fragment, says
from tests.support.sample_files import PDF, PNG, in_base64, png
from tests.support.stage import until

NOT_SHOWN = "[A file that is not shown"
EARLIER = "earlier messages of this conversation are left out"
TOO_LONG = 400, "This model's maximum context length is 4096 tokens."


def refusing(model, is_refused, refusal=(400, "Bad request"), text="Yes"):
    model.play(lambda request: refusal if is_refused(json.dumps(request["messages"])) else says(text))


def last_sent(model):
    return json.dumps(model.requests[-1]["messages"])


async def test_a_send_while_a_tool_runs_makes_a_request_that_mistral_takes(model, worker, start):
    @worker.tool
    async def wait() -> None:
        await asyncio.Event().wait()

    model.play([fragment(0, "a", "wait", "{}"), *CALLED], says("Yes"))
    run = await start(model.url)
    await run.send("one")
    await until(run, lambda state: state.calls)
    await said(run, "two")
    roles = [message["role"] for message in model.requests[1]["messages"]]
    assert roles == ["system", "user", "assistant", "tool", "assistant", "user"]
    check_openai(model.requests[1]["messages"][1:])


NO_VISION = {
    "400": (400, "Bad request"),
    "422": (422, {"detail": "Input should be a valid string"}),
    "llama.cpp": (500, "image input is not supported - hint: you may need to provide the mmproj"),
    "OpenRouter": (404, "No endpoints found that support image input"),
    "in the stream": [event(error={"message": "Not a multimodal model"}), DONE],
}


@pytest.mark.parametrize("refusal", NO_VISION.values(), ids=NO_VISION)
async def test_a_model_without_vision_is_told_of_the_image_and_not_sent_it_again(model, run, refusal):
    refusing(model, lambda sent: "image_url" in sent, refusal)
    assert await said(run, "Look", files=[File("image/png", PNG, name="dot.png")]) == "Yes"
    model.requests.clear()
    await said(run, "And now?")
    assert len(model.requests) == 1
    assert f"{NOT_SHOWN}: dot.png, image/png]" in last_sent(model)
    assert (await run.state()).messages[0].parts[1].data == PNG


async def test_a_failure_that_may_pass_hides_a_file_only_if_it_comes_again_and_not_for_good(model, run):
    refusing(model, lambda sent: "image_url" in sent, (500, "Internal Server Error"))
    assert "answered 500" in await failure(run, "Look", files=[File("image/png", PNG)])
    assert await said(run) == "Yes"
    model.play(says("Yes"))
    await said(run)
    assert "image_url" in last_sent(model)


QUIET = {
    "an error": [event(error="Internal error")],
    "a filter": [delta("content_filter"), DONE],
    "an empty answer": [delta("stop"), DONE],
    "a dropped stream": [DROP],
    "the token limit": [delta("length", reasoning="Hm"), DONE],
    "502": (502, "Bad gateway"),
}


@pytest.mark.parametrize("response", QUIET.values(), ids=QUIET)
async def test_a_failure_that_names_no_cause_and_comes_again_is_a_refusal_while_it_lasts(
    model, run, response
):
    refusing(model, lambda sent: len(sent) > 1500, response, "x" * 1000)
    await said(run)
    await said(run)
    with pytest.raises(runwire.TurnEnded):
        await said(run)
    for _ in range(2):
        assert (await answer(run)).parts == (runwire.Text("x" * 1000),)
    model.play(says("Yes"))
    await said(run)
    assert "left out" not in last_sent(model)


async def test_one_refusal_by_chance_leaves_nothing_out(model, run):
    model.play(says("Yes"), (400, "Bad request"), says("Yes"))
    await said(run, "I am Ann")
    await said(run, files=[File("image/png", PNG)])
    assert "I am Ann" in last_sent(model) and "image_url" in last_sent(model)


@pytest.mark.parametrize(
    "refusal", [(413, "No"), (400, "No"), (400, "Image and text are over max_model_len")]
)
async def test_a_new_image_is_not_lost_to_a_full_window(model, run, refusal):
    refusing(model, lambda sent: len(sent) > 5000, refusal)
    await run.append([runwire.NewMessage(role, "x" * 1000) for role in ("user", "assistant") * 3])
    await said(run, files=[File("image/png", PNG)])
    assert "image_url" in last_sent(model)


async def test_reasoning_that_the_server_needs_is_not_lost_to_another_refusal(model, worker, start):
    worker.tool(lambda: "x" * 8000, name="dump")

    def respond(request):
        calling = [message for message in request["messages"] if "tool_calls" in message]
        if not calling:
            return [
                delta(reasoning_content="Hm"),
                *(fragment(n, f"c{n}", "dump", "{}") for n in range(3)),
                *CALLED,
            ]
        if "reasoning_content" not in calling[0]:
            return 400, "The reasoning_content must be passed back"
        return (400, "No") if len(json.dumps(request)) > 16_000 else says("Yes")

    model.play(respond)
    assert await said(await start(model.url)) == "Yes"


async def test_a_value_over_the_whole_bound_is_shortened_and_the_chat_keeps_its_past(model, start):
    model.play(says("Yes"))
    run = await start(model.url, max_chars=5000)
    await run.append(
        [runwire.NewMessage(role, f"old {n}") for n in range(40) for role in ("user", "assistant")]
    )
    await said(run, files=[File("text/plain", b"line\n" * 2000, name="log")])
    await said(run)
    assert (
        "old 0" in last_sent(model) and "[File: log]" in last_sent(model) and EARLIER not in last_sent(model)
    )


@pytest.mark.parametrize(
    "bad", [File("image/png", png(padding=9000)), File("application/pdf", PDF)], ids=["large", "pdf"]
)
async def test_only_the_file_that_is_refused_stays_left_out(model, run, bad):
    refusing(model, lambda sent: in_base64(bad.data) in sent)
    await said(run, files=[File("image/png", PNG)])
    await said(run, files=[bad, File("image/png", png(2))])
    assert in_base64(png(2)) in last_sent(model)
    await said(run)
    assert (last_sent(model).count("data:image/png"), last_sent(model).count(NOT_SHOWN)) == (2, 1)


async def test_a_model_that_takes_one_image_sees_the_newest(model, run):
    refusing(model, lambda sent: sent.count("data:image") > 1, (400, "At most 1 image may be provided"))
    for width in 1, 2, 3:
        await said(run, files=[File("image/png", png(width))])
        assert in_base64(png(width)) in last_sent(model)


async def test_a_tools_image_is_shown_to_the_model_or_else_named_and_the_tool_runs_once(model, worker, start):
    drawn = []

    @worker.tool
    async def draw(call: runwire.Call) -> File:
        drawn.append(call.id)
        return File("image/png", PNG)

    model.play([fragment(0, "a", "draw", "{}"), *CALLED], (400, "No images"), says("Yes"))
    assert await said(await start(model.url)) == "Yes"
    check_openai(model.requests[1]["messages"][1:])
    assert model.requests[1]["messages"][-1]["content"][-1]["image_url"]["url"].endswith(in_base64(PNG))
    assert len(drawn) == 1 and NOT_SHOWN in last_sent(model)


OVERFLOWS = {
    "said": TOO_LONG,
    "unsaid": (400, "Bad request"),
    "413": (413, "Nope"),
    "over a limit a minute": (429, "Request too large for tiny on tokens per min"),
    "in the stream": [event(error={"message": "The context size has been exceeded."})],
}


@pytest.mark.parametrize("refusal", OVERFLOWS.values(), ids=OVERFLOWS)
async def test_a_chat_goes_on_past_the_models_window_with_its_latest_messages(model, run, refusal):
    refusing(model, lambda sent: len(sent) > 16_000, refusal, "x" * 5000)
    for number in range(8):
        await said(run, f"question {number}")
        assert (EARLIER in last_sent(model)) == (number >= 4)
        assert f"question {max(number - 2, 0)}" in last_sent(model)


async def test_a_history_that_leaves_no_room_to_think_and_answer_is_cut_too(model, run):
    def respond(request):
        read = len(json.dumps(request["messages"]))
        if read < 1800:
            return says("x" * 400)
        usage = {"prompt_tokens": read, "completion_tokens": 50}
        return [delta("length", reasoning="Hm"), event(usage=usage), DONE]

    model.play(respond)
    for _ in range(6):
        assert (await answer(run)).parts == (runwire.Text("x" * 400),)
    assert EARLIER in last_sent(model)


async def test_what_is_left_out_is_remembered_for_one_run_alone(model, run, client):
    refusing(model, lambda sent: len(sent) > 2500, TOO_LONG, "x" * 200)
    for _ in range(20):
        await said(run)
    assert len(model.requests) < 20 + 5
    await said(await client.create_run(agents=["model"]))
    assert EARLIER not in last_sent(model)


async def test_the_history_is_bounded_before_any_server_refuses_it(model, start):
    model.play(says("x" * 600))
    run = await start(model.url, max_chars=1000)
    for number in range(3):
        await said(run, f"question {number}")
    assert len(model.requests) == 3
    assert EARLIER in last_sent(model) and "question 0" not in last_sent(model)


async def test_so_it_is_by_default(model, run):
    model.play(says("Yes"))
    await run.append([runwire.NewMessage(role, "x" * 100_000) for role in ("user", "assistant") * 3])
    await said(run)
    assert 200_000 < len(last_sent(model)) < 400_000


def test_a_bad_bound_is_refused_at_once(model):
    with pytest.raises(runwire.RunwireError, match="max_chars"):
        openai.offer(runwire.Worker(), model.url, model="tiny", max_chars=0)


@pytest.mark.parametrize("where", ["text", "file", "result"])
async def test_one_huge_value_is_shortened_and_does_not_cost_the_chat_its_past(model, worker, start, where):
    huge = "x" * 100_000
    worker.tool(lambda: huge, name="dump")

    def respond(request):
        if len(json.dumps(request)) > 16_000:
            return TOO_LONG
        is_asked = request["messages"][-1]["content"] == "result"
        return [fragment(0, "a", "dump", "{}"), *CALLED] if is_asked else says("Yes")

    model.play(respond)
    run = await start(model.url)
    await said(run, "I am Ann")
    files = [File("text/plain", huge.encode())] if where == "file" else []
    await said(run, huge if where == "text" else where, files=files)
    assert where != "result" or "I am Ann" in last_sent(model)
    await said(run)
    assert "characters left out]" in last_sent(model) and "I am Ann" in last_sent(model)


async def test_a_message_that_a_filter_refuses_fails_alone(model, run):
    refusing(model, lambda sent: "forbidden" in sent, (400, "The prompt was filtered"))
    await said(run, "I am Ann")
    assert "answered 400" in await failure(run, "forbidden")
    assert await said(run) == "Yes"
    assert "I am Ann" in last_sent(model) and "could not be answered is left out" in last_sent(model)


async def test_reasoning_and_ids_that_another_model_wrote_are_left_out(model, run):
    model.play(
        [delta(reasoning_content="Hm"), fragment(0, "functions.double:0", "double", '{"n":1}'), *CALLED],
        says("2"),
    )
    await said(run, "I am Ann")
    refusing(model, lambda sent: "reasoning_content" in sent or "functions." in sent)
    assert await said(run) == "Yes"
    assert "I am Ann" in last_sent(model) and "tool_calls" in last_sent(model)


PASSING = [
    (401, "Too long a key"),
    (429, "Too many tokens, please wait"),
    (400, "tool_use_failed: Failed to call a function"),
    (503, "Try later"),
    (504, "The request took too long"),
    [event(error={"message": "Overloaded"})],
    [event(error="Error code: 429 - Too many tokens")],
    [delta(content="Half"), event(error={"message": "The context size has been exceeded."})],
]


@pytest.mark.parametrize("response", PASSING, ids=lambda response: str(response[-1])[:30])
async def test_any_other_failure_leaves_nothing_out(model, run, response):
    model.play(says("Yes"))
    await said(run, files=[File("image/png", PNG)])
    model.play(response)
    await failure(run)
    assert all("image_url" in json.dumps(request) for request in model.requests)


async def test_a_server_that_refuses_everything_is_asked_a_few_times_and_leaves_no_mark(model, run):
    await run.append([runwire.NewMessage(role, "x" * 100) for role in ("user", "assistant") * 100])
    model.play(says("Yes"), (400, "No such model"))
    await said(run)
    await failure(run)
    assert len(model.requests) < 10
    model.play(says("Yes"))
    await said(run)
    assert EARLIER not in last_sent(model)
