"""A user's side of each server's HTTP API. One small client serves all, so that it takes little CPU."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import closing
from typing import Any

import h11
import msgspec

READ_BYTES = 65_536

Ask = Callable[[str], AsyncIterator[str]]
"""Sends a prompt to one conversation, and yields the answer's text as it arrives."""
Open = Callable[[int], Awaitable[Ask]]
"""Prepares a conversation on the server at a port."""


async def on_runwire(port: int) -> Ask:
    run = f"/v1/runs/{(await _post(port, '/v1/runs', {'agents': ['chat']}))['id']}"
    steps = _events(port, f"{run}/events")
    await anext(steps)  # the snapshot

    async def ask(prompt: str) -> AsyncIterator[str]:
        await _post(port, f"{run}/messages", {"text": prompt})
        async for step in steps:
            for event in step.get("events", ()):
                if event["type"] == "text_appended":
                    yield event["text"]
                elif event["type"] == "message_ended":
                    return

    return ask


async def on_langgraph_api(port: int) -> Ask:
    thread = (await _post(port, "/threads", {}))["thread_id"]

    async def ask(prompt: str) -> AsyncIterator[str]:
        body = {"assistant_id": "chat", "input": {"messages": [prompt]}, "stream_mode": ["messages-tuple"]}
        async for event in _events(port, f"/threads/{thread}/runs/stream", body):
            if isinstance(event, list):  # a chunk and its metadata
                yield event[0]["content"]

    return ask


async def on_one_endpoint(port: int) -> Ask:
    return lambda prompt: _events(port, "/", prompt)


async def _post(port: int, path: str, body: object) -> Any:
    return msgspec.json.decode(b"".join([data async for data in _request(port, path, body)]))


async def _events(port: int, path: str, body: object = None) -> AsyncIterator[Any]:
    """The data of each server-sent event."""
    rest = b""
    async for data in _request(port, path, body):
        *lines, rest = (rest + data).split(b"\n")
        for line in lines:
            if line.startswith(b"data:"):
                yield msgspec.json.decode(line.removeprefix(b"data:"))


async def _request(port: int, path: str, body: object) -> AsyncIterator[bytes]:
    """POST `body` as JSON, or GET if it is None, on a new connection. Yields the reply as it arrives."""
    method, sent = ("GET", b"") if body is None else ("POST", msgspec.json.encode(body))
    headers = {"host": f"127.0.0.1:{port}", "content-type": "application/json", "content-length": len(sent)}
    head = h11.Request(method=method, target=path, headers=[(k, str(v)) for k, v in headers.items()])
    http = h11.Connection(h11.CLIENT)
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    with closing(writer):
        writer.write(b"".join(map(http.send, (head, h11.Data(sent), h11.EndOfMessage()))))
        while not isinstance(event := http.next_event(), h11.EndOfMessage):
            if event is h11.NEED_DATA:
                http.receive_data(await reader.read(READ_BYTES))
            elif isinstance(event, h11.Data):
                yield event.data
            elif not (isinstance(event, h11.Response) and event.status_code < 300):
                raise ConnectionError(f"{method} {path} gave {event}.")
