"""Parsing a caller's JSON into structs, at a bounded cost and with errors that say what is wrong.

Parsing costs by the number of values and not by bytes: a file of 30 MB is one string, but 30 MB of rows would
hold up every space for seconds. So a body is measured first, by skipping over it, which builds nothing. Only
the *bulk fields* may be large, and they may hold only so many values.
"""

import json
from collections.abc import Callable, Mapping
from functools import cache
from itertools import takewhile
from typing import Any, TypedDict

import msgspec
from msgspec import Raw

from runwire import RunwireError
from runwire_protocol import wire
from runwire_protocol.content.surrogates import mend_json
from runwire_protocol.limits import KIB, MIB, Limits
from runwire_protocol.request_sizes import TAB_BYTES

BULK_FIELDS = ("text", "files", "messages", "message", "arguments", "resume", "data", "output")
"""The names of the fields of a body that may be large."""
IMPORT_FIELD = "importMessages"
"""The field by which a front end asks to import its chat. All its `messages` are then parsed."""
MAX_VALUES = 500_000
"""The most JSON values that are parsed of one field."""
MAX_MESSAGES = 20_000
"""The most messages in an import, or in a front end's request, which repeats its whole chat."""
SOCKET_MESSAGE_BYTES = 64 * KIB
"""The largest message that a WebSocket's caller may send."""
SCAN_BYTES = 256 * KIB
"""How much of a field is copied at a time, to count its values."""

JsonBytes = bytes | bytearray
_LoadMessages = Callable[[Raw], list[Any]]
"""A function that parses as much of the field `messages` as a route needs at first."""


class _MessageHeading(TypedDict, total=False):
    """The only fields that are parsed of a message that a front end merely repeats."""

    id: str
    role: str


def parse_socket_message(data: bytes | str, kind: Any) -> Any:
    """Parse a WebSocket's message into a struct of type `kind`."""
    if len(data) > SOCKET_MESSAGE_BYTES:
        raise RunwireError("too_large", f"A message may be {SOCKET_MESSAGE_BYTES:,} bytes. Send less.")
    return to_struct(_load(data.encode() if isinstance(data, str) else data, (), SOCKET_MESSAGE_BYTES), kind)


def load_body(data: JsonBytes, kind: Any, limits: Limits) -> dict[str, Any]:
    """Check the size of a body for the struct `kind`, and parse it into a dict of its fields."""
    check_body_size(len(data), kind, limits)
    if (encoding := json.detect_encoding(data)) != "utf-8":
        data = data.decode(encoding, "replace").encode()
    load_messages = _split_messages if getattr(kind, "has_raw_messages", False) else _load_chat
    return _load(data, bulk_fields_of(kind), _room_beside_bulk(kind, limits), load_messages)


def load_message(raw: Raw, limits: Limits) -> dict[str, Any]:
    """Parse one of the `messages` of a body whose struct `has_raw_messages`, into a dict of its fields."""
    return _load(bytes(raw), ("content", "parts", "questions", "text"), _room_for_inline_value(limits))


def parse_query(query: Mapping[str, str], kind: Any) -> Any:
    """Parse a request's query into a struct of type `kind`."""
    fields: dict[str, Any] = dict(query)
    for name in object_fields_of(kind) & fields.keys():
        try:
            fields[name] = msgspec.json.decode(fields[name])
        except (ValueError, RecursionError):
            raise RunwireError(
                "invalid", f'Bad `{name}`. Give a JSON object, such as {{"a": "b"}}.'
            ) from None
    return convert(fields, kind, strict=False)


@cache
def object_fields_of(kind: Any) -> frozenset[str]:
    """Return the names of a struct's fields that are dicts. A query gives each as one value, in JSON."""
    return frozenset(field.name for field in msgspec.structs.fields(kind) if field.default_factory is dict)


def largest_body(kind: Any, limits: Limits) -> int:
    """Return the most bytes that a body for the struct `kind` may have."""
    in_base64 = limits.max_message_bytes * 4 // 3 + MIB
    return in_base64 if bulk_fields_of(kind) else _room_beside_bulk(kind, limits)


