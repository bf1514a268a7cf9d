"""A data folder's locks, and how a client finds the broker that has the folder open.

Whoever opens the store locks the file `runwire.lock`. A broker then writes its address into that file, and
also locks `runwire.serving`. The address stays in the file after the broker has gone, so it counts only while
`runwire.serving` is locked. A client tests a lock by taking it for an instant. It never tests `runwire.lock`,
since that would turn away a broker that starts at the same moment.
"""

import fcntl
import os
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec

from runwire.config.addresses import DEFAULT_URL
from runwire_protocol.errors import RunwireError

LOCK_FILE = "runwire.lock"
SERVING_FILE = "runwire.serving"


class FolderHolder(msgspec.Struct, frozen=True):
    """The contents of `runwire.lock`: the broker that has the data folder open, or had it open last."""

    url: str
    """The broker's URL for processes of the same user and machine, with `?key=` if it has a key file."""
    process: str
    """The id of the broker's process, which the ids of the workers in that process also contain."""
    closed: bool = False
    """Whether the broker shut down cleanly."""


class FolderLock:
    """The exclusive lock on a data folder, held until `close`.

    Making one raises `BlockingIOError` if the folder is locked already.
    """

    def __init__(self, folder: Path) -> None:
        with ExitStack() as opening:
            self._lock = _open_private(folder / LOCK_FILE, opening)
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._serving = _open_private(folder / SERVING_FILE, opening)
            self.previous = _read_holder(folder)
            """The broker that had the folder open before, if any had."""
            self._open_files = opening.pop_all()

    def announce(self, holder: FolderHolder) -> None:
        """Write the broker's address into the lock file and lock `runwire.serving`, so clients find it."""
        text = msgspec.json.encode(holder)
        os.pwrite(self._lock, text, 0)
        os.ftruncate(self._lock, len(text))
        fcntl.flock(self._serving, fcntl.LOCK_EX)  # may wait an instant, while a client tests the lock

    def close(self) -> None:
        self._open_files.close()


def live_holder(folder: Path) -> FolderHolder | None:
    """Return the broker that has `folder` open, or None if no broker is serving it."""
    try:
        with (folder / SERVING_FILE).open("rb") as serving:
            fcntl.flock(serving, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return _read_holder(folder)
    except FileNotFoundError:
        pass
    return None


class DataFolder:
    """A broker's data folder, which a client is given in place of the broker's address.

    A relative path is made absolute at once, so a later change of the working folder does not affect it.
    """

    def __init__(self, data: str | os.PathLike[str]) -> None:
        if not isinstance(data, str | os.PathLike) or not os.fspath(data):
            raise RunwireError(
                "invalid", f"data cannot be {data!r}. It is the path of a broker's data folder."
            )
        self._name = os.path.expanduser(data)
        self._path = Path(self._name).absolute()

    def __str__(self) -> str:
        return f"the data folder {self._name!r}"

    def find_url(self) -> str | None:
        """Return the URL of the broker that has the folder open, or None if there is no such broker."""
        try:
            holder = live_holder(self._path)
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise RunwireError(
                "invalid", f"The data folder {self._name!r} cannot be read ({cause})."
            ) from None
        return holder.url if holder else None

    def require_url(self) -> str:
        """Return the URL of the broker that has the folder open, or raise `unreachable`."""
        if url := self.find_url():
            return url
        raise RunwireError("unreachable", f"No broker has {self} open. Start one, or check the path.")


def url_or_folder(url: str, data: str | os.PathLike[str] | None) -> str | DataFolder:
    """Return whichever of the arguments `url` and `data` the user gave. Giving both raises `invalid`."""
    if data is None:
        return url
    if url != DEFAULT_URL:
        raise RunwireError("invalid", "Give the broker's address or its data folder, not both.")
    return DataFolder(data)


def _read_holder(folder: Path) -> FolderHolder | None:
    with suppress(msgspec.DecodeError, UnicodeError):  # the file is new, or a crash cut the write short
        return msgspec.json.decode((folder / LOCK_FILE).read_bytes(), type=FolderHolder)
    return None


def _open_private(path: Path, opening: ExitStack) -> int:
    """Open or create a file that only this user can read, and register its descriptor with `opening`."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    opening.callback(os.close, descriptor)
    os.fchmod(descriptor, 0o600)
    return descriptor
