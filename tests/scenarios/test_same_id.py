"""The same id in another space, or made again after a delete, is another run."""

import re
from contextlib import asynccontextmanager

import pytest

from runwire.agents.resources import Resources


async def test_a_resource_is_told_which_run_it_is_for_and_serves_no_other(client, worker, serve, monkeypatch):
    monkeypatch.setattr(Resources, "cool_down", lambda *_: None)  # that word from the broker may be lost
    opened = []

    @asynccontextmanager
    async def open_it(run):
        opened.append(run)
        yield run.key

    @worker.agent(resource=open_it)
    async def helper(turn):
        yield f"{turn.resource} {turn.run_info.key}"

    async def keys_in(space):
        run = await client.space(space).create_run("chat-1", agents=["helper"], metadata={"of": space})
        await run.warm()
        answers = [(await (await run.send("Hi")).result())[0].text for _ in range(2)]
        await run.delete()
        return set(" ".join(answers).split())

    await serve(worker)
    spaces = ["ann", "../Ann", "ann"]
    keys = [await keys_in(space) for space in spaces]
    assert [(run.space, run.id, run.metadata) for run in opened] == [(s, "chat-1", {"of": s}) for s in spaces]
    assert keys == [{run.key} for run in opened] and len(set.union(*keys)) == 3
    assert all(re.fullmatch("[0-9a-f]{32}", run.key) for run in opened)


@pytest.mark.parametrize("made_again", [False, True])
async def test_a_deleted_runs_late_usage_is_counted_to_no_other(client, run, puppet, made_again):
    await run.send("Hi")
    turn = (await puppet.turn()).turn
    await (run.delete() if made_again else run.stop())
    await client.create_run(run.id, agents=["helper"])
    await turn.add_usage(input_tokens=5)
    assert (await run.state()).usage.input_tokens == (0 if made_again else 5)
