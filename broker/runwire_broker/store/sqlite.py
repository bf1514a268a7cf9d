"""The default store: SQLite in WAL mode, with every commit synced.

Commits run on a thread of their own. Reads run on the event loop: they are small and indexed, and in WAL mode
they never wait for the writer. On a thread, each row would have to wait for the interpreter's lock. For the
same reason a commit is a few statements of many rows, and not one statement for each row. A long read is made
of many small reads, and the event loop runs between them.
"""

import asyncio
import math
import shutil
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

from runwire.config.data_folder import FolderHolder, FolderLock, live_holder
from runwire_actors.records.keys import UNINDEXED
from runwire_actors.records.store import AppendRow, EraseRow, PutRow, StoreError, StoreFull
from runwire_broker.store import sqlite_schema
from runwire_broker.store.disk import Disk
from runwire_broker.store.sql import (
    EXPIRED_PER_COMMIT,
    LEFT_OVER,
    last_logged_query,
    space_bytes_query,
    spaces_query,
)
from runwire_broker.store.sqlite_schema import READ_APPEND_LOG, appends_in, refusal
from runwire_broker.store.sqlite_search import SearchIndex
from runwire_broker.store.store_thread import StoreThread
from runwire_protocol.limits import MIB
from runwire_protocol.logs import log
from runwire_protocol.wire import pack

ROWS_PER_STATEMENT = 1024
MERGED_PER_COMMIT = 512
"""A merge goes in commits of this many records, so that each fits in the reserve of a full disk."""
COMPACTED_PAGES_PER_COMMIT = 128
"""Commits wait for each such step. After a large delete, moving one page can take half a millisecond."""
KEPT_WAL_BYTES = 64 * MIB
"""The size that the write-ahead log is cut back to. It grows for as long as a backup is reading."""

_ERASE = """
DELETE FROM records WHERE rowid IN (
    SELECT records.rowid FROM (VALUES {}) AS gone CROSS JOIN records
    WHERE space = gone.column1 AND owner = gone.column2 AND key BETWEEN gone.column3 AND gone.column4
)"""
_PUT = """
INSERT INTO records SELECT * FROM (VALUES {}) WHERE column2 != ''
ON CONFLICT (space, owner, key) DO UPDATE SET value = excluded.value, expires_at = excluded.expires_at"""
_LOG_APPENDS = "INSERT INTO append_log (appends) VALUES (?)"
_MERGE = """
INSERT INTO records SELECT space, owner, key, CAST(value || more.column5 AS BLOB), expires_at
FROM (VALUES {}) AS more CROSS JOIN records
WHERE space = more.column1 AND owner = more.column2 AND key = more.column3 AND length(value) = more.column4
ON CONFLICT (space, owner, key) DO UPDATE SET value = excluded.value"""
_EMPTY_APPEND_LOG = "DELETE FROM append_log"
_EXPIRE = "DELETE FROM records WHERE rowid IN (SELECT rowid FROM records WHERE expires_at <= ? LIMIT ?)"
_MEASURE = space_bytes_query("records", ":space")
_COMPACT = f"PRAGMA incremental_vacuum({COMPACTED_PAGES_PER_COMMIT})"
_NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE)
"""The error codes for a lack of room. A disk quota or a limit on file size gives the second."""
_EMPTY_WAL = "PRAGMA busy_timeout = 50; PRAGMA wal_checkpoint(TRUNCATE); PRAGMA busy_timeout = 5000"


