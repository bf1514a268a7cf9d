"""A caller's JSON as our types, or an error that says what is wrong with it.

Parsing costs by the number of values and not by bytes: a file of 30 MB is one string, but 30 MB of rows would
hold up every space for seconds. So a body is measured first, by skipping over it, which builds nothing. Only
the fields in `BULK` may be large, and they may hold only so many values.
"""

import json
import re
from functools import cache
from typing import Any, TypedDict

import msgspec
from msgspec import Raw

from runwire import RunwireError
from runwire_protocol import wire
from runwire_protocol.limits import KIB, MIB, Limits
from runwire_protocol.request_sizes import TAB_BYTES

BULK = ("text", "files", "messages", "arguments", "resume")
MAX_VALUES = 500_000
"""The most JSON values that are parsed of one field."""
MAX_MESSAGES = 20_000
"""The most messages in a front end's request, which repeats its whole chat."""
SOCKET_MESSAGE_BYTES = 64 * KIB
SCAN_BYTES = 256 * KIB
"""How much of a field is copied at a time, to count its values."""

Data = bytes | bytearray

_LONE_HALF = re.compile(rb"\\ud(?:[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..\\ud)[c-f]..)", re.IGNORECASE)


class _Heading(TypedDict, total=False):
    id: str
    role: str


def parse(data: bytes | str, kind: Any) -> Any:
    """A WebSocket's message."""
    if len(data) > SOCKET_MESSAGE_BYTES:
        raise RunwireError("too_large", f"A message may be {SOCKET_MESSAGE_BYTES:,} bytes. Send less.")
    return fit(_load(data.encode() if isinstance(data, str) else data, (), SOCKET_MESSAGE_BYTES), kind)


def load_body(data: Data, kind: Any, limits: Limits) -> dict[str, Any]:
    """The fields of a body, for `fit`."""
    check_body_size(len(data), kind, limits)
    if (encoding := json.detect_encoding(data)) != "utf-8":
        data = data.decode(encoding, "replace").encode()
    return _load(data, bulk_of(kind), _room_beside_bulk(kind, limits))


def largest_body(kind: Any, limits: Limits) -> int:
    in_base64 = limits.max_message_bytes * 4 // 3 + MIB
    return in_base64 if bulk_of(kind) else _room_beside_bulk(kind, limits)


def check_body_size(size: int, kind: Any, limits: Limits) -> None:
    if size > (most := largest_body(kind, limits)):
        if bulk_of(kind):
            limits.check_size("The body", size)
        raise _too_large("The body", size, most)


def bulk_of(kind: Any) -> tuple[str, ...]:
    return tuple(name for name in BULK if name in kind.__struct_fields__)


def _room_beside_bulk(kind: Any, limits: Limits) -> int:
    """`inline_bytes` counts MessagePack, of which a byte can be six in JSON."""
    layout = limits.max_tabs * TAB_BYTES if "tabs" in kind.__struct_fields__ else 0
    return max(6 * limits.inline_bytes + 64 * KIB, layout)


def _too_large(what: str, size: int, most: int) -> RunwireError:
    return RunwireError(
        "too_large",
        f"{what} is {size:,} bytes, and may be {most:,}. Metadata and an answer are held to inline_bytes, "
        "and a layout to max_tabs. Send less, or raise those.",
    )


def _load(data: Data, bulk: tuple[str, ...], room: int) -> dict[str, Any]:
    try:
        try:
            return _load_fields(data, bulk, room)
        except msgspec.DecodeError:
            return _load_fields(_mended(data), bulk, room)
    except RecursionError:
        raise wire.too_deep() from None
    except msgspec.ValidationError as error:
        raise RunwireError("invalid", wire.explain(str(error))) from None
    except ValueError as error:
        raise RunwireError("invalid", f"That is not JSON: {error}.") from None


