"""Putting the demo on: the broker, then the stories, then the verdict."""

import asyncio
import itertools
import tempfile
from contextlib import AsyncExitStack, suppress

from rich.console import Console
from rich.live import Live

import runwire
from runwire.config.addresses import DEFAULT_HTTP, DEFAULT_URL
from runwire.config.local_key import keys_of
from runwire_broker.testing import serving
from runwire_cli.demo import cast, drawing
from runwire_cli.demo.invitation import invitation, open_tabs
from runwire_cli.demo.stage import Network, Stage
from runwire_cli.demo.stories import ACTS
from runwire_cli.harness.faulty_broker import FaultyBroker

ANY_PORT = "127.0.0.1:0"


async def run(*, once: bool, listen: str | None = None, http: str | None = None) -> bool:
    """Play the stories, and return whether each came out right.

    If they did, and not `once`, it serves until it is cancelled.
    """
    keys_of(None)  # or the broker would make do with a key that no other process has
    console = Console(markup=False, highlight=False, emoji=False)
    async with AsyncExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="runwire-demo-"))
        if once:
            listen = listen or f"tcp://{ANY_PORT}"
            broker = await stack.enter_async_context(FaultyBroker(data=folder, listen=listen))
        else:
            broker = await _start(stack, folder, listen, http)
        passed = await _play(console, Network(broker))
        if passed and not once:
            serving_task = await stack.enter_async_context(serving(cast.worker, broker.url))
            async with runwire.connect(broker.url) as client:
                await open_tabs(client)
            assert broker.http_url
            console.print(invitation(broker.url, broker.http_url), soft_wrap=True)
            await serving_task
        return passed


async def _start(stack: AsyncExitStack, folder: str, listen: str | None, http: str | None) -> FaultyBroker:
    """An address that was not asked for is the usual one, or a free port where that is taken."""
    *preferred, last = itertools.product(
        [listen] if listen else [DEFAULT_URL, f"tcp://{ANY_PORT}"],
        [http] if http else [DEFAULT_HTTP, ANY_PORT],
    )
    for listen, http in preferred:
        with suppress(runwire.RunwireError):
            return await stack.enter_async_context(FaultyBroker(data=folder, listen=listen, http=http))
    return await stack.enter_async_context(FaultyBroker(data=folder, listen=last[0], http=last[1]))


async def _play(console: Console, network: Network) -> bool:
    animated = console.is_terminal and not console.is_dumb_terminal
    stages: list[Stage] = []
    for heading, stories in ACTS.items():
        if stages:
            await stages[-1].pause(2.5)  # time to read the checks, before they scroll away
        console.print(f"{heading}\n", style="bold")
        act = [Stage(story, network, paced=animated) for story in stories]
        await _play_act(console, act, animated=animated)
        stages += act
    network.mend()
    if failed := [stage.story.title for stage in stages if not stage.passed]:
        console.print(f"Wrong outcome: {', '.join(failed)}.", style="bold red")
    else:
        console.print(f"All {len(stages)} stories came out right.", style="bold green")
    return not failed


async def _play_act(console: Console, stages: list[Stage], *, animated: bool) -> None:
    async with asyncio.TaskGroup() as group:
        plays = [group.create_task(stage.play()) for stage in stages]
        if animated:
            # Views belong to this thread, so Rich must not refresh from its own.
            with Live(drawing.Panels(stages), console=console, auto_refresh=False) as live:
                while (await asyncio.wait(plays, timeout=1 / 15))[1]:
                    live.refresh()
            console.print()
    if not animated:
        console.print("\n".join(line for stage in stages for line in drawing.plain(stage)), soft_wrap=True)
