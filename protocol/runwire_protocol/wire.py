"""The wire format: how requests, replies and broadcasts become ZeroMQ frames, and back.

A frame of requests or replies is a version byte and a MessagePack array. A broadcast is a topic's prefix, a
header, and one fragment of an encoded step. docs/protocol.md describes both for other languages.
"""

import struct
from collections.abc import Iterable
from functools import cache, reduce
from operator import or_
from typing import Any, Literal, TypeVar, get_args

import msgspec
from msgspec import Raw, Struct, msgpack

from runwire_protocol import admin_commands, commands, conversation_commands, worker_commands
from runwire_protocol.callers import NOBODY, Caller
from runwire_protocol.content.surrogates import mend_value
from runwire_protocol.errors import Failure, RunwireError
from runwire_protocol.ids import broken_rule
from runwire_protocol.limits import KIB

T = TypeVar("T")

VERSION = b"\x02"

FRAGMENT_BYTES = 4 * KIB
"""The largest fragment of a step. ZeroMQ bounds a queue in frames, so this bounds the queue's bytes."""

MAX_IN_FLIGHT = 2048
"""How many unanswered requests one connection may have."""

SUBSCRIPTION_PROBE = b"\x00"
"""The broker broadcasts back any subscription that starts with this byte.

When a client gets that echo, it knows that its earlier subscriptions are in effect.
"""

_FRAGMENT_HEADER = struct.Struct("!cIII")
"""The version, the step's number, the fragment's index, and the count of the step's fragments."""
_MALFORMED = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)

REQUESTS: tuple[type[commands.Request[Any]], ...] = tuple(
    kind
    for module in (commands, conversation_commands, worker_commands, admin_commands)
    for kind in vars(module).values()
    if isinstance(kind, type) and issubclass(kind, commands.Request) and not vars(kind)["__parameters__"]
)
"""Every request that the broker accepts: all those in the four modules, except the generic bases."""
AnyRequest: Any = reduce(or_, REQUESTS)


class WireRequest(Struct, frozen=True, array_like=True, omit_defaults=True):
    """One request as it travels: still encoded, with its space, its command id, and a number.

    The reply carries the same `number`.
    """

    number: int
    space: str
    id: str
    request: Raw
    max_reply_bytes: int = 0
    """The largest reply that the client will take, or 0 for no limit.

    In place of a larger reply the broker sends the failure `too_large`, with the reply's size as the result.
    """
    caller: Caller = NOBODY


class Reply(Struct, frozen=True, array_like=True):
    """The answer to the request `number`. Number 0 marks a push, or the refusal of a whole frame."""

    number: int
    failure: Failure | None
    result: Raw


pack = msgpack.Encoder().encode
"""Encode a value that is known to be encodable. `encode` is for values that come from users."""


@cache
def decoder(kind: Any) -> msgpack.Decoder[Any]:
    """The MessagePack decoder for a type, made once."""
    return msgpack.Decoder(kind)


@cache
def reply_type(request: type) -> Any:
    """The type of the reply to a class of request, which is the type parameter of its base."""
    return get_args(vars(request)["__orig_bases__"][0])[0]


def encode(value: Any) -> bytes:
    """Encode something that holds a user's values.

    Lone surrogates are mended; other faults raise `RunwireError`.
    """
    try:
        try:
            return pack(value)
        except (UnicodeEncodeError, OverflowError):
            return pack(mend_value(msgspec.to_builtins(value, builtin_types=(bytes, Raw))))
    except RecursionError:
        raise too_deep() from None
    except (TypeError, OverflowError) as error:
        raise RunwireError("invalid", f"A value cannot be sent: {error}.") from None


def decode(data: bytes | memoryview | Raw, kind: Any) -> Any:
    """Decode untrusted bytes as `kind`. Raise `RunwireError` if they are malformed or do not fit the type."""
    try:
        return decoder(kind).decode(data)
    except RecursionError:
        raise too_deep() from None
    except _MALFORMED as error:
        raise RunwireError("invalid", explain(str(error))) from None


def too_deep() -> RunwireError:
    """The error for a value that is nested too deeply to encode or decode."""
    return RunwireError("too_large", "A value is nested deeper than max_json_depth.")


def explain(problem: str) -> str:
    """Reword a msgspec error for a user: name the field, and give a rule in place of a pattern."""
    expected, _, field = problem.partition(" - at `$.")
    field = field.removesuffix("`")
    if rule := broken_rule(expected):
        return f"Bad `{field}`. {rule}" if field else rule
    reason = f"{expected[:200]}."
    return f"Bad `{field}`: {reason}" if field else reason


def checked(value: T, kind: Any = None) -> T:
    """Return a copy of `value` as the broker would decode it, or raise the broker's error for it."""
    copy: T = decode(encode(value), kind or type(value))
    return copy


def frame(items: Iterable[bytes]) -> bytes:
    """Make one frame out of requests, or replies, that are already encoded."""
    return VERSION + pack(list(map(Raw, items)))


def unframe(frame: bytes, kind: Any, sender: Literal["client", "broker"] = "client") -> Any:
    """Decode a frame as `kind`. For another version, raise an error that says which side to upgrade."""
    version = frame[:1]
    if version != VERSION:
        receiver = "broker" if sender == "client" else "client"
        raise RunwireError(
            "unsupported_version",
            f"The {sender} speaks version {int.from_bytes(version)} of the protocol, and the {receiver} "
            f"version {VERSION[0]}. Upgrade the {sender if version < VERSION else receiver}.",
        )
    return decode(memoryview(frame)[1:], kind)


def prefix(space: str, topic: str) -> bytes:
    """The bytes that start a topic's broadcasts, and that a view subscribes to.

    The closing zero byte keeps a subscription to `a` from matching `ab`.
    """
    return f"{space}\x1f{topic}\x00".encode()


def fragments(prefix: bytes, seq: int, step: bytes) -> list[bytes]:
    """Split an encoded step into the frames that broadcast it, one for each fragment."""
    seq &= 0xFFFFFFFF
    if len(step) <= FRAGMENT_BYTES:
        return [prefix + _FRAGMENT_HEADER.pack(VERSION, seq, 0, 1) + step]
    starts = range(0, len(step), FRAGMENT_BYTES)
    return [
        prefix
        + _FRAGMENT_HEADER.pack(VERSION, seq, index, len(starts))
        + step[start : start + FRAGMENT_BYTES]
        for index, start in enumerate(starts)
    ]


class Assembler:
    """Joins the fragments of broadcasts into steps.

    A step that lacks a fragment is dropped, and its view then sees a gap in the steps' numbers.
    """

    def __init__(self) -> None:
        self._joining = (b"", 0, 0)
        """The prefix, number and fragment count of the step that is being joined."""
        self._fragments: list[bytes] = []

    def add(self, frame: bytes) -> tuple[bytes, bytes] | None:
        """Take one frame. If it completes a step, return the topic's prefix and the encoded step."""
        start = frame.find(0) + 1
        if frame[start : start + 1] != VERSION or len(frame) < start + _FRAGMENT_HEADER.size:
            return None
        _, seq, index, count = _FRAGMENT_HEADER.unpack_from(frame, start)
        prefix = frame[:start]
        fragment = frame[start + _FRAGMENT_HEADER.size :]
        if count == 1:
            return prefix, fragment
        if index == 0:
            self._joining = (prefix, seq, count)
            self._fragments = []
        if self._joining == (prefix, seq, count) and index == len(self._fragments):
            self._fragments.append(fragment)
            if index + 1 == count:
                step = b"".join(self._fragments)
                self._fragments = []
                return prefix, step
        return None
