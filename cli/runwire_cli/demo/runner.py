"""Runs the demo: starts a broker, plays the stories, gives a verdict, and then serves the scripted agents."""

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
from runwire_cli.demo import drawing, scripted_agents
from runwire_cli.demo.invitation import invitation, open_tabs
from runwire_cli.demo.stories import STORY_GROUPS
from runwire_cli.demo.story import LossyNetwork, StoryPlayer
from runwire_cli.harness.faulty_broker import FaultyBroker

ANY_PORT = "127.0.0.1:0"
FRAME_S = 1 / 15


async def run_demo(*, once: bool, listen: str | None = None, http: str | None = None) -> bool:
    """Play the stories, and return whether all came out right.

    If they did, and `once` is false, go on to serve the console and the scripted agents until cancelled.
    """
    # Fail here if the local key is unusable. `Broker` would start anyway, with a key pair that no other
    # process has.
    keys_of(None)
    console = Console(markup=False, highlight=False, emoji=False)
    async with AsyncExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="runwire-demo-"))
        if once:
            listen = listen or f"tcp://{ANY_PORT}"
            broker = await stack.enter_async_context(FaultyBroker(data=folder, listen=listen))
        else:
            broker = await _start_broker(stack, folder, listen, http)
        passed = await _play(console, LossyNetwork(broker))
        if passed and not once:
            serving_task = await stack.enter_async_context(serving(scripted_agents.worker, broker.url))
            async with runwire.connect(broker.url) as client:
                await open_tabs(client)
            assert broker.http_url
            console.print(invitation(broker.url, broker.http_url), soft_wrap=True)
            await serving_task
        return passed


async def _start_broker(
    stack: AsyncExitStack, folder: str, listen: str | None, http: str | None
) -> FaultyBroker:
    """Start the broker and its gateway. An address that was not given is the default, or a free port.

    The free port is used only if the default is taken.
    """
    *preferred, last = itertools.product(
        [listen] if listen else [DEFAULT_URL, f"tcp://{ANY_PORT}"],
        [http] if http else [DEFAULT_HTTP, ANY_PORT],
    )
    for listen, http in preferred:
        with suppress(runwire.RunwireError):
            return await stack.enter_async_context(FaultyBroker(data=folder, listen=listen, http=http))
    return await stack.enter_async_context(FaultyBroker(data=folder, listen=last[0], http=last[1]))


async def _play(console: Console, network: LossyNetwork) -> bool:
    """Play each group of stories in turn, print the verdict, and return whether all passed."""
    animated = console.is_terminal and not console.is_dumb_terminal
    players: list[StoryPlayer] = []
    for heading, stories in STORY_GROUPS.items():
        if players:
            await players[-1].pause(2.5)  # time to read the checks, before they scroll away
        console.print(f"{heading}\n", style="bold")
        group_players = [StoryPlayer(story, network, paced=animated) for story in stories]
        await _play_group(console, group_players, animated=animated)
        players += group_players
    network.stop_losing()
    if failed := [player.story.title for player in players if not player.passed]:
        console.print(f"Wrong outcome: {', '.join(failed)}.", style="bold red")
    else:
        console.print(f"All {len(players)} stories came out right.", style="bold green")
    return not failed


async def _play_group(console: Console, players: list[StoryPlayer], *, animated: bool) -> None:
    """Play some stories at once: as live panels if `animated`, else as plain text when they have ended."""
    async with asyncio.TaskGroup() as group:
        plays = [group.create_task(player.play()) for player in players]
        if animated:
            # Views belong to this thread, so Rich must not refresh from its own.
            with Live(drawing.StoryPanels(players), console=console, auto_refresh=False) as live:
                while not all(play.done() for play in plays):
                    await asyncio.wait(plays, timeout=FRAME_S)
                    live.refresh()
            console.print()
    if not animated:
        console.print(
            "\n".join(line for player in players for line in drawing.plain_lines(player)), soft_wrap=True
        )
