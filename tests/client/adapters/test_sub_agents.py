"""What an adapted agent is told about a person's message to a sub-agent."""

import asyncio
from importlib import import_module

import pytest

from tests.client.adapters.conversation import said
from tests.support.stage import until


@pytest.mark.parametrize("kind", ["ag_ui", "acp", "pydantic_ai", "langgraph"])
async def test_what_is_sent_to_a_child_mid_answer_is_context_in_the_next_turn(
    kind, worker, serve, client, tmp_path
):
    @worker.agent
    async def busy(turn):
        await asyncio.Event().wait()

    @worker.agent
    async def lead(turn):
        await turn.spawn("busy", "Work", name="kid", background=True)

    async with import_module(f"tests.interop.{kind}_agent").offered(worker, tmp_path / "gate"):
        await serve(worker)
        run = await client.create_run(agents=["lead", "helper"])
        await said(run, "Start", to="lead")
        held = await run.send("hold", to="helper", mode="queue")
        await until(run, lambda state: state.messages[-1].text == "Before. ")
        await run.send("Done yet?", to="kid")
        (tmp_path / "gate").touch()
        assert "".join(message.text for message in await held.result()) == "Before. After."
        seen = await said(run, "recall", to="helper", mode="queue")
    assert seen.startswith("I saw: ")
    assert seen.count("Sent to the sub-agent kid, which answers it: Done yet?") == 1