def check_body_size(size: int, kind: Any, limits: Limits) -> None:
    """Raise `too_large` if `size` bytes are too many for a body for the struct `kind`."""
    most = largest_body(kind, limits)
    if size > most:
        if bulk_fields_of(kind):
            limits.check_size("The body", size)
        raise _too_large("The body", size, most)


def bulk_fields_of(kind: Any) -> tuple[str, ...]:
    """Return the names of the bulk fields that the struct `kind` has."""
    return tuple(name for name in BULK_FIELDS if name in kind.__struct_fields__)


def _room_beside_bulk(kind: Any, limits: Limits) -> int:
    """Return the most bytes that a body for the struct `kind` may have outside its bulk fields."""
    layout_bytes = limits.max_tabs * TAB_BYTES if "tabs" in kind.__struct_fields__ else 0
    return max(_room_for_inline_value(limits), layout_bytes)


def _room_for_inline_value(limits: Limits) -> int:
    # `inline_bytes` counts MessagePack, of which one byte can be six in JSON.
    return 6 * limits.inline_bytes + 64 * KIB


def _too_large(what: str, size: int, most: int) -> RunwireError:
    return RunwireError(
        "too_large",
        f"{what} is {size:,} bytes, and may be {most:,}. Metadata and an answer are held to inline_bytes, "
        "and a layout to max_tabs. Send less, or raise those.",
    )


def _load(
    data: JsonBytes, bulk: tuple[str, ...], room_bytes: int, load_messages: _LoadMessages | None = None
) -> dict[str, Any]:
    """Parse a JSON object into a dict, and raise `invalid` for whatever is wrong with it."""
    try:
        try:
            return _load_fields(data, bulk, room_bytes, load_messages)
        except msgspec.DecodeError:  # perhaps a lone surrogate, from an emoji that a browser cut in two
            return _load_fields(mend_json(data, MAX_VALUES), bulk, room_bytes, load_messages)
    except RecursionError:
        raise wire.too_deep() from None
    except msgspec.ValidationError as error:
        raise RunwireError("invalid", wire.explain(str(error))) from None
    except ValueError as error:
        raise RunwireError("invalid", f"That is not JSON: {error}.") from None


def _load_fields(
    data: JsonBytes, bulk: tuple[str, ...], room_bytes: int, load_messages: _LoadMessages | None
) -> dict[str, Any]:
    """Parse a JSON object, unless it has more than `room_bytes` outside its `bulk` fields."""
    if len(data) > room_bytes:
        rest = len(data) - sum(map(len, msgspec.structs.astuple(_object_with(bulk).decode(data))))
        if rest > room_bytes:
            raise _too_large(f"The body without its {' and '.join(bulk)}", rest, room_bytes)
    fields = msgspec.json.decode(data, type=dict[str, Raw])
    if bytes(fields.get(IMPORT_FIELD, b"")) == b"true" and load_messages is _load_chat:
        load_messages = _load_whole_chat
    return {
        name: load_messages(raw)
        if load_messages and name == "messages" and name in bulk
        else _load_value(raw, f"`{name[:100]}`")
        for name, raw in fields.items()
    }


def _load_chat(raw: Raw) -> list[Any]:
    """Parse a front end's list of messages, in which it repeats its whole chat.

    The last message is parsed in full, and so are those between it and the previous assistant or tool
    message, and the tool messages of that answer, which may be the results of a page's tools. Of all others,
    only the id and the role are read.
    """
    messages = _split_messages(raw)
    known: list[Any] = [msgspec.json.decode(message, type=_MessageHeading) for message in messages[:-1]]
    while known and known[-1].get("role") not in ("assistant", "tool"):
        known.pop()
    answer = takewhile(lambda place: known[place].get("role") != "user", reversed(range(len(known))))
    places = [place for place in answer if known[place].get("role") == "tool"]
    places += range(len(known), len(messages))
    new = b"".join((b"[", b",".join(messages[place] for place in places), b"]"))
    whole = dict(zip(places, _load_value(new, "What follows the last answer in `messages`"), strict=True))
    return [whole[place] if place in whole else known[place] for place in range(len(messages))]


