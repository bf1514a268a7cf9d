"""The versions of the adapted packages that the tests are pinned to."""

from tests.support.needs import ROOT


def pinned(package):
    """The version that `make test` uses, which the how-tos name. `make latest` may have a newer one."""
    return dict(line.split("==") for line in (ROOT / "constraints.txt").read_text().split())[package]
