"""An AI SDK route as an agent, with the chunks of each response scripted."""

import pytest

import runwire
from runwire import Data, File, NewMessage, Reasoning, Text, ToolCall, ToolResult
from runwire.adapters.ai_sdk import answer as ui_answer
from tests.client.adapters.ai_sdk.screens import question_of, run_on_screen, text_of
from tests.client.adapters.conversation import answer, failure, results, said
from tests.client.adapters.model_server import DONE, DROP, HOLD, event

STEP = event(type="start-step")
FINISH = event(type="finish")
SIGNED = {"p": {"signature": "abc"}}


def begins(text, id="t", kind="text"):
    return event(type=f"{kind}-start", id=id) + goes_on(text, id, kind)


def goes_on(text, id="t", kind="text"):
    return event(type=f"{kind}-delta", id=id, delta=text)


def ends(id="t", kind="text", **fields):
    return event(type=f"{kind}-end", id=id, **fields)


def says(text):
    return begins(text) + ends()


def calls(id="c", input=None, **fields):
    return event(type="tool-input-available", toolCallId=id, toolName="pay", input=input or {}, **fields)


def asks(id="c", **fields):
    return event(type="tool-approval-request", toolCallId=id, approvalId="a", **fields)


def returns(output, id="c", **fields):
    return event(type="tool-output-available", toolCallId=id, output=output, **fields)


WHOLE = [says("Done"), DONE]


@pytest.fixture
async def run(model, run_on):
    model.play(WHOLE)
    return await run_on(model.url)


def last_parts(model, index=-1):
    return model.requests[-1]["messages"][index]["parts"]


async def test_a_sends_metadata_is_in_the_body_and_cannot_name_another_chat_or_history(model, run):
    forged = dict.fromkeys(["id", "messages", "message", "messageId", "trigger"], "forged")
    await answer(run, id="u1", metadata={"model": "large", **forged})
    (body,) = model.requests
    assert body.pop("id") != "forged"
    prompt = {"id": "u1", "role": "user", "parts": [{"type": "text", "text": "Hi"}]}
    assert body == {"model": "large", "messages": [prompt], "trigger": "submit-message"}


async def test_usage_in_the_last_metadata_is_counted_once(model, run):
    usage = {"inputTokens": 3, "outputTokens": 1, "totalTokens": 4}
    counted = [{"totalUsage": usage, "usage": {"inputTokens": 1}}, {"usage": usage}, usage]
    for metadata in [*counted, {"usage": {"inputTokens": "many"}}, {"usage": 7}, [usage]]:
        chunks = [event(type=kind, messageMetadata=metadata) for kind in ("message-metadata", "finish")]
        model.play([says("Done"), *chunks])
        assert await said(run) == "Done"
    total = (await run.state()).usage
    assert (total.input_tokens, total.output_tokens) == (9, 3)


async def test_a_screens_files_reach_the_route_at_once_as_they_do_in_later_turns(model, run):
    model.play([STEP, calls(), says("Wait"), DONE], WHOLE)
    sent = await run.send("Hi")
    await run_on_screen(run, "", files=[File("image/png", b"png")])
    await sent.result()
    at_once = last_parts(model)
    await answer(run)
    assert at_once[2]["type"] == "file" and at_once[:3] == last_parts(model, -2)[:3]


async def test_a_silent_turn_whose_route_only_calls_fails_with_the_cause(model, run):
    model.play([calls(), DONE])
    assert "gave no answer" in await failure(run, silent=True)


async def test_the_chats_id_lasts_and_is_no_other_runs(model, run, client, broker):
    agents = (await run.state()).agents
    await answer(run)
    await answer(run)
    await answer(run, silent=True)
    async with runwire.connect(broker.url, space="other") as other:
        await answer(await other.create_run(id=run.id, agents=agents))
    await run.delete()
    await answer(await client.create_run(id=run.id, agents=agents))
    first, *ids = [request["id"] for request in model.requests]
    assert first == ids[0] and len(set(ids)) == 4


