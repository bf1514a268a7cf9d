"""Imports that only an extra provides."""

from collections.abc import Iterator
from contextlib import contextmanager

from runwire_protocol.errors import RunwireError


@contextmanager
def needs(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise RunwireError(
            "invalid",
            f"This needs runwire's {extra} extra, for {error.name}. "
            f"Run: pip install '.[{extra}]' in runwire's folder.",
        ) from None
