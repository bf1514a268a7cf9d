"""The story of five sub-agents, whose outcomes must each reach their lead once.

They work at the same time, end out of order, and one of them fails.
"""

import asyncio
from collections.abc import AsyncIterator

import runwire
from runwire_cli.demo.story import StoryPlayer, answers

FARES = {"Lisbon": "80", "Oslo": "140", "Prague": "60", "Vienna": None, "Athens": "110"}
ENDING_ORDER = ("Prague", "Athens", "Vienna", "Lisbon", "Oslo")
REPORT = "Lisbon 80, Oslo 140, Prague 60, Vienna failed, Athens 110."


async def play(player: StoryPlayer) -> None:
    worker = runwire.Worker()
    all_started = asyncio.Barrier(len(FARES) + 1)
    found = {city: asyncio.Event() for city in FARES}

    @worker.agent
    async def scout(turn: runwire.Turn) -> AsyncIterator[str]:
        await turn.add_usage(output_tokens=10)
        await all_started.wait()
        await found[turn.text].wait()
        fare = FARES[turn.text]
        if not fare:
            raise runwire.TurnFailed("No flights.")
        yield fare

    async def ask_scout(turn: runwire.Turn, city: str) -> str:
        child = await turn.spawn("scout", city, name=city)
        try:
            return f"{city} {await child.result()}"
        except runwire.TurnEnded as ended:
            return f"{city} {ended.state}"

    @worker.agent
    async def lead(turn: runwire.Turn) -> AsyncIterator[str]:
        fares = await asyncio.gather(*(ask_scout(turn, city) for city in FARES))
        async for word in player.words(", ".join(fares) + "."):
            yield word

    await player.serve(worker)
    run = await (await player.connect()).create_run("sub-agents", agents=["lead"])
    view = await player.watch(run)

    await run.send("What do five flights cost?")
    await all_started.wait()
    during = await view.until(lambda state: len(state.children) == len(FARES))
    await player.narrate("The lead starts five scouts at once.")
    for city in ENDING_ORDER:
        found[city].set()
        await player.narrate(f"{city} reports." if FARES[city] else f"{city} fails. The others go on.")
    after = await view.until(lambda state: state.activity == "idle")
    await player.narrate("The lead has all five outcomes.")

    player.check("Five worked at once", all(child.activity == "working" for child in during.children))
    player.check("Each outcome came once", answers(after) == [REPORT] and not after.pending)
    player.check(
        "All ended, all tokens counted",
        all(child.activity == "idle" for child in after.children) and after.usage.output_tokens == 50,
    )
