"""Refusing an encoded request by the size of its fields, before any of them is decoded.

Decoding and checking a value costs a hundred times what skipping it does. So the rules, which have the same
limits, would refuse a huge one only after it had held up the broker for seconds.
"""

from typing import Annotated

from msgspec import Meta, Raw, Struct

from runwire_protocol import wire
from runwire_protocol.commands import MAX_EARLIER, MAX_FILES
from runwire_protocol.errors import RunwireError
from runwire_protocol.limits import MIB, Limits

TAB_BYTES = 600
"""Room for one tab of a layout, with the longest ids, in either encoding."""
LIST_BYTES = 4 * MIB
"""The largest list of what a worker offers or holds."""

_ABSENT = Raw()


class _File(Struct):
    provider_data: Raw = _ABSENT


class _Earlier(Struct):
    files: Annotated[tuple[_File, ...], Meta(max_length=MAX_FILES)] = ()


class _Fields(_Earlier):
    """Those of any request whose type does not bound them. A worker's operations are judged one by one."""

    metadata: Raw = _ABSENT
    claims: Raw = _ABSENT
    value: Raw = _ABSENT
    arguments: Raw = _ABSENT
    tabs: Raw = _ABSENT
    agents: Raw = _ABSENT
    tools: Raw = _ABSENT
    holds: Raw = _ABSENT
    warm: Raw = _ABSENT
    full: Raw = _ABSENT
    traits: Raw = _ABSENT
    earlier: Annotated[tuple[_Earlier, ...], Meta(max_length=MAX_EARLIER)] = ()


class _Request(_Fields):
    message: _Fields | None = None


def check_request(data: bytes | Raw, limits: Limits) -> None:
    """Raise `too_large` if a field of an encoded request is past its limit."""
    if len(data) <= limits.inline_bytes:
        return
    request: _Request = wire.decode(data, _Request)
    for fields in filter(None, (request, request.message)):
        _check_fields(fields, limits)


def _check_fields(fields: _Fields, limits: Limits) -> None:
    limits.check_size("The metadata", len(fields.metadata), "inline_bytes")
    limits.check_size("The claims", len(fields.claims), "inline_bytes")
    limits.check_size("The answer", len(fields.value), "inline_bytes")
    limits.check_size("The arguments", len(fields.arguments), "snapshot_bytes")
    provided = sum(len(file.provider_data) for each in (fields, *fields.earlier) for file in each.files)
    limits.check_size("The files' provider_data", provided, "snapshot_bytes")
    for name in ("agents", "tools", "holds", "warm", "full", "traits"):
        _check_bytes(f"`{name}`", len(getattr(fields, name)), LIST_BYTES)
    _check_bytes(f"A layout of max_tabs, {limits.max_tabs:,},", len(fields.tabs), limits.max_tabs * TAB_BYTES)


def _check_bytes(what: str, size: int, most: int) -> None:
    if size > most:
        raise RunwireError("too_large", f"{what} may be {most:,} bytes, and this is {size:,}. Send less.")
