"""How a stored record gets from one format to the next. Both stores and backups go through this module.

A step takes one record at a time, and works on plain MessagePack with literal keys and texts, so that it
stays true whatever becomes of the rest of the code. Add steps, and never change one that is released.
"""

import secrets
from typing import Any

from msgspec import Raw, msgpack

_FORMAT_1_DENIAL = "The user denied this call."


def _to_format_2(owner: str, key: str, value: bytes) -> bytes:
    if owner == "receipts":
        _digest, *reply = msgpack.decode(value, type=list[Raw])
        return msgpack.encode([b"", *reply])
    if not owner.startswith("run/"):
        return value
    kind = key.partition("/")[0]
    if kind == "state":
        return _state_to_format_2(value, in_child="~" in owner)
    if kind == "delta":
        batch, addition = msgpack.decode(value)
        if addition["type"] == "write":
            addition = [addition["text"], addition.get("kind", "text")]
        delta = msgpack.encode([batch, addition])
        return len(delta).to_bytes(4) + delta
    if kind in ("place", "whole", "outcome") and _FORMAT_1_DENIAL.encode() in value:
        record = msgpack.decode(value)
        _mark_denials(record.get("messages", []) if kind == "outcome" else [record[0]])
        return msgpack.encode(record)
    return value


def _state_to_format_2(value: bytes, *, in_child: bool) -> bytes:
    record = msgpack.decode(value)
    report = {"for_parent": True} if in_child else {}
    if record["type"] == "head":
        record |= {"key": secrets.token_hex(16), "unindexed": 0}
    elif record["type"] == "child" and "wakes" in record:
        record |= {"background": True, "wakes": record["wakes"] | report}
    elif record["type"] == "child" and record.get("job") != record.get("turn"):
        record["call"] = record["job"]
    elif record["type"] == "entry" and record["kind"] == "subagent":
        record["prompt"] |= report
    elif record["type"] == "entry" and record["kind"] == "tool_result":
        _mark_denials([record["message"]])
    else:
        return value
    return msgpack.encode(record)


def _mark_denials(messages: list[dict[str, Any]]) -> None:
    """Set `denied` on the results of denied calls, which format 1 tells from others only by their text."""
    for message in messages:
        for part in message.get("parts", []):
            is_error = part["type"] == "tool_result" and part.get("is_error")
            if is_error and str(part["output"]).partition(" They said: ")[0] == _FORMAT_1_DENIAL:
                part["denied"] = True


STEPS = [_to_format_2]
FORMAT = len(STEPS) + 1

MAY_CHANGE = """
    owner = 'receipts'
    OR substr(key, 1, 6) IN ('state/', 'delta/')
    OR substr(key, 1, 8) = 'outcome/'
    OR (substr(key, 1, 6) IN ('place/', 'whole/') AND length(value) < 16384)
"""
"""An SQL condition for the records that any step may change. A store need not read the others.

A denial's message is small, since its note has at most 1,000 characters, so large messages are not read.
"""


def migrated(format: int, owner: str, key: str, value: bytes) -> bytes:
    """Convert the value of a record from `format` to the present format."""
    for step in STEPS[format - 1 :]:
        value = step(owner, key, value)
    return value


def added(format: int, owner: str, key: str) -> list[tuple[str, str]]:
    """The owner and key of each empty record that the present format adds for a record of `format`.

    The stores do the same in their own migrations, with `sql.mark_unindexed_statement`.
    """
    is_head = owner.startswith("run/") and key == "state/000000000000"
    return [("unindexed", owner.removeprefix("run/"))] if format == 1 and is_head else []
