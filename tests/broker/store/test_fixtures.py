"""What each format left on disk must open for ever. These tests work on copies."""

import asyncio
import gzip
import re
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import get_args

import pytest
from msgspec import Raw, json, msgpack
from msgspec.structs import astuple

import runwire
from runwire_actors.records import keys, notices
from runwire_actors.records import store as storage
from runwire_actors.records import types as records
from runwire_actors.records.messages import PlacedMessage, WholeMessage, deltas_in
from runwire_actors.records.migrations import migrated
from runwire_actors.records.receipts import Receipt
from runwire_broker.settings import load
from runwire_broker.store.backups import mark_restored
from runwire_broker.store.sqlite_schema import FORMAT
from runwire_broker.testing import serving
from runwire_cli.harness.local_postgres import find
from runwire_protocol import wire
from runwire_protocol.commands import AddContext
from runwire_protocol.topics import kind_of, name_of
from runwire_protocol.worker_commands import Delta, Outcome
from tests.broker.store.fixtures.make import PICTURE, SPACE, cast, dump, imported
from tests.broker.store.places import Folder, command
from tests.support.changes import read_through
from tests.support.frames import dealer, eventually

FIXTURES = Path(__file__).with_name("fixtures")
NEEDS_POSTGRES = pytest.mark.needs("postgres")
FORMS = ["data", "backup.gz", pytest.param("postgres.sql", marks=NEEDS_POSTGRES)]
every_format = pytest.mark.parametrize("format", range(1, FORMAT + 1))


@pytest.fixture
async def old(form, format, new_place):
    source = FIXTURES / f"format-{format}" / form
    place = new_place("postgres" if form == "postgres.sql" else "sqlite")
    if form == "data":
        shutil.copytree(source, place.path)
    elif form == "backup.gz":
        await place.restore(source, resume=True)
    else:
        subprocess.run([find("psql"), "-qX", "-vON_ERROR_STOP=1", "-f", source, place.url], check=True)
    return place


def documented_keys():
    """A regular expression for each key of a run that `keys` has in its table."""
    run_table = keys.__doc__.split("\n## ")[1]
    shapes = re.findall("`(.*?)`", "".join(re.findall(r"^\|(.*?)\|", run_table, re.MULTILINE)))
    numbered = [
        re.sub("<(n|ordinal|point|head|offset)>", "-?[0-9]+", shape) for shape in shapes if shape != "~"
    ]
    return {re.sub("<.*?>", "[^/]+", shape).replace("/version", "[/~]version") for shape in numbered}


def kinds_of(owner, key, value):
    if owner == keys.OUTBOX:
        return [owner, type(wire.decoder(tuple[str, notices.Notice]).decode(value)[1])]
    if kind_of(owner) != "run":
        return [kind_of(owner)]
    shape = next((shape for shape in documented_keys() if re.fullmatch(shape, key)), key)
    if key.startswith(keys.STATE_PREFIX):
        record = wire.decoder(records.AnyRecord).decode(value)
        return [shape, type(record), *([record.kind] if type(record) is records.PendingRecord else [])]
    return [shape]


@pytest.mark.parametrize("format", [FORMAT])
@pytest.mark.parametrize("form", FORMS)
def test_the_newest_fixtures_hold_every_kind_of_record(old):
    space_table = keys.__doc__.split("\n## ")[-1]
    owners = {value for name, value in vars(keys).items() if value == name.lower()}
    owners -= {keys.LAYOUT, keys.FORK, keys.ANNOTATIONS, keys.ENDING, keys.QUESTION, keys.VERSION}
    assert owners == set(re.findall(r"^\| `(\w+)`", space_table, re.MULTILINE))
    entries = {"user", "tool_result", "subagent", "context"}
    types = {*get_args(records.AnyRecord), *get_args(notices.Notice)}
    found = {kind for _, owner, key, value, _ in old.rows() for kind in kinds_of(owner, key, value)}
    assert found == {*owners, "workspace", *documented_keys(), *entries, *types}


@every_format
@pytest.mark.parametrize("form", FORMS)
async def test_old_receipts_can_be_read(old):
    """With no broker, which would remove them for their age."""
    async with old.open() as store:
        rows = await store.scan(SPACE, keys.RECEIPTS, "", keys.END, limit=999)
    receipts = [wire.decoder(Receipt).decode(value) for _, value in rows]
    assert [receipt.failure.code for receipt in receipts if receipt.failure] == ["not_found"]
    assert {"run": "done", "id": "done-1", "generation": 1} in [msgpack.decode(r.result) for r in receipts]


