"""A graph's stream as a turn's answer. Prose comes from the models' tokens, and the rest from the state."""

import base64
from collections.abc import AsyncIterator, Sequence
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, ToolMessage, convert_to_messages
from pydantic_core import to_jsonable_python

from runwire.adapters.frameworks import ReportedCalls
from runwire.agents.turn import Turn
from runwire_protocol.parts import File, ToolCall

Namespace = tuple[str, ...]


class Relay:
    def __init__(self, turn: Turn, history: Sequence[BaseMessage]) -> None:
        self._turn = turn
        self.calls = ReportedCalls(turn)
        self.unsealed: list[str] = []
        """The text since the last call or question."""
        self._seen: set[object] = {message.id for message in history}
        self._streamed_ids: set[str | None] = set()
        self._streamed_texts: set[str] = set()
        self._saying: list[str] = []
        self._speakers: dict[str, list[AIMessageChunk]] = {}
        self._caller: Namespace = ()
        self._new_paragraph = False

    @property
    def speaking(self) -> bool:
        return bool(self._speakers)

    async def show(self, stream: AsyncIterator[tuple[Namespace, str, Any]]) -> None:
        async for namespace, mode, item in stream:
            if mode == "values":
                await self._show_state(namespace, item)
            # While a call is out, a model that speaks is the tool's own.
            elif isinstance(item[0], AIMessageChunk) and not self.calls.out:
                self._speakers.setdefault(item[1]["langgraph_checkpoint_ns"], []).append(item[0])
                self._streamed_ids.add(item[0].id)
                await self._speak()

    async def _speak(self, *, all_done: bool = False) -> None:
        """Nodes that run side by side speak one after the other: the first live, while the rest wait."""
        while self._speakers:
            speaker, chunks = next(iter(self._speakers.items()))
            for chunk in chunks:
                self._saying.append(await self._say(chunk))
                if chunk.chunk_position == "last":
                    self._end_response()
            if not (all_done or (chunks and chunks[-1].chunk_position == "last")):
                chunks.clear()
                return
            self._end_response()
            del self._speakers[speaker]

    def _end_response(self) -> None:
        self._streamed_texts.add("".join(self._saying).strip())
        self._saying.clear()
        self._new_paragraph = True

    async def _say(self, message: AIMessage) -> str:
        said = ""
        blocks: Sequence[Any] = message.content_blocks
        for block in blocks:
            if block["type"] == "reasoning" and block.get("reasoning"):
                await self._turn.write(block["reasoning"], kind="reasoning")
            elif block["type"] == "text" and (text := block.get("text")):
                gap = "\n\n" if self._new_paragraph and self.unsealed else ""
                self._new_paragraph = False
                self.unsealed.append(gap + text)
                await self._turn.write(gap + text)
                said += text
        return said

    async def _show_state(self, namespace: Namespace, state: Any) -> None:
        if self.calls.out and len(namespace) > len(self._caller):
            return  # a graph that a tool runs
        if not namespace:
            await self._speak(all_done=True)
        messages = state.get("messages") if isinstance(state, dict) else None
        for place, message in enumerate(convert_to_messages(messages) if isinstance(messages, list) else ()):
            if (key := message.id or (place, message.text)) in self._seen:
                continue
            self._seen.add(key)
            if isinstance(message, AIMessage):
                await self._show_answer(namespace, message)
            elif isinstance(message, ToolMessage):
                failed = message.status == "error"
                await self.calls.finish(message.tool_call_id, plain(message.content), is_error=failed)

    async def _show_answer(self, namespace: Namespace, message: AIMessage) -> None:
        if not self._was_streamed(message):
            self._new_paragraph = True
            await self._say(message)
            self._new_paragraph = True
        blocks: Sequence[Any] = message.content_blocks
        for block in blocks:
            if block["type"] in ("image", "audio", "video", "file") and block.keys() & {"base64", "url"}:
                data = base64.b64decode(block["base64"]) if block.get("base64") else None
                kind = block.get("mime_type") or "application/octet-stream"
                await self._turn.add_part(File(kind, data, block.get("url")))
        for call in message.tool_calls:
            await self.calls.report(ToolCall(call["name"], plain(call["args"]), call["id"]))
            self._caller = namespace
            self.unsealed.clear()

    def _was_streamed(self, message: AIMessage) -> bool:
        """A node may wrap what its model said in a new message, which has another id."""
        return message.id in self._streamed_ids or message.text.strip() in self._streamed_texts


def plain(value: Any) -> Any:
    return to_jsonable_python(value, bytes_mode="base64", inf_nan_mode="null", serialize_unknown=True)
