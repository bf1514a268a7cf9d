"""The tags, field names and defaults of stored structs are users' data, whatever the classes are called.

`stored_format.txt` has a line for each struct: its tag, then its fields in `{}`, or in `[]` where they are
stored by position. A new struct gets a new line, and a line may gain a field that has a default. Any other
change needs a migration.
"""

from pathlib import Path
from typing import get_args

import pytest
from msgspec import NODEFAULT, inspect, json

from runwire_actors.records import notices, types
from runwire_actors.records.changes import ConsumerCursor, LoggedEntries
from runwire_actors.records.layouts import LayoutRecord
from runwire_actors.records.messages import MessageIndex, PlacedMessage, StoredDelta, Summary, WholeMessage
from runwire_actors.records.paths import Version
from runwire_actors.records.receipts import Receipt, SendReceipt
from runwire_actors.rules.run.users.answering import AnswerFromAbove
from runwire_protocol import wire
from runwire_protocol.commands import Command, Result
from runwire_protocol.state import RunSummary
from runwire_protocol.worker_commands import Outcome

STORED = [
    types.AnyRecord,
    notices.Notice,
    StoredDelta,
    PlacedMessage,
    MessageIndex,
    WholeMessage,
    SendReceipt,
    LayoutRecord,
]
STORED += [
    Receipt,
    Result,
    Outcome,
    RunSummary,
    Summary,
    Version,
    types.ForkProgress,
    LoggedEntries,
    ConsumerCursor,
]
COMMANDS = [kind for kind in (*wire.REQUESTS, AnswerFromAbove) if issubclass(kind, Command)]


def pinned(section):
    text = Path(__file__).with_name("stored_format.txt").read_text()
    return set(text.partition(f"# {section}\n")[2].partition("\n\n")[0].splitlines())


def shapes(kinds):
    """A line for each struct that a value of one of these types can hold, however deep."""
    lines, unvisited = set(), list(inspect.multi_type_info(kinds))
    while unvisited:
        info = unvisited.pop()
        if isinstance(info, inspect.StructType):
            lines.add(shape_of(info))
        unvisited += [field.type for field in getattr(info, "fields", ())]
        unvisited += [*getattr(info, "types", ()), *getattr(info, "item_types", ())]
        unvisited += [getattr(info, name) for name in ("item_type", "value_type") if hasattr(info, name)]
    return lines


def shape_of(struct):
    fields = " ".join(
        field.encode_name + ("" if field.default is NODEFAULT else f"={json.encode(field.default).decode()}")
        for field in struct.fields
    )
    tag = f"{struct.tag_field}:{struct.tag} " if struct.tag else ""
    return tag + (f"[{fields}]" if struct.array_like else f"{{{fields}}}")


def leaves_below(base):
    return [leaf for kind in base.__subclasses__() for leaf in leaves_below(kind) or [kind]]


def test_every_stored_struct_is_as_pinned():
    assert shapes(STORED) == pinned("Stored")


def test_every_command_is_as_pinned_since_its_digest_may_be_stored():
    assert shapes(COMMANDS) - pinned("Stored") == pinned("Commands, whose digests are stored")


@pytest.mark.parametrize(
    ("base", "union"), [(types.Record, types.AnyRecord), (notices.BaseNotice, notices.Notice)]
)
def test_every_record_and_notice_has_a_tag_of_its_own_and_can_be_decoded(base, union):
    assert base.__struct_config__.tag is None, "a tag on the base would tag its subclasses by their names"
    kinds = leaves_below(base)
    tags = {kind.__struct_config__.tag for kind in kinds} - {None}
    assert len(tags) == len(kinds)
    assert set(kinds) == set(get_args(union))
