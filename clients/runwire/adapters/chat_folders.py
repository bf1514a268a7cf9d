"""The folder that a chat asks to work in, checked against those that the operator allows."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from runwire_protocol.errors import TurnFailed
from runwire_protocol.state import RunInfo

_LONGEST_PATH_CHARS = 4096


def folder_of(run: RunInfo, *, within: Iterable[str | os.PathLike[str]]) -> Path:
    """The folder that the run's `metadata["folder"]` names, with `~`, `..` and symbolic links resolved.

    Metadata is a caller's word, so this raises `TurnFailed` unless the folder exists, and is one of `within`
    or below one. It confines nothing: a tool must still check each path that it is given.
    """
    named = named_folder(run)
    if not isinstance(named, str) or len(named) > _LONGEST_PATH_CHARS:
        raise TurnFailed('This chat has no folder. Set "folder" in its metadata to a path.')
    if not (os.path.isabs(named) or named.partition("/")[0] == "~"):
        raise TurnFailed(f"This chat's folder, {named!r}, is not a whole path. Start it with / or ~/.")
    folder = real_folder(named)
    allowed = filter(None, map(real_folder, each_path(within)))
    if folder and any(map(folder.is_relative_to, allowed)):
        return folder
    # One answer for both, so that a caller cannot learn what exists elsewhere.
    raise TurnFailed(f"This chat's folder, {named!r}, does not exist or is not allowed. Choose another.")


def named_folder(run: RunInfo) -> object:
    """What the run gives as its folder, unchecked, or None."""
    return run.metadata.get("folder") if isinstance(run.metadata, dict) else None


def each_path(paths: Iterable[str | os.PathLike[str]]) -> Iterable[str | os.PathLike[str]]:
    """A lone path is one: taken letter by letter, it would include `/`."""
    return [paths] if isinstance(paths, str | os.PathLike) else paths


def real_folder(path: str | os.PathLike[str]) -> Path | None:
    """The real path of a folder that exists. An empty path is none, though Python takes it for `.`."""
    with suppress(OSError, ValueError):
        # The first pass treats `missing/..` and `present/..` alike, but leaves links unresolved after a loop.
        real = os.path.realpath(os.path.realpath(os.path.expanduser(path)), strict=True)
        if path and os.path.isdir(real):
            return Path(real)
    return None
