"""An agent that is answered by any server that speaks AG-UI."""

from contextlib import suppress
from typing import Any
from uuid import uuid4

import msgspec

from runwire.adapters.formats.content import Json
from runwire.adapters.upstream import Upstream
from runwire.agents.turn import Turn
from runwire.agents.worker import Worker
from runwire.config.extras import needs
from runwire_protocol.errors import TurnFailed

with needs("ag-ui"):
    import httpx
    from ag_ui import core

    from runwire.adapters.ag_ui.messages import to_ag_ui
    from runwire.adapters.ag_ui.stream import Malformed, read_events
    from runwire.adapters.ag_ui.thread import Thread

__all__ = ["offer"]

MAX_ROUNDS = 100
"""A server that calls tools for ever is never silent, so the watchdog would not end it."""

_CONNECT_S = 10


def offer(worker: Worker, url: str, *, name: str = "assistant", **options: Any) -> None:
    """Offer the AG-UI server at `url` as an agent. `options` go to `worker.agent`.

    Each turn is a new thread that is given the whole history, so the server's own memory cannot bring back
    what was removed. `AG_UI_API_KEY`, if it is set, is sent as a bearer token. What goes wrong with the
    server fails the turn, with a message that says what to do.
    """
    server = _Server(url)

    async def answer(turn: Turn) -> None:
        sent = turn.metadata if isinstance(turn.metadata, dict) else {}
        tools = await turn.tools()
        state: Any = next((s for s in (sent.get("state"), turn.checkpoint) if s is not None), {})
        thread = Thread(turn, to_ag_ui(await turn.history()), state, {tool.name for tool in tools})
        request = {
            "threadId": str(uuid4()),
            "protocolVersion": core.PROTOCOL_VERSION,
            "tools": [
                {"name": t.name, "description": t.description, "parameters": t.parameters} for t in tools
            ],
            "context": sent.get("context") or [],
            "forwardedProps": sent.get("forwardedProps") or {},
        }
        resume: list[Json] = []
        for _ in range(MAX_ROUNDS):
            now = {"runId": str(uuid4()), "messages": thread.messages, "state": thread.state}
            interrupts = await server.run(request | now | ({"resume": resume} if resume else {}), thread)
            await thread.save_state()
            called = await thread.call_tools()
            resume = await thread.resolve(interrupts)
            if not (called or resume):
                return
        raise TurnFailed(f"The agent was still not done after {MAX_ROUNDS} rounds. Send again to go on.")

    worker.agent(answer, name=name, **options)


class _Server:
    def __init__(self, url: str) -> None:
        self._upstream = Upstream(
            url,
            kind="AG-UI server",
            example="http://127.0.0.1:8000/agent",
            key_variable="AG_UI_API_KEY",
            not_found="Check the path in the URL.",
        )
        self._url, self._tls = url, httpx.create_ssl_context()
        self._headers = {"Accept": "text/event-stream", "Content-Type": "application/json"}
        if self._upstream.key:
            self._headers["Authorization"] = f"Bearer {self._upstream.key}"

    async def run(self, request: Json, thread: Thread) -> list[core.Interrupt]:
        """Stream one of AG-UI's runs into the thread, and return the interrupts that it ends with."""
        body, timeout = msgspec.json.encode(request), httpx.Timeout(None, connect=_CONNECT_S)
        try:
            # With a client of its own, one user's cookies never go out with another's turn. Leaving this
            # block closes the connection, which is what stops a server on a cancel.
            async with (
                httpx.AsyncClient(verify=self._tls, timeout=timeout) as client,
                client.stream("POST", self._url, content=body, headers=self._headers) as response,
            ):
                await self._check(response)
                return await self._relay(response, thread)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError):
            raise self._upstream.down() from None
        except httpx.RequestError:
            raise self._upstream.cut_off() from None
        except Malformed as error:
            raise self._upstream.malformed(str(error)) from None

    async def _check(self, response: httpx.Response) -> None:
        if response.has_redirect_location:
            raise self._upstream.refused(response.status_code, f"Use {response.headers['location']}")
        if not response.is_success:
            said = ""
            with suppress(httpx.RequestError):
                said = await anext(response.aiter_text(4096), "")
            raise self._upstream.refused(response.status_code, said)
        if not response.headers.get("content-type", "text/event-stream").startswith("text/event-stream"):
            raise Malformed("a stream of events")

    async def _relay(self, response: httpx.Response, thread: Thread) -> list[core.Interrupt]:
        async for event in read_events(response.aiter_bytes()):
            await thread.take(event)
            match event:
                case core.RunErrorEvent():
                    raise self._upstream.failed(event.message)
                case core.RunFinishedEvent(outcome=core.RunFinishedCancelledOutcome()):
                    raise self._upstream.cut_off()
                case core.RunFinishedEvent(outcome=core.RunFinishedInterruptOutcome() as outcome):
                    return outcome.interrupts
                case core.RunFinishedEvent():
                    return []
        raise self._upstream.cut_off()
