"""Indexing for search the messages that no step has indexed: long ones, a fork's, and those from before."""

from functools import partial

from runwire_actors.records import keys, words
from runwire_actors.records.messages import PlacedMessage
from runwire_actors.records.store import Change
from runwire_actors.rules.run.long_work.chunk import CHUNK_MESSAGES, Chunk
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.state.run_store import RunStore
from runwire_actors.rules.run.transcript import indexing
from runwire_protocol.wire import decoder

CHUNK_CHARS = 32_000
"""A chunk ends with the message that brings it to this much text. The store indexes it in one commit."""


async def read_chunk(store: RunStore, first: int) -> Chunk:
    """Find the words of the next messages from the ordinal `first` on, of whichever version."""
    run = store.run
    end = run.head.next_ordinal + (run.head.open_import.count if run.head.open_import else 0)
    ordinals = range(first, min(first + CHUNK_MESSAGES, end))
    indexed = await store.get_many([keys.words(ordinal) for ordinal in ordinals])
    changes: list[Change] = []
    chars = 0
    next_ordinal = ordinals.stop
    async for key, value in store.scan(keys.place(first), keys.place(ordinals.stop - 1)):
        point, name = keys.point_and_name(key)
        words_key = keys.words(point // 2)
        if name or words_key in indexed:
            continue
        place: PlacedMessage = decoder(PlacedMessage).decode(value)
        text = await store.transcript.whole_text(place)  # a streaming message has none yet
        if terms := await _terms_of(store, text):
            changes.append(indexing.words_record(run, words_key, place.message.created_at, terms))
        chars += min(len(text), words.INDEXED_CHARS)
        if chars >= CHUNK_CHARS:
            next_ordinal = point // 2 + 1
            break
    if next_ordinal < end:
        return Chunk(changes, chars, partial(_go_on_from, next_ordinal))
    if not await store.has(keys.TITLE_WORDS):
        changes.append(indexing.title_record(run, None))
    return Chunk(changes, chars, partial(_go_on_from, None))


async def _terms_of(store: RunStore, text: str) -> set[str]:
    terms: set[str] = set()
    for number, piece in enumerate(words.slices(text)):
        if number:
            await store.let_others_run()
        terms |= words.terms(store.space, piece)
        if len(terms) >= words.MAX_TERMS:
            break
    return terms


def _go_on_from(ordinal: int | None, run: LoadedRun) -> None:
    run.head.unindexed = ordinal
