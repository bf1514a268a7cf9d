"""Tunes the process of a long-running command, such as `runwire serve`, and lets signals end it."""

import asyncio
import ctypes
import gc
import platform
import resource
import signal
import sys
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from runwire_protocol.limits import MIB

MAX_OPEN_FILES = 65_536
LARGE_BLOCK_BYTES = 4 * MIB
"""From this size on, a block of memory goes back to the operating system as soon as it is freed."""

# The numbers of two parameters of glibc's `mallopt`.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3


def tune_process() -> None:
    """Set the garbage collector, the thread switch interval, the file limit and malloc for a server.

    These belong to the whole process, so an embedded broker leaves them alone. Collections are made rare
    because a full one stops every run for as long as it takes. Threads switch often because the thread that
    commits needs the GIL between statements.
    """
    gc.freeze()
    gc.set_threshold(10_000, 10, 100)
    sys.setswitchinterval(0.001)
    _allow_more_files()
    give_back_large_blocks()


def _allow_more_files() -> None:
    """Raise the soft limit on open files, which is often 1,024.

    macOS refuses some values that are within the hard limit, so the value is halved until it is accepted.
    """
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = MAX_OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, MAX_OPEN_FILES)
    while 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            return
        wanted //= 2


def give_back_large_blocks() -> None:
    """Make glibc return large freed blocks of memory to the operating system.

    By default it keeps freed blocks of up to 32 MiB in each thread's heap, which doubles what an upload
    costs.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES)
        libc.mallopt(_M_TRIM_THRESHOLD, 2 * LARGE_BLOCK_BYTES)  # as glibc itself would set it


def until_signalled(work: Coroutine[Any, Any, None], *others: signal.Signals) -> None:
    """Run `work` until SIGINT, SIGTERM or one of `others` cancels it, even while it is starting.

    Later signals are ignored, so they cannot interrupt its clean-up.
    """

    async def run() -> None:
        signalled = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM, *others):
            asyncio.get_running_loop().add_signal_handler(number, signalled.set)
        ending = asyncio.create_task(signalled.wait())
        task = asyncio.create_task(work)
        ending.add_done_callback(lambda _: task.cancel())
        with suppress(asyncio.CancelledError):
            await task

    asyncio.run(run())
