"""Connections that do nothing are dropped, and no number of them locks others out or fills the log."""

import asyncio
import resource
import socket
import sys
from contextlib import asynccontextmanager

import httpx
import pytest

from runwire import File
from runwire_broker.gateway.http.connections import LimitedHttpProtocol
from runwire_protocol.limits import KIB, MIB
from runwire_protocol.logs import log, repeats
from tests.support import gateway
from tests.support.gateway import RUN, SECRET, bearer, events, token
from tests.support.processes import BrokerProcess
from tests.support.raw_http import UPGRADE, Connections, head, status, until_closed

linux = pytest.mark.skipif(sys.platform != "linux", reason="It uses what only Linux has.")

STARTS = {
    "says nothing": b"",
    "never ends its headers": b"GET /healthz HTTP/1.1\r\nhost: localhost\r\nx: ",
    "never ends its second request": head("GET", "/healthz", {}) + b"GET /healthz HTTP/1.1\r\nx: ",
    "never ends a refused body": head("POST", "/nowhere", {"content-length": MIB}),
}


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("runwire_broker.gateway.http.connections.HEADERS_S", 0.2)


@pytest.mark.parametrize("name", STARTS)
async def test_a_connection_without_a_request_is_dropped_even_if_it_trickles(http, impatient, name):
    with Connections(http) as connections:
        reader, writer = await connections.open(STARTS[name])
        ending = asyncio.create_task(until_closed(reader))
        while STARTS[name] and not ending.done():
            writer.write(b"x")
            await asyncio.wait([ending], timeout=0.02)
        assert b" 400 " not in await ending


@pytest.mark.parametrize("chunked", [True, False])
async def test_a_body_of_tiny_chunks_is_parsed_a_little_at_a_time(http, monkeypatch, chunked):
    reads, receive = [], LimitedHttpProtocol.data_received
    monkeypatch.setattr(
        LimitedHttpProtocol,
        "data_received",
        lambda self, data: (reads.append(len(data)), receive(self, data)),
    )
    body = b"1\r\n \r\n" * 10_000 + b"0\r\n\r\n"
    framing = {"transfer-encoding": "chunked"} if chunked else {"content-length": len(body)}
    with Connections(http) as connections:
        reader, _ = await connections.open(head("POST", "/v1/runs", framing) + body)
        assert await status(reader) == 400
    assert (max(reads) <= 4 * KIB) == chunked


async def test_streams_outlive_the_deadline_for_headers(web, http, chat, impatient):
    async with events(web) as stream, gateway.socket(http) as ws:
        await stream.next()
        with Connections(http) as connections:
            await until_closed((await connections.open())[0])
        await chat.send("Hi")
        assert await stream.next()
        assert (await ws.ask("watch", topic="feed"))["type"] == "step"


@pytest.fixture
def short_stall(monkeypatch):
    monkeypatch.setattr("runwire_broker.gateway.hosting.STALLED_MS", 300)


@linux
async def test_a_reader_that_never_reads_a_large_reply_is_dropped(short_stall, web, chat):
    await chat.send("Look", files=[File("a/b", bytes(8 * MIB))], id="large")
    with socket.socket() as reader:
        reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        reader.connect((web.base_url.host, web.base_url.port))
        reader.sendall(head("GET", f"{RUN}/messages/large", {}))
        with pytest.raises(ConnectionError):
            await keep_writing(reader)


async def keep_writing(connection):
    """A peer learns that it has been dropped only when it next writes."""
    while True:
        connection.send(b"\r\n")
        await asyncio.sleep(0.02)


@asynccontextmanager
async def serving_with_open_files(folder, soft, hard):
    server = BrokerProcess(folder, jwt_secret=SECRET, requests_per_s=10**6)
    limit = f"import resource; resource.setrlimit(resource.RLIMIT_NOFILE, ({soft}, {hard}))"
    server.arguments = ("-c", f"{limit}; from runwire_cli.main import main; main()", *server.arguments[2:])
    async with server:
        yield server


async def open_streams(server, connections, count):
    """The statuses that one space gets for that many streams."""
    ann = bearer(token())
    async with httpx.AsyncClient(base_url=server.http_url, trust_env=False) as web:
        await web.post("/v1/runs", json={"id": "chat", "agents": ["helper"]}, headers=ann)
    return [
        await status((await connections.open(head("GET", f"{RUN}/events", ann)))[0]) for _ in range(count)
    ]


@linux
async def test_the_command_raises_its_soft_limit_on_open_files(tmp_path):
    async with serving_with_open_files(tmp_path, 128, 512) as server:
        assert resource.prlimit(server.pid, resource.RLIMIT_NOFILE) == (512, 512)


async def test_under_a_low_hard_limit_no_crowd_locks_others_out_or_fills_the_log(tmp_path):
    async with serving_with_open_files(tmp_path, 256, 256) as server:
        with Connections(server.http_url) as connections:
            assert set(await open_streams(server, connections, 100)) == {200, 429}
            starts = [b"", b"GET /", head("GET", "/v1/ws", UPGRADE)] * 170
            await asyncio.gather(*map(connections.open, starts))
            reader, _ = await connections.open(head("GET", "/v1/runs", bearer(token("bo"))))
            assert await status(reader) == 200
            for _ in range(2 * repeats.LINES_PER_PERIOD):
                assert await status((await connections.open(b"\x00\r\n\r\n"))[0]) == 400
    assert "Too many open files" not in server.log
    assert server.log.count("Invalid HTTP request") == repeats.LINES_PER_PERIOD


def test_a_line_that_repeats_is_left_out_and_counted_and_hides_no_other(caplog, monkeypatch):
    now = 0
    monkeypatch.setattr(repeats, "time", type("Clock", (), {"monotonic": lambda: now}))
    repeats.repeats.reset()
    for _ in range(repeats.LINES_PER_PERIOD + 5):
        log.warning("failed", exc_info=KeyError())
    log.warning("failed", exc_info=ValueError())
    now += repeats.PERIOD_S
    log.warning("failed", exc_info=KeyError())
    *first, other, later = caplog.messages
    assert (len(first), "ValueError" in other, "left_out=5" in later) == (20, True, True)
