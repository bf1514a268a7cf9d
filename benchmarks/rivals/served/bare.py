"""The graph behind an endpoint that streams its tokens and stores nothing."""

import json

from starlette.requests import Request
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from benchmarks.rivals.served.graph import graph


async def app(scope: Scope, receive: Receive, send: Send) -> None:
    prompt = await Request(scope, receive).json()
    chunks = graph.astream({"messages": [prompt]}, stream_mode="messages")
    events = (f"data: {json.dumps(chunk.content)}\n\n" async for chunk, _ in chunks)
    await StreamingResponse(events, media_type="text/event-stream")(scope, receive, send)
