"""Imports that only an extra provides."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import PackageNotFoundError, requires

from runwire_protocol.errors import RunwireError


@contextmanager
def needs(extra: str) -> Iterator[None]:
    """Say what to install. An extra's own packages can be installed wherever runwire itself came from."""
    try:
        yield
    except ModuleNotFoundError as error:
        packages = _requirements(extra)
        advice = f"Run: pip install {shlex.join(packages)}" if packages else "Install runwire with it."
        raise RunwireError(
            "invalid", f"This needs runwire's {extra} extra, for {error.name}. {advice}"
        ) from None


def _requirements(extra: str) -> list[str]:
    """None are known where runwire runs without being installed, as in a frozen app."""
    with suppress(PackageNotFoundError):
        lines = (line.replace('"', "'").partition(";") for line in requires("runwire") or ())
        return [package.strip() for package, _, marker in lines if f"extra == '{extra}'" in marker]
    return []