@every_format
@pytest.mark.parametrize("form", ["data", FORMS[2]])
async def test_an_old_store_ends_up_with_the_tables_of_a_new_one(old, new_place):
    """So a released migration cannot change unnoticed."""
    is_folder = isinstance(old, Folder)
    new, tables = new_place("sqlite" if is_folder else "postgres"), []
    for place in (old, new):
        await place.put([])
        query = "SELECT name, sql FROM sqlite_master ORDER BY name"
        tables.append(place.sql(query) if is_folder else dump(place.url, "--schema-only"))
    assert tables[0] == tables[1]


@every_format
@pytest.mark.parametrize("form", FORMS)
async def test_old_runs_are_as_they_were_and_their_work_can_be_finished(old, format):
    async with old.broker(lease_s=2) as broker, runwire.connect(broker.url, space=SPACE) as client:
        await check_what_is_stored(client)
        async with serving(cast(lambda point: asyncio.sleep(0)), broker.url):
            await finish(client, format)


@every_format
@pytest.mark.parametrize("form", FORMS)
async def test_an_old_consumer_goes_on_from_its_cursor_and_format_1_has_an_empty_log(old, format):
    async with old.broker(log_days=1e6) as broker, runwire.connect(broker.url, space=SPACE) as client:
        await client.create_run("new", agents=["echo"])
        changes = client.admin.changes("billing", kinds=["run_created", "run_deleted"])
        found = await read_through(changes, lambda change: change.run_id == "new")
    kinds = [change.kind for change in found if change.run_id in ("billed", "done") and change.space == SPACE]
    assert kinds == ([] if format == 1 else ["run_deleted", "run_created"])


async def check_what_is_stored(client):
    done = await client.run("done").state()
    assert (done.title, done.metadata, done.usage.output_tokens) == ("Ünï 🦊", {"tags": ["a", 1]}, 5)
    assert [(m.author, m.text) for m in done.messages] == [("zoë", "Hello\0"), (None, "Hello\0 #1")]
    assert (await client.run("done").message("done-1")).parts[1].data == PICTURE
    assert [run.title for run in await client.space("other").list_runs()] == ["Another's"]
    pending = (await client.run("streaming").state()).pending
    assert [(entry.kind, entry.text) for entry in pending] == [("user", "Again"), ("context", "A note")]
    assert [wait.run_id for wait in await client.run("held").why()] == ["held~1"]

    ids = {run.id for run in await client.list_runs()}
    assert ("spawned~1" in ids, {"deleted", "deleted~1"} & ids) == (True, set())
    assert (await client.run("stopped~1").state()).turns[0].state == "stopped"
    assert (await client.run("spent").state()).usage.output_tokens == 7
    async with client.workspace("desk").watch() as desk:
        assert [(tab.id, tab.run_id, tab.unread) for tab in desk.state.tabs] == [
            ("done", None, False),
            ("replied", "replied", True),
            ("deleted", None, False),
            ("streaming", "streaming", False),
        ]
    assert (await client.workspace("desk").tab("done").resolve()).outcome == "repaired"


async def finish(client, format):
    async def ending(id, *, answer=None):
        async with (run := client.run(id)).watch() as view:
            if answer:
                (question,) = view.state.questions
                await run.answer(question.id, answer)
            state = await view.until(lambda state: state.activity == "idle" and not state.pending)
        assert await run.why() == []
        return [message.text for message in state.messages]

    picture = runwire.File("image/png", PICTURE, name="a.png")
    await client.run("done").send("Hello\0", id="done-1", files=[picture], author="zoë")  # a repeat
    await client.run("done").send("Again")
    assert await ending("done") == ["Hello\0", "Hello\0 #1", "Again", "Again #2"]
    assert await ending("streaming") == ["Write", "Half and half.", "Again", "A note", "Half and half."]
    assert (await ending("tools", answer=True))[-1] == "blue: [3, 'published', 'error']"
    assert (await ending("asked", answer="Here."))[-1] == "It said: Here."
    assert (await ending("asking", answer="Go."))[-1].endswith("Go.")
    assert (await ending("answered"))[-1] == "It said: " + ("Let me ask. Yes." if format == 1 else "Yes.")
    assert (await ending("spent"))[-1] == "It said: Late."
    assert (await ending("spawned"))[-1] == "It said: Work #1"
    if format > 1:
        assert (await client.run("remembered").state()).allowed_tools == ("publish",)
        assert [m.text for m in await client.run("aside").history() if m.to] == ["New"]
        assert [entry.text for entry in (await client.run("aside~1").state()).pending] == ["New"]
    async with client.run("background").watch() as view:  # it had spawned, and is not resumable
        await view.until(lambda state: state.held and state.turns[0].reason == "worker_lost")
    await client.run("background").send("Go on")
    assert await ending("background") == ["Start", "In the background #1", "Go on", "Noted."]


