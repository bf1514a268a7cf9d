"""Makes one request of a chat-completions server, and streams the response into a turn."""

import re
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

import openai

from runwire.adapters.finish_reasons import shortfall_of
from runwire.adapters.fitting.refusals import Cause, OutOfTokens, RequestRefused
from runwire.adapters.formats.content import Json, tool_name
from runwire.adapters.openai.call_joiner import ArgumentsDelta
from runwire.adapters.openai.chunks import CompletionUsage
from runwire.adapters.openai.completion import Output, StreamedCompletion
from runwire.adapters.token_counts import TokenCounts, report_usage
from runwire.adapters.upstream import UpstreamServer
from runwire.agents.turn import Turn
from runwire_protocol.content.parts import File, Reasoning, Text, ToolCall
from runwire_protocol.state import ToolSpec

_SMALLEST_CAP_TOKENS = 256
"""No server limits an answer to less unless it is told to."""
_ASK_FOR_USAGE = {"stream_options": {"include_usage": True}}
_OF_BLANK_TEXT = re.compile(r"(?i)(text|content).{0,80}(non-empty|blank|empty|at least 1 char)")


class ModelResponse(NamedTuple):
    """The tool calls of one response, and whether a token limit cut it."""

    calls: list[ToolCall]
    is_cut: bool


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
        self._refuses_blank_text = False
        base, _, query = url.partition("?")
        is_azure = self.api_key and "api-version=" in query
        self._client = openai.AsyncOpenAI(
            base_url=base.rstrip("/").removesuffix("/chat/completions"),
            api_key=self.api_key or "none",
            default_query=dict(parse_qsl(query)),
            default_headers={"api-key": self.api_key} if is_azure else None,
        )

    async def complete(self, turn: Turn, messages: list[Any], tools: Sequence[ToolSpec]) -> ModelResponse:
        """Stream one response of the model into the turn, and count its tokens."""
        completion = StreamedCompletion({tool_name(tool.name): tool.name for tool in tools})
        request = {"messages": messages} | ({"tools": list(map(_function, tools))} if tools else {})
        try:
            await self._stream_in_its_dialect(request, completion, turn)
            return await self._finish(completion, turn)
        except RequestRefused as refusal:
            refusal.may_repeat = not completion.has_answer
            raise
        finally:
            if usage := completion.usage:
                told = (max(int(count or 0), 0) for count in (usage.prompt_tokens, usage.completion_tokens))
                await report_usage(turn, [(self._model, TokenCounts(*told))])

    async def _stream_in_its_dialect(self, request: Json, completion: StreamedCompletion, turn: Turn) -> None:
        """Stream a response. If the server refuses the form of the request, ask again in another."""
        asks_for_usage = self._takes_stream_options is not False
        while True:
            has_nulls = self._refuses_blank_text
            fields = (_with_nulls(request) if has_nulls else request) | (
                _ASK_FOR_USAGE if asks_for_usage else {}
            )
            try:
                await self._stream(fields, completion, turn)
            except openai.APIConnectionError:
                raise self.unreachable() from None
            except openai.APIStatusError as error:
                words = str(error.body) if error.status_code in (400, 422) else ""
                if "stream_options" in words:
                    self._takes_stream_options = False
                if not has_nulls and _OF_BLANK_TEXT.search(words):
                    self._refuses_blank_text = True
                elif asks_for_usage and words and not self._takes_stream_options:
                    asks_for_usage = False
                else:
                    raise self.refused(error.status_code, error.body) from None
            else:
                self._takes_stream_options = asks_for_usage or self._takes_stream_options
                return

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

    async def _finish(self, completion: StreamedCompletion, turn: Turn) -> ModelResponse:
        """Raise `TurnFailed` if a response failed, was cut off, or has no answer in it."""
        if completion.error:
            raise self.failed(completion.error)
        self.check_finish(completion.finish_reason)
        if not (completion.done or completion.finish_reason):
            raise self.cut_off()
        response = ModelResponse(completion.calls(), shortfall_of(completion.finish_reason) == "length")
        if response.calls:
            return response
        if completion.has_answer:
            if data := completion.to_send_back():
                await turn.add_part(Text("", provider_data=data))
        elif not response.is_cut:
            raise self.no_answer()
        elif cause := _cause_of_cut(completion.usage):
            raise OutOfTokens(cause)
        return response


def _cause_of_cut(usage: CompletionUsage | None) -> Cause | None:
    """Say whether the request's length may be why a token limit came before any text.

    A server takes any request that fits in the window, however little room that leaves for the answer.
    """
    if not (usage and usage.prompt_tokens):
        return "unknown"
    written = usage.completion_tokens or 0
    if 3 * written > usage.prompt_tokens:
        return None
    return "length" if written < _SMALLEST_CAP_TOKENS < usage.prompt_tokens else "unknown"


def _with_nulls(request: Json) -> Json:
    """Give calls with no text `null` as their content. Some servers refuse an empty one, and others this."""
    return request | {
        "messages": [each | {"content": each["content"] or None} for each in request["messages"]]
    }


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
