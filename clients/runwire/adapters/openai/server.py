"""Makes one request of a chat-completions server, and streams the response into a turn."""

from collections.abc import AsyncIterator
from typing import Any

import openai

from runwire.adapters.openai.completion import StreamedCompletion
from runwire.adapters.upstream import UpstreamServer
from runwire.agents.turn import Turn
from runwire_protocol.content.parts import ToolCall
from runwire_protocol.errors import TurnFailed


class ChatCompletionsServer(UpstreamServer):
    """The client for one model on a server that speaks OpenAI's chat completions."""

    def __init__(self, url: str, model: str) -> None:
        super().__init__(
            url,
            kind="model server",
            example_url="http://127.0.0.1:8000/v1",
            api_key_variable="OPENAI_API_KEY",
            not_found_advice="Check the model's name, and the URL, which usually ends in /v1.",
        )
        self._model = model
        self._client = openai.AsyncOpenAI(base_url=url, api_key=self.api_key or "none")

    async def complete(self, turn: Turn, messages: list[Any], tools: list[Any]) -> list[ToolCall]:
        """Stream one response of the model into the turn, count its tokens, and return its tool calls."""
        completion = StreamedCompletion()
        tools_if_any: dict[str, Any] = {"tools": tools} if tools else {}
        try:
            # Leaving this block closes the connection, which is how a cancelled turn stops the server.
            async with self._client.chat.completions.with_streaming_response.create(
                model=self._model,
                messages=messages,
                stream=True,
                stream_options={"include_usage": True},
                **tools_if_any,
            ) as response:
                await self._write_deltas(response.iter_bytes(), completion, turn)
        except openai.APIStatusError as error:
            raise self.refused(error.status_code, error.body) from None
        except openai.APIConnectionError:
            raise self.unreachable() from None
        finally:
            if usage := completion.usage:
                await turn.add_usage(
                    input_tokens=usage.prompt_tokens or 0,
                    output_tokens=usage.completion_tokens or 0,
                    model=self._model,
                )
        self._check_ending(completion)
        return completion.calls()

    async def _write_deltas(
        self, body: AsyncIterator[bytes], completion: StreamedCompletion, turn: Turn
    ) -> None:
        """Feed the response's body to `completion` until either ends, and write each delta to the turn."""
        while not completion.done:
            try:
                received = await anext(body)
            except Exception:  # the body's end, or an error of whichever HTTP library `openai` is built on
                return
            try:
                deltas = completion.feed(received)
            except ValueError:
                raise self.malformed("a chat completion") from None
            for text, kind in deltas:
                await turn.write(text, kind=kind)

    def _check_ending(self, completion: StreamedCompletion) -> None:
        """Raise `TurnFailed` if the server reported an error, filtered the answer out, or cut it off."""
        if completion.error:
            raise self.failed(completion.error)
        if completion.finish_reason == "content_filter":
            raise TurnFailed(f"{self.name} filtered the answer out. Reword the message.")
        if not (completion.done or completion.finish_reason):
            raise self.cut_off()
