"""The HTTP client for a server that is a whole agent, and answers a POST with server-sent events."""

import asyncio
import re
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from typing import Generic, TypeVar

import httpx
import msgspec

from runwire.adapters.caller_token import HEADER, CallerTokens
from runwire.adapters.formats.content import Json
from runwire.adapters.sse import LONGEST_EVENT_BYTES, EventTooLong, NotEvents, SseDecoder
from runwire.adapters.upstream import MalformedStream, UpstreamServer
from runwire.agents.job_context import job_of
from runwire.agents.turn import Turn

E = TypeVar("E")

PING_NAME = re.compile(r"(?i)ping|heart.?beat|keep.?alive")
"""The names that servers give an event of their own which only keeps the connection open."""

_CONNECT_S = 10
_ERROR_BODY_BYTES = 4096
_ERROR_BODY_S = 1
_STREAM = "a stream of events"
_LEAD_S = 5
"""How long before the broker's watchdog a stall fails the turn. The watchdog could not name the cause."""
_LONGEST_LEAD_SHARE = 0.5


class AgentServer(UpstreamServer, ABC, Generic[E]):
    """One such server, whose events have the type `E`.

    With a `caller_audience`, each request has a caller token for that audience. `silence_s` is the agent's
    own, if it has one.
    """

    def __init__(
        self,
        url: str,
        *,
        kind: str,
        example_url: str,
        api_key_variable: str,
        caller_audience: str | None,
        silence_s: float | None,
    ) -> None:
        super().__init__(
            url,
            kind=kind,
            example_url=example_url,
            api_key_variable=api_key_variable,
            not_found_advice="Check the path in the URL.",
        )
        self._url = url
        self._silence_s = silence_s
        self._tokens = None if caller_audience is None else CallerTokens(caller_audience, self.api_key)
        self._tls = httpx.create_ssl_context()
        self._headers = {
            "Accept": "text/event-stream",
            "Accept-Encoding": "identity",  # a server that compresses holds events back
            "Content-Type": "application/json",
        }
        if self.api_key:
            self._headers["Authorization"] = f"Bearer {self.api_key}"
        if self._tokens:
            self._advice_by_status[401] += " Or check the caller token's secret and audience."
            self._advice_by_status[431] = "The caller's claims are too large for its limit on headers."

    @abstractmethod
    def parse(self, data: bytearray) -> E | None:
        """Make an event of its data. Return None for one to skip, or raise `MalformedStream`."""

    @abstractmethod
    def is_progress(self, event: E) -> bool:
        """Whether an event takes the answer further. A server that sends only others has stalled."""

    @asynccontextmanager
    async def post(self, turn: Turn, request: Json) -> AsyncIterator[AsyncIterator[E]]:
        """Post `request`, and give the response's events.

        Every failure becomes a `TurnFailed` with its cause, also a `MalformedStream` that the block raises.
        Leaving the block closes the connection, which is how a cancelled turn stops the server.
        """
        try:
            async with aclosing(self._events(turn, request)) as events:
                yield events
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError):
            raise self.unreachable() from None
        except httpx.RequestError:
            raise self.cut_off() from None
        except EventTooLong:
            raise self.malformed(f"an event of at most {LONGEST_EVENT_BYTES} bytes") from None
        except NotEvents as error:
            raise self.malformed(_STREAM, str(error)) from None
        except MalformedStream as error:
            raise self.malformed(error.expected, error.said) from None

    async def _events(self, turn: Turn, request: Json) -> AsyncGenerator[E]:
        headers = self._headers | ({HEADER: self._tokens.issue(turn)} if self._tokens else {})
        loop = asyncio.get_running_loop()
        allowed_s = self._allowed_s(turn)
        deadline = loop.time() + allowed_s
        # Each request has its own client, so one user's cookies never go out with another's turn.
        client = httpx.AsyncClient(verify=self._tls, timeout=httpx.Timeout(None, connect=_CONNECT_S))
        try:
            async with client:
                post = client.build_request(
                    "POST", self._url, content=msgspec.json.encode(request), headers=headers
                )
                async with asyncio.timeout_at(deadline):
                    response = await client.send(post, stream=True)
                async with aclosing(response):
                    await self._check_is_stream(response)
                    decoder, body = SseDecoder(), response.aiter_bytes()
                    while received := await _next_bytes(body, deadline):
                        for event in filter(None, map(self.parse, decoder.feed(received))):
                            yield event
                            if self.is_progress(event):
                                allowed_s = self._allowed_s(turn)
                                deadline = loop.time() + allowed_s
                    decoder.end()
        except TimeoutError:
            raise self.stalled(allowed_s) from None

    def _allowed_s(self, turn: Turn) -> float:
        """How long the server may take over its next event. A tool that it runs gets a tool's time."""
        job = job_of(turn)
        limits = job.limits
        silence_s = self._silence_s or limits.silence_s
        seconds = silence_s - min(_LEAD_S, _LONGEST_LEAD_SHARE * silence_s)
        return max(seconds, limits.tool_timeout_s) if job.running_calls else seconds

    async def _check_is_stream(self, response: httpx.Response) -> None:
        """Raise an error unless the response is a success whose body is server-sent events."""
        if response.has_redirect_location:
            raise self.refused(response.status_code, f"Use {response.headers['location']}")
        content_type = response.headers.get("content-type", "text/event-stream")
        if response.is_success and content_type.lower().startswith("text/event-stream"):
            return
        body = await _start_of_body(response)
        if not response.is_success:
            raise self.refused(response.status_code, body)
        raise MalformedStream(_STREAM, body)


async def _next_bytes(body: AsyncIterator[bytes], deadline: float) -> bytes:
    """Read on in a body. The result is empty at its end."""
    if asyncio.get_running_loop().time() > deadline:  # a read that has its bytes at once cannot time out
        raise TimeoutError
    async with asyncio.timeout_at(deadline):
        return await anext(body, b"")


async def _start_of_body(response: httpx.Response) -> str:
    """Read what comes at once of a body that may never end."""
    body = bytearray()
    with suppress(httpx.RequestError, TimeoutError):
        async with asyncio.timeout(_ERROR_BODY_S):
            async for received in response.aiter_bytes():
                body += received
                if len(body) >= _ERROR_BODY_BYTES:
                    break
    return body[:_ERROR_BODY_BYTES].decode(errors="replace")
