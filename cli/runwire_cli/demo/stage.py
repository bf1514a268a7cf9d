"""What a story is, and what it is given to play with."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass

import runwire
from runwire_broker.testing import serving
from runwire_cli.harness.faulty_broker import FaultyBroker
from runwire_protocol import wire
from runwire_protocol.topics import run_topic

DEADLINE_S = 40.0
"""A broken promise often shows as a wait that never ends."""


@dataclass(frozen=True)
class Story:
    title: str
    play: Callable[["Stage"], Awaitable[None]]


class Network:
    """Loses the broadcasts of chosen runs, on their way out of the broker."""

    def __init__(self, broker: FaultyBroker) -> None:
        self.url = broker.url
        self._rules: dict[bytes, Callable[[runwire.Step], bool]] = {}
        broker.tamper = self._tamper

    def lose(self, run: runwire.Run, rule: Callable[[runwire.Step], bool]) -> None:
        """Drop each step of `run` for which `rule` is true. Steps of more than one piece get through."""
        self._rules[wire.prefix("default", run_topic(run.id))] = rule

    def mend(self) -> None:
        self._rules.clear()

    def _tamper(self, frame: bytes) -> list[bytes]:
        prefix, step = wire.Assembler().add(frame) or (b"", b"")
        rule = self._rules.get(prefix)
        return [] if rule and rule(wire.decode(step, runwire.Step)) else [frame]


class Stage:
    """One story's panel. Pauses are for the eye: no outcome depends on one."""

    def __init__(self, story: Story, network: Network, *, paced: bool) -> None:
        self.story, self.network, self._paced = story, network, paced
        self.view: runwire.View[runwire.RunState] | runwire.View[runwire.RunState | None] | None = None
        """What the panel shows."""
        self.captions: list[str] = []
        self.checks: list[tuple[str, bool]] = []
        self.finished = False
        self.stack = AsyncExitStack()

    @property
    def state(self) -> runwire.RunState | None:
        return self.view.state if self.view else None

    @property
    def passed(self) -> bool:
        return self.finished and bool(self.checks) and all(held for _, held in self.checks)

    async def play(self) -> None:
        async with self.stack:
            try:
                async with asyncio.timeout(DEADLINE_S):
                    await self.story.play(self)
            except TimeoutError:
                self.check(f"Ends within {DEADLINE_S:g} s", False)
            except runwire.RunwireError as error:
                self.check(error.message, False)
        self.finished = True

    async def connect(self) -> runwire.Client:
        """A client with a connection of its own, which learns nothing from the others."""
        return await self.stack.enter_async_context(runwire.connect(self.network.url, timeout_s=DEADLINE_S))

    async def serve(self, worker: runwire.Worker) -> None:
        await self.stack.enter_async_context(serving(worker, self.network.url))

    async def watch(self, run: runwire.Run) -> runwire.View[runwire.RunState]:
        """Show `run` in the panel, as a separate screen sees it."""
        view = await self.stack.enter_async_context((await self.connect()).run(run.id).watch())
        self.view = view
        return view

    async def tell(self, caption: str) -> None:
        self.captions.append(caption)
        await self.pause(0.9)

    def check(self, claim: str, held: object) -> None:
        self.checks.append((claim, bool(held)))

    async def words(self, text: str) -> AsyncIterator[str]:
        """`text` as a model would stream it."""
        for word in re.findall(r"\s*\S+\s*", text):
            yield word
            await self.pause(0.09)

    async def pause(self, seconds: float) -> None:
        await asyncio.sleep(seconds if self._paced else 0)


def answers(state: runwire.RunState | None) -> list[str]:
    return [message.text for message in state.messages if message.role == "assistant"] if state else []
