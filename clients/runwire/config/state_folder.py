"""Where runwire keeps what belongs to the user who runs it."""

from pathlib import Path

import platformdirs


def state_folder() -> Path:
    """On Linux, `runwire` in `$XDG_STATE_HOME` or in `~/.local/state`. It may not exist yet."""
    return platformdirs.user_state_path("runwire", appauthor=False)
