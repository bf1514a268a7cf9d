"""An agent that answers with a model on any server that speaks OpenAI's chat completions."""

from collections.abc import AsyncIterator
from typing import Any

from runwire.adapters.formats.openai import to_openai
from runwire.adapters.openai.stream import Completion
from runwire.adapters.upstream import Upstream
from runwire.agents.turn import Turn
from runwire.agents.worker import Worker
from runwire.config.extras import needs
from runwire_protocol.content.parts import ToolCall
from runwire_protocol.errors import TurnFailed

with needs("openai"):
    import openai

__all__ = ["offer"]

MAX_ROUNDS = 100
"""A model that calls tools for ever is never silent, so the watchdog would not end it."""


def offer(
    worker: Worker,
    url: str,
    *,
    model: str,
    system: str | None = None,
    name: str = "assistant",
    **options: Any,
) -> None:
    """Offer an agent that streams `model` and runs the tools that it calls. `options` go to `worker.agent`.

    The key comes from `OPENAI_API_KEY`, and a local server needs none. What goes wrong with the server
    fails the turn, with a message that says what to do.
    """
    server = _Server(url, model)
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

    worker.agent(answer, name=name, **options)


class _Server:
    def __init__(self, url: str, model: str) -> None:
        self._upstream = Upstream(
            url,
            kind="model server",
            example="http://127.0.0.1:8000/v1",
            key_variable="OPENAI_API_KEY",
            not_found="Check the model's name, and the URL, which usually ends in /v1.",
        )
        self._model = model
        self._client = openai.AsyncOpenAI(base_url=url, api_key=self._upstream.key or "none")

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
            raise self._upstream.refused(error.status_code, error.body) from None
        except openai.APIConnectionError:
            raise self._upstream.down() from None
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
                raise self._upstream.malformed("a chat completion") from None
            for text, kind in prose:
                await turn.write(text, kind=kind)

    def _check_ending(self, completion: Completion) -> None:
        if completion.error:
            raise self._upstream.failed(completion.error)
        if completion.finish_reason == "content_filter":
            raise TurnFailed(f"{self._upstream.name} filtered the answer out. Reword the message.")
        if not (completion.done or completion.finish_reason):
            raise self._upstream.cut_off()
