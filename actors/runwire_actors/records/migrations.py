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
    if not (owner.startswith("run/") and key.startswith("state/")):
        return value
    record = msgpack.decode(value)
    report = {"for_parent": True} if "~" in owner else {}
    if record["type"] == "head":
        record["key"] = secrets.token_hex(16)
    elif record["type"] == "child" and "wakes" in record:
        record |= {"background": True, "wakes": record["wakes"] | report}
    elif record["type"] == "child" and record.get("job") != record.get("turn"):
        record["call"] = record["job"]
    elif record["type"] == "entry" and record["kind"] == "subagent":
        record["prompt"] |= report
    else:
        return value
    return msgpack.encode(record)


STEPS = [_to_format_2]
FORMAT = len(STEPS) + 1

MAY_CHANGE = "owner = 'receipts' OR substr(key, 1, 6) = 'state/'"
"""In SQL, the records that any step may change. A store need not read the others."""


def migrated(format: int, owner: str, key: str, value: bytes) -> bytes:
    """The value of a record of that format, in the present one."""
    for step in STEPS[format - 1 :]:
        value = step(owner, key, value)
    return value
