"""The local key: one key pair for each OS user, which that user's processes use unless given a key file.

A broker accepts its own key pair, so a user's brokers, workers and clients connect with no set-up, while
other users of the machine and web pages, which reach loopback too, stay out.
"""

import os
from dataclasses import replace
from pathlib import Path

from runwire.config.keys import Keys
from runwire.config.state_folder import state_folder
from runwire_protocol.errors import RunwireError
from runwire_protocol.logs import log

VARIABLE = "RUNWIRE_LOCAL_KEY"
"""The environment variable that gives the path of the local key's file."""

_in_memory: Keys | None = None
"""The key pair that stands in for the local key in this process, if the file could not be used."""


def keys_of(file: str | None) -> Keys:
    """Read the key file `file`. Without a file, return the local key, which is made if there is none yet."""
    if file:
        return Keys.read(file)
    try:
        return replace(_read_or_make(), is_local=True)
    except (OSError, RuntimeError, RunwireError) as error:  # a user with no home is a RuntimeError
        if _in_memory:
            return _in_memory
        raise RunwireError(
            "invalid",
            f"The local key cannot be used. {str(error).removesuffix('.')}. "
            f"Or set {VARIABLE} to a path that only you can read, or name a `key`.",
        ) from None


def ensure_local_key() -> None:
    """Make sure that this process has a local key, so that an embedded broker can always start.

    If the file cannot be used, a key pair is kept in memory, and only this process can then connect.
    """
    global _in_memory
    try:
        keys_of(None)
    except RunwireError as error:
        log.warning("local_key_in_memory", cause=error.message)
        _in_memory = replace(Keys.new(), is_local=True)


def _read_or_make() -> Keys:
    """Read the local key's file, after making it if it is missing. Refuse one that other users can access."""
    path = Path(os.environ.get(VARIABLE) or state_folder() / "local.key").expanduser()
    if not path.exists():
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        try:
            Keys.new().write(path)
        except RunwireError:
            if not path.exists():  # if it does, another process made it first
                raise
    keys = Keys.read(str(path))
    status = path.stat()
    if status.st_uid != os.geteuid() or status.st_mode & 0o077:
        raise RunwireError(
            "invalid",
            f"Other users have access to {path}. If none can have read it, make it yours alone (chmod 600). "
            "Else delete it, restart your brokers and workers, and make new tokens.",
        )
    return keys