@every_format
@pytest.mark.parametrize("form", FORMS)
async def test_old_titles_and_messages_are_found(old):
    async with old.broker() as broker, runwire.connect(broker.url, space=SPACE) as client:
        await old.indexed()
        assert sorted(hit.snippet for hit in await client.search("hello")) == ["Hello\0", "Hello\0 #1"]
        assert [(hit.run_id, hit.message_id) for hit in await client.search("uni")] == [("done", None)]
        assert [hit.title for hit in await client.space("other").search("another")] == ["Another's"]
        assert await client.search("half") == []  # that message is still streaming


@pytest.mark.parametrize("format", range(2, FORMAT + 1))
@pytest.mark.parametrize("form", FORMS)
async def test_old_conversations_are_whole_and_their_fork_and_import_can_be_finished(old):
    async with (
        old.broker(lease_s=2) as broker,
        runwire.connect(broker.url, space=SPACE) as client,
    ):
        drafting = await client.run("drafting").state()
        answer = drafting.messages[-1]
        assert ([part.value for part in answer.parts], answer.annotations) == ([{"done": 2}], {"model": "m"})
        assert [draft.text for draft in drafting.call_drafts] == ['{"a": ']
        assert [question.value for m in await client.run("tools").history() for question in m.questions] == [
            "blue"
        ]

        chat = client.run("chat")
        fork = await chat.fork(id="forked")
        assert [run.id for run in await client.list_runs(labels={"user": "zoë"})] == ["forked", "chat"]
        assert [m.id for m in await fork.history()] == [m.id for m in await chat.history()]
        tea, _, second, _ = await chat.history()
        assert (tea.annotations, tea.ending.state) == ({"vote": 1}, "completed")
        assert (second.id, second.version, second.version_count) == ("second", 2, 2)
        await chat.select_version("first")
        assert (await chat.history())[2].id == "first"
        async with serving(cast(lambda point: asyncio.sleep(0)), broker.url):
            for run in (chat, fork):
                (answer,) = await (await run.send("More?")).result()
                assert "So far, tea." in answer.text

        assert [m.text for m in await client.run("imported").history()] == ["whole 0"]
        await client._ask(imported("half", 1, more=False))
        assert [m.text for m in await client.run("imported").history()] == ["whole 0", "half 0", "half 1"]
        await old.indexed()
        assert [hit.message_id for hit in await client.search("needle")] == ["Long"]
        assert [m.id for m in await client.run("shortened").history()] == ["Long"]


def rows_in(backup):
    with gzip.open(FIXTURES / backup) as lines:
        return sorted(json.decode(line, type=storage.PutRow) for line in list(lines)[1:])


@pytest.mark.parametrize("format", [1])
@pytest.mark.parametrize("form", FORMS)
async def test_format_1_loses_only_its_receipts_digests_and_each_run_gets_a_key_and_a_mark(old):
    await old.put([])
    before = rows_in("format-1/backup.gz")
    marks = [
        (space, keys.UNINDEXED, name_of(owner), b"", None)
        for space, owner, key, *_ in before
        if key == keys.HEAD
    ]
    before = sorted(before + marks)
    run_keys = []
    for (*place, value, _), (*new_place, new_value, _) in zip(before, old.rows(), strict=True):
        assert place == new_place
        if place[1] == keys.RECEIPTS:
            assert msgpack.decode(new_value) == [b"", *msgpack.decode(value)[1:]]
        elif place[2] == keys.HEAD:
            run_keys.append((head := msgpack.decode(new_value)).pop("key"))
            assert head == msgpack.decode(value) | {"unindexed": 0}
        elif place[2].startswith("delta/"):
            ((batch, addition),) = map(astuple, deltas_in(new_value))
            kept = {"type": "write", "text": addition.text} if type(addition) is Delta else addition
            assert msgpack.encode([batch, kept]) == value
        elif new_value != value:
            assert msgpack.decode(new_value) == msgpack.decode(value) | {"background": True}
    assert len(set(run_keys)) == len(run_keys) > 10


KILLED_AT_THE_LAST_DELTA = """
import os, runpy
from runwire_actors.records import migrations

def step(owner, key, value, convert=migrations.STEPS[0], passes=[]):
    if b"Half " in value and key.startswith("delta/"):
        passes.append(key)
        if len(passes) == {passes}:
            os.kill(os.getpid(), 9)
    return convert(owner, key, value)

migrations.STEPS[0] = step
runpy.run_module("runwire_cli", run_name="__main__")
"""