def _mended(data: Data) -> Data:
    """Replace the half of a surrogate pair that a browser sends when it has cut an emoji in two."""
    hidden = data.replace(b"\\\\", b"\xff\xff")  # an escaped backslash starts no escape
    return _LONE_HALF.sub(rb"\\ufffd", hidden, count=MAX_VALUES).replace(b"\xff\xff", b"\\\\")


def _load_fields(data: Data, bulk: tuple[str, ...], room: int) -> dict[str, Any]:
    if len(data) > room:
        rest = len(data) - sum(map(len, msgspec.structs.astuple(_object_with(bulk).decode(data))))
        if rest > room:
            raise _too_large(f"The body without its {' and '.join(bulk)}", rest, room)
    fields = msgspec.json.decode(data, type=dict[str, Raw])
    return {
        name: _load_chat(raw) if name == "messages" and name in bulk else _load_value(raw, f"`{name[:100]}`")
        for name, raw in fields.items()
    }


def _load_chat(raw: Raw) -> list[Any]:
    """A front end's messages. Of those up to the last answer, only the ids and roles are read."""
    try:
        messages = list(filter(None, msgspec.structs.astuple(_array_of(MAX_MESSAGES).decode(raw))))
    except msgspec.ValidationError:
        if memoryview(raw)[0] != ord("["):
            raise RunwireError("invalid", "Bad `messages`: it must be an array.") from None
        raise RunwireError("too_large", f"A request holds at most {MAX_MESSAGES:,} messages.") from None
    known = [msgspec.json.decode(message, type=_Heading) for message in messages[:-1]]
    while known and known[-1].get("role") not in ("assistant", "tool"):
        known.pop()
    new = b"".join((b"[", b",".join(messages[len(known) :]), b"]"))
    return [*known, *_load_value(new, "What follows the last answer in `messages`")]


@cache
def _object_with(names: tuple[str, ...]) -> msgspec.json.Decoder[Any]:
    """A decoder that finds these fields of an object, and skips the others."""
    return msgspec.json.Decoder(msgspec.defstruct("Fields", [(name, Raw, Raw()) for name in names]))


@cache
def _array_of(most: int) -> msgspec.json.Decoder[Any]:
    """A decoder that stops at one item too many. With `max_length`, msgspec would build them all first."""
    items = [(f"item_{place}", Raw, Raw()) for place in range(most)]
    kind = msgspec.defstruct("Items", items, array_like=True, forbid_unknown_fields=True)
    return msgspec.json.Decoder(kind)


def _load_value(raw: Raw | bytes, what: str) -> Any:
    if len(raw) > MAX_VALUES and _has_too_many_values(memoryview(raw)):
        raise RunwireError("too_large", f"{what} holds more than {MAX_VALUES:,} JSON values. Send less.")
    return msgspec.json.decode(raw)


def _has_too_many_values(data: memoryview) -> bool:
    """Count the commas and opening brackets that are outside strings."""
    count, in_string, backslash = 0, 0, b""
    for start in range(0, len(data), SCAN_BYTES):
        text = backslash + data[start : start + SCAN_BYTES]
        if b"\\" in text:
            text = text.replace(b"\\\\", b"").replace(b'\\"', b"")
        pieces = text.split(b'"')
        count += sum(map(b"".join(pieces[in_string::2]).count, b",[{"))
        if count > MAX_VALUES:
            return True
        in_string = (in_string + len(pieces) - 1) % 2
        backslash = b"\\" if text.endswith(b"\\") else b""
    return False


def fit(value: Any, kind: Any) -> Any:
    if isinstance(value, dict) and isinstance(kind, type):
        for field in msgspec.structs.fields(kind):  # to JSON Schema, 1.0 is an integer
            if field.type is not Any and type(number := value.get(field.name)) is float:
                value[field.name] = int(number) if number.is_integer() else number
    return convert(value, kind)


def convert(value: Any, kind: Any, *, strict: bool = True) -> Any:
    try:
        return msgspec.convert(value, kind, strict=strict)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise RunwireError("invalid", wire.explain(str(error))) from None
