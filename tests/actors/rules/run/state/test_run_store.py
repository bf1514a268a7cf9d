"""Reading a run's records holds the loop only briefly, however many or large they are."""

import asyncio
from contextlib import closing
from typing import get_args

from msgspec import Raw

from runwire_actors.records import keys
from runwire_actors.rules.run.state import run_records
from runwire_broker.store.sqlite import SqliteStore
from runwire_protocol import commands as c
from runwire_protocol import operations as ops
from runwire_protocol.content.parts import Data, Part
from runwire_protocol.wire import pack
from tests.support.core import Core


async def test_a_scan_holds_the_loop_for_one_page_that_is_bounded_in_records_and_in_bytes(tmp_path):
    values = [*[b""] * 2000, *[bytes(run_records.PAGE_BYTES // 4)] * 40]
    loop, pages = asyncio.get_running_loop(), [[]]
    with closing(SqliteStore(tmp_path)) as store:
        await store.commit([], [("s", "run/r", keys.place(n), pack(v), None) for n, v in enumerate(values)])
        async for value in run_records.RunRecords(store, "s", "r").values("", keys.END, bytes):
            if not pages[-1]:
                loop.call_soon(pages.append, [])
            pages[-1].append(value)
    assert [value for page in pages for value in page] == values
    assert max(map(len, pages)) <= run_records.LARGEST_PAGE
    assert max(sum(map(len, page)) for page in pages) <= run_records.PAGE_BYTES * 1.25


def test_a_large_result_is_passed_on_as_it_was_stored():
    core, rows = Core(), [{"id": number} for number in range(20_000)]
    core.send()
    core.claim().do(ops.AddPart(Data("rows", rows)), ops.FinishTurn())
    query = c.GetMessage("run", core.query(c.GetHistory("run")).messages[-1].id)
    assert type(core.do(query).parts[0].value) is Raw
    assert core.query(query).parts == (Data("rows", rows),)


def test_a_message_that_is_passed_on_encoded_can_have_every_kind_of_part():
    passed_on, _ = get_args(run_records._EncodedMessage.__annotations__["parts"])
    tags = [{kind.__struct_config__.tag for kind in get_args(union)} for union in (passed_on, Part)]
    assert tags[0] == tags[1]
