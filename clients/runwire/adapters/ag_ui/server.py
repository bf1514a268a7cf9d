"""Makes one request of an AG-UI server, and passes the events of the response on as they arrive."""

import json
import re
from collections.abc import Awaitable, Callable

from ag_ui import core

from runwire.adapters.ag_ui.chunks import ChunkExpander
from runwire.adapters.ag_ui.events import parse_event
from runwire.adapters.agent_server import PING_NAME, AgentServer
from runwire.adapters.formats.content import Json
from runwire.adapters.upstream import MalformedStream
from runwire.agents.turn import Turn

LastEvent = core.RunFinishedEvent | core.RunErrorEvent
UsageCounter = Callable[[LastEvent], Awaitable[None]]
EventHandler = Callable[[core.Event], Awaitable[None]]

_BOOKKEEPING = re.compile(r"RAW|RUN_STARTED|STEP_\w+|(TEXT|REASONING)\w*_(START|END)")


class AgUiServer(AgentServer[core.Event]):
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

    def parse(self, data: bytearray) -> core.Event | None:
        event = parse_event(data)
        if event is None and not isinstance(json.loads(data)["type"], str):  # no later version has this
            raise MalformedStream("an AG-UI event", data.decode(errors="replace"))
        return event

    def is_progress(self, event: core.Event) -> bool:
        if isinstance(event, core.CustomEvent):
            return not PING_NAME.fullmatch(event.name)
        return not _BOOKKEEPING.fullmatch(event.type.value) and getattr(event, "delta", None) != ""

    async def respond(
        self, turn: Turn, request: Json, handle: EventHandler, count: UsageCounter
    ) -> LastEvent:
        """Post `request`, pass each event of the response to `handle`, and return the event that ends it.

        `count` gets that last event as soon as it is read, since handling it may fail. AG-UI calls one such
        request a run.
        """
        expander = ChunkExpander()
        async with self.post(turn, request) as events:
            async for parsed in events:
                if isinstance(parsed, LastEvent):
                    await count(parsed)
                for event in expander.expand(parsed):
                    await handle(event)
                if isinstance(parsed, LastEvent):
                    return parsed
        raise self.cut_off()

    def log_subagent_error(self, error: Json) -> None:
        self._failure("had a sub-agent that failed.", error)
