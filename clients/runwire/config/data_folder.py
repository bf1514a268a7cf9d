"""A data folder's locks, and how a client finds the broker that has the folder open.

Whoever opens the store holds `runwire.lock`. A broker then writes its address into that file, and takes
`runwire.serving`. The address outlives the broker, so it counts only while that second lock is held.
Clients test only the second, since a test of the first would turn away a broker that starts at that moment.
"""

import fcntl
import os
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec

from runwire.config.addresses import DEFAULT_URL
from runwire_protocol.errors import RunwireError

LOCK = "runwire.lock"
SERVING = "runwire.serving"


class Holder(msgspec.Struct, frozen=True):
    """What the lock file says of the broker that has the folder open, or had it last."""

    url: str
    """How a process of the same user and machine connects, with `?key=` if the broker has a key file."""
    process: str
    closed: bool = False
    """Whether it let go of the folder in good order."""


class FolderLock:
    """Keeps others out of `folder` until it is closed. Raises `BlockingIOError` if another has it."""

    def __init__(self, folder: Path) -> None:
        with ExitStack() as opening:
            self._lock = _open_private(folder / LOCK, opening)
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._serving = _open_private(folder / SERVING, opening)
            self.previous = _read_holder(folder)
            self._opened = opening.pop_all()

    def announce(self, holder: Holder) -> None:
        """Let clients find this broker."""
        text = msgspec.json.encode(holder)
        os.pwrite(self._lock, text, 0)
        os.ftruncate(self._lock, len(text))
        fcntl.flock(self._serving, fcntl.LOCK_EX)  # it waits for a client's test, which takes an instant

    def close(self) -> None:
        self._opened.close()


def live_holder(folder: Path) -> Holder | None:
    """The broker that has `folder` open now."""
    try:
        with (folder / SERVING).open("rb") as serving:
            fcntl.flock(serving, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return _read_holder(folder)
    except FileNotFoundError:
        pass
    return None


class DataFolder:
    """A data folder in place of an address. It stays the same folder if the working folder changes."""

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
        """The address of the broker that has it open now, if any has."""
        try:
            holder = live_holder(self._path)
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise RunwireError(
                "invalid", f"The data folder {self._name!r} cannot be read ({cause})."
            ) from None
        return holder.url if holder else None

    def require_url(self) -> str:
        if url := self.find_url():
            return url
        raise RunwireError("unreachable", f"No broker has {self} open. Start one, or check the path.")


def url_or_folder(url: str, data: str | os.PathLike[str] | None) -> str | DataFolder:
    """Where the broker is, for a call that takes either `url` or `data`."""
    if data is None:
        return url
    if url != DEFAULT_URL:
        raise RunwireError("invalid", "Give the broker's address or its data folder, not both.")
    return DataFolder(data)


def _read_holder(folder: Path) -> Holder | None:
    with suppress(msgspec.DecodeError, UnicodeError):  # it is new, or a crash cut the write short
        return msgspec.json.decode((folder / LOCK).read_bytes(), type=Holder)
    return None


def _open_private(path: Path, opening: ExitStack) -> int:
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    opening.callback(os.close, descriptor)
    os.fchmod(descriptor, 0o600)
    return descriptor
