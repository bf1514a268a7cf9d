"""Storing the words of titles and finished messages, from which the store keeps its search index.

A short message is indexed in the step that finishes it. A step has only so much text indexed, so that no
delta waits for it. The rest is left to long work, as is all of a run that was stored without an index.
"""

from runwire_actors.records import keys, words
from runwire_actors.records.searched_text import searched_text
from runwire_actors.records.store import Change, Erase, Put
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_protocol.state import Message

CHARS_PER_STEP = 16_000


def index_message(run: LoadedRun, ordinal: int, message: Message) -> None:
    """Index a finished message, given as views get it, or leave it to long work."""
    if run.limits.search and not message.dropped_chars:
        text = searched_text(message)
        run.decision.indexed_chars += len(text)
        if run.decision.indexed_chars <= CHARS_PER_STEP:
            if terms := words.terms(run.space, text):
                run.decision.changes.append(words_record(run, keys.words(ordinal), message.created_at, terms))
            return
    _leave_for_later(run, ordinal)


def index_title(run: LoadedRun) -> None:
    if run.limits.search:
        run.decision.changes.append(title_record(run, run.now.wall))
    else:
        run.erase(keys.TITLE_WORDS)
        _leave_for_later(run, run.head.next_ordinal)


def _leave_for_later(run: LoadedRun, ordinal: int) -> None:
    head = run.head
    head.unindexed = ordinal if head.unindexed is None else min(ordinal, head.unindexed)


def title_record(run: LoadedRun, unix_s: float | None) -> Change:
    if terms := words.terms(run.space, run.head.title or ""):
        return words_record(run, keys.TITLE_WORDS, unix_s, terms)
    return Erase.one(run.topic, keys.TITLE_WORDS)


def words_record(run: LoadedRun, key: str, unix_s: float | None, terms: set[str]) -> Put:
    """The record by which search finds some text. Text that has no time of its own gets the run's."""
    summary = run.head.summary
    return Put(run.topic, key, words.encode(unix_s or (summary.updated_at if summary else 0), terms))