def _load_whole_chat(raw: Raw) -> Any:
    _split_messages(raw)  # for its checks
    return _load_value(raw, "A chat to import")


def _split_messages(raw: Raw) -> list[Raw]:
    """Return the unparsed items of the field `messages`."""
    try:
        return _split_array(raw, MAX_MESSAGES)
    except msgspec.ValidationError:
        if memoryview(raw)[0] != ord("["):
            raise RunwireError("invalid", "Bad `messages`: it must be an array.") from None
        raise RunwireError("too_large", f"A request holds at most {MAX_MESSAGES:,} messages.") from None


def _split_array(raw: Raw, most: int) -> list[Raw]:
    """Return the unparsed items of a JSON array. Raise `ValidationError` if there are more than `most`."""
    if len(raw) <= 2 * most:  # too short for more, and `_array_of` costs as much for one item as for `most`
        return msgspec.json.decode(raw, type=list[Raw])
    return list(filter(None, msgspec.structs.astuple(_array_of(most).decode(raw))))


@cache
def _object_with(names: tuple[str, ...]) -> msgspec.json.Decoder[Any]:
    """Return a decoder that finds these fields of an object without parsing them, and skips the others."""
    return msgspec.json.Decoder(msgspec.defstruct("Fields", [(name, Raw, Raw()) for name in names]))


@cache
def _array_of(most: int) -> msgspec.json.Decoder[Any]:
    """Return a decoder that splits an array into at most `most` unparsed items, and fails at one more.

    With `max_length`, msgspec would build all the items first.
    """
    items = [(f"item_{place}", Raw, Raw()) for place in range(most)]
    kind = msgspec.defstruct("Items", items, array_like=True, forbid_unknown_fields=True)
    return msgspec.json.Decoder(kind)


def _load_value(raw: Raw | bytes, what: str) -> Any:
    """Parse one JSON value, unless it holds too many values. `what` names it in the error."""
    if len(raw) > MAX_VALUES and _has_too_many_values(memoryview(raw)):
        raise RunwireError("too_large", f"{what} holds more than {MAX_VALUES:,} JSON values. Send less.")
    return msgspec.json.decode(raw)


def _has_too_many_values(data: memoryview) -> bool:
    """Return whether JSON holds more than `MAX_VALUES`, by counting commas and brackets outside strings."""
    count = 0
    in_string = 0  # 1 if the slice starts inside a string
    backslash = b""  # carried over from the end of the last slice, since it escapes what follows
    for start in range(0, len(data), SCAN_BYTES):
        text = backslash + data[start : start + SCAN_BYTES]
        if b"\\" in text:
            text = text.replace(b"\\\\", b"").replace(b'\\"', b"")
        between_quotes = text.split(b'"')
        count += sum(map(b"".join(between_quotes[in_string::2]).count, b",[{"))
        if count > MAX_VALUES:
            return True
        in_string = (in_string + len(between_quotes) - 1) % 2
        backslash = b"\\" if text.endswith(b"\\") else b""
    return False


def to_struct(value: Any, kind: Any) -> Any:
    """Convert parsed JSON to the type `kind` as `convert` does, but take a field of 1.0 for the integer 1."""
    if isinstance(value, dict) and isinstance(kind, type):
        for name in _typed_fields_of(kind):  # to JSON Schema, 1.0 is an integer
            number = value.get(name)
            if type(number) is float and number.is_integer():
                value[name] = int(number)
    return convert(value, kind)


@cache
def _typed_fields_of(kind: Any) -> tuple[str, ...]:
    """Return the names of a struct's fields that are not `Any`. msgspec works them out anew at each call."""
    return tuple(field.name for field in msgspec.structs.fields(kind) if field.type is not Any)


def convert(value: Any, kind: Any, *, strict: bool = True) -> Any:
    """Convert a value to the type `kind`, or raise `invalid`. Without `strict`, a string can be a number."""
    try:
        return msgspec.convert(value, kind, strict=strict)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise RunwireError("invalid", wire.explain(str(error))) from None
