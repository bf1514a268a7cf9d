"""Tells a request that a server refused for what it held from one that failed for another reason.

Servers share no codes for this, so their words are searched. The words mostly choose what is left out first.
A request with the status 400 is made again with less even if they say nothing.
"""

import re
from typing import Literal

from runwire_protocol.errors import TurnFailed

Cause = Literal["length", "file", "reasoning", "content", "unknown"]
"""What was refused: too much text, a file, an earlier answer's reasoning, or anything that the request held.

An `unknown` failure may well pass. But it is also all that some servers tell of their model's refusal.
"""

_SEARCHED_CHARS = 500
"""How much of an error is searched. After that, some servers quote the request."""
_REFUSING_STATUSES = (400, 403, 413, 415, 422, 451)
_QUOTED_STATUS = re.compile(r"(?i)(?:status|code|error|http)\W{1,4}([45][0-9][0-9])\b")

_WORDS: list[tuple[Cause, str]] = [  # the first that match count
    (
        "length",
        r"context.?(length|size|window|limit|overflow)|n_ctx|max(imum)?.{0,20}(prompt|input|model).len",
    ),
    ("file", r"image|\bvision|multi.?modal|audio|\bpdf|\bfile\b|\bmedia\b"),
    ("reasoning", r"reasoning|signature|thinking"),
    (
        "length",
        r"too.?(long|large)|too many (\w+ )?tokens|reduce the length|exceed.{0,40}(tokens|length)"
        r"|(prompt|input|sequence|token).{0,40}(exceed|longer than|must (be|have) (less|<))",
    ),
]
_OF_AN_ALLOWANCE = re.compile(r"(?i)too large|prompt tokens limit")
"""One request can be over all that an account may use at once, and then waiting does not help."""
_OF_THE_MOMENT = re.compile(r"(?i)rate.?limit|quota|overload|capacity|time.?.?out|deadline|\bt(ook|aking)\b")
_NOT_OF_THE_REQUEST = re.compile(r"(?i)tool_use_failed|output_parse_failed|api.?key|credit|billing")


class RequestRefused(TurnFailed):
    """A server gave a request no answer, and may answer one with less in it.

    An adapter sets `may_repeat` if the request has had no effects. Otherwise only the next turn sends less.
    """

    def __init__(self, message: str, cause: Cause) -> None:
        super().__init__(message)
        self.cause = cause
        self.may_repeat = False


class OutOfTokens(RequestRefused):
    """A token limit came before the answer, perhaps as the request had filled the model's window.

    If less does not help, the adapter ends the turn with `cut_short`.
    """

    def __init__(self, cause: Cause = "unknown") -> None:
        super().__init__("The model reached its token limit.", cause)


def cause_of(status: int | None, words: str) -> Cause | None:
    """Say what a server refused, or None if no history would do. An error in a stream may quote a status."""
    words = words[:_SEARCHED_CHARS]
    if status is None and (quoted := _QUOTED_STATUS.search(words)):
        status = int(quoted[1])
    is_refusal = status in _REFUSING_STATUSES
    if status in (402, 429):
        return "length" if _OF_AN_ALLOWANCE.search(words) else None
    if (
        status == 401
        or _NOT_OF_THE_REQUEST.search(words)
        or (_OF_THE_MOMENT.search(words) and not is_refusal)
    ):
        return None
    cause = next((cause for cause, pattern in _WORDS if re.search(pattern, words, re.IGNORECASE)), None)
    if status == 413:  # files are most of a request's bytes
        return "file"
    if cause or is_refusal:
        return cause or "content"
    return "unknown" if status in (None, 404, 500, 502) else None
