"""Makes workers' ids, and tracks which of this process's workers are serving.

A worker's id names its process. So a broker that an app embeds can tell at once that the workers of the app's
last launch are gone, and need not wait for their leases to run out.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from runwire_protocol.ids import new_id

_LAUNCH_ID = new_id()[:8]
_serving_ids: set[str] = set()


def this_process() -> str:
    """Return a name for this process that no other has: its pid and a random part.

    Neither would do alone, because pids are reused and a fork inherits the random part.
    """
    return f"{os.getpid()}.{_LAUNCH_ID}"


def new_worker_id() -> str:
    return f"worker-{this_process()}-{new_id()[:8]}"


@contextmanager
def serving_as(worker_id: str) -> Iterator[None]:
    """Record that the worker with this id is serving, for the length of the block."""
    _serving_ids.add(worker_id)
    try:
        yield
    finally:
        _serving_ids.remove(worker_id)


def has_left(process: str, worker_id: str) -> bool:
    """Whether a worker ran in `process` and has stopped serving. `process` must be this one or have ended."""
    return worker_id.startswith(f"worker-{process}-") and worker_id not in _serving_ids