class SqliteStore:
    """The `Store` in a data folder. It locks the folder for as long as it is open.

    A broker passes `holder`, which goes in the lock file so that clients can find it. A restore passes none.
    """

    def __init__(self, folder: Path, holder: FolderHolder | None = None) -> None:
        sqlite_schema.check_sqlite()
        self._folder = folder
        self._search_lock = asyncio.Lock()
        """Keeps searches and `compact` apart, since the log cannot be emptied while a search reads it."""
        with ExitStack() as resources:
            try:
                self._open(folder, resources)
                if holder:
                    self.lock.announce(holder)
            except BlockingIOError:
                other = live_holder(folder)
                at = f", at {other.url}" if other else ""
                raise refusal(folder, f"is in use by another broker{at}. Stop that one, or") from None
            except (OSError, sqlite3.Error) as error:
                cause = getattr(error, "strerror", None) or error
                raise refusal(folder, f"cannot be opened ({cause}). Mend that, or") from None
            self._resources = resources.pop_all()

    def _open(self, folder: Path, resources: ExitStack) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.lock = resources.enter_context(closing(FolderLock(folder)))
        _make_private(folder)
        self._disk = resources.enter_context(closing(Disk(folder)))
        self._writer = self._connect(folder, resources)
        format = sqlite_schema.format_of(folder, self._writer)
        self._writer.executescript(
            "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;"
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;"
            f"PRAGMA journal_size_limit = {KEPT_WAL_BYTES}; PRAGMA secure_delete = ON"
        )
        if format < sqlite_schema.FORMAT:
            sqlite_schema.migrate(self._writer, format)
            self._empty_wal()
        if self._writer.execute("PRAGMA auto_vacuum").fetchone() == (0,):
            self._make_shrinkable()
        self._reader = self._connect(folder, resources)
        self._page_bytes: int = self._reader.execute("PRAGMA page_size").fetchone()[0]
        self._measurer = self._connect(folder, resources)
        self._measure_thread = resources.enter_context(closing(StoreThread("runwire-measure")))
        self._index = resources.enter_context(closing(SearchIndex(self._connect(folder, resources))))
        self._write_thread = resources.enter_context(closing(StoreThread("runwire-store")))

    def _make_shrinkable(self) -> None:
        """Turn on `auto_vacuum` in a file made by format 1, so that it can give free pages back to the disk.

        That rewrites the whole file. If the disk has no room for the rewrite, a later start tries again.
        """
        needed = 2 * (self._folder / "runwire.db").stat().st_size
        with suppress(sqlite3.OperationalError):
            if shutil.disk_usage(self._folder).free > needed:
                self._writer.execute("VACUUM")
                self._empty_wal()
                return
        log.warning("store_not_rewritten", needs_free_bytes=needed)

    @staticmethod
    def _connect(folder: Path, resources: ExitStack) -> sqlite3.Connection:
        connection = sqlite3.connect(folder / "runwire.db", isolation_level=None, check_same_thread=False)
        resources.callback(connection.close)
        return connection

    def close(self) -> None:
        self._resources.close()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Write on the calling thread, as a restore does. No broker may be using this store."""
        with self._writer:
            self._writer.execute("BEGIN IMMEDIATE")
            yield self._writer

    async def commit(
        self, erases: Sequence[EraseRow], puts: Sequence[PutRow], appends: Sequence[AppendRow] = ()
    ) -> None:
        log_row = [(_LOG_APPENDS, [pack(appends)])] if appends else []
        await self._write([*_statements(_ERASE, erases), *_statements(_PUT, puts), *log_row])

    async def logged_appends(self) -> list[AppendRow]:
        return appends_in(self._read(READ_APPEND_LOG))

    async def merge_appends(self, appends: Sequence[AppendRow]) -> None:
        while len(appends) > MERGED_PER_COMMIT:
            await self._write([*_statements(_MERGE, appends[:MERGED_PER_COMMIT])])
            appends = appends[MERGED_PER_COMMIT:]
        await self._write([*_statements(_MERGE, appends), (_EMPTY_APPEND_LOG, [])])

    async def expire(self, now: float) -> None:
        while self._read("SELECT 1 FROM records WHERE expires_at <= ? LIMIT 1", now):
            await self._write([(_EXPIRE, [now, EXPIRED_PER_COMMIT])])
        while await self.compact():
            pass

    async def compact(self) -> bool:
        """Give some free pages back to the disk and empty the log. Return whether more pages are free.

        A backup that is reading, or a full disk, can prevent this. The next `expire` then tries again.
        """
        more = False
        with suppress(StoreError):
            free = self._pages("freelist_count")
            if free:
                await self._write_thread.run(self._write_making_room, self._writer.executescript, _COMPACT)
                more = 0 < self._pages("freelist_count") < free
        async with self._search_lock:
            await self._write_thread.run(self._empty_wal)
        return more

    def _empty_wal(self) -> None:
        """Try to empty the write-ahead log. It may hold deleted text, which `secure_delete` leaves there."""
        with suppress(sqlite3.Error):
            self._writer.executescript(_EMPTY_WAL)

    def free_bytes(self) -> float:
        try:
            if ample := self._disk.ample_bytes():
                return ample
            used = self._pages("page_count") - self._pages("freelist_count")
            return self._disk.free_bytes(used * self._page_bytes)
        except (OSError, StoreError):  # the next commit shows what is wrong
            return math.inf

    def _pages(self, pragma: str) -> int:
        pages: int = self._read(f"PRAGMA {pragma}")[0][0]
        return pages

    @property
    def long_reads(self) -> "SqliteStore":
        return self

    async def get(self, space: str, owner: str, key: str) -> bytes | None:
        rows = self._read(
            "SELECT value FROM records WHERE space = ? AND owner = ? AND key = ?", space, owner, key
        )
        return rows[0][0] if rows else None

    async def get_many(self, space: str, owner: str, keys: Sequence[str]) -> list[bytes | None]:
        return [await self.get(space, owner, key) for key in keys]

    async def scan(
        self, space: str, owner: str, first: str, last: str, *, limit: int, backwards: bool = False
    ) -> list[tuple[str, bytes]]:
        return self._read(_scan_query("value", backwards), space, owner, first, last, limit)

    async def sizes(
        self, space: str, owner: str, first: str, last: str, *, limit: int, backwards: bool = False
    ) -> list[tuple[str, int]]:
        await asyncio.sleep(0)  # each page of a long read starts here, so let the event loop run
        return self._read(_scan_query("length(value)", backwards), space, owner, first, last, limit)

    async def space_bytes(self, space: str) -> int:
        ((size,),) = await self._read_on_thread(_MEASURE, {"space": space})
        return int(size)

    async def spaces(
        self, owners: Sequence[str], after: str, *, limit: int, only_own: bool = False
    ) -> list[str]:
        rows = await self._read_on_thread(spaces_query("records", owners, ":after", limit), {"after": after})
        return [name for (name,) in rows]

    async def _read_on_thread(self, query: str, values: dict[str, str]) -> list[Any]:
        """Run a query that visits many rows and gives few."""
        try:
            return await self._measure_thread.run(lambda: self._measurer.execute(query, values).fetchall())
        except sqlite3.Error as error:
            raise StoreError(error) from error

    async def left_over(self) -> list[tuple[str, str, str, bytes]]:
        return self._read(f"SELECT space, owner, key, value FROM records WHERE {LEFT_OVER} ORDER BY key")

    async def oldest(self, owner: str, after: str, before: str, *, limit: int) -> list[tuple[str, str]]:
        query = f"SELECT space, key FROM records WHERE owner = '{owner}' AND key > ? AND key < ?"
        return self._read(f"{query} ORDER BY key LIMIT ?", after, before, limit)

    async def last_logged(self) -> str | None:
        key: str | None = self._read(last_logged_query("records"))[0][0]
        return key

    async def unindexed(self, *, limit: int) -> list[tuple[str, str]]:
        return self._read(
            f"SELECT space, key FROM records WHERE owner = '{UNINDEXED}' ORDER BY key LIMIT ?", limit
        )

    async def candidates(
        self, space: str, terms: Sequence[str], owners: Sequence[str], before: str, *, limit: int
    ) -> list[str]:
        async with self._search_lock:
            return await self._index.candidates(space, terms, owners, before, limit=limit)

    def _read(self, query: str, *values: Any) -> list[Any]:
        try:
            return self._reader.execute(query, values).fetchall()
        except sqlite3.Error as error:
            raise StoreError(error) from error

    async def _write(self, statements: list[tuple[str, list[Any]]]) -> None:
        await self._write_thread.run(self._write_making_room, self._transact, statements)

    def _write_making_room(self, write: Callable[[Any], object], argument: Any) -> None:
        """Call `write`. If the disk is full, give up the reserve, empty the log, and call it once more."""
        try:
            self._try_write(write, argument)
        except StoreFull:
            self._disk.give_up_reserve()
            self._empty_wal()
            # Zeroing the deleted pages would take room in the log. `compact` removes those pages later.
            self._writer.execute("PRAGMA secure_delete = FAST")
            try:
                self._try_write(write, argument)
            finally:
                self._writer.execute("PRAGMA secure_delete = ON")
                self._empty_wal()

    @staticmethod
    def _try_write(write: Callable[[Any], object], argument: Any) -> None:
        """Call `write`, and turn SQLite's errors into `StoreFull` or `StoreError`."""
        try:
            write(argument)
        except sqlite3.Error as error:
            is_full = getattr(error, "sqlite_errorcode", None) in _NO_ROOM
            raise (StoreFull if is_full else StoreError)(error) from error

    def _transact(self, statements: list[tuple[str, list[Any]]]) -> None:
        """Run the statements as one transaction. A single statement needs no `BEGIN`."""
        with self._writer:
            if len(statements) > 1:
                self._writer.execute("BEGIN IMMEDIATE")
            for statement in statements:
                self._writer.execute(*statement)


