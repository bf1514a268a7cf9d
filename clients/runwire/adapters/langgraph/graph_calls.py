"""Shows the tool calls that a graph makes, and their results, in a turn."""

from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, convert_to_messages
from langgraph.types import Command
from msgspec import Struct
from msgspec.structs import replace

from runwire.adapters.keyed_calls import KeyedCalls
from runwire.adapters.langgraph.graph_state import GraphStateKeeper
from runwire.adapters.langgraph.originals import belonging_to, keeping
from runwire.adapters.langgraph.parts import layout_and_files, output_and_files, tool_calls
from runwire.agents.turn import Turn
from runwire_protocol.content.parts import ToolCall

Namespace = tuple[str, ...]
"""The path of the subgraph that an item of the stream comes from. It is empty for the outermost graph."""


class OpenGraphCalls(Struct, frozen=True):
    """The calls of a paused graph, for a later attempt to find."""

    by_key: dict[str, ToolCall]
    denials: dict[str, str | None]
    of_responses: list[tuple[str | None, list[ToolCall]]]
    last_response_id: str | None


class GraphCalls:
    """Reports a graph's calls, and keeps its messages with them. Every id of a call here is the graph's."""

    def __init__(self, turn: Turn, keeper: GraphStateKeeper) -> None:
        self._keeper = keeper
        self._reported = KeyedCalls(turn)
        self.open = self._reported.open
        self.inner: dict[Namespace, list[ToolCall]] = {}
        """The calls that graphs inside tools are about to make. They are shown only if they need approval."""
        self._calls_of: dict[str | None, list[ToolCall]] = {}
        """The calls that each response had when they were reported."""
        self._last_response_id: str | None = None

    def paused(self) -> OpenGraphCalls:
        return OpenGraphCalls(
            {key: replace(call, provider_data=None) for key, call in self._reported.by_key().items()},
            {id: call.denial for id, call in self.open.items()},
            [(id, calls) for id, calls in self._calls_of.items() if self._has_open(calls)],
            self._last_response_id,
        )

    async def resume(self, paused: OpenGraphCalls) -> None:
        for key, call in paused.by_key.items():
            await self._reported.add(call, key)
        for id, denial in paused.denials.items():
            self.open[id].denial = denial
        self._calls_of = dict(paused.of_responses)
        self._last_response_id = paused.last_response_id

    def _has_open(self, calls: list[ToolCall]) -> bool:
        return any(call.provider_id in self.open for call in calls)

    async def report(self, responses: list[AIMessage]) -> None:
        """Report the calls of the last response. The first call keeps all the responses that it completes."""
        first, *others = self._calls_of[responses[-1].id] = tool_calls(responses[-1])
        self._last_response_id = responses[-1].id
        await self._report(first, keeping(responses, self._keeper.serializer))
        for call in others:
            await self.report_further(call)

    async def report_further(self, call: ToolCall) -> None:
        """Report one more call, which is no response of its own to the graph."""
        await self._report(call, belonging_to(self._last_response_id))

    async def _report(self, call: ToolCall, kept: Any) -> None:
        await self._reported.add(replace(call, provider_data=kept))
        self._keeper.transcript.add_call(self.open[str(call.provider_id)].id)

    async def report_changes(self, response: AIMessage) -> None:
        """Replace the reported calls of a response that a node has rewritten before they ran."""
        reported = self._calls_of.get(response.id, [])
        if not self._has_open(reported):
            return
        current = self._calls_of[response.id] = tool_calls(response)
        for call in reported:
            if call not in current and call.provider_id in self.open:
                self._keeper.transcript.add_result(self.open[call.provider_id].id, None)
                await self._reported.finish_as_changed(call.provider_id)
        for call in current:
            if call not in reported:
                await self.report_further(call)

    def expect(self, result: ToolMessage) -> None:
        """Note that an open call is about to get this result. A denied one has the denial in its place."""
        call = self.open[result.tool_call_id]
        self._keeper.transcript.add_result(call.id, None if call.denial else result)

    async def finish(self, result: ToolMessage) -> None:
        """Give a call the result that the graph's `messages` have for it."""
        layout, _ = layout_and_files(result)
        kept = keeping([result.model_copy(update={"content": layout})], self._keeper.serializer)
        await self._finish(result.tool_call_id, result, kept)

    async def _finish(self, id: str, result: ToolMessage, kept: Any = None) -> None:
        output, files = output_and_files(result)
        is_error = result.status == "error"
        await self._reported.finish(id, output, is_error=is_error, files=files, provider_data=kept)

    async def finish_with_outputs(self, outputs: dict[str, Any]) -> None:
        """Finish the calls whose tools have returned, though no result has reached the graph's `messages`.

        A hand-off to the parent graph leaves such calls: its own, and any that ran beside it.
        """
        for id in [id for id in self.open if id in outputs]:
            await self._finish(id, _result_in(outputs[id], id))
        outputs.clear()

    async def watch_graph_in_tool(self, namespace: Namespace, messages: list[BaseMessage]) -> None:
        """Record the next calls of a graph that runs inside a tool, and give reported ones their results."""
        id_prefix = f"{namespace[-1]}/"  # its calls may have the same ids as the outer graph's
        last_response = next((each for each in reversed(messages) if not isinstance(each, ToolMessage)), None)
        calls = tool_calls(last_response, id_prefix) if isinstance(last_response, AIMessage) else []
        for message in reversed(messages):
            if not isinstance(message, ToolMessage):
                break
            calls = [call for call in calls if call.provider_id != id_prefix + message.tool_call_id]
            await self._finish(id_prefix + message.tool_call_id, message)
        self.inner[namespace] = calls


def _result_in(output: Any, call_id: str) -> ToolMessage:
    """Find a call's result in what its tool returned. A `Command` need not have one."""
    if isinstance(output, ToolMessage):
        return output
    update = output.update if isinstance(output, Command) else None
    messages = update.get("messages") if isinstance(update, dict) else None
    for message in reversed(convert_to_messages(messages if isinstance(messages, list) else [])):
        if isinstance(message, ToolMessage) and message.tool_call_id == call_id:
            return message
    return ToolMessage("Handed off.", tool_call_id=call_id)
