"""The ways in which servers that imitate OpenAI differ from it, and from each other."""

import json
import re

import pytest

import runwire
from tests.client.adapters.conversation import answer, results, said
from tests.client.adapters.model_server import CALLED, DONE, DROP, HOLD, KEY, delta, event, fragment, says
from tests.support.sample_files import PNG, in_base64
from tests.support.stage import until

TEXT = "é\u2028\x85🙂"
WHOLE = {"message": {"role": "assistant", "content": TEXT}, "finish_reason": "stop"}
STREAMS = {
    "no choices": [event(choices=[]), event(), event(choices=None), *says(TEXT)],
    "null content": [delta(role="assistant", content=None), event(choices=[{"delta": None}]), *says(TEXT)],
    "no DONE": [delta("stop", content=TEXT)],
    "no finish reason": [delta(content=TEXT), DONE],
    "dropped after its finish reason": [delta("stop", content=TEXT), DROP],
    "held open after DONE": [*says(TEXT), HOLD],
    "comments and CRLF": [b": ping\r\n\r\n", *(piece.replace(b"\n", b"\r\n") for piece in says(TEXT))],
    "a byte at a time": [bytes([byte]) for byte in b"".join(says(TEXT))],
    "a refusal": [delta("stop", refusal=TEXT)],
    "typed blocks": [
        delta(content=[{"type": "text", "text": TEXT[:1]}, {"type": "reference", "reference_ids": [1]}]),
        delta("stop", content=[TEXT[1:]]),
    ],
    "a byte order mark": [b"\xef\xbb\xbf", *says(TEXT)],
    "keep-alives": [b"event: ping\ndata: 12:00\n\n", b"data: null\n\n", b"data: : hi\n\n", *says(TEXT)],
    "odd usage": [event(usage={"prompt_tokens": 3.0, "completion_tokens": -1}), *says(TEXT)],
    "a status of success": [event(base_resp={"status_code": 0}), *says(TEXT)],
    "an empty delta beside the message": [event(choices=[WHOLE | {"delta": {}}])],
    "no last newline": [delta(content=TEXT), DONE.strip()],
    "not streamed": [json.dumps({"choices": [WHOLE]}, indent=1).encode()],
    "whole again at the end": [delta(content=TEXT), event(choices=[WHOLE]), DONE],
}


@pytest.mark.parametrize("stream", STREAMS.values(), ids=STREAMS)
async def test_a_quirky_stream_gives_the_whole_answer(model, run, stream):
    model.play(stream)
    assert (await answer(run)).text == TEXT


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
async def test_reasoning_and_signatures_go_back_with_their_calls(model, run, field):
    signature = {"google": {"thought_signature": "abc"}}
    call = fragment(0, "a", "double", '{"n":1}', extra_content=signature)
    model.play([delta(**{field: "Hm."}), call, *CALLED], [delta(**{field: "So."}), *says("2")])
    assert (await answer(run)).parts == (runwire.Reasoning("So."), runwire.Text("2"))
    sent = model.requests[1]["messages"][2]
    assert (sent[field], sent["tool_calls"][0]["extra_content"]) == ("Hm.", signature)


