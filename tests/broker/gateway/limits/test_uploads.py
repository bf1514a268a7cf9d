"""Bodies share a bounded memory, and one that stalls gives its part back."""

import asyncio
import base64
import json
import tracemalloc

import pytest

from runwire_protocol.limits import KIB, MIB
from tests.support.gateway import RUN, SECRET, bearer, refused, token
from tests.support.raw_http import Connections, head, status, until_closed

pytestmark = pytest.mark.settings(jwt_secret=SECRET, max_body_bytes_in_flight=12 * MIB)

ANN = bearer(token(space="default"))


def upload(size):
    file = {"media_type": "a/b", "data": base64.b64encode(bytes(size)).decode()}
    return json.dumps({"text": "Look", "files": [file]}).encode()


async def stall(connections, size, headers=ANN):
    """Begin an upload and send no body. The gateway says 100 when it has made room for one."""
    asks = {**headers, "content-length": size, "expect": "100-continue"}
    return await connections.open(head("POST", f"{RUN}/messages", asks))


async def test_many_uploads_at_once_wait_their_turn_in_bounded_memory(web, chat):
    body = upload(MIB)

    async def slices():
        for start in range(0, len(body), 64 * KIB):
            yield body[start : start + 64 * KIB]

    def send():
        return web.post(f"{RUN}/messages", content=slices(), headers={"content-length": str(len(body))})

    tracemalloc.start()
    try:
        responses = await asyncio.gather(*(send() for _ in range(25)))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert {response.status_code for response in responses} == {200}
    assert peak < 30 * MIB


async def test_a_space_that_has_its_part_is_refused_in_the_end_and_others_are_not(web, chat, monkeypatch):
    monkeypatch.setattr("runwire_broker.gateway.limits.shares.WAIT_S", 0.05)
    body, bo = upload(512 * KIB), bearer(token("bo"))

    async def undeclared():
        yield body

    with Connections(web.base_url) as connections:
        stranger, _ = await stall(connections, 2 * MIB, {})
        assert await status(stranger) == 401
        holder, _ = await stall(connections, 2 * MIB)
        assert await status(holder) == 100
        for content in (body, undeclared()):
            assert refused(await web.post(f"{RUN}/messages", content=content)) == (429, "limit_reached")
        assert (await web.post(f"{RUN}/messages", json={"text": "Small"})).is_success
        await web.post("/v1/runs", json={"id": "chat", "agents": ["helper"]}, headers=bo)
        assert (await web.post(f"{RUN}/messages", content=body, headers=bo)).is_success


async def test_a_body_larger_than_all_the_memory_goes_alone(web, chat):
    assert (await web.post(f"{RUN}/messages", content=upload(4 * MIB))).is_success


@pytest.mark.parametrize("trickles", [False, True], ids=["stops", "trickles"])
async def test_an_upload_that_is_too_slow_is_dropped_and_the_next_goes(web, chat, monkeypatch, trickles):
    monkeypatch.setattr("runwire_broker.gateway.limits.bodies.PROGRESS_S", 0.3)
    with Connections(web.base_url) as connections:
        reader, writer = await stall(connections, 2 * MIB)
        assert b" 100 " in await reader.readuntil(b"\r\n\r\n")
        monkeypatch.undo()
        waiting = asyncio.create_task(web.post(f"{RUN}/messages", content=upload(MIB)))
        ending = asyncio.create_task(until_closed(reader))
        while trickles and not ending.done():
            writer.write(b" ")
            await asyncio.wait([ending], timeout=0.02)
        assert (await ending).startswith(b"HTTP/1.1 408")
        assert (await waiting).is_success
