"""Checks the sizes of a request's fields while they are still encoded.

Decoding and checking a value costs a hundred times what skipping it does. The rules have the same limits, but
they would refuse a huge value only after it had held up the broker for seconds.
"""

from typing import Annotated

from msgspec import Meta, Raw, Struct

from runwire_protocol import wire
from runwire_protocol.commands import MAX_EARLIER, MAX_FILES
from runwire_protocol.errors import RunwireError
from runwire_protocol.limits import MIB, Limits

TAB_BYTES = 600
"""The bytes allowed for each tab of a layout. It is enough for the longest ids, in MessagePack or JSON."""
LIST_BYTES = 4 * MIB
"""The largest encoded size of a list of what a worker offers or holds."""

_ABSENT = Raw()


class _RawFile(Struct):
    """The one field of a file that is measured here, left encoded."""

    provider_data: Raw = _ABSENT


class _RawEarlier(Struct):
    """The unbounded fields that a send's earlier messages have too."""

    data: Raw = _ABSENT
    annotations: Raw = _ABSENT
    files: Annotated[tuple[_RawFile, ...], Meta(max_length=MAX_FILES)] = ()


class _RawFields(_RawEarlier):
    """The fields, of any request, whose types set no bound on their size. Each is left encoded.

    A worker's operations are not among them, because the rules refuse those one by one.
    """

    metadata: Raw = _ABSENT
    claims: Raw = _ABSENT
    value: Raw = _ABSENT
    arguments: Raw = _ABSENT
    output: Raw = _ABSENT
    tabs: Raw = _ABSENT
    agents: Raw = _ABSENT
    tools: Raw = _ABSENT
    holds: Raw = _ABSENT
    warm: Raw = _ABSENT
    full: Raw = _ABSENT
    traits: Raw = _ABSENT
    earlier: Annotated[tuple[_RawEarlier, ...], Meta(max_length=MAX_EARLIER)] = ()


class _RawRequest(_RawFields):
    """The unbounded fields of a request, and of the send that a `UseTab` carries inside it."""

    message: _RawFields | None = None


def check_request(data: bytes | Raw, limits: Limits) -> None:
    """Raise `too_large` if a field of an encoded request is past its limit."""
    if len(data) <= limits.inline_bytes:
        return
    request: _RawRequest = wire.decode(data, _RawRequest)
    for fields in filter(None, (request, request.message)):
        _check_fields(fields, limits)


def _check_fields(fields: _RawFields, limits: Limits) -> None:
    limits.check_size("The metadata", len(fields.metadata), "inline_bytes")
    limits.check_size("The claims", len(fields.claims), "inline_bytes")
    messages = (fields, *fields.earlier)
    limits.check_size("The annotations", sum(len(each.annotations) for each in messages), "inline_bytes")
    limits.check_size("The data", sum(len(each.data) for each in messages), "snapshot_bytes")
    limits.check_size("The tool's result", len(fields.output), "snapshot_bytes")
    limits.check_size("The answer", len(fields.value), "inline_bytes")
    limits.check_size("The arguments", len(fields.arguments), "snapshot_bytes")
    provider_bytes = sum(len(file.provider_data) for each in messages for file in each.files)
    limits.check_size("The files' provider_data", provider_bytes, "snapshot_bytes")
    for name in ("agents", "tools", "holds", "warm", "full", "traits"):
        _check_bytes(f"`{name}`", len(getattr(fields, name)), LIST_BYTES)
    _check_bytes(f"A layout of max_tabs, {limits.max_tabs:,},", len(fields.tabs), limits.max_tabs * TAB_BYTES)


def _check_bytes(what: str, size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise RunwireError(
            "too_large", f"{what} may be {max_bytes:,} bytes, and this is {size:,}. Send less."
        )