ROUNDS = {
    "interleaved": [
        fragment(0, "a", "double", '{"n"'),
        fragment(1, "b", "double", '{"n":'),
        fragment(0, arguments=":1}"),
        fragment(1, arguments="2}"),
    ],
    "id and name repeated": [
        fragment(index, id, "double", text)
        for index, id, text in [(0, "a", '{"n":'), (0, "a", "1}"), (1, "b", '{"n":'), (1, "b", "2}")]
    ],
    "all at index 0": [
        fragment(0, "a", "double", '{"n":1}'),
        fragment(0, "b", "double", '{"n":'),
        fragment(0, "", arguments="2}"),
    ],
    "one id for both": [fragment(0, "a", "double", '{"n":1}'), fragment(1, "a", "double", '{"n":2}')],
    "no ids, and objects": [fragment(0, None, "double", {"n": 1}), fragment(1, None, "double", {"n": 2})],
    "no indexes": [
        fragment(None, "a", "double", '{"n":'),
        fragment(None, "b", "double", '{"n":'),
        fragment(None, "a", arguments="1}"),
        fragment(None, "b", arguments="2}"),
    ],
    "no ids and one index": [fragment(0, "", "double", f'{{"n":{n}}}') for n in (1, 2)],
    "one id and one index": [fragment(0, "a", "double", f'{{"n":{n}}}') for n in (1, 2)],
    "a new id for each fragment": [
        fragment(n, f"{n}{at}", None if at else "double", text)
        for n in (1, 2)
        for at, text in enumerate(['{"n":', f"{n}}}"])
    ],
    "a new index for each fragment": [
        fragment(0, "a", "double"),
        fragment(1, arguments='{"n":1}'),
        fragment(2, "b", "double", '{"n"'),
        fragment(3, "b", arguments=":2}"),
    ],
    "the name in pieces, or last": [
        fragment(0, "a", "dou"),
        fragment(0, None, "ble", '{"n":1}'),
        fragment(1, 7, None, '{"n":2}'),
        fragment(1, None, "double"),
    ],
    "all the arguments so far each time": [
        fragment(n, None, "double", f'{{"n":{n}}}'[:end]) for n in (1, 2) for end in (2, 5, 7)
    ],
    "a placeholder first or last": [
        fragment(0, "a", "double", "{}"),
        fragment(0, "a", "double", '{"n":1}'),
        fragment(1, "b", "double", '{"n":2}'),
        fragment(1, arguments="{}"),
    ],
    "whole again at the end": [
        fragment(0, "a", "double", '{"n":'),
        fragment(0, arguments="1}"),
        fragment(0, arguments='{"n": 1}'),
        fragment(1, "b", "double", '{"n":2}'),
        fragment(2, "b", "double", '{"n":2}'),
    ],
    "the name again at the end": [
        fragment(n, None, "double", text) for n in (1, 2) for text in (f'{{"n":{n}}}', "")
    ],
    "whole again, with the name and other spaces": [
        fragment(0, id, name, text)
        for id, n in (("a", 1), (None, 2))
        for name, text in (("double", '{"n":'), (None, f"{n}}}"), ("double", f'{{"n": {n}}}'))
    ],
    "a placeholder and no ids": [
        fragment(n, None, "double", text) for n in (1, 2) for text in ("{}", f'{{"n":{n}}}')
    ],
    "the bare name under an id of its own": [
        fragment(0, "a", "double", ""),
        fragment(0, "b", "double", '{"n":1}'),
        fragment(1, "c", "double", '{"n":2}'),
        fragment(1, "d", "double", ""),
        fragment(2, extra_content={"signature": "s"}),
    ],
    "the old function_call": [
        delta(function_call={"name": "double", "arguments": f'{{"n":{n}}}'}) for n in (1, 2)
    ],
}


@pytest.mark.parametrize("fragments", ROUNDS.values(), ids=ROUNDS)
async def test_each_call_of_two_like_rounds_is_paired_with_its_own_result(model, run, fragments):
    model.play([*fragments, *CALLED], [*fragments, delta("stop")], says("Done"))
    assert (await answer(run)).text == "Done"
    messages = model.requests[2]["messages"]
    results = {m["tool_call_id"]: m["content"] for m in messages if m["role"] == "tool"}
    calls = [call for m in messages for call in m.get("tool_calls", ())]
    pairs = [(json.loads(call["function"]["arguments"])["n"], results[call["id"]]) for call in calls]
    assert pairs == [(1, "2"), (2, "4")] * 2
    assert len(results) == 4


def answers(request):
    return [message for message in request["messages"] if message["role"] == "assistant"]


async def test_every_answer_has_reasoning_content_once_one_has(model, run):
    thinking = delta(reasoning_content="So.")
    model.play([delta(content="Half"), HOLD], [thinking, *says("Two")], says("Three"))
    await run.send("one")
    await until(run, lambda state: state.messages[-1].text == "Half")
    await said(run, "two", mode="interrupt")
    await said(run, "three")
    assert [(m["content"], m["reasoning_content"]) for m in answers(model.requests[-1])] == [
        ("Half", ""),
        ("Two", "So."),
    ]


async def test_empty_reasoning_content_goes_back_too(model, run):
    model.play([delta(reasoning_content=""), fragment(0, "a", "double", '{"n":1}'), *CALLED], says("2"))
    await said(run)
    assert answers(model.requests[-1])[0]["reasoning_content"] == ""


async def test_a_server_that_refuses_blank_text_beside_calls_gets_null(model, run):
    def respond(request):
        if not answers(request):
            return [fragment(0, "a", "double", '{"n":1}'), *CALLED]
        is_blank = answers(request)[0]["content"] == ""
        return (400, "messages: text content blocks must be non-empty") if is_blank else says("2")

    model.play(respond)
    assert [await said(run), await said(run), len(model.requests)] == ["2", "2", 4]


async def test_each_array_in_a_tools_schema_has_items(model, worker, start):
    @worker.tool
    def plot(rows: list[list], at: tuple[int, int], type: list | None = None) -> None: ...

    model.play(says("Hello"))
    await said(await start(model.url))
    schema = json.dumps(model.requests[0]["tools"])
    assert schema.count('"array"') == schema.count('"items": {') == 4


