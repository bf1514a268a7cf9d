"""Makes one request of an AG-UI server, and passes the events of the response to a turn's AG-UI thread."""

from contextlib import suppress

import httpx
import msgspec
from ag_ui import core

from runwire.adapters.ag_ui.events import MalformedStream, parse_event
from runwire.adapters.ag_ui.thread import AgUiThread
from runwire.adapters.formats.content import Json
from runwire.adapters.sse import LONGEST_EVENT_BYTES, EventTooLong, SseDecoder
from runwire.adapters.upstream import UpstreamServer

_CONNECT_S = 10
_ERROR_BODY_CHARS = 4096


class AgUiServer(UpstreamServer):
    """The HTTP client for one AG-UI server."""

    def __init__(self, url: str) -> None:
        super().__init__(
            url,
            kind="AG-UI server",
            example_url="http://127.0.0.1:8000/agent",
            api_key_variable="AG_UI_API_KEY",
            not_found_advice="Check the path in the URL.",
        )
        self._url = url
        self._tls = httpx.create_ssl_context()
        self._headers = {"Accept": "text/event-stream", "Content-Type": "application/json"}
        if self.api_key:
            self._headers["Authorization"] = f"Bearer {self.api_key}"

    async def run(self, request: Json, thread: AgUiThread) -> list[core.Interrupt]:
        """Post `request`, stream the response into `thread`, and return the interrupts that it ends with.

        AG-UI calls one such request a run. An interrupt is a question that the server needs answered.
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
                return await self._read_events(response, thread)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError):
            raise self.unreachable() from None
        except httpx.RequestError:
            raise self.cut_off() from None
        except EventTooLong:
            raise self.malformed(f"an event of at most {LONGEST_EVENT_BYTES} bytes") from None
        except MalformedStream as error:
            raise self.malformed(str(error)) from None

    async def _check_is_stream(self, response: httpx.Response) -> None:
        """Raise an error unless the response is a success whose body is server-sent events."""
        if response.has_redirect_location:
            raise self.refused(response.status_code, f"Use {response.headers['location']}")
        if not response.is_success:
            body = ""
            with suppress(httpx.RequestError):
                body = await anext(response.aiter_text(_ERROR_BODY_CHARS), "")
            raise self.refused(response.status_code, body)
        if not response.headers.get("content-type", "text/event-stream").startswith("text/event-stream"):
            raise MalformedStream("a stream of events")

    async def _read_events(self, response: httpx.Response, thread: AgUiThread) -> list[core.Interrupt]:
        """Pass each event to `thread`, up to the event that ends the response. Return its interrupts."""
        decoder = SseDecoder()
        async for received in response.aiter_bytes():
            for data in decoder.feed(received):
                event = parse_event(data)
                if event is None:
                    continue
                await thread.handle(event)
                match event:
                    case core.RunErrorEvent():
                        raise self.failed(event.message)
                    case core.RunFinishedEvent(outcome=core.RunFinishedCancelledOutcome()):
                        raise self.cut_off()
                    case core.RunFinishedEvent(outcome=core.RunFinishedInterruptOutcome() as outcome):
                        return outcome.interrupts
                    case core.RunFinishedEvent():
                        return []
        raise self.cut_off()