def _make_private(folder: Path) -> None:
    """Make the store's files readable only by their owner, since the folder may be open to others.

    The database file is created here, because SQLite gives its other files the mode of that one.
    """
    with suppress(FileExistsError):
        (folder / "runwire.db").touch(0o600, exist_ok=False)
    for name in ("runwire.db", "runwire.db-wal", "runwire.db-shm", "runwire.reserve"):
        with suppress(FileNotFoundError):
            (folder / name).chmod(0o600)


def _statements(template: str, rows: Sequence[tuple[Any, ...]]) -> Iterator[tuple[str, list[Any]]]:
    """Yield the statements, with their values, that apply a SQL template to all the rows.

    Each is padded to a power of two of rows, so that a few prepared statements serve every commit. The
    padding rows have an empty owner, and so change nothing.
    """
    for start in range(0, len(rows), ROWS_PER_STATEMENT):
        chunk = rows[start : start + ROWS_PER_STATEMENT]
        width = len(chunk[0])
        count = 1 << (len(chunk) - 1).bit_length()
        padding = [""] * (width * (count - len(chunk)))
        yield _with_placeholders(template, width, count), [*chain(*chunk), *padding]


@cache
def _scan_query(column: str, backwards: bool) -> str:
    query = f"SELECT key, {column} FROM records WHERE space = ? AND owner = ? AND key BETWEEN ? AND ?"
    return f"{query} ORDER BY key {'DESC' if backwards else 'ASC'} LIMIT ?"


@cache
def _with_placeholders(template: str, width: int, count: int) -> str:
    """Fill a SQL template with the placeholders for `count` rows of `width` values."""
    row = f"({','.join('?' * width)})"
    return template.format(",".join([row] * count))