async def test_reasoning_details_go_back_joined_with_the_id_of_their_call(model, run):
    block = {"type": "reasoning.text", "format": "f", "index": 0}
    sealed = {"type": "reasoning.encrypted", "data": "opaque", "id": "tool_1", "index": 0}
    fragments = [block | {"text": "Let "}, block | {"text": "me."}, block | {"signature": "s"}, sealed]
    details = [delta(reasoning_details=[one]) for one in fragments]
    model.play(
        [*details, fragment(0, "tool_1", "double", '{"n":1}'), *CALLED],
        [delta(content="2"), delta("stop", reasoning_details=[sealed])],
        says("Yes"),
    )
    first, *_ = await (await run.send("Hi")).result()
    assert first.parts[0] == runwire.Reasoning("Let me.")
    await said(run)
    calling, last = answers(model.requests[-1])
    assert calling["reasoning_details"] == [block | {"text": "Let me.", "signature": "s"}, sealed]
    assert (calling["tool_calls"][0]["id"], last["reasoning_details"]) == ("tool_1", [sealed])


async def test_kimis_ids_go_back_as_they_came_and_a_repeated_one_keeps_their_form(model, run):
    calling = [fragment(0, "functions.double:0", "double", '{"n":1}'), *CALLED]
    model.play(calling, calling, says("Done"))
    await said(run)
    messages = model.requests[-1]["messages"]
    ids = ["functions.double:0", "functions.double:1"]
    assert [message["tool_calls"][0]["id"] for message in answers(model.requests[-1])] == ids
    assert [message["tool_call_id"] for message in messages if message["role"] == "tool"] == ids


THINKING = {"type": "thinking", "thinking": [{"type": "text", "text": "notes"}]}


@pytest.mark.parametrize(
    ("contents", "sent_back"),
    [
        (["<think>notes</think>Four"], "<think>notes</think>Four"),
        (["no", "tes</think>", "Four"], "<think>notes</think>Four"),
        ([[THINKING], "Four"], [THINKING, {"type": "text", "text": "Four"}]),
    ],
    ids=["tags", "only the closing tag", "blocks"],
)
async def test_reasoning_in_the_content_is_shown_apart_and_goes_back_only_with_calls(
    model, run, contents, sent_back
):
    written = [delta(content=content) for content in contents]
    model.play([*written, fragment(0, "a", "double", '{"n":2}'), *CALLED], [*written, delta("stop")])
    assert (await answer(run)).parts == (runwire.Reasoning("notes"), runwire.Text("Four"))
    await said(run)
    assert [message["content"] for message in answers(model.requests[-1])] == [sent_back, "Four"]


async def test_an_image_that_the_model_makes_is_a_file(model, run):
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{in_base64(PNG)}"}}
    model.play([delta("stop", images=[image])])
    assert (await answer(run)).parts == (runwire.File("image/png", PNG),)


@pytest.mark.parametrize(
    ("refusal", "requests"),
    [((422, {"detail": [{"loc": ["body", "stream_options"]}]}), 3), ((400, "Unknown field"), 4)],
)
async def test_a_server_that_refuses_stream_options_is_asked_without(model, run, refusal, requests):
    model.play(lambda request: refusal if "stream_options" in request else says("Hello"))
    assert [await said(run), await said(run)] == ["Hello"] * 2
    assert len(model.requests) == requests


async def test_another_refusal_does_not_stop_the_counting_of_tokens(model, run):
    model.play((400, "No"), says("Hello"))
    await said(run)
    await said(run)
    assert "stream_options" in model.requests[-1]


@pytest.mark.parametrize("path", ["", "/", "/chat/completions"])
async def test_the_query_of_the_url_is_kept_and_azure_gets_its_header(model, start, path):
    model.play(says("Hello"))
    await said(await start(f"{model.url}{path}?api-version=2024-10-21"))
    assert model.heads[0].startswith("POST /v1/chat/completions?api-version=2024-10-21 ")
    assert f"api-key: {KEY}" in model.heads[0]


async def test_a_tool_is_offered_under_a_name_that_providers_take_and_runs_under_its_own(
    model, worker, start
):
    names = ["files.read", "files_read", "3d", "x" * 70]
    for name in names:
        worker.tool(lambda name=name: name, name=name)

    def strict(request):
        offered = [tool["function"]["name"] for tool in request["tools"]]
        if not all(re.fullmatch(r"[A-Za-z_][\w-]{0,63}", name) for name in set(offered)):
            return 400, "Invalid 'tools[0].function.name'"
        if calling := answers(request):
            return says(str([call["function"]["name"] for call in calling[0]["tool_calls"]] == offered))
        return [*(fragment(n, f"c{n}", name, "null") for n, name in enumerate(offered)), *CALLED]

    model.play(strict)
    run = await start(model.url)
    assert (await answer(run)).text == "True"
    assert await results(run) == [(name, name, False) for name in names]


async def test_arguments_show_as_the_model_writes_them(model, run):
    model.play([fragment(0, "a", "double", '{"n"'), fragment(0, arguments=":"), HOLD])
    await run.send("Hi")
    state = await until(run, lambda state: [draft.text for draft in state.call_drafts] == ['{"n":'])
    assert state.call_drafts[0].name == "double"
