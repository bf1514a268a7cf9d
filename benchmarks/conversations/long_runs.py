"""A turn and the choice of a version, in a run of 2,000 messages and in one of 20,000."""

from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial

import runwire
from benchmarks import prose
from benchmarks.conversations.comparing import SAMPLES, Pair, medians, timed
from benchmarks.conversations.servers import Server, server

MESSAGES = 2000
REGENERATED_EVERY = 10
"""In messages, so this is every fifth answer."""


def transcript(start: int, end: int) -> list[runwire.NewMessage]:
    """Questions and answers, each with its position as its id."""
    return [
        runwire.NewMessage("assistant", prose.text(60), id=id)
        if id % 2
        else runwire.NewMessage("user", prose.text(15), id=id)
        for id in range(start, end)
    ]


async def turns(store: str, shrink: int) -> AsyncIterator[Pair]:
    sizes = MESSAGES // shrink, 10 * MESSAGES // shrink
    for title, sample, flags in [
        ("A turn with `history(last=50)`, ms", _turn_ms, ()),
        ("The same, when the run has left memory", _waking_turn_ms, ("--idle-s", 0.05)),
    ]:
        async with server(store, *flags) as few, server(store, *flags) as many:
            for each, size in zip((few, many), sizes, strict=True):
                run = await each.client.create_run("long", agents=["recent"])
                await run.append(transcript(0, size))
                await each.finish_long_work()
            yield Pair(_sides(sizes), title, *await medians(sample, (few, many), SAMPLES // shrink))


async def _turn_ms(server: Server) -> float:
    took_ms, answer = await timed(answer_to(server.client.run("long"), "How many?"))
    assert 49 <= int(answer.text) <= 51, "the history has another length"
    return took_ms


async def _waking_turn_ms(server: Server) -> float:
    await server.fall_asleep()
    return await _turn_ms(server)


async def answer_to(run: runwire.Run, text: str, **options: str) -> runwire.Message:
    (answer,) = await (await run.send(text, **options)).result()
    return answer


async def versions(store: str, shrink: int) -> AsyncIterator[Pair]:
    sizes = MESSAGES // shrink, 10 * MESSAGES // shrink
    async with server(store) as few, server(store) as many:
        for make, note in [(_imported, ""), (_regenerated, ", every fifth answer regenerated")]:
            runs = [(await make(each, size), size) for each, size in zip((few, many), sizes, strict=True)]
            for each in (few, many):
                await each.finish_long_work()
            for title, from_end in [("end", True), ("start", False)]:
                choices = [await _edit(run, size - 6 if from_end else 4) for run, size in runs]
                figures = await medians(lambda choose: choose(), choices, SAMPLES // shrink)
                yield Pair(_sides(sizes), f"Choose a version near the {title}{note}, ms", *figures)


async def _imported(server: Server, size: int) -> runwire.Run:
    run = await server.client.create_run(agents=["brief"])
    await run.append(transcript(0, size))
    return run


async def _regenerated(server: Server, size: int) -> runwire.Run:
    run = await server.client.create_run(agents=["brief"])
    for start in range(0, size, REGENERATED_EVERY):
        await run.append(transcript(start, start + REGENERATED_EVERY))
        (answer,) = await (await run.regenerate()).result()
        assert answer.version_count == 2, "the earlier answer is gone"
    return run


async def _edit(run: runwire.Run, position: int) -> Callable[[], Awaitable[float]]:
    """Give a question a second version and go back to the first. Returns what times the choice of both."""
    (last,) = await run.history(limit=1)
    answer = await answer_to(run, "Edited", replaces=str(position))
    original, edited = await run.versions(position)
    await run.select_version(original.id)
    return partial(_choose_ms, run, {edited.id: answer.id, original.id: last.id})


async def _choose_ms(run: runwire.Run, last_ids: dict[str, str]) -> float:
    """The mean time to choose each of some versions, which are given with the ids of their last messages."""
    total_ms = 0.0
    for version, last_id in last_ids.items():
        took_ms, _ = await timed(run.select_version(version))
        assert (await run.history(limit=1))[0].id == last_id, "the transcript is not that version's"
        total_ms += took_ms
    return total_ms / len(last_ids)


def _sides(sizes: tuple[int, int]) -> str:
    return "{:,} messages in a run, and {:,}".format(*sizes)
