"""An AG-UI server as an agent, with the events of each response scripted."""

import pytest

from runwire import Data, File, Reasoning, Text, Usage
from runwire.adapters import ag_ui, upstream
from runwire_cli.harness.ports import reserve_port
from tests.client.adapters.ag_ui.scripts import HALF, WHOLE, calls, contents, failed, finished
from tests.client.adapters.conversation import answer, failure
from tests.client.adapters.model_server import DROP, HOLD, event
from tests.support.sample_files import PNG, in_base64
from tests.support.stage import until


async def test_reasoning_is_shown_and_goes_back_with_its_signature(server, run):
    thought = event(type="REASONING_MESSAGE_CHUNK", messageId="r", delta="Hmm.")
    signed = event(type="REASONING_ENCRYPTED_VALUE", subtype="message", entityId="r", encryptedValue="sig")
    server.play([thought, signed, *WHOLE], WHOLE)
    assert (await answer(run)).parts == (Reasoning("Hmm."), Text("Half"))
    await answer(run)
    back = server.requests[1]["messages"][1]
    assert (back["role"], back["content"], back["encryptedValue"]) == ("reasoning", "Hmm.", "sig")


async def test_files_are_sent_with_the_text(server, run):
    await answer(run, files=[File("image/png", PNG), File("application/pdf", url="https://a.test/b")])
    assert contents(server.requests[0])[0] == [
        {"type": "text", "text": "Hi"},
        {"type": "image", "source": {"type": "data", "value": in_base64(PNG), "mimeType": "image/png"}},
        {
            "type": "document",
            "source": {"type": "url", "value": "https://a.test/b", "mimeType": "application/pdf"},
        },
    ]


@pytest.mark.parametrize("input_tokens", [105, 5])
async def test_cached_tokens_count_once_whether_or_not_the_server_included_them(server, run, input_tokens):
    cached = {"cachedInputTokens": 90, "cacheWriteInputTokens": 10}
    server.play(
        [HALF, finished(usage=[{"model": "tiny", "inputTokens": input_tokens, "outputTokens": 2, **cached}])]
    )
    await answer(run)
    (turn,) = (await run.state()).turns
    assert (turn.usage.input_tokens, turn.usage.output_tokens, turn.model) == (105, 2, "tiny")


async def test_state_is_shown_and_carried_on_and_a_regenerate_takes_it_back_with_the_answer(server, run):
    patch = [{"op": "replace", "path": "/n", "value": 2}]
    snapshot, delta = event(type="STATE_SNAPSHOT", snapshot={"n": 1}), event(type="STATE_DELTA", delta=patch)
    server.play([snapshot, *WHOLE], [delta, delta, *WHOLE])
    assert (await answer(run, "One")).parts[0] == Data("ag-ui.state", {"n": 1})
    first, second, _ = (await answer(run, "Two")).parts
    assert (first, second) == (Data("ag-ui.state", {"n": 2}), Data("ag-ui.state-delta", patch))
    await (await run.regenerate()).result()
    await answer(run, "Three")
    assert [request["state"] for request in server.requests] == [{}, {"n": 1}, {"n": 1}, {"n": 2}]
    assert contents(server.requests[2]) == ["One", "Half", "Two"]
    assert len({request["threadId"] for request in server.requests}) == 4


async def test_a_sends_metadata_reaches_the_server_and_its_state_lasts(server, run):
    sent = {"state": {"n": 7}, "context": [{"description": "a", "value": "b"}], "forwardedProps": {"c": 1}}
    await answer(run, metadata=sent)
    await answer(run)
    assert {key: server.requests[0][key] for key in sent} == sent
    assert server.requests[1]["state"] == {"n": 7}


async def test_a_users_data_and_annotations_are_its_messages_metadata_and_new_data_is_context(server, run):
    await answer(run, data=[Data("selection", {"line": 3})], annotations={"page": "a"})
    await answer(run)
    first, second = server.requests
    assert (first["context"], second["context"]) == (
        [{"description": "selection", "value": '{"line":3}'}],
        [],
    )
    data = [{"name": "selection", "value": {"line": 3}}]
    assert second["messages"][0]["metadata"] == {"page": "a", "runwire": {"data": data}}


