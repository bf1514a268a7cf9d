"""What the demo's stories are built from.

A story is a short script that provokes one fault on a real broker, and checks that the fault did no harm.
"""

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
"""How long a story may take before it fails. A broken promise often shows as a wait that never ends."""


@dataclass(frozen=True)
class Story:
    """A story's title, and the function that plays it."""

    title: str
    play: Callable[["StoryPlayer"], Awaitable[None]]


class LossyNetwork:
    """Drops the broadcasts of chosen runs on their way out of the broker."""

    def __init__(self, broker: FaultyBroker) -> None:
        self.url = broker.url
        self._rules: dict[bytes, Callable[[runwire.Step], bool]] = {}
        broker.tamper = self._tamper

    def lose(self, run: runwire.Run, rule: Callable[[runwire.Step], bool]) -> None:
        """Drop each step of `run` for which `rule` is true. Steps of more than one fragment get through."""
        self._rules[wire.prefix("default", run_topic(run.id))] = rule

    def stop_losing(self) -> None:
        self._rules.clear()

    def _tamper(self, frame: bytes) -> list[bytes]:
        prefix, step = wire.Assembler().add(frame) or (b"", b"")
        rule = self._rules.get(prefix)
        return [] if rule and rule(wire.decode(step, runwire.Step)) else [frame]


class StoryPlayer:
    """Plays one story. It gives the story its clients and workers, and records its captions and checks.

    With `paced`, it pauses so that a person can follow. No outcome depends on a pause.
    """

    def __init__(self, story: Story, network: LossyNetwork, *, paced: bool) -> None:
        self.story = story
        self.network = network
        self._paced = paced
        self.view: runwire.View[runwire.RunState] | runwire.View[runwire.RunState | None] | None = None
        """The view whose state the story's panel shows, or None while the run is off screen."""
        self.captions: list[str] = []
        self.checks: list[tuple[str, bool]] = []
        """Each claim that the story has checked, and whether it held."""
        self.finished = False
        self.stack = AsyncExitStack()

    @property
    def state(self) -> runwire.RunState | None:
        return self.view.state if self.view else None

    @property
    def passed(self) -> bool:
        return self.finished and bool(self.checks) and all(held for _, held in self.checks)

    async def play(self) -> None:
        """Play the story to its end. A timeout or a `RunwireError` is recorded as a failed check."""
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
        """Return a new client with a connection of its own, so that it learns nothing from the others."""
        return await self.stack.enter_async_context(runwire.connect(self.network.url, timeout_s=DEADLINE_S))

    async def serve(self, worker: runwire.Worker) -> None:
        """Serve `worker` until the story ends."""
        await self.stack.enter_async_context(serving(worker, self.network.url))

    async def watch(self, run: runwire.Run) -> runwire.View[runwire.RunState]:
        """Open a view of `run` on a new connection, as a separate screen would, and show it in the panel."""
        view = await self.stack.enter_async_context((await self.connect()).run(run.id).watch())
        self.view = view
        return view

    async def narrate(self, caption: str) -> None:
        """Show a caption in the story's panel, and leave time to read it."""
        self.captions.append(caption)
        await self.pause(0.9)

    def check(self, claim: str, held: object) -> None:
        """Record whether a claim about the story's outcome held."""
        self.checks.append((claim, bool(held)))

    async def words(self, text: str) -> AsyncIterator[str]:
        """Yield `text` a word at a time, as a model would stream it."""
        for word in re.findall(r"\s*\S+\s*", text):
            yield word
            await self.pause(0.09)

    async def pause(self, seconds: float) -> None:
        await asyncio.sleep(seconds if self._paced else 0)


def answers(state: runwire.RunState | None) -> list[str]:
    """Return the text of each assistant message in a run's state."""
    return [message.text for message in state.messages if message.role == "assistant"] if state else []
