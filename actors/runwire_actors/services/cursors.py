"""The cursors of lists and searches: a position in the store, behind a tag of the space that it is in."""

import re
from hashlib import blake2s

from runwire_actors.records import keys
from runwire_protocol.errors import RunwireError

_TIME = r"[0-9]{11}\.[0-9]{6}"
IN_LIST = re.compile(_TIME + "/.+")
IN_SEARCH = re.compile(_TIME + r"\|.+")


def cursor_at(space: str, position: str) -> str:
    return f"{blake2s(space.encode(), digest_size=4).hexdigest()}/{position}"


def position_of(space: str, cursor: str | None, shape: re.Pattern[str]) -> str:
    """The position that a page starts below. `shape` is `IN_LIST` or `IN_SEARCH`."""
    if cursor is None:
        return keys.END
    position = cursor.partition("/")[2]
    if not shape.fullmatch(position):
        raise RunwireError("invalid", "Bad `cursor`. Pass the `cursor` of the last item of the page before.")
    if cursor != cursor_at(space, position):
        raise RunwireError("invalid", "Bad `cursor`. It is from another space.")
    return position
