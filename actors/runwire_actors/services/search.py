"""Searching a space's titles and messages, outside the actors.

The store's index gives only candidates. It has the messages of every version, and those that wait to be
erased, and it knows words by their hashes. So each candidate is checked against the run as it is stored now.
"""

import asyncio
from bisect import bisect_right
from collections.abc import AsyncIterator
from weakref import WeakValueDictionary

from runwire_actors.records import keys, words
from runwire_actors.records.store import Reads, Store
from runwire_actors.records.types import RunHead
from runwire_actors.rules.run.state.run_records import read_head
from runwire_actors.rules.run.state.stored_transcript import StoredTranscript
from runwire_actors.services import cursors, listings
from runwire_actors.services.long_reads import LongReads
from runwire_protocol.conversation_commands import Search
from runwire_protocol.errors import RunwireError
from runwire_protocol.state import Hit
from runwire_protocol.topics import name_of, run_topic

AT_ONCE_IN_A_SPACE = 2
"""Few, so that a space crowds out neither other spaces' searches nor its own reads of history."""
FIRST_CANDIDATES = 128
MOST_CANDIDATES = 8192
"""The index is asked for ever more candidates at a time, since each time it goes through all its matches."""
CHECKED_AT_ONCE = 32
RARE_LABEL_RUNS = 2000
"""If fewer runs than this have a label of the search, the index is asked for only their candidates."""
SNIPPET_CHARS = 200
CHARS_BEFORE_MATCH = 60


class Searches:
    """Answers searches, a few of each space at a time."""

    def __init__(self, store: Store, long_reads: LongReads, *, enabled: bool) -> None:
        self._store = store
        self._long_reads = long_reads
        self._enabled = enabled
        self._permits_by_space: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    async def search(self, space: str, query: Search) -> tuple[Hit, ...]:
        wanted = self._words_of(query.text)
        before = cursors.position_of(space, query.cursor, cursors.IN_SEARCH)
        trees = None if query.within is None else set(query.within)
        hits: list[Hit] = []
        async with self._permits_by_space.setdefault(space, asyncio.Semaphore(AT_ONCE_IN_A_SPACE)):
            async for candidates in self._candidates(space, wanted.terms(space), query, before):
                async with self._long_reads.permit(space) as reads:
                    async for hit in _hits_among(candidates, reads, space, wanted, query.labels, trees):
                        hits.append(hit)
                        if len(hits) == query.limit:
                            return tuple(hits)
        return tuple(hits)

    def _words_of(self, text: str) -> words.SearchWords:
        if not self._enabled:
            raise RunwireError("invalid", "Search is off on this broker. Turn on its setting `search`.")
        if "\0" in text:
            raise RunwireError("invalid", "The text of a search cannot have a NUL character.")
        wanted = words.SearchWords(text)
        if not wanted.all:
            raise RunwireError("invalid", "A search needs a word. Punctuation and symbols are ignored.")
        return wanted

    async def _few_runs(self, space: str, query: Search) -> list[str] | None:
        """The only runs that can have hits, if the query narrows them down to few."""
        if query.within is None and not query.labels:
            return None
        async with self._long_reads.permit(space) as reads:
            if query.within is not None:
                rows = await listings.rows_of_trees(reads, space, query.within)
                return None if rows is None else [row.id for row in rows]
            found = await listings.labelled_keys(reads, space, query.labels, keys.END, RARE_LABEL_RUNS)
        return list(map(keys.run_in_listing, found)) if len(found) < RARE_LABEL_RUNS else None

    async def _candidates(
        self, space: str, terms: list[str], query: Search, before: str
    ) -> AsyncIterator[list[str]]:
        """Yield all the candidates below `before`, newest first and a few at a time."""
        runs = await self._few_runs(space, query)
        if runs == []:
            return
        owners = list(map(run_topic, runs or ()))
        limit = FIRST_CANDIDATES
        while True:
            found = await self._store.candidates(space, terms, owners, before, limit=limit)
            for start in range(0, len(found), CHECKED_AT_ONCE):
                yield found[start : start + CHECKED_AT_ONCE]
                await asyncio.sleep(0)
            if len(found) < limit:
                return
            before = found[-1]
            limit = min(4 * limit, MOST_CANDIDATES)


async def _hits_among(
    candidates: list[str],
    reads: Reads,
    space: str,
    wanted: words.SearchWords,
    labels: dict[str, str],
    trees: set[str] | None,
) -> AsyncIterator[Hit]:
    heads: dict[str, RunHead | None] = {}
    for candidate in candidates:
        _, topic, key = candidate.split("|")
        run = name_of(topic)
        if run not in heads:
            heads[run] = await read_head(reads, space, run) if listings.is_in_trees(run, trees) else None
        head = heads[run]
        if not (head and labels.items() <= head.labels.items()):
            continue
        message_id, text = None, head.title or ""
        if key != keys.TITLE_WORDS:
            transcript = StoredTranscript(reads, space, run, head)
            message_id, text = await transcript.text_at(keys.number_in(key)) or (None, "")
        if snippet := await _snippet_if_all_found(text, wanted):
            yield Hit(run, message_id, head.title, snippet, cursors.cursor_at(space, candidate))


async def _snippet_if_all_found(text: str, wanted: words.SearchWords) -> str | None:
    """The text around the longest of the words, or None unless `text` has them all."""
    longest = max(sorted(wanted.all), key=len)
    missing = set(wanted.all)
    snippet = None
    for part in words.slices(text):
        await asyncio.sleep(0)
        found = wanted.find(part)
        if longest in found and not snippet:
            snippet = _snippet(part, found[longest])
        missing -= found.keys()
        if not missing:
            return snippet
    return None


def _snippet(text: str, folded_index: int) -> str:
    """One line of `text`, from around what is at this index once the text is folded."""
    index = bisect_right(range(len(text)), folded_index, key=lambda end: len(words.fold(text[:end]))) - 1
    start = max(0, min(index - CHARS_BEFORE_MATCH, len(text) - SNIPPET_CHARS))
    end = start + SNIPPET_CHARS
    line = " ".join(text[start:end].split())
    return f"{'…' if start else ''}{line}{'…' if end < len(text) else ''}"
