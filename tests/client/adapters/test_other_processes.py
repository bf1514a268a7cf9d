"""What holds for an ACP program and for an AG-UI server alike."""

import pytest

from tests.client.adapters.conversation import answer
from tests.interop import acp_agent, ag_ui_agent


@pytest.mark.parametrize("agent", [acp_agent, ag_ui_agent], ids=["acp", "ag-ui"])
async def test_the_agent_knows_the_history_and_not_what_an_edit_removed(
    agent, worker, serve, client, tmp_path
):
    async with agent.offered(worker, tmp_path / "gate"):
        await serve(worker)
        run = await client.create_run(agents=["helper"])
        await answer(run)
        await (wrong := await run.send("Wrong")).result()
        assert (await answer(run, "recall", replaces=wrong.id)).text == "I saw: Hi | You said: Hi"
