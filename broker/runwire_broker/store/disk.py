"""Measures the room that SQLite has on its disk, and keeps a reserve file to give up when the disk is full.

Even a delete needs room: it goes to SQLite's write-ahead log first, and from there into a database file that
may have to grow. Without the reserve, runwire could delete nothing on a disk that another program has filled.
"""

import math
import os
import resource
import shutil
import time
from contextlib import suppress
from pathlib import Path

from runwire_protocol.limits import KIB, MIB

SMALLEST_RESERVE_BYTES = 512 * KIB
LARGEST_RESERVE_BYTES = 8 * MIB
"""The reserve grows with the database, from `SMALLEST_RESERVE_BYTES` up to this size."""
AMPLE_BYTES = 1024 * MIB
MEASURE_EVERY_S = 2.0
"""While the disk has `AMPLE_BYTES` free, the database is measured only this often, to top up the reserve."""


class Disk:
    """The disk that holds a data folder, and the reserve file in that folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        # The reserve starts empty, because even opening the database takes room.
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_TRUNC
        self._reserve = os.open(folder / "runwire.reserve", flags, 0o600)
        self._measure_at = -math.inf

    def close(self) -> None:
        os.close(self._reserve)

    def ample_bytes(self) -> float | None:
        """A low estimate of `free_bytes` that needs no measuring of the database, or None if it will not do.

        Free space is asked for with nearly every commit, and the room inside the database's own files
        matters only on a disk that has little.
        """
        disk = os.fstatvfs(self._reserve)
        free = disk.f_bavail * disk.f_frsize
        largest_file, _ = resource.getrlimit(resource.RLIMIT_FSIZE)
        if free < AMPLE_BYTES or largest_file != resource.RLIM_INFINITY:
            return None
        return (free - LARGEST_RESERVE_BYTES) / 2 if time.monotonic() < self._measure_at else None

    def free_bytes(self, used_bytes: int) -> float:
        """How many bytes may be added to a database that uses `used_bytes`. Also tops up the reserve."""
        self._measure_at = time.monotonic() + MEASURE_EVERY_S
        free = shutil.disk_usage(self._folder).free
        reserved = os.fstat(self._reserve).st_size
        wanted = min(SMALLEST_RESERVE_BYTES + used_bytes, LARGEST_RESERVE_BYTES)
        files = [self._folder / name for name in ("runwire.db", "runwire.db-wal")]
        reusable = sum(file.stat().st_size for file in files) - used_bytes
        if SMALLEST_RESERVE_BYTES <= wanted - reserved < free - SMALLEST_RESERVE_BYTES:
            with suppress(OSError):
                os.write(self._reserve, bytes(wanted - reserved))
        room = (free + reusable + reserved - wanted) / 2  # a value is in the log and in the database at once
        largest_file, _ = resource.getrlimit(resource.RLIMIT_FSIZE)
        return room if largest_file == resource.RLIM_INFINITY else min(room, largest_file - used_bytes)

    def give_up_reserve(self) -> None:
        """Empty the reserve file, so that SQLite can use its room."""
        os.ftruncate(self._reserve, 0)
