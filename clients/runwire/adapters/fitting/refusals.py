"""Tells a request that a server refused for what it held from one that failed for another reason.

Servers share no codes for this, so their words are searched. The words only choose what is left out first. A
request with the status 400 is made again with less whatever they are.
"""

import re
from typing import Literal

from runwire_protocol.errors import TurnFailed

Cause = Literal["length", "content", "file", "unknown"]
"""What was refused: too much text, anything that the request held, or one of its files.

An `unknown` failure may well pass. But it is also all that some servers tell of their model's refusal.
"""

_SEARCHED_CHARS = 500
"""How much of an error is searched. After that, some servers quote the request."""
_REFUSING_STATUSES = (400, 403, 413, 415, 422, 451)
_QUOTED_STATUS = re.compile(r"(?i)(?:status|code|error|http)\W{1,4}([45][0-9][0-9])\b")
_LENGTH_WORDS = re.compile(
    r"(?i)context.?(length|size|window|limit|overflow)|too.?(long|large)|too many (\w+ )?tokens|n_ctx"
    r"|(prompt|input|sequence|token).{0,40}(exceed|longer than|must (be|have) (less|<))"
    r"|exceed.{0,40}(tokens|length)|max(imum)?.{0,20}(prompt|input|model).len|reduce the length"
)
_FILE_WORDS = re.compile(r"(?i)image|\bvision|multi.?modal|audio|\bpdf|\bfile\b|\bmedia\b")
_PASSING_WORDS = re.compile(r"(?i)rate.?limit|quota|overload|capacity|time.?.?out|deadline|\bt(ook|aking)\b")


class RequestRefused(TurnFailed):
    """A server would not answer a request, and may answer one with less in it.

    An adapter sets `may_repeat` to false if the request has had effects. Only the next turn then sends less.
    """

    def __init__(self, message: str, cause: Cause) -> None:
        super().__init__(message)
        self.cause = cause
        self.may_repeat = True


def cause_of(status: int | None, words: str) -> Cause | None:
    """Say what a server refused, or None if no history would do. An error in a stream may quote a status."""
    words = words[:_SEARCHED_CHARS]
    if status is None and (quoted := _QUOTED_STATUS.search(words)):
        status = int(quoted[1])
    is_refusal = status in _REFUSING_STATUSES
    if status == 429:  # one request can be over a limit of tokens a minute, and then waiting does not help
        return "length" if "too large" in words.lower() else None
    if status in (401, 402) or (not is_refusal and _PASSING_WORDS.search(words)):
        return None
    if _LENGTH_WORDS.search(words) and not (is_refusal and _FILE_WORDS.search(words)) and status != 413:
        return "length"
    if is_refusal:
        return "content"
    if _FILE_WORDS.search(words):
        return "file"
    return "unknown" if status in (None, 404, 500) else None
