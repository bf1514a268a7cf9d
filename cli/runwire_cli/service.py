"""The process of a command that keeps running: how it is tuned, and how signals end it."""

import asyncio
import ctypes
import gc
import os
import platform
import resource
import signal
import sys
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from runwire.config import local_key
from runwire_protocol.limits import MIB

MAX_OPEN_FILES = 65_536
LARGE_BLOCK_BYTES = 4 * MIB
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def tune_process() -> None:
    # These are the whole process's, so an embedded broker leaves them alone. A full collection stops every
    # run for as long as it takes, and the thread that commits needs the GIL between statements.
    gc.freeze()
    gc.set_threshold(10_000, 10, 100)
    sys.setswitchinterval(0.001)
    _allow_more_files()
    give_back_large_blocks()


def _allow_more_files() -> None:
    """Raise the soft limit on open files, which is often 1,024. macOS allows less than its hard limit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = MAX_OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, MAX_OPEN_FILES)
    while 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            return
        wanted //= 2


def give_back_large_blocks() -> None:
    """glibc keeps freed blocks of up to 32 MiB in each thread's heap, which doubles what an upload costs."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES)
        libc.mallopt(_M_TRIM_THRESHOLD, 2 * LARGE_BLOCK_BYTES)  # as glibc itself would set it


def until_signalled(work: Coroutine[Any, Any, None], *others: signal.Signals) -> None:
    """Run `work` until a signal cancels it, even while it starts. A second signal spares its clean-up."""

    async def run() -> None:
        signalled = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM, *others):
            asyncio.get_running_loop().add_signal_handler(number, signalled.set)
        ending, task = asyncio.create_task(signalled.wait()), asyncio.create_task(work)
        ending.add_done_callback(lambda _: task.cancel())
        with suppress(asyncio.CancelledError):
            await task

    asyncio.run(run())


def without_settings() -> dict[str, str]:
    """The environment for a process that must not take up the user's settings, but shares their local key."""
    return {
        name: value
        for name, value in os.environ.items()
        if name == local_key.VARIABLE or not name.startswith("RUNWIRE_")
    }