@pytest.mark.needs("node")
async def test_a_history_that_the_route_did_not_write_is_valid_and_has_no_private_link(model, run, routes):
    call = ToolCall("gone", {"a": 1}, "p")
    denied = ToolResult("gone", "p", "No", is_error=True, denied=True)
    link = File("image/png", url="http://intranet.corp/a.png", name="a.png")
    await run.append([NewMessage("assistant", [Text("Hello"), link, call]), NewMessage("tool", [denied])])
    await run.add_context("A note")
    await answer(run, "", files=[link, File("image/png", url="https://example.com/b.png")])
    messages = model.requests[0]["messages"]
    assert await routes.control("check", messages=messages) == {}
    assert "intranet" not in str(messages) and "https://example.com/b.png" in str(messages)
    assert messages[0]["parts"][-1]["state"] == "output-error"


async def test_a_history_is_bounded_and_a_refused_one_is_sent_again_with_less(model, run_on):
    model.play(WHOLE)
    run = await run_on(model.url, max_chars=2500)
    for letter in "abc":
        await answer(run, letter * 1000)
    assert "aaa" not in str(model.requests[-1]) and "bbb" in str(model.requests[-1])
    too_long = event(type="error", errorText="The context window is full")
    model.play(lambda request: [too_long] if "ccc" in str(request) else WHOLE)
    assert await said(run) == "Done"

    model.requests.clear()
    model.play([event(type="tool-input-start", toolCallId="c", toolName="pay"), too_long])
    await failure(run, "d" * 1000)
    assert len(model.requests) == 1


async def test_a_response_ends_at_done_or_with_its_body_after_a_finish(model, run):
    model.play([says("One"), FINISH, event(type="data-late", data=1), event(type="later-kind"), DONE, HOLD])
    assert (await answer(run)).parts == (Text("One"), Data("late", 1))
    model.play([says("One"), FINISH])
    assert await said(run) == "One"
    for response, cause in [
        ([says("One"), FINISH, STEP], "cut the answer off"),
        ([says("One"), FINISH, DROP], "cut the answer off"),
        ([says("One"), event(type="tool-input-start", toolCallId="c", toolName="pay"), DONE], "cut the"),
        ([says("One"), event(type="abort"), DONE], "aborted"),
        ([begins("Hmm", kind="reasoning"), says(" "), DONE], "gave no answer"),
    ]:
        model.play(response)
        assert cause in await failure(run)


async def test_a_reset_takes_back_the_last_step_alone(model, run):
    reset = event(type="reset-step")
    first = [STEP, event(type="data-a", data=1), says("Kept. ")]
    model.play([*first, STEP, begins("Wrong"), event(type="data-b", data=2), reset, *WHOLE])
    assert (await answer(run)).parts == (Data("a", 1), Text("Kept. Done"))
    model.play([STEP, calls(), reset, *WHOLE])
    assert await said(run) == "Done"
    assert "took this call back" in (await results(run))[0][1]


async def test_merged_streams_keep_their_texts_apart_and_their_reasoning_whole(model, run):
    model.play(
        [
            begins("Hm", kind="reasoning"),
            event(type="data-a", id="x", data=1),
            event(type="data-b", id="x", data=2),
            goes_on("m.", kind="reasoning"),
            begins("One ", "a"),
            begins("Three", "b"),
            b'data: {"type":"text-delta","id":"a","delta":"\\ud83d"}\n\n',
            b'data: {"type":"text-delta","id":"a","delta":"\\ude00 two. "}\n\n',
            ends("b"),
            ends("a"),
            ends(kind="reasoning", providerMetadata=SIGNED),
            event(type="custom", kind="p.compaction", providerMetadata=SIGNED),
            DONE,
        ]
    )
    assert await said(run) == "One 😀 two. Three"
    await answer(run)
    assert last_parts(model, 1)[1:] == [
        {"type": "reasoning", "text": "Hmm.", "state": "done", "providerMetadata": SIGNED},
        {"type": "data-a", "id": "x", "data": 1},
        {"type": "data-b", "id": "x", "data": 2},
        {"type": "text", "text": "One 😀 two. Three", "state": "done"},
        {"type": "custom", "kind": "p.compaction", "providerMetadata": SIGNED},
    ]


