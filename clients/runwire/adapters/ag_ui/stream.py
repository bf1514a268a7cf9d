"""Reading AG-UI's events from the bytes of a response."""

import json
from collections.abc import AsyncIterator

from ag_ui import core
from pydantic import TypeAdapter

from runwire_protocol.limits import MIB

LONGEST_EVENT_BYTES = 64 * MIB

_EVENT: TypeAdapter[core.Event] = TypeAdapter(core.Event)
_KNOWN = {kind.value for kind in core.EventType}


class Malformed(Exception):
    """Its text is what was expected."""


async def read_events(body: AsyncIterator[bytes]) -> AsyncIterator[core.Event]:
    """Lines are split here because httpx also splits them at characters that JSON strings may hold."""
    rest, data = bytearray(), bytearray()
    async for piece in body:
        rest += piece
        if len(rest) + len(data) > LONGEST_EVENT_BYTES:
            raise Malformed(f"an event of at most {LONGEST_EVENT_BYTES} bytes")
        if b"\n" not in piece:
            continue
        *lines, rest = rest.split(b"\n")
        for line in lines:
            if line.startswith(b"data:"):
                data += line.removeprefix(b"data:") + b"\n"
            elif data and not line.strip():
                if event := _parse(data):
                    yield event
                data.clear()


def _parse(data: bytearray) -> core.Event | None:
    """An event from another version of the protocol is skipped."""
    try:
        fields = json.loads(data) if data.strip() else {"type": None}
        return _EVENT.validate_python(fields) if fields["type"] in _KNOWN else None
    except (ValueError, LookupError, TypeError, RecursionError):
        raise Malformed("an AG-UI event") from None
