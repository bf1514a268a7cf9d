"""What a word is to search, and the value of a `words/` record, from which a store keeps its index.

Words are found here and not by the database, so that both stores agree. Letter case, width and the accents
of Latin and Greek do not count. Chinese, Japanese, Korean, Thai and their like do not put spaces around each
word, so there every character and every pair of neighbours stands for one.

The index holds *terms*. A term is a short hash of a word and its space. So a user's text is never query
syntax, no deleted text stays in the index's pages, and a search never walks another space's entries. Two
words may share a term, so the index gives only candidates. Changing a term changes the format of users' data.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache
from hashlib import blake2s
from operator import add

from runwire_actors.records import keys

INDEXED_CHARS = 2_000_000
"""How much of one message is indexed."""
MAX_TERMS = 100_000
"""The most terms in one record. PostgreSQL's `tsvector` holds 1 MiB of them."""
MAX_SEARCH_TERMS = 32
"""The most terms that one search looks up. More would hardly make the candidates fewer."""
WORD_CHARS = 64
"""A longer word counts as its first this many characters."""
SLICE_CHARS = 8192
"""How much text to work on before the event loop gets to do other work."""
TIME_CHARS = len(keys.listing_time(0))
"""A record starts with a time of this length. Each term follows it after a space."""

_TERM_BYTES = 5
_LAST_TIME_S = 1e11 - 1
_SLICE_OVERLAP_CHARS = 4 * WORD_CHARS

_GAP = re.compile(r'[\s,;"]')
_ASCII_SEPARATORS = {code: chr(code) if chr(code).isalnum() else " " for code in range(128)}
_PLAIN_LETTERS = {"æ": "ae", "œ": "oe", "ø": "o", "đ": "d", "ħ": "h", "ł": "l", "\u0131": "i"}
_INVISIBLE = "\u00ad\u200c\u200d\u2060\ufe00-\ufe0f\U000e0100-\U000e01ef"
_IGNORED = re.compile(f"[\u0300-\u036f](?<=[a-z\u03b1-\u03c9].)[\u0300-\u036f]*|[{_INVISIBLE}]")
"""The accents on a Latin or Greek letter, and the characters that only change how their neighbours look."""
_UNSPACED = re.compile(
    "(["
    "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Tibetan, Myanmar, Khmer
    "\u3005-\u3007\u3040-\u31ff\uac00-\ud7ff"  # kana, Bopomofo, Hangul
    "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"  # Han
    "]+)"
)


def terms(space: str, text: str) -> set[str]:
    """The terms by which `text` is found. For a long text, join those of its `slices`."""
    words, unspaced = _split(fold(text))
    for stretch in unspaced:
        words.update(stretch, map(add, stretch, stretch[1:]))
    return _hashed(space, words)


def encode(unix_s: float, terms: Iterable[str]) -> bytes:
    """The value of a `words/` record. Hits are ordered by `unix_s`."""
    time = keys.listing_time(min(max(0, unix_s), _LAST_TIME_S))
    return " ".join([time, *sorted(terms)[:MAX_TERMS]]).encode()


def slices(text: str) -> Iterator[str]:
    """The part of `text` that is indexed, in slices. Each word is whole in at least one of them."""
    text = text[:INDEXED_CHARS]
    start = 0
    while len(text) - start > SLICE_CHARS:
        end = start + SLICE_CHARS
        overlap_start = end - _SLICE_OVERLAP_CHARS
        gap = _GAP.search(text, overlap_start, end)
        yield text[start : gap.start() if gap else end]
        start = gap.start() if gap else overlap_start
    yield text[start:]


class SearchWords:
    """The words of a search. A stretch of a script without spaces is one word, and may be inside another."""

    def __init__(self, text: str) -> None:
        self._spaced, stretches = _split(fold(text))
        self._unspaced = {stretch[:WORD_CHARS] for stretch in stretches}
        self.all = self._spaced | self._unspaced

    def terms(self, space: str) -> list[str]:
        """Terms that every text with all the words has."""
        pairs = (word[at : at + 2] for word in self._unspaced for at in range(max(1, len(word) - 1)))
        return sorted(_hashed(space, [*self._spaced, *pairs]))[:MAX_SEARCH_TERMS]

    def find(self, text: str) -> dict[str, int]:
        """The words that `text` has, each with the index at which it first is in `fold(text)`."""
        folded = fold(text)
        found = {word: folded.find(word) for word in self._unspaced}
        spaced = f" {_UNSPACED.sub(lambda stretch: ' ' * len(stretch[0]), folded)} "
        for word in self._spaced:
            found[word] = spaced.find(f" {word}" if len(word) == WORD_CHARS else f" {word} ")
        return {word: index for word, index in found.items() if index >= 0}


def fold(text: str) -> str:
    """`text` as search compares it: in lower case, without accents, and with spaces between its words."""
    if text.isascii():
        return text.lower().translate(_ASCII_SEPARATORS)
    text = unicodedata.normalize("NFKD", text.replace("™", " ")).casefold()  # or "TM" would join its word
    for letter, plain in _PLAIN_LETTERS.items():
        text = text.replace(letter, plain)
    text = unicodedata.normalize("NFC", _IGNORED.sub("", text))
    return _separator().sub(" ", text).replace("_", " ")


@cache
def _separator() -> re.Pattern[str]:
    """Matches what is in no word. `\\W` would match combining marks too, such as the vowels of Hindi."""
    marks = "".join(each for each in map(chr, range(0x10000)) if unicodedata.category(each)[0] == "M")
    return re.compile(rf"[^ {marks}\w]")


def _split(folded: str) -> tuple[set[str], list[str]]:
    """The words of a folded text, and apart from those its stretches of a script without spaces."""
    parts = [folded] if folded.isascii() else _UNSPACED.split(folded)
    return {word[:WORD_CHARS] for word in set(" ".join(parts[::2]).split())}, parts[1::2]


def _hashed(space: str, words: Iterable[str]) -> set[str]:
    seeded = blake2s(f"{space} ".encode(), digest_size=_TERM_BYTES)
    hashes = set()
    for word in words:
        term = seeded.copy()
        term.update(word.encode())
        hashes.add(term.hexdigest())
    return hashes
