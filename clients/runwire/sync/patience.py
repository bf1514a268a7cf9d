"""Reading from a broker that may be away for any length of time."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from runwire_protocol.errors import RunwireError

T = TypeVar("T")


async def read_patiently(read: Callable[[], Awaitable[T]]) -> T | None:
    """Call `read` again and again while the broker is unreachable. Return None if it raises `not_found`."""
    while True:
        try:
            return await read()
        except RunwireError as error:
            if error.code == "not_found":
                return None
            if error.code != "unreachable":
                raise
