"""The room that SQLite has on its disk, and a reserve that is given up when the disk is full.

Even a delete is written to SQLite's log first, and the log is emptied into a database that may have to grow.
So without the reserve, a disk that something else has filled could never be freed from here.
"""

import os
import resource
import shutil
from contextlib import suppress
from pathlib import Path

from runwire_protocol.limits import KIB, MIB

SMALLEST_RESERVE_BYTES = 512 * KIB
LARGEST_RESERVE_BYTES = 8 * MIB
"""Between the two, the reserve grows with the database."""


class Disk:
    def __init__(self, folder: Path) -> None:
        """It starts with no reserve, because even opening the database takes room."""
        self._folder = folder
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_TRUNC
        self._reserve = os.open(folder / "runwire.reserve", flags, 0o600)

    def close(self) -> None:
        os.close(self._reserve)

    def free_bytes(self, used: int) -> float:
        """How much may be added to a database whose pages in use come to `used`. It tops up the reserve."""
        free, reserved = shutil.disk_usage(self._folder).free, os.fstat(self._reserve).st_size
        wanted = min(SMALLEST_RESERVE_BYTES + used, LARGEST_RESERVE_BYTES)
        files = [self._folder / name for name in ("runwire.db", "runwire.db-wal")]
        reusable = sum(file.stat().st_size for file in files) - used
        if SMALLEST_RESERVE_BYTES <= wanted - reserved < free - SMALLEST_RESERVE_BYTES:
            with suppress(OSError):
                os.write(self._reserve, bytes(wanted - reserved))
        room = (free + reusable + reserved - wanted) / 2  # a value is in the log and in the database at once
        largest_file, _ = resource.getrlimit(resource.RLIMIT_FSIZE)
        return room if largest_file == resource.RLIM_INFINITY else min(room, largest_file - used)

    def give_up_reserve(self) -> None:
        os.ftruncate(self._reserve, 0)
