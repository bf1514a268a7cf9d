"""An agent that answers with a model on any server that speaks OpenAI's chat completions."""

import os
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import openai

from runwire.adapters.openai_messages import to_openai
from runwire.adapters.openai_stream import Completion
from runwire.agents.turn import Turn
from runwire_protocol.errors import RunwireError, TurnFailed
from runwire_protocol.parts import ToolCall
from runwire_protocol.values import as_text

__all__ = ["agent"]

MAX_ROUNDS = 100
"""A model that calls tools for ever is never silent, so the watchdog would not end it."""

_QUOTED_CHARS = 300
_URL = re.compile(r"https?://(?:[^/\s]*@)?([\w.-]+|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?(?:/\S*)?")
_ADVICE = {
    401: "Set OPENAI_API_KEY to a valid key where the worker runs.",
    403: "Check that the key in OPENAI_API_KEY may use this model.",
    404: "Check the model's name, and the URL, which usually ends in /v1.",
    429: "Wait and send again, or check the account's rate limit and quota.",
}


def agent(base_url: str, model: str, *, system: str | None = None) -> Callable[[Turn], Awaitable[None]]:
    """An agent for `worker.agent(name=...)` that streams `model` and runs the tools that it calls.

    The key comes from `OPENAI_API_KEY`, and a local server needs none. What goes wrong with the server
    fails the turn, with a message that says what to do.
    """
    server = _Server(base_url, model)
    preamble = [{"role": "system", "content": system}] if system else []

    async def answer(turn: Turn) -> None:
        tools = [
            {
                "type": "function",
                "function": {"name": t.name, "description": t.description, "parameters": t.parameters},
            }
            for t in await turn.tools()
        ]
        for _ in range(MAX_ROUNDS):
            if not (calls := await server.complete(turn, preamble + to_openai(await turn.history()), tools)):
                return
            await turn.call_tools(calls)
        raise TurnFailed(f"The model was still calling tools after {MAX_ROUNDS} rounds. Send again to go on.")

    return answer


class _Server:
    def __init__(self, base_url: str, model: str) -> None:
        if not (url := _URL.fullmatch(base_url)):
            raise RunwireError(
                "invalid",
                f"{base_url!r} is not a model server's URL. One looks like http://127.0.0.1:8000/v1.",
            )
        self._key = os.environ.get("OPENAI_API_KEY", "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise RunwireError("invalid", "OPENAI_API_KEY holds a character that no key has. Set it again.")
        self._name = f"The model server at {url[1]}{url[2] or ''}"  # the rest of a URL may hold a secret
        self._model = model
        self._client = openai.AsyncOpenAI(base_url=base_url, api_key=self._key or "none")

    async def complete(self, turn: Turn, messages: list[Any], tools: list[Any]) -> list[ToolCall]:
        """Stream one response into the turn, and return its calls."""
        completion = Completion()
        offered: dict[str, Any] = {"tools": tools} if tools else {}
        try:
            # Leaving this block closes the connection, which is what stops a server on a cancel.
            async with self._client.chat.completions.with_streaming_response.create(
                model=self._model,
                messages=messages,
                stream=True,
                stream_options={"include_usage": True},
                **offered,
            ) as response:
                await self._relay(response.iter_bytes(), completion, turn)
        except openai.APIStatusError as error:
            raise self._refusal(error) from None
        except openai.APIConnectionError:
            raise TurnFailed(f"{self._name} does not answer. Start it, or check the URL.") from None
        finally:
            if usage := completion.usage:
                await turn.add_usage(
                    input_tokens=usage.prompt_tokens or 0,
                    output_tokens=usage.completion_tokens or 0,
                    model=self._model,
                )
        self._check_ending(completion)
        return completion.calls()

    async def _relay(self, body: AsyncIterator[bytes], completion: Completion, turn: Turn) -> None:
        ended = False
        while not (ended or completion.done):
            try:
                data = await anext(body)
            except Exception:  # its end, or an error of whichever HTTP library this `openai` is built on
                data, ended = b"", True
            try:
                prose = list(completion.feed(data))
            except ValueError:
                raise TurnFailed(f"{self._name} sent what is not a chat completion. Check the URL.") from None
            for text, kind in prose:
                await turn.write(text, kind=kind)

    def _check_ending(self, completion: Completion) -> None:
        if completion.error:
            raise TurnFailed(f"{self._name} failed in mid-answer. Send again.{self._quote(completion.error)}")
        if completion.finish_reason == "content_filter":
            raise TurnFailed(f"{self._name} filtered the answer out. Reword the message.")
        if not (completion.done or completion.finish_reason):
            raise TurnFailed(f"{self._name} cut the answer off. Send again, or look at that server's log.")

    def _refusal(self, error: openai.APIStatusError) -> TurnFailed:
        status = error.status_code
        advice = _ADVICE.get(status, "Send again later." if status >= 500 else "It refuses this request.")
        said = "" if status == 401 else self._quote(error.body)  # a 401 tends to quote part of the key
        return TurnFailed(f"{self._name} answered {status}. {advice}{said}")

    def _quote(self, error: Any) -> str:
        if not error:
            return ""
        said = as_text(error.get("message", error) if isinstance(error, dict) else error)
        said = said.replace(self._key, "[key]") if self._key else said
        return f" It said: {' '.join(said.split())[:_QUOTED_CHARS]}"
