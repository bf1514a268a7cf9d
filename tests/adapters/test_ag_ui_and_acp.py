import pytest

import runwire
from runwire.adapters import acp, ag_ui
from tests.adapters.model_server import DROP, event
from tests.adapters.test_openai import answer, failure, model  # noqa: F401
from tests.interop import acp_agent, ag_ui_agent


@pytest.mark.parametrize("kind", [acp_agent, ag_ui_agent], ids=["acp", "ag-ui"])
async def test_the_agent_knows_the_history_and_not_what_an_edit_removed(
    kind, worker, serve, client, tmp_path
):
    async with kind.offered(worker, tmp_path / "gate"):
        await serve(worker)
        run = await client.create_run(agents=["helper"])
        await answer(run)
        await (wrong := await run.send("Wrong")).result()
        (recalled,) = await (await run.send("recall", replaces=wrong.id)).result()
    assert recalled.text == "I saw: Hi | You said: Hi"


HALF = event(type="TEXT_MESSAGE_CHUNK", messageId="m", delta="Half")


@pytest.mark.parametrize(
    ("response", "advice"),
    [
        ([HALF, DROP], "cut the answer off"),
        ([HALF, b"data: <html>\n\n"], "not an AG-UI event"),
        ((401, "No"), "Set AG_UI_API_KEY"),
        ((429, "No"), "Wait and send again"),
    ],
)
async def test_a_servers_failure_says_what_to_do(model, worker, serve, client, response, advice):  # noqa: F811
    model.play(response, [HALF, event(type="RUN_FINISHED", threadId="t", runId="r")])
    ag_ui.offer(worker, model.url)
    await serve(worker)
    run = await client.create_run(agents=["assistant"])
    assert advice in await failure(run)
    assert ((await run.state()).messages[-1].parts == (runwire.Text("Half"),)) == (HALF in response)
    assert (await answer(run)).text == "Half"


async def test_a_program_that_exits_fails_the_turn_with_its_status(worker, serve, client):
    acp.offer(worker, "sh -c 'exit 3'")
    await serve(worker)
    assert "exited with status 3" in await failure(await client.create_run(agents=["assistant"]))
