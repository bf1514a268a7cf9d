"""Shows a graph's stream as a turn's answer.

A model's tokens are shown as they come, when nobody knows yet whether they are an answer or, say, a router's
choice. The `messages` in the graph's state decide that. So after each step of the graph, the turn's streaming
message is corrected to show the new responses in `messages`, and nothing else.

A tool call or a question completes the streaming message. The graph's messages that it showed are then
*sealed*: they are in the transcript, and are no longer corrected.
"""

from collections.abc import AsyncIterator, Sequence
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, ToolMessage, convert_to_messages

from runwire.adapters.frameworks import to_plain_json
from runwire.adapters.langgraph.draft import AnswerDraft, ResponseParts, response_parts
from runwire.adapters.reported_calls import ReportedCalls
from runwire.agents.turn import Turn
from runwire_protocol.content.parts import ToolCall

Namespace = tuple[str, ...]
"""The path of the subgraph that an item of the stream comes from. It is empty for the outermost graph."""

MessageId = str | tuple[int, str] | None
"""What identifies a message in a graph's state: its id, or its position and text if it has no id."""


class GraphRelay:
    """Writes the responses and tool calls in a graph's stream to a turn."""

    def __init__(self, turn: Turn, history: Sequence[BaseMessage]) -> None:
        self.calls = ReportedCalls(turn)
        self.draft = AnswerDraft(turn)
        self.inner_calls: dict[Namespace, list[ToolCall]] = {}
        """The calls that graphs inside tools are about to make. They are shown only if they need approval."""
        self._sealed: set[MessageId] = {message.id for message in history}
        self._responses: dict[MessageId, ResponseParts] = {}
        """The responses in the outermost graph's `messages` that the streaming message should show."""
        self._subgraph_responses: dict[MessageId, ResponseParts] = {}
        """Subgraphs' responses. When the outer step ends, only those in the outer `messages` stay shown."""
        self._prompt_id = history[-1].id if history else None
        self._subgraph_inputs: dict[Namespace, set[MessageId]] = {}
        """The messages that each subgraph was started with."""
        self._reported_calls_of: dict[MessageId, list[ToolCall]] = {}
        """The calls that each message had when they were reported."""
        self._unwritten_chunks: dict[str, list[AIMessageChunk]] = {}
        """For each node whose model is streaming, the chunks that have not been written to the turn."""
        self._caller: Namespace = ()
        """The namespace of the graph or subgraph that made the latest tool calls."""

    @property
    def mid_answer(self) -> bool:
        """Whether some model has begun a response and has not finished it."""
        return bool(self._unwritten_chunks)

    def seal(self) -> None:
        """Stop correcting the responses shown so far, as a call or a question completes their message."""
        self._sealed |= {*self._responses, *self._subgraph_responses}
        self._responses = {}
        self._subgraph_responses = {}
        self.draft.reset()

    async def show(self, stream: AsyncIterator[tuple[Namespace, str, Any]]) -> None:
        """Write the items of one `graph.astream` to the turn, until the graph ends or pauses."""
        self.inner_calls = {}
        try:
            async for namespace, mode, item in stream:
                await self._show_item(namespace, mode, item)
        except Exception:
            unfinished = self.draft.responses[-1]  # a response that was cut off stays
            await self.draft.correct_to([*self._wanted_responses(), unfinished])
            raise
        await self._correct_draft()

    async def _show_item(self, namespace: Namespace, mode: str, item: Any) -> None:
        if mode == "values":
            await self._show_state(namespace, item)
        elif mode == "checkpoints":
            if not namespace:  # a step of the outermost graph has ended
                self._subgraph_responses = {}
                await self._correct_draft()
        else:
            chunk, metadata = item
            # A model that streams while a call is open belongs to the tool, and is not shown.
            if isinstance(chunk, AIMessageChunk) and not self.calls.open:
                self._unwritten_chunks.setdefault(metadata["langgraph_checkpoint_ns"], []).append(chunk)
                await self._write_chunks()

    async def _write_chunks(self) -> None:
        """Write the chunks of the first node that is streaming. Nodes that run beside it wait their turn."""
        while self._unwritten_chunks:
            node, chunks = next(iter(self._unwritten_chunks.items()))
            for chunk in chunks:
                await self.draft.write(response_parts(chunk))
                if chunk.chunk_position == "last":
                    self.draft.end_response()
            if not (chunks and chunks[-1].chunk_position == "last"):
                chunks.clear()
                return
            del self._unwritten_chunks[node]

    def _wanted_responses(self) -> list[ResponseParts]:
        return list((self._responses | self._subgraph_responses).values())

    async def _correct_draft(self) -> None:
        """Make the streaming message show the responses that are in the graph's state, and no others."""
        self._unwritten_chunks.clear()
        await self.draft.correct_to(self._wanted_responses())

    async def _show_state(self, namespace: Namespace, state: Any) -> None:
        """Look through the state of a graph or subgraph for new responses, tool calls and results."""
        listed = state.get("messages") if isinstance(state, dict) else None
        if not isinstance(listed, list):
            return
        messages: dict[MessageId, BaseMessage] = {
            message.id or (position, message.text): message
            for position, message in enumerate(convert_to_messages(listed))
        }
        is_inside_tool = self.calls.open and len(namespace) > len(self._caller)
        if is_inside_tool:
            await self._watch_graph_in_tool(namespace, list(messages.values()))
            return
        inputs = self._subgraph_inputs.setdefault(namespace, set(messages)) if namespace else set()
        has_prompt = self._prompt_id in messages
        if has_prompt and not namespace:
            # The prompt is still there, so `messages` was not cleared: a missing response was taken back.
            self._responses = {id: parts for id, parts in self._responses.items() if id in messages}
        for id, message in messages.items():
            if id in self._reported_calls_of and isinstance(message, AIMessage):
                await self._report_changed_calls(id, message)
            elif id in self._sealed or id in inputs:
                continue
            elif isinstance(message, AIMessage):
                if not namespace:
                    self._responses[id] = response_parts(message)
                elif has_prompt:  # a subgraph without the prompt has private messages, which are not shown
                    self._subgraph_responses[id] = response_parts(message)
                await self._report_calls(namespace, id, message)
            elif isinstance(message, ToolMessage):
                self._sealed.add(id)
                await self._finish_call(message.tool_call_id, message)

    async def _report_calls(self, namespace: Namespace, id: MessageId, message: AIMessage) -> None:
        """Report a message's tool calls, if it has any, after correcting the text that comes before them."""
        calls = _tool_calls(message)
        if not calls:
            return
        if not namespace:  # a step of the outermost graph has ended
            self._subgraph_responses = {}
        await self._correct_draft()
        for call in calls:
            await self.calls.report(call)
        self._reported_calls_of[id] = calls
        self._caller = namespace
        self.seal()

    async def _report_changed_calls(self, id: MessageId, message: AIMessage) -> None:
        """Replace the reported calls of a message that a node has rewritten before they ran."""
        reported = self._reported_calls_of[id]
        current = _tool_calls(message)
        if current == reported or not any(call.provider_id in self.calls.open for call in reported):
            return
        self._reported_calls_of[id] = current
        for call in reported:
            if call not in current:
                await self.calls.finish_as_changed(str(call.provider_id))
        for call in current:
            if call not in reported:
                await self.calls.report(call)

    async def _watch_graph_in_tool(self, namespace: Namespace, messages: list[BaseMessage]) -> None:
        """Record the next calls of a graph that runs inside a tool, and give reported ones their results."""
        id_prefix = f"{namespace[-1]}/"  # its calls may have the same ids as the outer graph's
        last = messages[-1] if messages else None
        self.inner_calls[namespace] = _tool_calls(last, id_prefix) if isinstance(last, AIMessage) else []
        for message in messages:
            if isinstance(message, ToolMessage):
                await self._finish_call(id_prefix + message.tool_call_id, message)

    async def _finish_call(self, call_id: str, result: ToolMessage) -> None:
        if call_id in self.calls.open:
            await self.calls.finish(call_id, to_plain_json(result.content), is_error=result.status == "error")


def _tool_calls(message: AIMessage, id_prefix: str = "") -> list[ToolCall]:
    return [
        ToolCall(call["name"], to_plain_json(call["args"]), f"{id_prefix}{call['id']}")
        for call in message.tool_calls
    ]
