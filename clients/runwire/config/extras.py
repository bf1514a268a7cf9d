"""A helpful error for importing a package that belongs to an optional extra and is not installed."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import PackageNotFoundError, requires

from runwire_protocol.errors import RunwireError


@contextmanager
def needs(extra: str) -> Iterator[None]:
    """Turn a failed import in the block into an `invalid` error that says what to install for `extra`.

    The error names the extra's packages, not `runwire[extra]`, so it works however runwire was installed.
    """
    try:
        yield
    except ModuleNotFoundError as error:
        packages = _requirements(extra)
        advice = f"Run: pip install {shlex.join(packages)}" if packages else "Install runwire with it."
        raise RunwireError(
            "invalid", f"This needs runwire's {extra} extra, for {error.name}. {advice}"
        ) from None


def _requirements(extra: str) -> list[str]:
    """List the packages that `extra` requires. None are found in a frozen app, which has no metadata."""
    packages = []
    with suppress(PackageNotFoundError):
        for requirement in requires("runwire") or ():
            package, _, marker = requirement.replace('"', "'").partition(";")
            if f"extra == '{extra}'" in marker:
                packages.append(package.strip())
    return packages
