"""How a record gets from one format to the next. Both stores and backups go through this.

A step works on plain MessagePack, so that it stays true whatever becomes of the types. Add steps, and never
change one that is released.
"""

import secrets

from msgspec import Raw, msgpack


def _to_format_2(owner: str, key: str, value: bytes) -> bytes:
    if owner == "receipts":
        _, *reply = msgpack.decode(value, type=list[Raw])
        return msgpack.encode([b"", *reply])
    if key == "state/000000000000" and owner.startswith("run/"):
        return msgpack.encode(msgpack.decode(value) | {"key": secrets.token_hex(16)})
    return value


STEPS = [_to_format_2]
FORMAT = len(STEPS) + 1

MAY_CHANGE = "owner = 'receipts' OR key = 'state/000000000000'"
"""In SQL, the records that any step may change. A store need not read the others."""


def migrated(format: int, owner: str, key: str, value: bytes) -> bytes:
    """The value of a record of that format, in the present one."""
    for step in STEPS[format - 1 :]:
        value = step(owner, key, value)
    return value
