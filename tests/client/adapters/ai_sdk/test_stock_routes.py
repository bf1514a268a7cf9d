"""Unchanged routes of the real AI SDK, on each version, as agents."""

import json

import pytest

from runwire import Data, File, Reasoning, Source, Text
from tests.client.adapters.ai_sdk.screens import question_of, run_on_screen, text_of
from tests.client.adapters.conversation import answer, failure, hold, results, said
from tests.interop.ai_sdk_route import PACKAGES
from tests.support.sample_files import PNG
from tests.support.stage import until

pytestmark = pytest.mark.needs("node")

SIGNED = {"mock": {"signature": "abc"}}


def model_writes(*parts):
    return json.dumps(parts)


def prose(kind, text, **at_end):
    start, delta, end = ({"type": f"{kind}-{stage}", "id": kind} for stage in ("start", "delta", "end"))
    return [start, delta | {"delta": text}, end | at_end]


def call(name, id, fields=None, **arguments):
    return {"type": "tool-call", "toolCallId": id, "toolName": name, "input": json.dumps(arguments)} | (
        fields or {}
    )


@pytest.mark.parametrize("package", PACKAGES)
async def test_each_kind_of_route_talks_and_runs_its_own_tools_and_a_screens(routes, run_on, package):
    for route in ("chat", "stream", "agent"):
        run = await run_on(routes.url(package, route))
        assert await said(run, "Hi") == "You said: Hi"
        assert await said(run, "weather") == "weather: Sunny in Oslo"

        sent = await run.send("locate weather")
        asked = await run_on_screen(run, "Bergen")
        assert (asked.name, asked.arguments) == ("locate", {"precise": True})
        assert await text_of(sent) == "locate: Bergen, weather: Sunny in Oslo"

        assert (await said(run, "recall")).startswith("I saw: Hi | You said: Hi | weather | weather: Sunny")
        assert (await routes.control("seen"))["ran"] == ["weather", "weather"]


@pytest.mark.parametrize("package", PACKAGES[2:])
async def test_a_call_runs_once_if_it_is_approved_and_never_if_it_is_denied(routes, run_on, package):
    for route in ("chat", "agent"):
        run = await run_on(routes.url(package, route))
        sent = await run.send("approve locate")
        question = await question_of(run)
        assert (question.call.arguments, question.rememberable) == ({"target": "production"}, False)
        await run_on_screen(run, "No signal", is_error=True)
        assert not (await routes.control("seen"))["ran"]
        await run.answer(question.id, True)
        assert sorted((await text_of(sent)).split(", ")) == [
            "deploy: Deployed to production",
            "locate: No signal",
        ]

        sent = await run.send("approve")
        await run.answer((await question_of(run)).id, False, note="Not today")
        assert await text_of(sent) == "deploy: The user denied this call. They said: Not today"

        await said(run)
        seen = await routes.control("seen")
        assert seen["ran"] == ["deploy"]
        assert seen["bodies"][0]["messages"][-1]["parts"][1]["approval"]["signature"]
        history = seen["bodies"][-1]["messages"]
        assert history[-2]["parts"][1]["state"] == "output-denied"
        assert await routes.control("check", messages=history) == {}


@pytest.mark.parametrize("package", PACKAGES)
async def test_a_stop_fires_the_signal_of_the_request_and_other_endings_become_the_turns(
    routes, run_on, package
):
    run = await run_on(routes.url(package))
    before = await routes.control("aborted")
    await hold(run)
    await run.stop()
    assert await routes.control("aborted") == before + 1

    half = prose("text", "Half")
    cut = await answer(run, model_writes(*half, {"type": "finish", "reason": "length"}))
    assert (cut.text, cut.status, (await run.state()).turns[-1].reason) == ("Half", "partial", "length")
    assert "filtered" in await failure(
        run, model_writes(*half, {"type": "finish", "reason": "content-filter"})
    )
    assert "It says: No credit" in await failure(
        run, model_writes(*half, {"type": "error", "error": "No credit"})
    )


