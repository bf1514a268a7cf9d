"""The folder in which runwire keeps an OS user's own files, such as the local key."""

from pathlib import Path

import platformdirs


def state_folder() -> Path:
    """Return the user's state folder, which may not exist yet.

    On Linux it is `runwire` in `$XDG_STATE_HOME`, or else in `~/.local/state`.
    """
    return platformdirs.user_state_path("runwire", appauthor=False)
