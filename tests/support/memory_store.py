import math
from bisect import bisect_left, bisect_right, insort

from runwire_actors.records.keys import (
    CHANGES,
    LEFT_OVER_OWNERS,
    LONG_WORK,
    UNCOUNTED_OWNERS,
    UNINDEXED,
    WORDS_PREFIX,
)


class MemoryStore:
    """The `Store` protocol over dictionaries. Nothing in it ever suspends."""

    def __init__(self):
        self.rows = {}
        self._keys = []
        self.append_log = []

    async def commit(self, erases, puts, appends=()):
        self.append_log += appends
        for space, owner, first, last in erases:
            span = self._span(space, owner, first, last)
            for key in self._keys[span]:
                del self.rows[key]
            del self._keys[span]
        for space, owner, key, value, expires_at in puts:
            if (space, owner, key) not in self.rows:
                insort(self._keys, (space, owner, key))
            self.rows[space, owner, key] = value, expires_at

    async def logged_appends(self):
        return list(self.append_log)

    async def merge_appends(self, appends):
        self.append_log = []
        for *key, offset, more in appends:
            if (row := self.rows.get(tuple(key))) and len(row[0]) == offset:
                self.rows[tuple(key)] = row[0] + more, row[1]

    async def get(self, space, owner, key):
        return self.rows.get((space, owner, key), (None,))[0]

    async def get_many(self, space, owner, keys):
        return [self.rows.get((space, owner, key), (None,))[0] for key in keys]

    async def scan(self, space, owner, first, last, *, limit, backwards=False):
        keys = self._keys[self._span(space, owner, first, last)]
        return [(key[2], self.rows[key][0]) for key in (keys[::-1] if backwards else keys)[:limit]]

    async def sizes(self, *span, **options):
        return [(key, len(value)) for key, value in await self.scan(*span, **options)]

    async def space_bytes(self, space):
        rows = {(owner, key): row[0] for (its, owner, key), row in self.rows.items() if its == space}
        deleted = {f"run/{run}" for owner, run in rows if owner == LONG_WORK and rows[owner, run]}
        return sum(
            len(key) + len(v)
            for (owner, key), v in rows.items()
            if owner not in {*UNCOUNTED_OWNERS, *deleted}
        )

    @property
    def long_reads(self):
        return self

    def free_bytes(self):
        return math.inf

    async def compact(self):
        return False

    async def left_over(self):
        keys = sorted((key for key in self._keys if key[1] in LEFT_OVER_OWNERS), key=lambda key: key[2])
        return [(*key, self.rows[key][0]) for key in keys]

    async def oldest(self, wanted, after, before, *, limit):
        rows = [(space, key) for space, owner, key in self._keys if owner == wanted and after < key < before]
        return sorted(rows, key=lambda row: row[1])[:limit]

    async def last_logged(self):
        return max((key for _, owner, key in self._keys if owner == CHANGES), default=None)

    async def spaces(self, owners, after, *, limit, only_own=False):
        return sorted({space for space, owner, _ in self._keys if owner in owners and space > after})[:limit]

    async def unindexed(self, *, limit):
        return [(space, key) for space, owner, key in self._keys if owner == UNINDEXED][:limit]

    async def candidates(self, space, terms, owners, before, *, limit):
        found = []
        for (its_space, owner, key), (value, _) in self.rows.items():
            is_words = owner.startswith("run/") and key.startswith(WORDS_PREFIX)
            if is_words and its_space == space and (not owners or owner in owners):
                time, *its_terms = value.decode().split()
                if {*terms} <= {*its_terms}:
                    found.append(f"{time}|{owner}|{key}")
        return sorted((each for each in found if each < before), reverse=True)[:limit]

    async def expire(self, now):
        due = [
            key for key, (_, expires_at) in self.rows.items() if expires_at is not None and expires_at <= now
        ]
        await self.commit([(*key, key[2]) for key in due], [])

    def _span(self, space, owner, first, last):
        return slice(
            bisect_left(self._keys, (space, owner, first)), bisect_right(self._keys, (space, owner, last))
        )
