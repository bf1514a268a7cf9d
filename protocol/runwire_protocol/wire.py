"""Frames: how requests, replies and broadcasts become bytes, and back."""

import struct
from collections.abc import Iterable
from functools import cache, reduce
from operator import or_
from typing import Any, Literal, TypeVar, get_args

import msgspec
from msgspec import Raw, Struct, msgpack

from runwire_protocol import commands, worker_commands
from runwire_protocol.content.surrogates import mend_value
from runwire_protocol.errors import Failure, RunwireError
from runwire_protocol.ids import broken_rule
from runwire_protocol.limits import KIB

T = TypeVar("T")

VERSION = b"\x02"

PIECE_BYTES = 4 * KIB
"""ZeroMQ bounds a queue in messages. Broadcasts travel in pieces of this size, so that bounds its bytes."""

MAX_IN_FLIGHT = 2048
"""How many unanswered requests one connection may have."""

PROBE = b"\x00"
"""The broker echoes a subscription that starts with this, which shows that earlier ones are in effect."""

_PIECE = struct.Struct("!cIII")
_MALFORMED = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)

REQUESTS: tuple[type[commands.Request[Any]], ...] = tuple(
    kind
    for module in (commands, worker_commands)
    for kind in vars(module).values()
    if isinstance(kind, type) and issubclass(kind, commands.Request) and not vars(kind)["__parameters__"]
)
AnyRequest: Any = reduce(or_, REQUESTS)


class WireRequest(Struct, frozen=True, array_like=True):
    number: int
    space: str
    id: str
    request: Raw
    max_reply_bytes: int = 0
    """A larger result is not sent: the failure is `too_large`, with the size as the result. 0 allows any."""


class Reply(Struct, frozen=True, array_like=True):
    """The answer to request `number`. Number 0 is a push, or the refusal of a whole frame."""

    number: int
    failure: Failure | None
    result: Raw


pack = msgpack.Encoder().encode


@cache
def decoder(kind: Any) -> msgpack.Decoder[Any]:
    return msgpack.Decoder(kind)


@cache
def reply_type(request: type) -> Any:
    return get_args(vars(request)["__orig_bases__"][0])[0]


def encode(value: Any) -> bytes:
    """Encode something that holds a user's values."""
    try:
        try:
            return pack(value)
        except UnicodeEncodeError:
            return pack(mend_value(msgspec.to_builtins(value, builtin_types=(bytes, Raw))))
    except RecursionError:
        raise too_deep() from None
    except (TypeError, OverflowError) as error:
        raise RunwireError("invalid", f"A value cannot be sent: {error}.") from None


def decode(data: bytes | memoryview | Raw, kind: Any) -> Any:
    """Decode what a client sent, strictly."""
    try:
        return decoder(kind).decode(data)
    except RecursionError:
        raise too_deep() from None
    except _MALFORMED as error:
        raise RunwireError("invalid", explain(str(error))) from None


def too_deep() -> RunwireError:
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
    """A copy of `value` as the broker would decode it, or the error that the broker would give."""
    copy: T = decode(encode(value), kind or type(value))
    return copy


def frame(items: Iterable[bytes]) -> bytes:
    """A frame of envelopes, or of replies, that are already encoded."""
    return VERSION + pack(list(map(Raw, items)))


def unframe(frame: bytes, kind: Any, sender: Literal["client", "broker"] = "client") -> Any:
    if (version := frame[:1]) != VERSION:
        receiver = "broker" if sender == "client" else "client"
        raise RunwireError(
            "unsupported_version",
            f"The {sender} speaks version {int.from_bytes(version)} of the protocol, and the {receiver} "
            f"version {VERSION[0]}. Upgrade the {sender if version < VERSION else receiver}.",
        )
    return decode(memoryview(frame)[1:], kind)


def prefix(space: str, topic: str) -> bytes:
    """What a subscriber subscribes to. The last byte keeps `a` from matching `ab`."""
    return f"{space}\x1f{topic}\x00".encode()


def pieces(prefix: bytes, seq: int, step: bytes) -> list[bytes]:
    seq &= 0xFFFFFFFF
    if len(step) <= PIECE_BYTES:
        return [prefix + _PIECE.pack(VERSION, seq, 0, 1) + step]
    starts = range(0, len(step), PIECE_BYTES)
    return [
        prefix + _PIECE.pack(VERSION, seq, index, len(starts)) + step[start : start + PIECE_BYTES]
        for index, start in enumerate(starts)
    ]


class Assembler:
    """Joins the pieces of broadcasts. A step that lacks a piece is dropped, and so becomes a gap."""

    def __init__(self) -> None:
        self._step = (b"", 0, 0)
        self._pieces: list[bytes] = []

    def add(self, frame: bytes) -> tuple[bytes, bytes] | None:
        """The prefix and the step that `frame` completes, if it completes one."""
        start = frame.find(0) + 1
        if frame[start : start + 1] != VERSION or len(frame) < start + _PIECE.size:
            return None
        _, seq, index, count = _PIECE.unpack_from(frame, start)
        prefix, piece = frame[:start], frame[start + _PIECE.size :]
        if count == 1:
            return prefix, piece
        if index == 0:
            self._step, self._pieces = (prefix, seq, count), []
        if self._step == (prefix, seq, count) and index == len(self._pieces):
            self._pieces.append(piece)
            if index + 1 == count:
                step, self._pieces = b"".join(self._pieces), []
                return prefix, step
        return None
