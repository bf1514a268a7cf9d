"""Lists by label and searches, among 10,000 runs of one space and among 100,000."""

import random
from collections.abc import AsyncIterator
from functools import partial
from typing import NamedTuple

import runwire
from benchmarks import prose
from benchmarks.alone import for_each
from benchmarks.conversations.comparing import SAMPLES, Pair, medians, timed
from benchmarks.conversations.servers import server

RUNS = 10_000
PAGE = 50
RARE_WORD_RUNS = 10
HITS = 20


class Space(NamedTuple):
    """Its runs are numbered. Those with the same label or rare word are spread evenly over it."""

    client: runwire.Client
    size: int

    def labels(self, id: int) -> dict[str, str]:
        return {"project": str(id % (self.size // PAGE)), "folder": str(id % 10)}

    def rare_word(self, id: int) -> str:
        return f"topic{id % (self.size // RARE_WORD_RUNS)}"


async def measure(store: str, shrink: int) -> AsyncIterator[Pair]:
    async with server(store, worker=False) as few, server(store, worker=False) as many:
        spaces = Space(few.client, RUNS // shrink), Space(many.client, 10 * RUNS // shrink)
        for each, space in zip((few, many), spaces, strict=True):
            await for_each(space.size, partial(_make_run, space))
            await each.finish_long_work()
            assert await each.indexed() == 3 * space.size, "a title or a message is not indexed"
        await many.fall_asleep()
        sides = f"{spaces[0].size:,} runs in a space, and {spaces[1].size:,}"
        for title, sample in [
            (f"A page of {PAGE}, by a label that {PAGE} runs have, ms", partial(_page_ms, "project")),
            ("The same, by a label that a tenth of the runs have", partial(_page_ms, "folder")),
            (f"Search for a word that {RARE_WORD_RUNS} runs have, ms", partial(_rare_word_ms, "")),
            ("The same, together with the commonest word", partial(_rare_word_ms, prose.COMMONEST)),
            ("Search for the commonest word alone, ms", _common_word_ms),
        ]:
            yield Pair(sides, title, *await medians(sample, spaces, SAMPLES // shrink))


async def _make_run(space: Space, id: int) -> None:
    run = await space.client.create_run(id, agents=["brief"], title=prose.text(4), labels=space.labels(id))
    question = f"{prose.text(10)} {prose.COMMONEST} {space.rare_word(id)}"
    await run.append([runwire.NewMessage("user", question), runwire.NewMessage("assistant", prose.text(30))])


async def _page_ms(key: str, space: Space) -> float:
    value = space.labels(random.randrange(space.size))[key]
    took_ms, rows = await timed(space.client.list_runs(labels={key: value}, limit=PAGE))
    assert [space.labels(int(row.id))[key] for row in rows] == [value] * PAGE, "the page is wrong"
    return took_ms


async def _rare_word_ms(other_words: str, space: Space) -> float:
    word = space.rare_word(random.randrange(space.size))
    took_ms, hits = await timed(space.client.search(f"{other_words} {word}"))
    assert [space.rare_word(int(hit.run_id)) for hit in hits] == [word] * RARE_WORD_RUNS, "the hits are wrong"
    return took_ms


async def _common_word_ms(space: Space) -> float:
    took_ms, hits = await timed(space.client.search(prose.COMMONEST, limit=HITS))
    assert [prose.COMMONEST in hit.snippet.split() for hit in hits] == [True] * HITS, "the hits are wrong"
    return took_ms
