"""Writes and reads a backup file: a heading with the format, then one line of JSON for each record.

The file is gzipped, and gzip's checksum and length reveal any damage.
"""

import gzip
import os
import re
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from runwire_actors.records.migrations import FORMAT, added, migrated
from runwire_actors.records.store import PutRow
from runwire_protocol.errors import RunwireError

_HEADING = re.compile(rb"runwire backup ([1-9][0-9]*)\n")
_ROW = msgspec.json.Decoder(PutRow)


@contextmanager
def writing(path: Path) -> Iterator[Callable[[PutRow], object]]:
    """Create a backup file, and yield a function that adds a record to it.

    The file gets its name only once it is whole and on disk.
    """
    try:
        _check_name_is_free(path)
        descriptor, partial = tempfile.mkstemp(".partial", ".runwire-", path.parent)  # with mode 0600
        try:
            with open(descriptor, "wb") as file:
                with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file) as lines:
                    lines.write(b"runwire backup %d\n" % FORMAT)
                    yield lambda row: lines.write(msgspec.json.encode(row) + b"\n")
                file.flush()
                os.fsync(file)
            _check_name_is_free(path)
            os.rename(partial, path)
        finally:
            Path(partial).unlink(missing_ok=True)
        _sync_folder(path.parent)
    except OSError as error:
        raise _refusal(path, f"cannot be written ({error.strerror})") from None


def read(path: Path) -> Iterator[PutRow]:
    """Yield the records of a backup file, migrated to the present format.

    The checksum comes last, so trust no record until the iteration has ended without an error.
    """
    try:
        with gzip.open(path) as lines:
            heading = _HEADING.fullmatch(lines.readline(100))
            if not heading:
                raise _refusal(path, "is damaged, or was not made by `runwire backup`")
            format = int(heading[1])
            if format > FORMAT:
                raise _refusal(path, f"has the newer format {format}; this reads {FORMAT}. Upgrade runwire")
            for space, owner, key, value, expires_at in map(_ROW.decode, lines):
                yield space, owner, key, migrated(format, owner, key, value), expires_at
                for new_owner, new_key in added(format, owner, key):
                    yield space, new_owner, new_key, b"", None
    except EOFError:
        raise _refusal(path, "is cut short. Use another copy") from None
    except (gzip.BadGzipFile, zlib.error, msgspec.DecodeError, ValueError, TypeError):
        raise _refusal(path, "is damaged, or was not made by `runwire backup`") from None
    except OSError as error:
        raise _refusal(path, f"cannot be read ({error.strerror})") from None


def _check_name_is_free(path: Path) -> None:
    if os.path.lexists(path):
        raise _refusal(path, "exists already. Choose another name")


def _sync_folder(folder: Path) -> None:
    """Flush a folder's entries to disk, so that a rename in it survives a crash."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _refusal(path: Path, problem: str) -> RunwireError:
    return RunwireError("invalid", f"The backup file {str(path)!r} {problem}.")
