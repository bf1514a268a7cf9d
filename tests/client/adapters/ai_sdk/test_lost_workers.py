"""The how-to's commands, and a turn whose worker is replaced while a route's calls wait or run."""

import json
import shlex

import pytest

from runwire import TurnEnded
from tests.cli.conftest import cli, start  # noqa: F401
from tests.client.adapters.ai_sdk.screens import question_of, run_on_screen, screens_call, text_of
from tests.client.adapters.conversation import results
from tests.client.adapters.test_caller_token import HOW_TO, SECRET
from tests.support.processes import WorkerProcess
from tests.support.stage import until

pytestmark = pytest.mark.needs("node")

SERVE, SEND, SERVE_WITH_TOKEN = (
    shlex.split(line)[1:] for line in HOW_TO.splitlines() if line.startswith("runwire ")
)


def calls(name, **arguments):
    return {"type": "tool-call", "toolCallId": name, "toolName": name, "input": json.dumps(arguments)}


@pytest.mark.settings(lease_s=2)
async def test_a_turn_that_waits_outlives_its_workers_and_a_call_that_has_started_is_not_run_again(
    routes,
    broker,
    client,
    cli,  # noqa: F811
):
    def worker(command):
        _, flag, _, *flags = command
        return WorkerProcess(
            f"{flag}={routes.url()}", broker.url, *flags, env={"CALLER_TOKEN_SECRET": SECRET}
        )

    run = client.run("chat-1")
    trailing = [{"type": "text-start", "id": "t"}, {"type": "text-delta", "id": "t", "delta": "Wait. "}]
    written = [calls("deploy", target="a"), calls("locate", precise=True), *trailing]
    async with worker(SERVE) as drained:
        assert (await (await cli(*SEND)).ends())[:2] == (0, "You said: Hello\n")
        sent = await run.send(json.dumps(written))
        question = await question_of(run)
        await screens_call(run)
        assert await drained.terminate() == 0
    await run_on_screen(run, "Bergen")
    await run.answer(question.id, True)

    async with worker([*SERVE_WITH_TOKEN, "--name=helper"]) as killed:
        text = await text_of(sent)
        assert text.startswith("Wait. ") and text.count("Wait.") == 1
        assert "deploy: Deployed to a" in text and "locate: Bergen" in text

        other = await client.create_run(agents=["helper"])
        waiting = await other.send("approve")
        unanswered = await question_of(other)
        sent = await run.send(json.dumps([calls("migrate", to="production")]))
        await run.answer((await question_of(run)).id, True)
        await until(run, lambda state: [call.progress for call in state.calls] == ["Half"])
        await killed.kill()

    await other.answer(unanswered.id, False)
    async with worker(SERVE):
        with pytest.raises(TurnEnded) as ended:
            await sent.result()
        assert await text_of(waiting) == "deploy: The user denied this call."
    assert ended.value.reason == "worker_lost"
    assert "may or may not" in (await results(run))[-1][1]
    assert (await routes.control("seen"))["ran"] == ["deploy", "migrate"]