async def test_an_approval_goes_back_in_the_answer_as_use_chat_would_hold_it(model, run):
    thinks = begins("Hmm.", kind="reasoning") + ends(kind="reasoning", providerMetadata=SIGNED)
    start = event(type="start", messageId="m1", messageMetadata={"a": 1, "large": "x" * 5000})
    asking = asks(signature="s", reason="Costly")
    model.play([start, STEP, thinks, calls(input={"n": 1}), asking, DONE], [returns("Paid"), *WHOLE])
    sent = await run.send("Hi")
    question = await question_of(run)
    assert question.data == {"requestReason": "Costly"}
    await run.answer(question.id, True)
    first, last = await sent.result()
    assert (first.parts[0], last.annotations) == (Reasoning("Hmm."), {"a": 1})
    assert model.requests[1]["messageId"] == model.requests[1]["messages"][-1]["id"] == "m1"
    approval = {"id": "a", "signature": "s", "requestReason": "Costly", "approved": True}
    assert last_parts(model)[1:] == [
        {"type": "reasoning", "text": "Hmm.", "state": "done", "providerMetadata": SIGNED},
        {"type": "tool-pay", "toolCallId": "c", "input": {"n": 1}, "state": "approval-responded"}
        | {"approval": approval},
    ]


async def test_no_person_or_screen_gets_a_call_that_is_decided_begun_cut_or_cannot_be_shown(model, run):
    decided = event(type="tool-approval-response", approvalId="a", approved=False, reason="Policy")
    for response, result in [
        (
            [calls(), asks(isAutomatic=True), decided, event(type="tool-output-denied", toolCallId="c")],
            "Policy",
        ),
        ([calls(), returns("Half", preliminary=True)], "no result"),
        ([calls(providerExecuted=True)], "no result"),
        ([says("Half"), calls(), asks(), event(type="finish", finishReason="length")], "was not run"),
        ([calls(input={"n": 10**30}), asks()], "was not run"),
    ]:
        model.play([*response, DONE], WHOLE)
        await said(run)
        assert result in (await results(run))[-1][1]


async def test_an_approved_call_that_gets_no_output_is_not_approved_to_the_route_again(model, run):
    model.play([calls(), asks(), DONE], [calls("next"), DONE], WHOLE)
    sent = await run.send("Hi")
    await run.answer((await question_of(run)).id, True)
    await run_on_screen(run, 1)
    await sent.result()
    assert [part["state"] for part in last_parts(model)] == ["output-error", "output-available"]


async def test_a_providers_call_stays_open_while_a_screen_runs_another(model, run):
    model.play([calls("p", providerExecuted=True), calls(), DONE], [returns("Late", "p"), *WHOLE])
    sent = await run.send("Hi")
    await run_on_screen(run, {"ok": True})
    assert await text_of(sent) == "Done"
    assert [part["state"] for part in last_parts(model)] == ["input-available", "output-available"]
    assert [output for _, output, _ in await results(run)] == [{"ok": True}, "Late"]


async def test_a_call_that_the_route_changes_is_approved_as_it_is_now(model, run):
    model.play([calls(input={"n": 1}), asks(), calls(input={"n": 9}), asks(), DONE])
    await run.send("Hi")
    assert (await question_of(run)).call.arguments == {"n": 9}


async def test_a_silent_turn_shows_no_call_of_the_routes(model, run):
    model.play([calls(), returns(1), *WHOLE])
    assert await said(run, silent=True) == "Done"


async def test_an_answer_that_never_ends_fails_the_turn(model, run, monkeypatch):
    monkeypatch.setattr(ui_answer, "MAX_BYTES", 10_000)
    model.play([STEP * 20, HOLD])
    assert "too long" in await failure(run)


async def test_a_tool_that_runs_on_beside_later_steps_is_noted_in_them_and_is_no_screens(model, run):
    running = [{"type": "tool-result", "toolCallId": id, "toolName": "pay"} for id in ("late", "lost")]
    first = [STEP, calls("late"), calls("lost"), event(type="finish-step", runningToolResults=running)]
    second = [STEP, returns(1, "late"), calls(), event(type="finish-step", lateToolCallIds=["late"])]
    model.play([*first, *second, DONE], WHOLE)
    sent = await run.send("Hi")
    await run_on_screen(run, 2)
    await sent.result()
    assert [part for part in last_parts(model) if part["type"] == "step-start"] == [
        {"type": "step-start", "runningToolResults": running},
        {"type": "step-start", "lateToolCallIds": ["late"]},
    ]
    assert [is_error for *_, is_error in await results(run)] == [False, True, False]
