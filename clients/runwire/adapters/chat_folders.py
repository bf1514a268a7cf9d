"""Finds the folder that a chat asks to work in, and checks it against those that the operator allows."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from runwire_protocol.errors import TurnFailed
from runwire_protocol.state import RunInfo

_LONGEST_PATH_CHARS = 4096


def folder_of(run: RunInfo, *, within: Iterable[str | os.PathLike[str]]) -> Path:
    """Return the folder in the run's `metadata["folder"]`, with `~`, `..` and symbolic links resolved.

    A caller can put anything in metadata, so this raises `TurnFailed` unless the folder exists, and is one of
    `within` or below one. It is not a sandbox: a tool must still check each path that it is given.
    """
    requested = requested_folder(run)
    if not isinstance(requested, str) or len(requested) > _LONGEST_PATH_CHARS:
        raise TurnFailed('This chat has no folder. Set "folder" in its metadata to a path.')
    if not (os.path.isabs(requested) or requested.partition("/")[0] == "~"):
        raise TurnFailed(f"This chat's folder, {requested!r}, is not a whole path. Start it with / or ~/.")
    folder = real_folder(requested)
    allowed = filter(None, map(real_folder, each_path(within)))
    if folder and any(map(folder.is_relative_to, allowed)):
        return folder
    # A missing folder and a forbidden one get the same error, so a caller cannot learn what exists elsewhere.
    raise TurnFailed(f"This chat's folder, {requested!r}, does not exist or is not allowed. Choose another.")


def requested_folder(run: RunInfo) -> object:
    """Return the run's `metadata["folder"]` without checking it, or None if there is none."""
    return run.metadata.get("folder") if isinstance(run.metadata, dict) else None


def each_path(paths: Iterable[str | os.PathLike[str]]) -> Iterable[str | os.PathLike[str]]:
    """Return `paths`, with a single path wrapped in a list.

    Iterating over a single path would give its characters, and one of them, `/`, would allow every folder.
    """
    return [paths] if isinstance(paths, str | os.PathLike) else paths


def real_folder(path: str | os.PathLike[str]) -> Path | None:
    """Resolve `~`, `..` and symbolic links in `path`. Return None unless it names a folder that exists.

    An empty path gives None too, although Python takes it for `.`.
    """
    with suppress(OSError, ValueError):
        # The lenient pass drops `x/..` whether or not `x` exists, so a caller cannot learn which paths exist.
        # It can leave links unresolved after a loop of links, so a strict pass follows.
        real = os.path.realpath(os.path.realpath(os.path.expanduser(path)), strict=True)
        if path and os.path.isdir(real):
            return Path(real)
    return None
