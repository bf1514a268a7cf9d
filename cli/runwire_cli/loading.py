"""Imports modules without the garbage collector, which would cost a third of a command's start and exit."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def loading() -> Iterator[None]:
    """Collect nothing during the block, and keep all that exists at its end out of later collections.

    What an import makes lives as long as the process, so a collection would walk it and free nothing.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
