"""Shows a graph's stream as a turn's answer.

A model's tokens are shown as they come, when nobody knows yet whether they are an answer or, say, a router's
choice. The `messages` in the graph's state decide that. So after each step of the graph, the turn's streaming
message is corrected to show the new responses in `messages`, and nothing else.

A tool call or a question completes the streaming message. The graph's messages that it showed are then
*sealed*: they are in the transcript, and can no longer be corrected. So a response's calls are reported only
when they are about to run, after any guardrail has had its say.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Container, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk, ToolMessage
from langgraph.constants import START
from langgraph.types import StateSnapshot
from msgspec import Struct

from runwire.adapters.langgraph.draft import AnswerDraft
from runwire.adapters.langgraph.graph_calls import GraphCalls, Namespace, OpenGraphCalls
from runwire.adapters.langgraph.graph_state import GraphStateKeeper
from runwire.adapters.langgraph.originals import keeping
from runwire.adapters.langgraph.parts import ResponseParts, response_parts
from runwire.adapters.langgraph.responses import NewResponses, Response, SeenMessages
from runwire.adapters.langgraph.signals import ModelFailed, ModelStarted, ToolStarted
from runwire.adapters.langgraph.tokens import TokenWriter
from runwire.agents.turn import Turn

STREAM_MODES = ["messages", "values", "checkpoints", "custom"]

_TOOLS_NODE = "tools"
"""The name that LangGraph's own agents and `tools_condition` give to the node that runs calls."""
_CHECKING_NODES = (".after_model", ".after_agent")
"""How the names end of the nodes in which LangChain's middleware checks a response."""


@dataclass
class OuterStep:
    """The step that the outermost graph is in."""

    number: int | None = None
    has_effects: bool = False
    """Whether it has run a tool or asked a person, and so must not run again."""
    has_sealed: bool = False
    """Whether it has left something in the transcript, such as a question, that no later send removes."""
    has_sealed_subgraph: bool = False
    """Whether the transcript has a subgraph's responses, which reach the outer state when the step ends."""


class RelayProgress(Struct, frozen=True):
    """What a `GraphRelay` knows of a paused graph, whose responses are all sealed."""

    calls: OpenGraphCalls
    seen: SeenMessages
    caller: Namespace
    is_checking: bool
    step: OuterStep


