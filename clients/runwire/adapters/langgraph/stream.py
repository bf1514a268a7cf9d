"""A graph's stream as a turn's answer.

Models' tokens are shown as they come, when nobody knows yet whether they are an answer or, say, a router's
choice. The graph's `messages` decide that: after each step, the answer is made to say what they say.
"""

from collections.abc import AsyncIterator, Sequence
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, ToolMessage, convert_to_messages
from pydantic_core import to_jsonable_python

from runwire.adapters.frameworks import CHANGED, ReportedCalls
from runwire.adapters.langgraph.draft import Draft, Response, response_of
from runwire.agents.turn import Turn
from runwire_protocol.content.parts import ToolCall

Namespace = tuple[str, ...]


class Relay:
    def __init__(self, turn: Turn, history: Sequence[BaseMessage]) -> None:
        self.calls, self.draft = ReportedCalls(turn), Draft(turn)
        self._sealed: set[object] = {message.id for message in history}
        self._answers: dict[object, Response] = {}
        """Those of the graph's `messages` that belong in the draft."""
        self._nested: dict[object, Response] = {}
        """The same in subgraphs. They count until the graph's step ends, which shows if it takes them."""
        self._prompt = history[-1].id if history else None
        self._inputs: dict[Namespace, set[object]] = {}
        """The messages that each subgraph was started with."""
        self._calls_of: dict[object, list[ToolCall]] = {}
        """The calls that each message had when they were reported."""
        self.inner_calls: dict[Namespace, list[ToolCall]] = {}
        """The calls that graphs inside tools are about to make. They are shown only if they need approval."""
        self._speakers: dict[str, list[AIMessageChunk]] = {}
        self._caller: Namespace = ()

    @property
    def speaking(self) -> bool:
        return bool(self._speakers)

    def seal(self) -> None:
        self._sealed |= {*self._answers, *self._nested}
        self._answers, self._nested = {}, {}
        self.draft.forget()

    async def show(self, stream: AsyncIterator[tuple[Namespace, str, Any]]) -> None:
        self.inner_calls = {}
        try:
            async for namespace, mode, item in stream:
                await self._take(namespace, mode, item)
        except Exception:
            await self.draft.become([*self._kept(), self.draft.responses[-1]])  # what was cut off stays
            raise
        await self._settle()

    async def _take(self, namespace: Namespace, mode: str, item: Any) -> None:
        if mode == "values":
            await self._show_state(namespace, item)
        elif mode == "checkpoints":
            if not namespace:
                self._nested = {}
                await self._settle()
        # While a call is out, a model that speaks is the tool's own.
        elif isinstance(item[0], AIMessageChunk) and not self.calls.out:
            self._speakers.setdefault(item[1]["langgraph_checkpoint_ns"], []).append(item[0])
            await self._speak()

    async def _speak(self) -> None:
        """Nodes that run side by side speak one after the other: the first live, while the rest wait."""
        while self._speakers:
            speaker, chunks = next(iter(self._speakers.items()))
            for chunk in chunks:
                await self.draft.write(response_of(chunk))
                if chunk.chunk_position == "last":
                    self.draft.end_response()
            if not (chunks and chunks[-1].chunk_position == "last"):
                chunks.clear()
                return
            del self._speakers[speaker]

    def _kept(self) -> list[Response]:
        return list((self._answers | self._nested).values())

    async def _settle(self) -> None:
        self._speakers.clear()
        await self.draft.become(self._kept())

    async def _show_state(self, namespace: Namespace, state: Any) -> None:
        listed = state.get("messages") if isinstance(state, dict) else None
        if not isinstance(listed, list):
            return
        messages = {m.id or (place, m.text): m for place, m in enumerate(convert_to_messages(listed))}
        if self.calls.out and len(namespace) > len(self._caller):
            await self._watch_graph_in_tool(namespace, list(messages.values()))
            return
        given = self._inputs.setdefault(namespace, set(messages)) if namespace else set()
        shares_messages = self._prompt in messages
        if shares_messages and not namespace:  # so what is gone was taken back, and not just tidied away
            self._answers = {key: answer for key, answer in self._answers.items() if key in messages}
        for key, message in messages.items():
            if key in self._calls_of and isinstance(message, AIMessage):
                await self._report_changes(key, message)
            elif key in self._sealed or key in given:
                continue
            elif isinstance(message, AIMessage):
                if shares_messages or not namespace:
                    (self._nested if namespace else self._answers)[key] = response_of(message)
                await self._report_calls(namespace, key, message)
            elif isinstance(message, ToolMessage):
                self._sealed.add(key)
                await self._finish(message.tool_call_id, message)

    async def _report_calls(self, namespace: Namespace, key: object, message: AIMessage) -> None:
        if not (calls := _calls(message)):
            return
        if not namespace:  # the step has ended
            self._nested = {}
        await self._settle()
        for call in calls:
            await self.calls.report(call)
        self._calls_of[key], self._caller = calls, namespace
        self.seal()

    async def _report_changes(self, key: object, message: AIMessage) -> None:
        """A node may rewrite the calls of a message before they run."""
        before, now = self._calls_of[key], _calls(message)
        if now != before and any(call.provider_id in self.calls.out for call in before):
            self._calls_of[key] = now
            for call in [call for call in before if call not in now]:
                await self.calls.finish(str(call.provider_id), CHANGED, is_error=True)
            for call in [call for call in now if call not in before]:
                await self.calls.report(call)

    async def _watch_graph_in_tool(self, namespace: Namespace, messages: list[BaseMessage]) -> None:
        prefix = f"{namespace[-1]}/"  # its ids may be those of the outer graph's calls
        last = messages[-1] if messages else None
        self.inner_calls[namespace] = _calls(last, prefix) if isinstance(last, AIMessage) else []
        for message in messages:
            if isinstance(message, ToolMessage):
                await self._finish(prefix + message.tool_call_id, message)

    async def _finish(self, id: str, result: ToolMessage) -> None:
        if id in self.calls.out:
            await self.calls.finish(id, plain(result.content), is_error=result.status == "error")


def _calls(message: AIMessage, prefix: str = "") -> list[ToolCall]:
    return [
        ToolCall(call["name"], plain(call["args"]), f"{prefix}{call['id']}") for call in message.tool_calls
    ]


def plain(value: Any) -> Any:
    return to_jsonable_python(value, bytes_mode="base64", inf_nan_mode="null", serialize_unknown=True)