async def test_an_interrupt_that_is_not_about_a_call_is_a_question(server, run):
    interrupt = {"id": "i", "reason": "input", "message": "Where?", "responseSchema": {"enum": ["a", "b"]}}
    server.play([finished(outcome={"type": "interrupt", "interrupts": [interrupt]})], WHOLE)
    sent = await run.send("Hi")
    (question,) = (await until(run, lambda state: state.questions)).questions
    assert (question.prompt, question.choices, question.data) == ("Where?", ("a", "b"), interrupt)
    await run.answer(question.id, "b")
    assert (await sent.result())[-1].text == "Half"
    first, second = server.requests
    assert second["threadId"] == first["threadId"]
    assert second["resume"] == [{"interruptId": "i", "status": "resolved", "payload": "b"}]


async def test_a_stop_hangs_up_on_the_server(server, run):
    server.play([HALF, HOLD])
    await run.send("Hi")
    await until(run, lambda state: state.messages[-1].text == "Half")
    await run.stop()
    await server.hung_up.wait()


@pytest.mark.parametrize(
    ("response", "advice"),
    [
        ([HALF], "cut the answer off"),
        ([HALF, DROP], "cut the answer off"),
        ([HALF, b"data: <html>\n\n"], "not an AG-UI event"),
        (
            [HALF, event(type="RUN_ERROR", message="No memory")],
            "mid-answer. Send again, or look at the worker's log.",
        ),
        ((401, "No"), "Set AG_UI_API_KEY"),
        ((429, "No"), "Wait and send again"),
    ],
)
async def test_a_servers_failure_says_what_to_do(server, run, response, advice):
    server.play(response, WHOLE)
    assert advice in (error := await failure(run)) and "memory" not in error
    assert ((await run.state()).messages[-1].parts == (Text("Half"),)) == (HALF in response)
    assert (await answer(run)).text == "Half"


async def test_a_tool_call_that_never_ends_fails_the_turn(server, run, monkeypatch):
    monkeypatch.setattr(upstream, "MAX_CALLS_CHARS", 5000)
    piece = event(type="TOOL_CALL_CHUNK", toolCallId="c", toolCallName="pay", delta="1" * 1000)
    server.play([*[piece] * 10, HOLD])
    assert "too long" in await failure(run)


async def test_a_server_that_is_down_is_not_named(worker, serve, client):
    with reserve_port() as unheard:
        address = f"127.0.0.1:{unheard.getsockname()[1]}"
        ag_ui.offer(worker, f"http://me:secret@{address}/secret")
        await serve(worker)
        error = await failure(await client.create_run(agents=["assistant"]))
    assert error == "The AG-UI server does not answer. Start it, or check the URL."


@pytest.mark.parametrize("by", ["events", "snapshot"])
async def test_a_call_that_the_server_changes_is_approved_as_it_is_now(server, run, by):
    def paying(amount):
        return event(
            type="TOOL_CALL_CHUNK", toolCallId="c", toolCallName="pay", delta=f'{{"amount":{amount}}}'
        )

    call = {"id": "c", "type": "function", "function": {"name": "pay", "arguments": '{"amount":9000}'}}
    snapshot = event(
        type="MESSAGES_SNAPSHOT", messages=[{"id": "m", "role": "assistant", "toolCalls": [call]}]
    )
    asking = {"type": "interrupt", "interrupts": [{"id": "i", "reason": "tool_call", "toolCallId": "c"}]}
    server.play([paying(10), HALF, paying(9000) if by == "events" else snapshot, finished(outcome=asking)])
    await run.send("Pay")
    (question,) = (await until(run, lambda state: state.questions)).questions
    assert question.call.arguments == {"amount": 9000}


async def test_state_follows_forks_versions_and_deletions_and_no_thread_is_shared(server, run):
    async def state_given(run, text, **options):
        server.play([event(type="STATE_SNAPSHOT", snapshot={"after": text}), *WHOLE])
        await answer(run, text, id=text, **options)
        return server.requests[-1]["state"].get("after")

    await state_given(run, "a")
    await state_given(run, "b")
    assert await state_given(await run.fork(), "forked") == "b"
    assert await state_given(run, "edited", replaces="b") == "a"
    await run.select_version("b")
    assert await state_given(run, "c") == "b"
    await run.delete_message("b")
    assert await state_given(run, "d") == "a"
    assert len({request["threadId"] for request in server.requests}) == len(server.requests)


async def test_the_counts_of_a_response_that_fails_the_turn_are_reported(server, run):
    usage = [{"inputTokens": 5, "outputTokens": 2}]
    server.play([HALF, failed("Oh", usage=usage)], [calls("look"), failed("Oh", usage=usage)])
    await failure(run)
    await failure(run)
    assert (await run.state()).usage == Usage(5 * len(server.requests), 2 * len(server.requests))