@pytest.mark.parametrize("format", [1])
@pytest.mark.parametrize("form", FORMS)
async def test_a_kill_in_the_middle_of_the_migration_loses_nothing(old, form):
    backup = FIXTURES / "format-1/backup.gz"
    is_backup = form == "backup.gz"  # it is read twice: to check it, and to restore it
    arguments = ["restore", backup, "--replace"] if is_backup else ["mark-restored"]
    before = old.format(), old.rows()
    script = KILLED_AT_THE_LAST_DELTA.format(passes=1 + is_backup)
    code, output = await command(*arguments, *old.flags, python=("-c", script))
    assert (code, old.format(), old.rows()) == (-9, *before), output
    async with old.broker() as broker, runwire.connect(broker.url, space=SPACE) as client:
        answer = (await client.run("streaming").state()).messages[-1]
    assert (answer.text, answer.status) == ("Half ", "streaming")


@pytest.mark.parametrize("format", [1])
@pytest.mark.parametrize("form", FORMS)
async def test_format_1s_denials_are_marked_wherever_they_are_stored(old, form, new_place):
    """Release 1 wrote `denials.gz`. Its tools `lookalike` and `echo` only use the words of a denial."""
    if form == "backup.gz":
        old = new_place("sqlite")
        await old.restore(FIXTURES / "format-1/denials.gz", resume=True)
    else:
        literal, partition = ("x'{}'", "") if form == "data" else ("'\\x{}'", ", 0")
        for space, owner, key, value, _ in rows_in("format-1/denials.gz"):
            row = f"'{space}', '{owner}', '{key}', {literal.format(value.hex())}, NULL{partition}"
            old.sql(f"INSERT INTO {old.records} VALUES ({row})")
        await old.put([])

    def messages_in(kind, value):
        if kind == "outcome":
            return wire.decoder(Outcome).decode(value).messages
        types = {"state": records.AnyRecord, "place": PlacedMessage, "whole": WholeMessage}
        record = wire.decoder(types[kind]).decode(value) if kind in types else None
        return [record.message] if hasattr(record, "message") else []

    marks = defaultdict(dict)
    for _, owner, key, value, _ in old.rows():
        kind = key.partition("/")[0]
        for message in messages_in(kind, value) if owner == "run/run" else []:
            if message.role == "tool":
                marks[kind][message.parts[0].name] = message.parts[0].denied
    settled_round = {"denied": True, "denied_at_length": True, "lookalike": False, "echo": False}
    assert marks == {
        "place": settled_round,
        "outcome": settled_round,
        "whole": {"denied_at_length": True},
        "state": {"denied_pending": True},
    }


async def test_a_repeat_of_an_id_from_before_a_migration_gets_its_first_reply(tmp_path):
    receipt = wire.pack(Receipt(b"a digest of old.", None, Raw(wire.pack("first"))))
    row = "default", keys.RECEIPTS, "run/chat/id", migrated(1, keys.RECEIPTS, "", receipt), None
    await Folder(tmp_path).put([row])
    async with Folder(tmp_path).broker() as broker:
        with dealer(broker.url) as peer:
            assert await peer.ask(AddContext("chat", "Note", "ann"), "id") == "first"


@every_format
@pytest.mark.parametrize("form", FORMS)
async def test_marked_as_restored_none_of_that_work_goes_on(old):
    await asyncio.to_thread(mark_restored, load(old.settings, {}))
    async with old.broker() as broker, runwire.connect(broker.url, space=SPACE) as client:
        states = {row.id: await client.run(row.id).state() for row in await client.list_runs()}
        # Indexing wakes each run of format 1, and a held child then tells its parent that it is held.
        await eventually(lambda: not {row[1] for row in old.rows()} & {keys.UNINDEXED, keys.OUTBOX})
    assert {state.activity for state in states.values()} == {"idle"}
    assert not [id for id, state in states.items() if state.questions or state.calls]
    held = {id for id, state in states.items() if state.held} - {"aside~1"}
    assert held == {"streaming", "background", "held~1"}
    assert [m.text for m in states["streaming"].messages] == ["Write", "Half "]
    assert [(t.state, t.reason) for t in states["tools"].turns] == [("failed", "restored")]
    assert ["may have run" in m.text for m in states["tools"].messages[-3:]] == [False, True, True]
    assert states["spawned~1"].turns == ()
    left = {key for _, owner, key, _, _ in old.rows() if owner in (keys.OUTBOX, keys.UNFINISHED)}
    assert left <= {"imported"}  # an open import only waits for its client, until `silence_s` has passed
