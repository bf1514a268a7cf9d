"""The local key: one key pair for each OS user, which that user's processes use where no other is named.

A broker lets its own key in, so a user's brokers, workers and clients find each other with no set-up, while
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

_in_memory: Keys | None = None


def keys_of(file: str | None) -> Keys:
    """The keys in `file`, or else the local key, which is made if there is none yet."""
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
    """For an embedded broker. If the file cannot be used, this process gets a key that no other knows."""
    global _in_memory
    try:
        keys_of(None)
    except RunwireError as error:
        log.warning("local_key_in_memory", cause=error.message)
        _in_memory = replace(Keys.new(), is_local=True)


def _read_or_make() -> Keys:
    path = Path(os.environ.get(VARIABLE) or state_folder() / "local.key").expanduser()
    if not path.exists():
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        try:
            Keys.new().write(path)
        except RunwireError:
            if not path.exists():  # else another process was first
                raise
    keys, status = Keys.read(str(path)), path.stat()
    if status.st_uid != os.geteuid() or status.st_mode & 0o077:
        raise RunwireError(
            "invalid",
            f"Other users have access to {path}. If none can have read it, make it yours alone (chmod 600). "
            "Else delete it, restart your brokers and workers, and make new tokens.",
        )
    return keys
