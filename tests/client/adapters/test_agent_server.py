"""A server behind `--ai-sdk` or `--ag-ui` that sends garbage, stalls or hangs up."""

import asyncio
import itertools
from contextlib import suppress

import pytest

from runwire.adapters import ag_ui, agent_server, ai_sdk, sse
from tests.client.adapters.conversation import failure
from tests.client.adapters.model_server import event


def head(content_type="text/event-stream", status=200, more=""):
    return f"HTTP/1.1 {status} X\r\nContent-Type: {content_type}\r\n{more}\r\n".encode()


STREAM = head()
HALF = {
    ai_sdk: event(type="text-start", id="t") + event(type="text-delta", id="t", delta="Half"),
    ag_ui: event(type="TEXT_MESSAGE_CHUNK", messageId="m", delta="Half"),
}
MISSHAPEN = {
    ai_sdk: [
        event(type="text-delta", id="t", delta=1),
        event(type="text-delta", id="unstarted", delta="a"),
        event(type="text-end", id="t", providerMetadata={"a": 1}),
        event(type="tool-output-available", toolCallId="unknown", output=1),
        event(type="file", mediaType="image/png", url="data:image/png;base64,!"),
        HALF[ag_ui],
    ],
    ag_ui: [
        event(type="TEXT_MESSAGE_CONTENT", delta=1),
        event(type="TOOL_CALL_ARGS", toolCallId="c", delta=""),
    ],
}
PINGS = {
    ai_sdk: [
        event(type="data-ping", id="p", data=1),
        event(type="data-status", data=1, transient=True),
        event(type="text-delta", id="t", delta=""),
        event(type="message-metadata", messageMetadata={"at": 1}),
    ],
    ag_ui: [
        event(type="CUSTOM", name="heartbeat", value=1),
        event(type="RAW", event=1),
        event(type="STEP_STARTED", stepName="a"),
    ],
}


class RawServer:
    """Sends `start`. Then it hangs up, or with `then`, repeats that until its caller hangs up."""

    async def handle(self, reader, writer):
        await reader.readuntil(b"}")
        with suppress(ConnectionError):
            writer.write(self.start)
            for piece in itertools.repeat(self.then) if self.then else ():
                writer.write(piece)
                await writer.drain()
                await asyncio.sleep(0.02)  # the pace of its pings
            if self.then is not None:
                await reader.read()
        writer.close()


@pytest.fixture(params=[ai_sdk, ag_ui], ids=["ai_sdk", "ag_ui"])
def adapter(request):
    return request.param


@pytest.fixture
async def error_for(adapter, worker, serve, client):
    raw = RawServer()

    async def error_for(start, then=None):
        raw.start, raw.then = start, then
        return await failure(await client.create_run(agents=["assistant"]))

    async with await asyncio.start_server(raw.handle, "127.0.0.1", 0) as server:
        adapter.offer(worker, f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}")
        await serve(worker)
        yield error_for


async def test_garbage_fails_the_turn_at_once(adapter, error_for, monkeypatch):
    monkeypatch.setattr(agent_server, "_ERROR_BODY_S", 0.01)
    monkeypatch.setattr(sse, "LONGEST_EVENT_BYTES", 10_000)
    for start, then in [
        (head("text/html") + b"<html>", None),
        (head("text/plain"), b"word "),
        (head("application/json"), b""),
        (STREAM + b"Plain text", None),
        (STREAM, b'0:"A line"\n'),
    ]:
        assert "not a stream of events" in await error_for(start, then)
    for data in [b"{", b"[]", b"1", b"null", b'{"type":1}', b"{}", b"\xff\xfe", b"[" * 5000]:
        assert "sent what is not" in await error_for(STREAM + b"data: %b\n\n" % data, b"")
    for misshapen in MISSHAPEN[adapter]:
        assert "sent what is not" in await error_for(STREAM + HALF[adapter] + misshapen, b"")
    for endless in [b"a" * 4000, b"data: a\n" * 2000]:
        assert "an event of at most" in await error_for(STREAM + b"data: ", endless)
    assert "answered 503" in await error_for(head(status=503), b"")
    assert "answered 307" in await error_for(head(status=307, more="Location: /login\r\n"))


async def test_a_hang_up_fails_the_turn(adapter, error_for):
    unfinished = head(more="Content-Length: 9999\r\n")
    for start in [
        b"",
        b"HTTP/1.1 2",
        STREAM,
        STREAM + HALF[adapter] + b'data: {"ty',
        unfinished + HALF[adapter],
    ]:
        assert "cut the answer off" in await error_for(start)


async def test_a_stall_fails_the_turn_whatever_keeps_the_connection_open(adapter, error_for, monkeypatch):
    monkeypatch.setattr(agent_server, "_LEAD_S", 599.875)
    monkeypatch.setattr(agent_server, "_LONGEST_LEAD_SHARE", 1)
    stalled = "stalled: it sent nothing of an answer for 0.125 s"
    assert stalled in await error_for(b"", b"")
    assert stalled in await error_for(b"HTTP/1.1 200 OK\r\nSlow: ", b"a")
    for ping in [b"", b": ping\n\n", b"event: ping\n\n", event(type="ping"), *PINGS[adapter]]:
        assert stalled in await error_for(STREAM + HALF[adapter], ping)
