"""An agent whose turns the test plays by hand, through a real worker."""

import asyncio

import pytest


class Played:
    """A turn in a test's hands. It lasts until `finish` or until the worker cancels it."""

    def __init__(self, turn):
        self.turn, self.write = turn, turn.write
        self.released, self.cancelled = asyncio.Event(), asyncio.Event()

    async def finish(self, text=""):
        if text:
            await self.write(text)
        self.released.set()


class Puppet:
    def __init__(self, worker):
        self._turns = asyncio.Queue()
        worker.agent(name="helper")(self._play)

    async def _play(self, turn):
        self._turns.put_nowait(played := Played(turn))
        try:
            await played.released.wait()
        except asyncio.CancelledError:
            played.cancelled.set()
            raise

    async def turn(self, text=None) -> Played:
        """The next turn to start, or the next one that answers `text`."""
        while True:
            played = await self._turns.get()
            if text in (None, played.turn.text):
                return played

    async def answer(self, sent, text):
        await (await self.turn()).finish(text)
        await sent.result()


def texts(state):
    return [message.text for message in state.messages]


def idle(state):
    return state.activity == "idle"


def says(text):
    return lambda state: state and texts(state)[-1:] == [text]


@pytest.fixture
async def puppet(worker, serve):
    puppet = Puppet(worker)
    await serve(worker)
    return puppet
