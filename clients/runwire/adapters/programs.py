"""For a program that an adapter starts: its command line, and the environment that it is meant to have."""

import os
import re
import shlex
import shutil
from collections.abc import Collection, Iterable, Mapping, Sequence

from runwire_protocol.errors import RunwireError
from runwire_protocol.logs import log

_USUAL_VARIABLES = re.compile(
    r"PATH|HOME|LANG|LANGUAGE|LC_\w+|(?i:(https?|all|no)_proxy)"
    r"|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|NODE_EXTRA_CA_CERTS"
)
"""Matches the names of the worker's environment variables that every program gets.

The rest may hold API keys, and whoever chats with a program can have it print its environment.
"""


def parse_command(command: str | Sequence[str]) -> list[str]:
    """Split a command into its arguments, with the program's name replaced by its absolute path."""
    try:
        program, *rest = shlex.split(command) if isinstance(command, str) else command
    except ValueError:
        raise RunwireError("invalid", "The command is empty, or has a quote that is open.") from None
    path = shutil.which(program)
    if not path:
        raise RunwireError(
            "invalid",
            f"There is no program {program!r}. Install it, give its whole path, or make it executable.",
        )
    return [os.path.abspath(path), *rest]


def checked_variable_names(env: Iterable[str]) -> frozenset[str]:
    """Check that `env` names environment variables without giving values, and warn of any that are unset."""
    names = frozenset([env] if isinstance(env, str) else env)
    if isinstance(env, Mapping) or any("=" in name for name in names):
        raise RunwireError("invalid", "`env` takes the names of variables. Set their values for the worker.")
    if unset := names - os.environ.keys():
        log.warning("variables_not_set", names=sorted(unset))
    return names


def environment_with(extra_variables: Collection[str]) -> dict[str, str]:
    """Return the worker's environment variables that every program gets, and those that are named."""
    return {
        name: value
        for name, value in os.environ.items()
        if name in extra_variables or _USUAL_VARIABLES.fullmatch(name)
    }
