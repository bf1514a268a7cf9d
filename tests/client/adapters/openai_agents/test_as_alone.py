"""Under runwire, the model is sent what it is sent alone, and a run shows who said what."""

import agents
import pytest

import runwire
from runwire.adapters.openai_agents import offer
from tests.client.adapters.conversation import answer, results, said
from tests.client.adapters.openai_agents.scripts import call
from tests.client.adapters.versions import pinned
from tests.docs.generated import ROOT
from tests.docs.playing import play
from tests.support.sample_files import PNG, in_base64


@agents.function_tool
def add(a: int, b: int) -> dict:
    return {"sum": a + b}


@agents.function_tool
def chart():
    image = agents.ToolOutputImage(image_url=f"data:image/png;base64,{in_base64(PNG)}", detail="low")
    return [agents.ToolOutputText(text="A chart:"), image, agents.ToolOutputText(text="That is all.")]


@agents.function_tool
def broken() -> str:
    raise ValueError("no luck")


def triage(api):
    billing = api.agent("Billing", instructions="Do bills.", tools=[add, chart])
    return api.agent("Triage", instructions="Sort.", tools=[add, broken], handoffs=[agents.handoff(billing)])


async def test_the_model_is_sent_the_same_as_alone_over_turns_with_tools_and_a_hand_off(api, model, start):
    texts = ["Add", "My bill", "Draw it", "Thanks"]
    script = [
        api.reply("Let me see.", calls=[call("add", a=1, b=2), call("broken")], reasoning="Two calls"),
        api.reply("It is 3.", reasoning="Done"),
        api.reply(calls=[call("transfer_to_billing")], reasoning="Not mine"),
        api.reply("Billing here."),
        api.reply(calls=[call("chart"), call("add", "call_again", a=3, b=4)]),
        api.reply("Drawn."),
        api.reply("Bye."),
    ]
    api.play(*script)
    agent, items = triage(api), []
    for text in texts:
        result = agents.Runner.run_streamed(agent, [*items, {"role": "user", "content": text}])
        async for _ in result.stream_events():
            pass
        agent, items = result.last_agent, result.to_input_list()
    alone, model.requests = model.requests, []

    api.play(*script)
    run = await start(triage(api))
    for text in texts:
        await said(run, text)
    for_billing = {"stream_options": {"include_usage": True}} if api.field == "messages" else {}
    assert model.requests == [request | for_billing for request in alone]
    state = await run.state()
    assert [
        (m.annotations["speaker"], m.text) for m in state.messages if m.role == "assistant" and m.text
    ] == [
        *[("Triage", "Let me see."), ("Triage", "It is 3.")],
        *[("Billing", "Billing here."), ("Billing", "Drawn."), ("Billing", "Bye.")],
    ]
    assert {name for name, _, is_error in await results(run) if is_error} == {"broken"}
    assert ("transfer_to_billing", '{"assistant": "Billing"}', False) in await results(run)
    assert (state.usage.input_tokens, state.usage.output_tokens) == (70, 21)


async def test_an_edit_takes_back_a_hand_off(chat, model, start):
    chat.play(chat.reply(calls=[call("transfer_to_billing")]), "Hello.")
    run = await start(triage(chat))
    sent = await run.send("My bill")
    await sent.result()
    assert (await answer(run, "Hi", replaces=sent.id)).annotations == {"speaker": "Triage"}
    assert model.requests[-1]["messages"][0]["content"] == "Sort."


async def test_per_turn_gives_a_context_hooks_and_a_filter(chat, start):
    seen = []

    class Hooks(agents.RunHooks):
        async def on_tool_end(self, context, agent, tool, result):
            seen.append((context.context, result))

    def only_last_two(data):
        return agents.run_config.ModelInputData(data.model_data.input[-2:], "Filtered.")

    config = {"call_model_input_filter": only_last_two}
    chat.play(chat.reply(calls=[call("add", a=1, b=2)]), "Three.")
    run = await start(
        triage(chat), per_turn=lambda turn: {"context": turn.space, "hooks": Hooks(), "run_config": config}
    )
    await said(run, "Sum")
    assert seen == [("default", {"sum": 3})]
    assert "Filtered." in chat.sent and "Sum" not in chat.sent


async def test_a_silent_turn_answers_and_leaves_no_trace(chat, start):
    chat.play("A title", chat.reply(calls=[call("add", a=1, b=2)]))
    run = await start(chat.agent(tools=[add]))
    assert await said(run, "Name it", silent=True) == "A title"
    with pytest.raises(runwire.TurnEnded, match="no tools"):
        await said(run, "Add", silent=True)
    assert not (await run.state()).messages


def test_offering_something_else_names_it(worker):
    with pytest.raises(TypeError, match="not str"):
        offer(worker, "gpt")


async def test_the_how_to_runs_and_names_the_tested_version(responses, model, tmp_path, monkeypatch):
    responses.play(
        responses.reply(calls=[call("transfer_to_billing")]),
        responses.reply(calls=[call("balance")]),
        "It is 12.",
    )
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    monkeypatch.setenv("OPENAI_BASE_URL", model.url)
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    page = ROOT / "docs/how-to/openai-agents.md"
    assert f"`openai-agents` {pinned('openai-agents')}" in page.read_text()
    assert "It is 12." in list((await play(page, tmp_path)).values())[-1]
    assert "default owes 12" in responses.sent
