"""Tells a request that a server refused for what it held from one that failed for another reason.

Servers share no codes for this, so their words are searched. The words only choose what is left out first. A
request with the status 400 is made again with less whatever they are.
"""

import re
from typing import Literal

from runwire_protocol.errors import TurnFailed

Cause = Literal["length", "content", "maybe_file"]
"""What was refused: too much text, something else that the request held, or perhaps one of its files.

The last is for a failure that may pass, but is also how some servers answer a file that they cannot read.
"""

_SEARCHED_CHARS = 500
"""How much of an error is searched. After that, some servers quote the request."""
_REFUSING_STATUSES = (400, 403, 413, 415, 422, 451)
_LENGTH_WORDS = re.compile(
    r"(?i)context.?(length|size|window|limit|overflow)|too.?(long|large)|too many (\w+ )?tokens|n_ctx"
    r"|(prompt|input|sequence|model|token)s?.{0,40}(exceed|longer than|must (be|have) (less|<))"
    r"|exceed.{0,40}(tokens|length)|max(imum)?.{0,20}(prompt|input|model).len|reduce the length"
)
_FILE_WORDS = re.compile(r"(?i)image|vision\b|multi.?modal|audio|\bpdf|\bfiles?\b|\bmedia\b")


class RequestRefused(TurnFailed):
    """A server would not answer a request, and may answer one with less in it."""

    def __init__(self, message: str, cause: Cause) -> None:
        super().__init__(message)
        self.cause = cause


def cause_of(status: int | None, words: str) -> Cause | None:
    """Say what a server refused, or None if no history would do. An error in a stream has no `status`."""
    words = words[:_SEARCHED_CHARS]
    if status in (401, 402):
        return None
    if status == 429:  # one request can be over a limit of tokens a minute, and then waiting does not help
        return "length" if "too large" in words.lower() else None
    if status == 413 or _FILE_WORDS.search(words):
        return "content"
    if _LENGTH_WORDS.search(words):
        return "length"
    if status in _REFUSING_STATUSES:
        return "content"
    return "maybe_file" if status in (None, 404, 500) else None