class GraphRelay:
    """Writes the responses and tool calls in a graph's stream to a turn, and has its state saved too."""

    def __init__(self, turn: Turn, keeper: GraphStateKeeper, tool_outputs: dict[str, Any]) -> None:
        self._is_silent = turn.silent
        self._keeper = keeper
        self._tool_outputs = tool_outputs
        self.calls = GraphCalls(turn, keeper)
        self.draft = AnswerDraft(turn)
        self.responses = NewResponses()
        self._tokens = TokenWriter(self.draft)
        self._caller: Namespace = ()
        """The namespace of the graph or subgraph that made the latest tool calls."""
        self._is_checking = False
        """Whether middleware is checking the latest response."""
        self.step = OuterStep()
        self.was_mid_answer = False
        """Whether a model was in the middle of a response when the graph failed."""

    def progress(self) -> RelayProgress:
        return RelayProgress(
            self.calls.paused(), self.responses.seen(), self._caller, self._is_checking, self.step
        )

    async def resume(self, progress: RelayProgress) -> None:
        await self.calls.resume(progress.calls)
        self.responses.resume(progress.seen)
        self._caller, self._is_checking, self.step = progress.caller, progress.is_checking, progress.step

    async def show(
        self, stream: AsyncIterator[tuple[Namespace, str, Any]], after_step: Callable[[], Awaitable[None]]
    ) -> None:
        """Write the items of one `graph.astream` to the turn, until the graph ends or pauses."""
        self.calls.inner.clear()
        try:
            async for namespace, mode, item in stream:
                if mode == "messages":
                    await self._show_chunk(*item)
                elif mode == "custom":
                    await self._take_signal(item)
                elif mode == "checkpoints" and START not in item["next"]:
                    await self._end_step(namespace, item)
                    await after_step()
                elif mode == "values" and namespace:
                    await self._show_inner_state(namespace, item)
        except Exception:
            await self._show_failure()
            raise

    async def _show_chunk(self, chunk: Any, metadata: dict[str, Any]) -> None:
        # A model that streams while a call is open belongs to the tool, and is not shown.
        if isinstance(chunk, AIMessageChunk) and not self.calls.open:
            self.responses.note_streamed(chunk.id)
            await self._tokens.write(metadata["langgraph_checkpoint_ns"], chunk)

    async def _take_signal(self, signal: Any) -> None:
        match signal:
            case ModelStarted(node):
                self._tokens.start(node)
            case ModelFailed(node):
                self._tokens.fail(node)
            case ToolStarted(call_id):
                self.step.has_effects = True
                if call_id in _call_ids(self._unsealed()):
                    await self._report_calls()

    async def _end_step(self, namespace: Namespace, checkpoint: dict[str, Any]) -> None:
        """Show what a step of a graph or subgraph has done, and report the calls that the next may run."""
        self._keeper.streamed[checkpoint["config"]["configurable"]["checkpoint_ns"]] = checkpoint["values"]
        if not namespace:
            has_sealed = self.step.has_sealed
            if checkpoint["metadata"]["step"] != self.step.number:  # a graph that resumes repeats it
                self.step = OuterStep(checkpoint["metadata"]["step"])
            self.responses.drop_subgraphs()
            await self._show_outer_state(checkpoint["values"], stands=has_sealed)
        if self._is_inside_tool(namespace):
            return
        if self._caller[: len(namespace)] == namespace:
            await self.calls.finish_with_outputs(self._tool_outputs)
        self._is_checking = any(node.endswith(_CHECKING_NODES) for node in checkpoint["next"])
        if self._is_silent or not self._may_be_checked(checkpoint["next"]):  # a silent turn's calls fail it
            await self._report_calls()

    def _may_be_checked(self, next_nodes: list[str]) -> bool:
        """Whether to hold back calls, as a guardrail may run next. They are reported when a tool starts.

        An unknown node may also run the calls itself, unseen. So it is waited for only if there is text.
        """
        has_text = any(response.message.text for response in self._unsealed())
        return self._is_checking or (has_text and _TOOLS_NODE not in next_nodes)

    async def _show_outer_state(self, values: dict[str, Any], *, stands: bool = False) -> None:
        results = await self._read_state((), values)
        await self._correct_draft(self._unsealed())
        self._update_state(values, self.responses.unsealed)
        await self._save_and_finish(results, stands=stands and not self.responses.unsealed)

    async def _show_inner_state(self, namespace: Namespace, values: Any) -> None:
        results = await self._read_state(namespace, values)
        self._keeper.update_from_subgraph(namespace, values)
        await self._save_and_finish(results)

    async def _save_and_finish(self, results: list[ToolMessage], *, stands: bool = False) -> None:
        """Save the state before results show, as a stop may follow them. With them, it `stands` for good."""
        if results or stands:
            self._keeper.seal()
        await self._keeper.save()
        await self._finish_calls(results)

    def _update_state(self, values: dict[str, Any], unsealed: Container[str | None]) -> None:
        if not self.step.has_sealed_subgraph:  # or it would seem that the graph has removed those responses
            self._keeper.update(values, unsealed)

    async def _read_state(self, namespace: Namespace, values: Any) -> list[ToolMessage]:
        """Take in the new responses in a graph's or a subgraph's state, and return the new results."""
        messages = self._keeper.messages_in(values)
        if self._is_inside_tool(namespace):
            await self.calls.watch_graph_in_tool(namespace, messages)
            return []
        self.responses.drop_taken_back(namespace, messages)
        for message in messages if self.calls.open else ():
            if isinstance(message, AIMessage):
                await self.calls.report_changes(message)
        results: list[ToolMessage] = []
        for message in self.responses.new_among(namespace, messages):
            if isinstance(message, AIMessage):
                self.responses.add(namespace, message, messages)
            elif isinstance(message, ToolMessage):
                if message.tool_call_id in _call_ids(self._unsealed()):
                    await self._finish_calls(results)  # a later call may have the same id
                    results = []
                    await self._report_calls()
                self.responses.seal([message])
                if message.tool_call_id in self.calls.open:
                    self.calls.expect(message)
                    results.append(message)
        return results

    def _is_inside_tool(self, namespace: Namespace) -> bool:
        return bool(self.calls.open) and len(namespace) > len(self._caller)

    async def _finish_calls(self, results: list[ToolMessage]) -> None:
        for result in results:
            await self.calls.finish(result)

    def _unsealed(self) -> list[Response]:
        return list(self.responses.unsealed.values())

    async def _correct_draft(self, responses: list[Response], cut_off: ResponseParts | None = None) -> None:
        """Make the streaming message show these responses, and no others."""
        self._tokens.reset()
        shown = [response_parts(response.message) for response in responses if not response.is_private]
        await self.draft.correct_to([*shown, cut_off or []], _call_ids(responses))

    async def _report_calls(self) -> None:
        """Report the calls of all unsealed responses, each after the text that comes before it."""
        while responses := self.responses.through_first_calls():
            self._caller = responses[-1].namespace
            await self._correct_draft(responses)
            kept = self._keep(responses)
            await self._seal(responses)
            await self.calls.report(kept)

    async def _seal(self, responses: list[Response]) -> None:
        """Prepare for the streaming message to be completed with these responses."""
        self.responses.seal(response.message for response in responses)
        self.draft.reset()
        self.step.has_sealed_subgraph |= any(response.namespace for response in responses)
        self.step.has_effects = self.step.has_sealed = True
        self._keeper.seal()
        await self._keeper.save()

    def _keep(self, responses: list[Response]) -> list[AIMessage]:
        """Note and return what the streaming message keeps. A history leaves out a blank one."""
        messages = [each.message for each in responses if each.message.tool_calls or not each.is_private]
        if not (self.draft.has_answer or _call_ids(responses)):
            return []
        for message in messages:
            self._keeper.transcript.add_response(message)
        return messages

    async def _attach(self, messages: Sequence[AIMessage]) -> None:
        if messages:
            await self.draft.attach(keeping(messages, self._keeper.serializer))

    async def _show_failure(self) -> None:
        """Leave the graph's responses, and one that was cut off, unless they have failed a check."""
        self.was_mid_answer, cut_off = self._tokens.mid_answer, self._tokens.cut_off
        if self._is_checking:
            await self._correct_draft([])
        else:
            await self._report_calls()
            await self._correct_draft(self._unsealed(), cut_off)

    async def show_rest(self, state: StateSnapshot) -> None:
        """Report all calls of a graph that has paused or ended, after what its step's finished tasks gave."""
        if state.interrupts:
            await self._show_outer_state(state.values)
        await self._report_calls()

    async def prepare_to_ask(self) -> None:
        """Seal all responses, because a question completes the streaming message."""
        responses = self._unsealed()
        await self._correct_draft(responses)
        await self._attach(self._keep(responses))
        await self._seal(responses)

    async def finish(self, values: dict[str, Any]) -> None:
        """Keep the last responses with the answer, and save the state of a graph that has ended."""
        kept = self._keep(self._unsealed())
        await self._attach(kept)
        self._update_state(values, () if kept else self.responses.unsealed)
        await self._keeper.save(self.draft.text)


def _call_ids(responses: list[Response]) -> set[str | None]:
    return {call["id"] for response in responses for call in response.message.tool_calls}
