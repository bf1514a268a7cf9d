"""`@pytest.mark.needs("chromium", "nginx")`: tests that need more than Python.

Where a program is missing they are left out, and the summary says so. With `--everything` that is an error.
"""

import os
import shutil
from collections import Counter
from pathlib import Path

import pytest

from runwire_cli.harness import local_postgres

ROOT = Path(__file__).parents[2]
LEFT_OUT = "needs "
LIGHTER = {"chromium": ["chromium-headless-shell"]}
"""The same engine without the browser's own windows starts in a fraction of the time."""


def find(program):
    """A program's path, or None. `node` counts only once the project's npm packages are installed."""
    if program == "node" and not (ROOT / "node_modules").is_dir():
        return None
    if program == "postgres":
        return local_postgres.find(program)
    names = [*LIGHTER.get(program, ()), program]
    return next(
        filter(None, (shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") for name in names)), None
    )


def pytest_addoption(parser):
    parser.addoption("--everything", action="store_true", help="Fail the tests that would be left out.")


def pytest_runtest_setup(item):
    if missing := sorted(
        {name for mark in item.iter_markers("needs") for name in mark.args if not find(name)}
    ):
        (pytest.fail if item.config.getoption("everything") else pytest.skip)(
            LEFT_OUT + " and ".join(missing)
        )


def pytest_terminal_summary(terminalreporter):
    reasons = Counter(
        report.longrepr[2].partition(LEFT_OUT)[2] for report in terminalreporter.stats.get("skipped", ())
    )
    for missing, count in reasons.items():
        terminalreporter.write_line(f"Left out {count} tests that need {missing}.")
    if reasons:
        terminalreporter.write_line(
            "`make tools` installs those on Debian. Then `make test` runs every test."
        )
