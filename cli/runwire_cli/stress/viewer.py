"""A viewer process: it watches every conversation and status feed, and judges all that it shows."""

import asyncio
import math
from collections import defaultdict
from contextlib import AsyncExitStack

import runwire
from runwire_cli.stress.child import Child
from runwire_cli.stress.figures import bucket
from runwire_cli.stress.marks import marks_in, now_us
from runwire_cli.stress.plan import EDIT

POLL_S = 0.1


class Screen:
    """One view of one run."""

    def __init__(self, child: Child, run: runwire.Run) -> None:
        self.child, self.judge, self.run = child, child.judge, run
        self.generation = 0
        self.started: dict[str, float] = {}
        self.shown: dict[str, runwire.Message] = {}

    async def follow(self, view: runwire.View[runwire.RunState]) -> None:
        async for step in view.steps():
            for event in step.events:
                self.see(event)
            self.draw(view.state)

    def see(self, event: runwire.Event) -> None:
        match event:
            case runwire.Resynced(state):
                self.generation = state.generation
            case runwire.ExchangeStarted(generation) | runwire.RunStopped(generation):
                self.generation = generation
            case runwire.TextAppended(_, text):
                self.arrive(text)
            case runwire.MessageAdded(message) if message.role == "assistant":
                self.arrive(message.text)
            case runwire.PendingAdded(entry):
                self.judge.arrival(self.run.id, self.generation, entry.text)

    def arrive(self, text: str) -> None:
        self.judge.arrival(self.run.id, self.generation, text)
        now = now_us()
        self.child.latencies_ms.update(bucket((now - mark.written_us) / 1000) for mark in marks_in(text))

    def draw(self, state: runwire.RunState) -> None:
        self.judge.state(state)
        for turn in state.turns:
            first = self.started.setdefault(turn.id, turn.started_at)
            self.judge.age(state.id, turn.started_at, first, first)
        for message in state.messages:
            if message.id == EDIT and EDIT not in self.shown:
                self.shown.clear()
            if self.shown.get(message.id) != message:
                self.shown[message.id] = message
                self.judge.answer(state.id, message)

    async def audit(self, view: runwire.View[runwire.RunState]) -> None:
        """Nothing here prompts the view: it must notice by itself what it has missed."""
        while (snapshot := await self.run.state()).position != view.state.position:
            await asyncio.sleep(POLL_S)
        self.judge.view(view.state, snapshot)
        self.draw(view.state)
        self.judge.shown(self.run.id, self.shown.values(), await self.run.history(limit=1000))
        self.child.counts.update({"gaps noticed": view.stats.gaps, "resyncs": view.stats.resyncs})


async def main(child: Child) -> None:
    setup = child.setup
    ended: defaultdict[str, asyncio.Event] = defaultdict(asyncio.Event)

    async def watch(address: str) -> None:
        space, id = address.split()
        screen = Screen(child, client.space(space).run(id))
        async with screen.run.watch() as view, asyncio.TaskGroup() as tasks:
            following = tasks.create_task(screen.follow(view))
            await ended[address].wait()
            await screen.audit(view)
            following.cancel()
        del ended[address]

    async def end(address: str) -> None:
        ended[address].set()

    async def look_idle(address: str) -> None:
        space, id = address.split()
        feed = feeds[space]

        def working() -> bool:
            rows = [row for row in feed.state.runs if row.id.partition("~")[0] == id]
            return any(row.activity != "idle" or row.live_below for row in rows)

        while working():
            await asyncio.sleep(POLL_S)

    async def look_cut_off(_: str) -> None:
        while any(feed.live for feed in feeds.values()):
            await asyncio.sleep(POLL_S)

    async with runwire.connect(setup.url, timeout_s=math.inf) as client, AsyncExitStack() as stack:
        feeds = {
            name: await stack.enter_async_context(client.space(name).watch_runs()) for name in setup.spaces
        }
        await child.obey(setup.url, watch=watch, end=end, look_idle=look_idle, look_cut_off=look_cut_off)


if __name__ == "__main__":
    asyncio.run(main(Child()))
