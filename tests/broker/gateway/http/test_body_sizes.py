"""A huge field gets 413 on every route, and nothing is built of it."""

import asyncio
import json
import tracemalloc
import urllib.request

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from runwire_broker.gateway.app import ROUTES
from runwire_broker.gateway.http import parsing
from runwire_broker.gateway.routes.messages import MessageToSend
from runwire_protocol.limits import KIB, MIB, Limits
from tests.support.gateway import RUN, example, has_body, name_of, refused
from tests.support.puppet import texts

ROWS = b"[" + b"[]," * 600_000 + b"[]]"
USER = {"id": "new", "role": "user", "parts": [{"type": "text", "text": "Hi"}]}


def with_rows(body):
    return json.dumps(body).encode().replace(b'"ROWS"', ROWS)


async def in_chunks(content):
    for start in range(0, len(content), 256 * KIB):
        yield content[start : start + 256 * KIB]


@pytest.fixture
def peak_bytes():
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()


async def test_a_huge_value_in_any_field_of_any_route_gets_413(web):
    for route in filter(has_body, ROUTES):
        request = example(route, {})
        for name in ["unknown", *(field.encode_name for field in msgspec.structs.fields(route.takes))]:
            response = await web.request(**request, content=with_rows({**request["json"], name: "ROWS"}))
            assert refused(response) == (413, "too_large"), (name_of(route), name)


@pytest.mark.parametrize("sent", [bytes, in_chunks], ids=["declared", "chunked"])
async def test_a_huge_value_is_refused_before_it_is_parsed(web, sent, peak_bytes):
    for path, body in [
        ("/v1/runs", {"agents": ["a"], "metadata": "ROWS"}),
        (f"{RUN}/messages", {"text": "Hi", "metadata": "ROWS"}),
        (f"{RUN}/messages", {"text": "Hi", "files": [{"media_type": "a/b", "ignored": "ROWS"}]}),
        (f"{RUN}/questions/q", {"value": True, "arguments": {"rows": "ROWS"}}),
        ("/ai-sdk/helper", {"id": "chat", "messages": [{**USER, "metadata": "ROWS"}]}),
        ("/ag-ui/helper", {"threadId": "chat", "runId": "r", "messages": [], "state": "ROWS"}),
    ]:
        assert refused(await web.post(path, content=sent(with_rows(body)))) == (413, "too_large"), path
    assert peak_bytes() < 12 * len(ROWS)  # parsed, it takes 21 times its size


async def test_metadata_of_too_many_bytes_is_not_parsed_though_its_values_are_few_enough(web, peak_bytes):
    content = b'{"text": "Hi", "metadata": [%b{}]}' % (b"{}," * (parsing.MAX_VALUES // 3))
    assert refused(await web.post(f"{RUN}/messages", content=content)) == (413, "too_large")
    assert peak_bytes() < 12 * len(content)


async def test_a_chat_with_a_huge_result_in_its_past_goes_on(web, chat, peak_bytes):
    answer = {"id": "old", "role": "assistant", "parts": [{"type": "tool-query", "output": "ROWS"}]}
    content = with_rows({"id": "chat", "messages": [answer, USER]})
    async with web.stream("POST", "/ai-sdk/helper", content=content) as response:
        assert (response.status_code, texts(await chat.state())) == (200, ["Hi"])
    assert peak_bytes() < 12 * len(ROWS)


async def test_a_text_that_looks_like_countless_values_is_one(web, chat):
    text = '"\\,[{' * 300_000
    content = json.dumps({"text": "", "files": [{"media_type": "a/b", "url": text}]})
    sent = await web.post(f"{RUN}/messages", content=content)
    assert (await chat.message(sent.json()["id"])).parts[1].url == text


async def test_metadata_at_its_limit_is_taken_however_long_its_json_is(web):
    metadata = "\x01" * (Limits().inline_bytes - 3)
    assert (await web.post("/v1/runs", json={"agents": ["a"], "metadata": metadata})).is_success


async def test_a_layout_at_its_limit_is_taken_with_the_longest_ids(web):
    tabs = [{"id": f"{n:0128}", "run_id": "r" * 128 + "~" + "1" * 200} for n in range(Limits().max_tabs)]
    assert (await web.put("/v1/workspaces/desk", json={"tabs": tabs})).is_success


async def test_a_caller_that_sends_all_before_it_reads_and_then_closes_gets_its_413(http):
    request = urllib.request.Request(f"{http}/v1/workspaces/desk", bytes(30 * MIB), method="PUT")
    with pytest.raises(urllib.error.HTTPError, match="413") as raised:
        await asyncio.to_thread(urllib.request.build_opener(urllib.request.ProxyHandler({})).open, request)
    raised.value.close()


async def test_a_huge_query_gets_413(web):
    assert refused(await web.get("/v1/runs?" + "a&" * 5000)) == (413, "too_large")


@given(
    st.text(st.sampled_from('\\"ud83\ud83d\ude00é,')),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_text_is_read_as_a_browser_meant_it(text, encoding):
    fields = parsing.load_body(json.dumps({"text": text}).encode(encoding), MessageToSend, Limits())
    assert fields == {"text": text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")}


@given(st.lists(st.text(st.sampled_from('\\",[{a'), max_size=5), min_size=1, max_size=5), st.integers(1, 5))
def test_values_are_counted_wherever_a_slice_ends(strings, slice_bytes):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parsing, "SCAN_BYTES", slice_bytes)
        patch.setattr(parsing, "MAX_VALUES", 3)
        assert parsing._has_too_many_values(memoryview(json.dumps(strings).encode())) == (len(strings) > 3)
