"""Mending text that holds half of a character.

UTF-16 writes a character such as an emoji as a *surrogate pair*. A browser or a model that cuts text between
the two halves leaves a *lone surrogate*, which a Python string can hold and UTF-8 cannot encode. So text is
mended before it is sent or stored: a pair becomes its character, and a lone half becomes U+FFFD.
"""

import re
from decimal import Decimal
from typing import Any

_ESCAPED_LONE_HALF = re.compile(rb"\\ud(?:[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..\\ud)[c-f]..)", re.IGNORECASE)

FIRST_HALF_MIN = "\ud800"
FIRST_HALF_MAX = "\udbff"
"""A stream whose last character is in this range has stopped in the middle of a pair."""


def mend(text: str) -> str:
    """Join the surrogate pairs in `text`, and replace each lone half with U+FFFD."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def mend_value(value: Any) -> Any:
    """Copy nested dicts and lists with every string mended, the dicts' keys too, and every large number."""
    if isinstance(value, dict):
        return {mend_value(name): mend_value(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [mend_value(item) for item in value]
    if isinstance(value, int) and _is_written_out_float(value):
        return float(value)
    return mend(value) if isinstance(value, str) else value


def _is_written_out_float(number: int) -> bool:
    """Whether an integer that is too large for the wire is how JavaScript writes a float, such as 1e20."""
    is_too_large = not -(2**63) <= number < 2**64
    return is_too_large and abs(number) < 10**21 and Decimal(repr(float(number))) == number


def mend_json(data: bytes | bytearray, max_halves: int) -> bytes:
    """Replace up to `max_halves` escaped lone halves in encoded JSON, without decoding the JSON."""
    hidden = data.replace(b"\\\\", b"\xff\xff")  # an escaped backslash starts no escape
    return _ESCAPED_LONE_HALF.sub(rb"\\ufffd", hidden, count=max_halves).replace(b"\xff\xff", b"\\\\")
