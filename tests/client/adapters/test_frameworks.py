"""What holds for a pydantic-ai agent and for a LangGraph graph alike."""

import pytest

import runwire
from runwire.adapters import langgraph, pydantic_ai
from tests.client.adapters.conversation import answering, hold, results, said
from tests.client.adapters.versions import pinned
from tests.docs.generated import ROOT
from tests.docs.playing import play
from tests.interop import langgraph_agent, pydantic_ai_agent


@pytest.fixture(params=[pydantic_ai_agent, langgraph_agent], ids=["pydantic-ai", "langgraph"])
async def run(request, worker, serve, client, tmp_path):
    async with request.param.offered(worker, tmp_path / "gate"):
        await serve(worker)
        yield await client.create_run(agents=["helper"])


async def test_the_model_reads_the_transcript_and_nothing_that_was_taken_back(run):
    await said(run, "one")
    await hold(run)
    two = await run.send("two")
    await two.result()
    assert await said(run, "recall") == "I saw: one | You said: one | hold | two | You said: two"
    await said(run, "three", replaces=two.id)
    await (await run.regenerate()).result()
    await hold(run)
    await run.stop()
    assert await said(run, "recall") == (
        "I saw: one | You said: one | hold | three | You said: three | hold | Before. "
    )


async def test_each_call_is_shown_once_and_an_approval_decides_it(run):
    assert await said(run, "tool") == "It is 3."
    for value, answer in [(True, "Deployed."), (False, "Not deployed.")]:
        (question,), text = await answering(run, "approve", value)
        assert (question.call.name, text) == ("deploy", answer)
    assert [(name, str(output), failed) for name, output, failed in await results(run)] == [
        ("add", "3", False),
        ("deploy", "done", False),
        ("deploy", "The user denied this call.", True),
    ]


async def test_a_silent_turn_answers_and_leaves_no_trace(run):
    assert await said(run, "title", silent=True) == "You said: title"
    with pytest.raises(runwire.TurnEnded) as ended:
        await said(run, "tool", silent=True)
    assert "silent turn can use no tools" in ended.value.error
    assert await said(run, "recall") == "I saw: "


@pytest.mark.parametrize("adapter", [pydantic_ai, langgraph], ids=["pydantic-ai", "langgraph"])
def test_offering_something_else_names_it(adapter, worker):
    with pytest.raises(TypeError, match="not str"):
        adapter.offer(worker, "gpt")


@pytest.mark.parametrize(
    ("name", "package", "answer"),
    [
        ("pydantic-ai", "pydantic-ai-slim", "the space default"),
        ("langgraph", "langgraph", "Visit 2 in default."),
    ],
)
async def test_the_how_to_runs_and_names_the_tested_version(name, package, answer, tmp_path):
    page = ROOT / f"docs/how-to/{name}.md"
    assert f"`{package}` {pinned(package)}" in page.read_text()
    assert answer in list((await play(page, tmp_path)).values())[-1]
