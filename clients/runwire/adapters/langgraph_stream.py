"""A graph's stream as a turn's answer.

Models' tokens are shown as they come, when nobody knows yet whether they are an answer or, say, a router's
choice. The graph's `messages` decide that: after each step, the answer is made to say what they say.
"""

from collections.abc import AsyncIterator, Sequence
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, ToolMessage, convert_to_messages
from pydantic_core import to_jsonable_python

from runwire.adapters.frameworks import ReportedCalls
from runwire.adapters.langgraph_draft import Draft, Response, response_of
from runwire.agents.turn import Turn
from runwire_protocol.parts import ToolCall

Namespace = tuple[str, ...]


class Relay:
    def __init__(self, turn: Turn, history: Sequence[BaseMessage]) -> None:
        self.calls, self.draft = ReportedCalls(turn), Draft(turn)
        self._sealed: set[object] = {message.id for message in history}
        self._answers: dict[object, Response] = {}
        """Those of the graph's `messages` that belong in the draft."""
        self._nested: dict[object, Response] = {}
        """The same in subgraphs. They count until the graph's step ends, which shows if it takes them."""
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
        if self.calls.out and len(namespace) > len(self._caller):
            return  # a graph that a tool runs
        messages = state.get("messages") if isinstance(state, dict) else None
        for place, message in enumerate(convert_to_messages(messages) if isinstance(messages, list) else ()):
            if (key := message.id or (place, message.text)) in self._sealed:
                continue
            if isinstance(message, AIMessage):
                (self._nested if namespace else self._answers)[key] = response_of(message)
                await self._report_calls(namespace, message)
            elif isinstance(message, ToolMessage):
                self._sealed.add(key)
                failed = message.status == "error"
                await self.calls.finish(message.tool_call_id, plain(message.content), is_error=failed)

    async def _report_calls(self, namespace: Namespace, message: AIMessage) -> None:
        if not message.tool_calls:
            return
        if not namespace:  # the step has ended
            self._nested = {}
        await self._settle()
        for call in message.tool_calls:
            await self.calls.report(ToolCall(call["name"], plain(call["args"]), call["id"]))
        self._caller = namespace
        self.seal()


def plain(value: Any) -> Any:
    return to_jsonable_python(value, bytes_mode="base64", inf_nan_mode="null", serialize_unknown=True)
