"""Makes one request of a chat-completions server, and streams the response into a turn."""

from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl

import openai

from runwire.adapters.finish_reasons import shortfall_of
from runwire.adapters.formats.content import Json, tool_name
from runwire.adapters.openai.call_joiner import ArgumentsDelta
from runwire.adapters.openai.chunks import CompletionUsage
from runwire.adapters.openai.completion import Output, StreamedCompletion
from runwire.adapters.upstream import UpstreamServer
from runwire.agents.turn import Turn
from runwire_protocol.content.parts import File, Reasoning, Text, ToolCall
from runwire_protocol.worker_commands import ToolSpec

_SMALLEST_WINDOW_TOKENS = 512
_ASK_FOR_USAGE = {"stream_options": {"include_usage": True}}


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
        self._takes_stream_options: bool | None = None
        """None until the server has shown whether it does."""
        base, _, query = url.partition("?")
        is_azure = self.api_key and "api-version=" in query
        self._client = openai.AsyncOpenAI(
            base_url=base.rstrip("/").removesuffix("/chat/completions"),
            api_key=self.api_key or "none",
            default_query=dict(parse_qsl(query)),
            default_headers={"api-key": self.api_key} if is_azure else None,
        )

    async def complete(self, turn: Turn, messages: list[Any], tools: Sequence[ToolSpec]) -> list[ToolCall]:
        """Stream one response of the model into the turn, count its tokens, and return its tool calls."""
        completion = StreamedCompletion({tool_name(tool.name): tool.name for tool in tools})
        request = {"messages": messages} | ({"tools": list(map(_function, tools))} if tools else {})
        try:
            await self._stream_with_usage(request, completion, turn)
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
        return await self._finish(completion, turn)

    async def _stream_with_usage(self, request: Json, completion: StreamedCompletion, turn: Turn) -> None:
        """Stream a response, and ask for its usage unless the server refuses to be asked."""
        if self._takes_stream_options is not False:
            try:
                await self._stream(request | _ASK_FOR_USAGE, completion, turn)
                self._takes_stream_options = True
                return
            except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
                if "stream_options" in str(error.body):
                    self._takes_stream_options = False
                elif self._takes_stream_options:
                    raise
        await self._stream(request, completion, turn)

    async def _stream(self, request: Json, completion: StreamedCompletion, turn: Turn) -> None:
        """Make a request, and show its response in the turn until that ends."""
        create = self._client.chat.completions.with_streaming_response.create
        # Leaving this block closes the connection, which is how a cancelled turn stops the server.
        async with create(model=self._model, stream=True, **request) as response:
            body = response.iter_bytes()
            try:
                while not completion.done and (received := await _next_bytes(body)) is not None:
                    await _show(completion.feed(received), turn)
                await _show(completion.end(), turn)
            except ValueError as error:
                raise self.malformed("a chat completion", str(error)) from None

    async def _finish(self, completion: StreamedCompletion, turn: Turn) -> list[ToolCall]:
        """Return a response's calls. Raise `TurnFailed` if it failed, was cut off, or has no answer in it."""
        if completion.error:
            raise self.failed(completion.error, mid_answer=completion.has_begun)
        self.check_finish(completion.finish_reason)
        if not (completion.done or completion.finish_reason):
            raise self.cut_off()
        if calls := completion.calls():
            return calls
        if completion.has_answer and (data := completion.to_send_back()):
            await turn.add_part(Text("", provider_data=data))
        is_cut_short = shortfall_of(completion.finish_reason) == "length"
        if is_cut_short and not completion.has_answer and _left_no_room(completion.usage):
            await turn.retract()
            raise self.no_room()
        if is_cut_short:
            await turn.cut_short()
        elif not completion.has_answer:
            raise self.no_answer()
        return []


def _left_no_room(usage: CompletionUsage | None) -> bool:
    """Whether a response was cut so early, for its request's length, that the model's window must be full.

    A server takes any request that fits in the window, so such a request is never refused.
    """
    if not (usage and usage.prompt_tokens):
        return False
    return usage.prompt_tokens > max(_SMALLEST_WINDOW_TOKENS // 2, 3 * (usage.completion_tokens or 0))


def _function(tool: ToolSpec) -> Json:
    parameters = {"type": "object", "properties": {}} | tool.parameters  # strict servers want both
    function = {"name": tool_name(tool.name), "description": tool.description, "parameters": parameters}
    return {"type": "function", "function": function}


async def _next_bytes(body: AsyncIterator[bytes]) -> bytes | None:
    with suppress(Exception):  # the body's end, or an error of whichever HTTP library `openai` is built on
        return await anext(body)
    return None


async def _show(outputs: Iterable[Output], turn: Turn) -> None:
    for output in outputs:
        match output:
            case Text(text):
                await turn.write(text)
            case Reasoning(text):
                await turn.write(text, kind="reasoning")
            case File():
                await turn.add_part(output)
            case ArgumentsDelta():
                await turn.write_arguments(*output)
            case _:
                await turn.retract()
