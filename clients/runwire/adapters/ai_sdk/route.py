"""Makes one request of an AI SDK route, and passes the chunks of the response on as they arrive."""

from collections.abc import Awaitable, Callable

from runwire.adapters.agent_server import AgentServer
from runwire.adapters.ai_sdk.chunks import DONE, parse_chunk
from runwire.adapters.formats.content import Json
from runwire.agents.turn import Turn
from runwire_protocol.errors import TurnFailed

_SHOWN_ERROR_CHARS = 500


class AiSdkRoute(AgentServer):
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

    async def respond(self, turn: Turn, request: Json, handle: Callable[[Json], Awaitable[None]]) -> str:
        """Post `request`, pass each chunk of the response to `handle`, and return the finish reason.

        A route may write on after `finish`, or write none. So only `[DONE]` ends a response, or else the end
        of a body whose last step has had its `finish`.
        """
        reason = ""
        has_finished = False
        async with self.post(turn, request, parse_chunk) as chunks:
            async for chunk in chunks:
                match chunk["type"]:
                    case "error":
                        raise self._reported(chunk["errorText"])
                    case "abort":
                        raise self._failure("aborted the answer. Send again.", chunk.get("reason"))
                    case "finish":
                        reason, has_finished = chunk.get("finishReason", "").replace("-", "_"), True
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
