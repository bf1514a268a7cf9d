"""An audit of a store at rest: all that is there is referred to, and all that is referred to is there.

It reads plain MessagePack and literal keys, and so shares no logic with the code that wrote them.
"""

from collections import defaultdict

from msgspec import msgpack

from tests.support.frames import eventually

MARKS = "SELECT 1 FROM records WHERE owner IN ('long_work', 'unindexed')"
FOR_AS_LONG_AS_THE_RUN = ("state", "sent", "result", "answered", "imported")
"""Unfinished work, and the receipts by which a repeat is known."""


async def rows_at_rest(site):
    """Wait until a site's broker has done its long work, and read the rows that `leftovers` takes."""
    await eventually(lambda: not site.query(MARKS))
    return {
        tuple(row[:3]): bytes(row[3]) for row in site.query("SELECT space, owner, key, value FROM records")
    }


def leftovers(rows):
    """Name each fault. `rows` maps (space, owner, key) to the value's bytes."""
    runs, found = defaultdict(dict), []
    for (space, owner, key), value in rows.items():
        if owner.startswith("run/"):
            runs[space, owner[4:]][key] = value
        elif owner in ("long_work", "unindexed"):
            found.append(f"{key} still has the mark {owner}")
    listed = {(space, key) for space, owner, key in rows if owner == "listing"}
    for space, owner, key in rows:
        if owner == "labelled" and (space, key.partition("/")[2]) not in listed:
            found.append(f"the label {key} has no row")
    found += [
        f"the row {key} has no run" for space, key in listed if (space, key.partition("/")[2]) not in runs
    ]
    for (_, run), records in runs.items():
        found += [f"{run}: {fault}" for fault in _faults_of_run(records)]
    return found


def _faults_of_run(records):
    if "state/000000000000" not in records:
        yield f"has no head, but has {sorted(records)[:5]}"
        return
    by_kind = defaultdict(dict)
    for key, value in records.items():
        kind, _, rest = key.partition("/")
        by_kind[kind][rest] = value
    head = msgpack.decode(records["state/000000000000"])
    if head.get("erasures") or head.get("open_import"):
        yield "has something left to erase or to import"

    transcript = [*map(msgpack.decode, by_kind.pop("path", {}).values())]
    transcript.append([head.get("span_start", -1), 2 * head.get("next_ordinal", 0) - 1])
    versions = [*map(msgpack.decode, by_kind.pop("version", {}).values())]
    points = _points(transcript)
    for point, _, spans in sorted(versions):
        if point not in points:
            yield f"a version branches off at {point}, which no path has"
        if points & _points(spans):
            yield f"the version at {point} overlaps another path"
        points |= _points(spans)

    messages, marks = {}, set()
    for key, value in by_kind.pop("place", {}).items():
        ordinal, name = int(key[:12]), key[13:]
        point = 2 * ordinal + (key[12:13] == "~")
        if point not in points:
            yield f"place/{key} is on no path"
        if not name:
            messages[ordinal] = msgpack.decode(value)
        elif name.startswith("version/"):
            marks.add((point, int(name[8:])))
        elif name == "annotations" and f"place/{key[:12]}" not in records:
            yield f"place/{key} has no message"
    if marks != {(point, first) for point, first, _ in versions}:
        yield f"the marks {marks} are not those of the versions {versions}"
    for point, first, spans in versions:
        if first != min((ordinal for ordinal in messages if 2 * ordinal in _points(spans)), default=None):
            yield f"the version at {point} does not start with its head"

    for kind in ("checkpoint", "summary"):
        for key, value in by_kind.pop(kind, {}).items():
            if 2 * int(key[-12:]) - 1 not in points:
                yield f"{kind}/{key} is on no path"
            # An edit of a message to a sub-agent removes that one message, and leaves the parent's summaries.
            if kind == "summary" and msgpack.decode(value)[1] not in messages and not head.get("spawned"):
                yield f"summary/{key} covers a message that is gone"
    yield from (
        f"words/{key} has no message"
        for key in by_kind.pop("words", {})
        if key != "title" and int(key) not in messages
    )
    indexes = {id: msgpack.decode(value)[0] for id, value in by_kind.pop("index", {}).items()}
    if indexes != {message["id"]: ordinal for ordinal, (message, _) in messages.items()}:
        yield f"the indexes {indexes} are not those of its messages"
    yield from _faults_of_files(by_kind, messages.values())
    yield from (
        f"has {kind} records: {[*rest]}"
        for kind, rest in by_kind.items()
        if rest and kind not in FOR_AS_LONG_AS_THE_RUN
    )


def _faults_of_files(by_kind, places):
    """Whole copies belong to messages, pending entries and silent turns' answers; files belong to those."""
    wholes = {id: msgpack.decode(value) for id, value in by_kind.pop("whole", {}).items()}
    state = [*map(msgpack.decode, by_kind["state"].values())]
    needed = {message["id"] for message, has_whole in places if has_whole}
    needed |= {record["id"] for record in state if record.get("has_whole")}
    results = [
        id for value in by_kind["result"].values() for id in msgpack.decode(value).get("message_ids", ())
    ]
    turns = {record["id"] for record in state} | {message.get("turn_id") for message, _ in places}
    silent = {id for id in results if id in wholes and wholes[id][0].get("turn_id") not in turns}
    if not needed <= wholes.keys() <= needed | silent:
        yield f"has whole copies of {sorted(wholes)}, and needs {sorted(needed)}"
    used = {(sha256, id) for id, (_, files) in wholes.items() for sha256 in files.values()}
    expected = {sha256 for sha256, _ in used} | {f"{sha256}/{id}" for sha256, id in used}
    if (stored := by_kind.pop("file", {}).keys()) != expected:
        yield f"its files differ from those in use by {sorted(stored ^ expected)}"
    kinds = {record["type"] for record in state} & {"live_data", "call_draft"}
    yield from (f"has a {kind} record" for kind in kinds)


def _points(spans):
    return {point for first, last in spans for point in range(first, last + 1)}
