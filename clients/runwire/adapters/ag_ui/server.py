"""Makes one request of an AG-UI server, and passes the events of the response on as they arrive."""

from collections.abc import Awaitable, Callable

import httpx
import msgspec
from ag_ui import core

from runwire.adapters import upstream
from runwire.adapters.ag_ui.chunks import ChunkExpander
from runwire.adapters.ag_ui.events import parse_event
from runwire.adapters.agent_server import AgentServer
from runwire.adapters.formats.content import Json
from runwire.adapters.sse import LONGEST_EVENT_BYTES, EventTooLong, SseDecoder
from runwire.adapters.upstream import MalformedStream
from runwire.agents.turn import Turn

LastEvent = core.RunFinishedEvent | core.RunErrorEvent
UsageCounter = Callable[[LastEvent], Awaitable[None]]
EventHandler = Callable[[core.Event], Awaitable[None]]

_CONNECT_S = 10


class AgUiServer(AgentServer):
    """The HTTP client for one AG-UI server."""

    def __init__(
        self, url: str, *, caller_audience: str | None = None, silence_s: float | None = None
    ) -> None:
        super().__init__(
            url,
            kind="AG-UI server",
            example_url="http://127.0.0.1:8000/agent",
            api_key_variable="AG_UI_API_KEY",
            caller_audience=caller_audience,
            silence_s=silence_s,
        )

    async def respond(
        self, turn: Turn, request: Json, handle: EventHandler, count: UsageCounter
    ) -> LastEvent:
        """Post `request`, pass each event of the response to `handle`, and return the event that ends it.

        `count` gets that last event as soon as it is read, since handling it may fail. AG-UI calls one such
        request a run.
        """
        expander = ChunkExpander()
        try:
            async with self.post(turn, request, parse_event) as events:
                async for parsed in events:
                    if isinstance(parsed, LastEvent):
                        await count(parsed)
                    for event in expander.expand(parsed):
                        await handle(event)
                    if isinstance(parsed, LastEvent):
                        return parsed
        except MalformedStream as error:
            raise self.malformed(error.expected, error.said) from None
        raise self.cut_off()

    def log_subagent_error(self, error: Json) -> None:
        self._failure("had a sub-agent that failed.", error)

    async def run(self, request: Json, handle: EventHandler, count: UsageCounter) -> LastEvent:
        """Post `request`, pass each event of the response to `handle`, and return the event that ends it.

        `count` gets that last event as soon as it is read, since handling it may fail. AG-UI calls one such
        request a run.
        """
        body = msgspec.json.encode(request)
        timeout = httpx.Timeout(None, connect=_CONNECT_S)
        try:
            # Each request has its own client, so one user's cookies never go out with another's turn.
            # Leaving this block closes the connection, which is how a cancelled turn stops the server.
            async with (
                httpx.AsyncClient(verify=self._tls, timeout=timeout) as client,
                client.stream("POST", self._url, content=body, headers=self._headers) as response,
            ):
                await self._check_is_stream(response)
                return await self._read_events(response, handle, count)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError):
            raise self.unreachable() from None
        except httpx.RequestError:
            raise self.cut_off() from None
        except EventTooLong:
            raise self.malformed(f"an event of at most {LONGEST_EVENT_BYTES} bytes") from None
        except (MalformedStream, upstream.MalformedStream) as error:
            raise self.malformed(error.expected, error.said) from None

    async def _read_events(
        self, response: httpx.Response, handle: EventHandler, count: UsageCounter
    ) -> LastEvent:
        decoder = SseDecoder()
        expander = ChunkExpander()
        async for received in response.aiter_bytes():
            for parsed in filter(None, map(parse_event, decoder.feed(received))):
                if isinstance(parsed, LastEvent):
                    await count(parsed)
                for event in expander.expand(parsed):
                    await handle(event)
                if isinstance(parsed, LastEvent):
                    return parsed
        raise self.cut_off()
