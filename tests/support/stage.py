"""Several agents, and trees of them, whose turns the test plays by hand in any order."""

import asyncio
from collections import defaultdict

import pytest

import runwire
from tests.support.puppet import Played


class Stage:
    def __init__(self, worker, agents=("helper",)):
        self.started = []
        self._turns = defaultdict(asyncio.Queue)
        for name in agents:
            worker.agent(name=name)(self._play)

    async def _play(self, turn):
        self.started.append((turn.agent, turn.text))
        self._turns[turn.agent, turn.text].put_nowait(played := Played(turn))
        await played.released.wait()

    async def turn(self, text, agent="helper") -> Played:
        return await self._turns[agent, text].get()

    async def spawn(self, parent, text, **options):
        """A child of `parent`, and its turn."""
        return await parent.turn.spawn("helper", text, name=text, **options), await self.turn(text)


async def until(run, predicate):
    async with run.watch() as view:
        return await view.until(predicate)


async def refusal(awaitable) -> runwire.RunwireError:
    with pytest.raises(runwire.RunwireError) as raised:
        await awaitable
    return raised.value
