"""Each ready tab of the demo does what the welcome says of it."""

import asyncio

import pytest

import runwire
from runwire_cli.demo import agent_texts, scripted_agents
from runwire_cli.demo.invitation import NOTES, open_tabs
from runwire_cli.demo.story import answers


@pytest.fixture
def slow_agents_may_speak():
    return asyncio.Event()


@pytest.fixture
async def tab(client, serve, monkeypatch, slow_agents_may_speak):
    """`await tab(id, predicate)` is that tab's state, once the predicate holds."""

    async def pause(seconds):
        if seconds in (0.3, 1):  # the pace of the narrator, and of the tree's leaves
            await slow_agents_may_speak.wait()

    async def tab(id, predicate=lambda state: state.activity == "idle"):
        async with client.workspace("console").tab(id).watch() as view:
            return await view.until(predicate)

    monkeypatch.setattr(scripted_agents, "pause", pause)
    await serve(scripted_agents.worker)
    await open_tabs(client)
    return tab


def parts(state, type):
    return [part for message in state.messages for part in message.parts if isinstance(part, type)]


async def test_the_welcome_has_a_title_reasoning_and_usage_and_names_every_other_tab(tab, client):
    state = await tab("welcome")
    assert (state.title, answers(state)) == ("Start here", [agent_texts.WELCOME])
    assert parts(state, runwire.Reasoning)
    assert state.usage.output_tokens > 100
    for run in await client.list_runs():
        assert run.parent or run.id == "welcome" or f"| {run.title} |" in agent_texts.WELCOME


async def test_the_slow_answer_can_be_steered(tab, client, slow_agents_may_speak):
    await tab("slow", answers)
    await client.run("slow").send("Faster", mode="steer")
    slow_agents_may_speak.set()
    assert answers(await tab("slow"))[1].startswith('You steered me: "Faster"')


@pytest.mark.parametrize(
    ("approved", "said"), [(True, "Version 2.4 is on staging."), (False, "I have deployed nothing.")]
)
async def test_a_round_of_tools_leads_to_a_question_and_an_approval(tab, client, approved, said):
    state = await tab("tools", lambda state: state.questions)
    assert [result.is_error for result in parts(state, runwire.ToolResult)] == [False, False, True]
    await client.run("tools").answer(state.questions[0].id, "staging")
    state = await tab("tools", lambda state: state.questions)
    await client.run("tools").answer(state.questions[0].id, approved)
    assert answers(await tab("tools"))[-1] == said


async def test_the_tree_has_grandchildren_and_its_background_child_wakes_the_root_once(
    tab, client, slow_agents_may_speak
):
    state = await tab("trip", lambda state: len(state.children) == 3)
    async with client.run(state.children[1].run_id).watch() as scout:
        await scout.until(lambda state: state.children)
    slow_agents_may_speak.set()
    state = await tab("trip", lambda state: state.activity == "idle" and "coat" in state.messages[-1].text)
    assert "90 euros" in answers(state)[0]
    assert len(state.children) == 3
    await (await client.run("trip").send("And again")).result()


async def test_a_file_goes_in_and_a_file_data_and_a_source_come_out(tab):
    state = await tab("files")
    assert [file.name for file in parts(state, runwire.File)] == ["notes.txt", "sizes.txt"]
    assert parts(state, runwire.Data)[0].value == {"notes.txt": len(NOTES.data)}
    assert parts(state, runwire.Source)


async def test_the_failure_is_mended_by_a_regenerate(tab, client):
    assert "Regenerate" in (await tab("failure")).turns[0].error
    await client.run("failure").regenerate()
    assert answers(await tab("failure")) == ["The answer, after some thought, is **42**."]


async def test_the_council_answers_in_order_or_one_by_name(tab, client):
    await tab("council")
    await client.run("council").send("@sceptic Why not?")
    assert answers(await tab("council")) == [*agent_texts.OPINIONS.values(), agent_texts.OPINIONS["sceptic"]]
