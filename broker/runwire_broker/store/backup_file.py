"""The backup file: gzip, whose checksum and length show any damage, around one line for each record."""

import gzip
import os
import re
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from runwire_actors.records.migrations import FORMAT, migrated
from runwire_actors.records.store import PutRow
from runwire_protocol.errors import RunwireError

_HEADING = re.compile(rb"runwire backup ([1-9][0-9]*)\n")
_ROW = msgspec.json.Decoder(PutRow)


@contextmanager
def writing(path: Path) -> Iterator[Callable[[PutRow], object]]:
    """Give a function that adds a record. The file gets its name only once it is whole and on disk."""
    try:
        _check_free(path)
        descriptor, partial = tempfile.mkstemp(".partial", ".runwire-", path.parent)  # with mode 0600
        try:
            with open(descriptor, "wb") as file:
                with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file) as lines:
                    lines.write(b"runwire backup %d\n" % FORMAT)
                    yield lambda row: lines.write(msgspec.json.encode(row) + b"\n")
                file.flush()
                os.fsync(file)
            _check_free(path)
            os.rename(partial, path)
        finally:
            Path(partial).unlink(missing_ok=True)
        _sync(path.parent)
    except OSError as error:
        raise _refusal(path, f"cannot be written ({error.strerror})") from None


def read(path: Path) -> Iterator[PutRow]:
    """Records in the present format. The checksum comes last, so trust none until this has ended well."""
    try:
        with gzip.open(path) as lines:
            if not (heading := _HEADING.fullmatch(lines.readline(100))):
                raise _refusal(path, "is damaged, or was not made by `runwire backup`")
            if (format := int(heading[1])) > FORMAT:
                raise _refusal(path, f"has the newer format {format}; this reads {FORMAT}. Upgrade runwire")
            for space, owner, key, value, expires_at in map(_ROW.decode, lines):
                yield space, owner, key, migrated(format, owner, key, value), expires_at
    except EOFError:
        raise _refusal(path, "is cut short. Use another copy") from None
    except (gzip.BadGzipFile, zlib.error, msgspec.DecodeError, ValueError, TypeError):
        raise _refusal(path, "is damaged, or was not made by `runwire backup`") from None
    except OSError as error:
        raise _refusal(path, f"cannot be read ({error.strerror})") from None


def _check_free(path: Path) -> None:
    if os.path.lexists(path):
        raise _refusal(path, "exists already. Choose another name")


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _refusal(path: Path, problem: str) -> RunwireError:
    return RunwireError("invalid", f"The backup file {str(path)!r} {problem}.")
