"""Which of this process's workers are serving.

A worker's id names its process. So a broker that an app embeds need not wait for a lease to learn that the
workers of the app's last launch are gone.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from runwire_protocol.ids import new_id

_LAUNCH = new_id()[:8]
_serving: set[str] = set()


def this_process() -> str:
    """A pid alone comes again, and the random part alone is inherited by a fork."""
    return f"{os.getpid()}.{_LAUNCH}"


def new_worker_id() -> str:
    return f"worker-{this_process()}-{new_id()[:8]}"


@contextmanager
def serving_as(worker: str) -> Iterator[None]:
    _serving.add(worker)
    try:
        yield
    finally:
        _serving.remove(worker)


def has_left(process: str, worker: str) -> bool:
    """Whether `worker` ran in `process`, which is this one or has ended, and serves no more."""
    return worker.startswith(f"worker-{process}-") and worker not in _serving