@pytest.mark.parametrize("package", PACKAGES)
async def test_the_model_gets_back_all_that_it_wrote_in_a_history_that_every_version_takes(
    routes, run_on, package
):
    run = await run_on(routes.url(package))
    by_provider = {"providerExecuted": True, "dynamic": True}
    written = model_writes(
        *prose("reasoning", "Hmm.", providerMetadata=SIGNED),
        *prose("text", "Looking."),
        {"type": "source", "sourceType": "url", "id": "s", "url": "https://example.com", "title": "Page"},
        {"type": "source", "sourceType": "document", "id": "d", "mediaType": "text/plain", "title": "Notes"},
        call("weather", "w", {"providerMetadata": SIGNED}, city="Oslo"),
        call("weather", "bad"),
        call("lookUp", "l", word="a"),
        call("crash", "c", why="Broken"),
        *([call("search", "p", by_provider)] if "5" not in package else []),
        *(
            [{"type": "tool-result", "toolCallId": "p", "toolName": "search", "result": "Hit", **by_provider}]
            if "5" not in package
            else []
        ),
    )
    sent = await run.send(
        written, files=[File("image/png", PNG, name="a.png")], data=[Data("pick", [1])], annotations={"a": 1}
    )
    first, *_ = await sent.result()
    assert [type(part) for part in first.parts[:4]] == [Reasoning, Text, Source, Source]
    outcomes = {(name, is_error) for name, _, is_error in await results(run)} - {("search", False)}
    assert outcomes == {("weather", False), ("weather", True), ("lookUp", False), ("crash", True)}

    await said(run)
    seen = await routes.control("seen")
    prompt, own, _ = seen["bodies"][-1]["messages"]
    assert await routes.control("check", messages=[prompt, own]) == {}
    assert [part["type"] for part in prompt["parts"]] == ["file", "text", "data-pick"]
    assert prompt["metadata"] == {"a": 1}
    assert own["parts"][3:5] == [
        {"type": "source-url", "sourceId": "s", "url": "https://example.com", "title": "Page"},
        {"type": "source-document", "sourceId": "d", "mediaType": "text/plain", "title": "Notes"},
    ]
    # The SDK itself made the prompt of the first turn's second step.
    _, within_turn, next_turn = seen["prompts"]
    assert next_turn[:2] == within_turn[:2]
    assert next_turn[1]["content"][0] == {"type": "reasoning", "text": "Hmm.", "providerOptions": SIGNED}
    assert [part["toolCallId"] for part in next_turn[2]["content"]] == ["w", "bad", "l", "c"]


@pytest.mark.parametrize("package", PACKAGES)
async def test_arguments_and_preliminary_outputs_show_while_they_stream(routes, run_on, package):
    run = await run_on(routes.url(package))
    start = {"type": "tool-input-start", "id": "m", "toolName": "migrate"}
    delta = {"type": "tool-input-delta", "id": "m", "delta": '{"to'}
    sent = await run.send(model_writes(start, delta, {"type": "hold"}, call("migrate", "m", to="test")))
    await until(run, lambda state: [draft.text for draft in state.call_drafts] == ['{"to'])
    await routes.control("release")
    await until(run, lambda state: [call.progress for call in state.calls] == ["Half"])
    await routes.control("release")
    assert await text_of(sent) == "migrate: Migrated"


@pytest.mark.parametrize("package", PACKAGES)
async def test_what_a_route_writes_itself_reaches_the_run_and_comes_back(routes, run_on, package):
    run = await run_on(routes.url(package, "stream"))
    file = {"type": "file", "mediaType": "text/plain", "url": "data:text/plain;base64,SGk="}
    write = [
        {"type": "data-job", "id": "j", "data": "Begun"},
        {"type": "data-toast", "data": "One", "transient": True},
        {"type": "data-toast", "data": "Two", "transient": True},
        file,
        {"type": "data-job", "id": "j", "data": "Done"},
        {"type": "message-metadata", "messageMetadata": {"model": "m", "usage": {"in": 1}}},
        {"type": "message-metadata", "messageMetadata": {"usage": {"out": 2}}},
    ]
    written = await answer(run, metadata={"write": write})
    assert written.parts == (
        Data("job", "Done", "j"),
        Data("toast", "Two", "transient:toast"),
        File("text/plain", b"Hi"),
        Text("You said: Hi"),
    )
    assert written.annotations == {"model": "m", "usage": {"in": 1, "out": 2}}

    await said(run)
    own = (await routes.control("seen"))["bodies"][-1]["messages"][1]
    assert (own["parts"][1:-1], own["metadata"]) == ([write[4], file], written.annotations)


@pytest.mark.parametrize("package", PACKAGES[4:])
async def test_nobody_is_asked_about_a_call_that_the_route_decides_itself(routes, run_on, package):
    run = await run_on(routes.url(package))
    await said(run, model_writes(call("lookUp", "a", word="yes"), call("lookUp", "b", word="no")))
    assert sorted(await results(run)) == [
        ("lookUp", "Found", False),
        ("lookUp", "The call was denied. Policy", True),
    ]
