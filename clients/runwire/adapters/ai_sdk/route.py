"""Makes one request of an AI SDK route, and passes the chunks of the response on as they arrive."""

import re
from collections.abc import Awaitable, Callable

from runwire.adapters.agent_server import PING_NAME, AgentServer
from runwire.adapters.ai_sdk.chunks import DONE, parse_chunk
from runwire.adapters.ai_sdk.usage import count_usage
from runwire.adapters.formats.content import Json
from runwire.agents.turn import Turn
from runwire_protocol.errors import TurnFailed

_SHOWN_ERROR_CHARS = 500
_BODY_ADVICE = "Its log or the worker's says why. If it reads only `message`, make it read `messages`."
_BOOKKEEPING = re.compile(r"(start|finish)(-step)?|(text|reasoning)-(start|end)|message-metadata")


class AiSdkRoute(AgentServer[Json]):
    """The HTTP client for one route."""

    def __init__(self, url: str, *, caller_audience: str | None, silence_s: float | None) -> None:
        super().__init__(
            url,
            kind="AI SDK route",
            example_url="http://127.0.0.1:3000/api/chat",
            api_key_variable="AI_SDK_API_KEY",
            caller_audience=caller_audience,
            silence_s=silence_s,
        )
        self._advice_by_status |= dict.fromkeys((400, 422, 500), _BODY_ADVICE)

    def parse(self, data: bytearray) -> Json | None:
        return parse_chunk(data)

    def is_progress(self, event: Json) -> bool:
        kind = event["type"]
        if kind.startswith("data-"):
            return not (event.get("transient") or PING_NAME.fullmatch(kind.removeprefix("data-")))
        return not _BOOKKEEPING.fullmatch(kind) and event.get("delta") != ""

    async def respond(self, turn: Turn, request: Json, handle: Callable[[Json], Awaitable[None]]) -> str:
        """Post `request`, pass each chunk of the response to `handle`, and return the finish reason.

        A route may write on after `finish`, or write none. So only `[DONE]` ends a response, or else the end
        of a body whose last step has had its `finish`.
        """
        reason = ""
        has_finished = False
        async with self.post(turn, request) as chunks:
            async for chunk in chunks:
                match chunk["type"]:
                    case "error":
                        raise self._reported(chunk["errorText"])
                    case "abort":
                        raise self._failure("aborted the answer. Send again.", chunk.get("reason"))
                    case "finish":
                        reason, has_finished = chunk.get("finishReason", "").replace("-", "_"), True
                        await count_usage(turn, chunk.get("messageMetadata"))
                    case "start" | "start-step" | "text-delta":
                        has_finished = False
                    case kind if kind == DONE:
                        return reason
                await handle(chunk)
        if not has_finished:
            raise self.cut_off()
        return reason

    def _reported(self, text: str) -> TurnFailed:
        """Make the error for an `error` chunk. A user is shown its text, which the route wrote for a page."""
        return self.failed(text, shown=self._without_secrets(text)[:_SHOWN_ERROR_CHARS])
