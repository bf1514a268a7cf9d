import asyncio
import json

import msgspec
import pytest

from runwire_broker.gateway.app import ROUTES
from tests.support.gateway import RUN, bare_socket, example, has_body, name_of, refused, socket
from tests.support.puppet import texts

NOT_BODIES = [b"{", b"[]", b"null", b"\xff\xfe\xfd", b"\x00", b'{"\\ud800": 1}', b"[" * 100_000, b"9" * 5000]
ODD = [
    *("NaN", "-Infinity", "1e999", "-1", "9" * 30, "null", "true", "{}", '""', '"\\ud800"', '"\\u0000"'),
    *('["\\ud800"]', '{"\\ud800": "\\udfff"}', "[" * 100 + "]" * 100, "[" * 900 + "]" * 900),
]
pytestmark = pytest.mark.settings(requests_per_s=10**6)


def with_odd(body, field, odd):
    return json.dumps({**body, field: "ODD"}).replace('"ODD"', odd)


async def test_what_is_not_a_body_is_refused_on_every_route(web, world):
    for route in filter(has_body, ROUTES):
        for content in NOT_BODIES:
            response = await web.request(**example(route, world.names), content=content)
            assert refused(response) in [(400, "invalid"), (413, "too_large")], name_of(route)


async def test_no_value_in_any_field_is_a_fault_or_spoils_the_run(web, world):
    for route in filter(has_body, ROUTES):
        request = example(route, world.names)
        for field in msgspec.structs.fields(route.takes):
            for odd in ODD:
                response = await web.request(
                    **request, content=with_odd(request["json"], field.encode_name, odd)
                )
                assert response.is_success or refused(response)[0] < 500, (name_of(route), field.name, odd)
    for field in ("media_type", "data", "url", "name"):
        for odd in ODD:
            file = with_odd({"media_type": "a/b", "url": "u"}, field, odd)
            response = await web.post(f"{RUN}/messages", content=with_odd({"text": ""}, "files", f"[{file}]"))
            assert response.is_success or refused(response)[0] < 500, (field, odd)
    assert (await web.get(RUN)).is_success


@pytest.mark.parametrize("odd", ["NaN", "1e999", "9" * 30, "[" * 100 + "]" * 100], ids=lambda odd: odd[:5])
async def test_a_value_that_cannot_be_kept_is_refused(web, chat, odd):
    assert refused(await web.patch(RUN, content=with_odd({}, "metadata", odd)))[0] in (400, 413)


async def test_a_whole_number_may_have_a_point(web):
    made = await web.post("/v1/runs", json={"agents": ["a"], "auto_turns": 1.0, "metadata": 1.0})
    assert repr(made.json()["metadata"]) == "1.0"
    assert refused(await web.post("/v1/runs", json={"agents": ["a"], "auto_turns": 1.5})) == (400, "invalid")


async def test_half_an_emoji_is_mended_and_nul_is_kept(web, chat):
    await web.post(f"{RUN}/messages", content='{"text": "a\\ud83d\\u0000"}')
    assert texts(await chat.state()) == ["a\ufffd\x00"]


async def test_a_bad_path_query_or_method_gets_the_error_object(web, chat):
    for path in ("/v1/runs/a%00", "/v1/runs/%ff", "/v1/runs?limit=0", "/v1/runs?limit=1e99", "/v1/runs?x=1"):
        assert refused(await web.get(path)) == (400, "invalid"), path
    for path in ("/v2", "/v1/ws", "/client/%00", "/client/%2e%2e/__init__.py", "/client/" + "a" * 5000):
        assert refused(await web.get(path)) == (404, "not_found"), path
    response = await web.put(RUN)
    assert refused(response) == (405, "invalid")
    assert "PATCH" in response.headers["allow"]


@pytest.mark.settings(max_message_bytes=100_000)
@pytest.mark.parametrize(
    "rest",
    [b"content-length: 2000000\r\n\r\n", b"transfer-encoding: chunked\r\n\r\n200000\r\n" + b" " * 1_500_000],
    ids=["declared", "chunked"],
)
async def test_a_body_past_the_limit_is_refused_before_it_ends(web, chat, rest):
    await web.get("/readyz")  # by now it has the broker's limits
    reader, writer = await asyncio.open_connection(web.base_url.host, web.base_url.port)
    writer.write(f"POST {RUN}/messages HTTP/1.1\r\nhost: localhost\r\n".encode() + rest)
    reply = await reader.readuntil(b"}}")
    writer.close()
    assert reply.startswith(b"HTTP/1.1 413")
    assert b"max_message_bytes" in reply


async def test_a_bad_frame_gets_an_error_and_the_socket_goes_on(http):
    async with socket(http) as ws:
        for frame in [*(body[:50_000] for body in NOT_BODIES), "", '{"type": "x"}', '{"type": "watch"}']:
            await ws.connection.send(frame)
            assert (await ws.next())["error"]["code"] in ("invalid", "too_large")
        for odd in ODD:
            await ws.connection.send(with_odd({"type": "watch"}, "topic", odd))
            assert (await ws.next())["error"]["code"] == "invalid"
        for topic in ("run/~", "run/.."):
            assert (await ws.ask("watch", topic=topic))["error"]["code"] in ("invalid", "not_found")
        assert (await ws.ask("watch", topic="feed"))["type"] == "step"


async def test_a_frame_past_the_limit_closes_the_socket(http):
    async with bare_socket(http) as ws:
        await ws.say("auth", token="x" * 70_000)
        await ws.connection.wait_closed()
        assert ws.connection.close_code == 1009
