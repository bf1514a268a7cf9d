"""Digests of commands, which tell a repeat of a command from another command that has the same id."""

import hashlib
from typing import Any

from msgspec import msgpack
from msgspec.structs import replace

from runwire_protocol.commands import EditPending, Regenerate, Request, SendMessage, UseTab

_encode_canonically = msgpack.Encoder(order="deterministic").encode


def digest(request: Request[Any]) -> bytes:
    """Hash a command's content. Claims are left out, because a retry may come with a renewed token."""
    return _hash(_without_claims(request))


def is_repeat(request: Request[Any], stored: bytes) -> bool:
    """Whether `request` is the command whose digest is `stored`.

    A send's digest is kept as long as its run, and one from format 1 covers the claims too.
    """
    return stored == digest(request) or stored == _hash(request)


def _without_claims(request: Any) -> Any:
    if isinstance(request, UseTab):
        return replace(request, message=_without_claims(request.message))
    if isinstance(request, SendMessage | Regenerate | EditPending):
        return replace(request, claims=None)
    return request


def _hash(request: Request[Any]) -> bytes:
    """Hash a command, the same however many optional fields its type has gained.

    A struct of over 15 fields has a longer header even if few are set, so it is encoded again as plain data.
    """
    plain = msgpack.decode(_encode_canonically(request))
    return hashlib.sha256(msgpack.encode(plain)).digest()[:16]
