"""One turn as an AG-UI thread: what its events write, and what the server is sent when it goes on."""

import asyncio
from collections.abc import Container
from copy import deepcopy
from typing import Any, Literal
from uuid import uuid4

import jsonpatch
from ag_ui import core
from pydantic_core import to_jsonable_python

from runwire.adapters.ag_ui.messages import SIGNATURE, result
from runwire.adapters.ag_ui.stream import Malformed
from runwire.adapters.formats.content import Json
from runwire.adapters.frameworks import ReportedCalls
from runwire.adapters.upstream import CALL_CHARS, CallsSize
from runwire.agents.turn import NAME_CHARS, Turn
from runwire_protocol.content.parts import Data, Reasoning, ToolCall


class Thread:
    """`messages` keeps the server's own ids, by which it finds the calls that an interrupt left open."""

    def __init__(self, turn: Turn, messages: list[Json], state: Any, tools: Container[str]) -> None:
        self.messages, self.state = messages, state
        self._turn, self._tools = turn, tools
        self._by_id = {message["id"]: message for message in messages}
        self._state_shown = False
        self._speaking: str | None = None  # the message whose text ends the answer so far
        self._arriving: dict[str, Json] = {}
        self._chunked: str | None = None  # a call in chunks has no end but the next event
        self._reported = ReportedCalls(turn)
        self._ours: list[ToolCall] = []
        self._calls_size = CallsSize()

    async def take(self, event: core.Event) -> None:
        if self._chunked and not _continues(event, self._chunked):
            await self._end_call(self._chunked)
        match event:
            case core.TextMessageStartEvent():
                self._message(event.message_id, event.role or "assistant")
            case core.TextMessageContentEvent():
                await self._write(self._message(event.message_id, "assistant"), event.delta)
            case core.TextMessageChunkEvent():
                await self._write(self._message(event.message_id, event.role or "assistant"), event.delta)
            case core.ReasoningMessageContentEvent() | core.ReasoningMessageChunkEvent():
                await self._write(self._message(event.message_id, "reasoning"), event.delta)
            case core.ReasoningMessageStartEvent():
                self._message(event.message_id, "reasoning")
            case core.ReasoningEncryptedValueEvent():
                await self._sign(event.entity_id, event.encrypted_value)
            case core.ToolCallStartEvent():
                self._start_call(event)
            case core.ToolCallArgsEvent():
                self._add_arguments(event.tool_call_id, event.delta)
            case core.ToolCallChunkEvent():
                self._chunked = self._chunked or self._start_call(event)
                self._add_arguments(self._chunked, event.delta or "")
            case core.ToolCallEndEvent():
                await self._end_call(event.tool_call_id)
            case core.ToolCallResultEvent():
                await self._finish_call(event.message_id, event.tool_call_id, _plain(event.content))
            case core.MessagesSnapshotEvent():
                await self._take_snapshot(_plain(event.messages))
            case core.StateSnapshotEvent():
                self.state = event.snapshot
                await self._show_state()
            case core.StateDeltaEvent():
                await self._patch(_plain(event.delta))
            case core.CustomEvent():
                await self._turn.add_part(Data(event.name[:NAME_CHARS] or "custom", event.value))
            case core.RunFinishedEvent() | core.RunErrorEvent():
                await self._count(event.usage or [])

    async def save_state(self) -> None:
        saved = {} if self._turn.checkpoint is None else self._turn.checkpoint
        if self.state != saved:
            await self._turn.save_checkpoint(self.state)

    async def call_tools(self) -> bool:
        """Run the calls of runwire's own tools, which AG-UI leaves to its client. Were there any?"""
        calls, self._ours = self._ours, []
        for call, outcome in zip(calls, await self._turn.call_tools(calls), strict=True):
            self.messages.append(result(str(uuid4()), str(call.provider_id), outcome))
        return bool(calls)

    async def resolve(self, interrupts: list[core.Interrupt]) -> list[Json]:
        payloads = await asyncio.gather(*map(self._ask, interrupts))
        return [
            {"interruptId": interrupt.id, "status": "resolved", "payload": payload}
            for interrupt, payload in zip(interrupts, payloads, strict=True)
        ]

    async def _ask(self, interrupt: core.Interrupt) -> Any:
        schema = interrupt.response_schema or {}
        call = self._reported.out.get(interrupt.tool_call_id or "")
        if call and (not schema or "approved" in (schema.get("properties") or ())):
            return {"approved": await call.ask_approval()}
        if call and schema.get("type") == "boolean":
            return await call.ask_approval()
        choices = (True, False) if schema.get("type") == "boolean" else schema.get("enum")
        return await self._turn.ask(
            interrupt.message or interrupt.reason, choices=choices, data=_plain(interrupt)
        )

    def _message(self, id: str | None, role: str) -> Json:
        """An event that names no message continues the last one."""
        if id is None and self.messages and self.messages[-1]["role"] == role:
            return self.messages[-1]
        id = id or str(uuid4())
        if self._by_id.get(id, {}).get("role", role) != role and role == "reasoning":
            id += ".reasoning"  # some servers give a message and its reasoning one id
        if id not in self._by_id or (self._by_id[id]["role"], role) == ("reasoning", "assistant"):
            self._by_id[id] = {"id": id, "role": role, "content": ""}
            self.messages.append(self._by_id[id])
        return self._by_id[id]

    async def _write(self, message: Json, delta: str | None) -> None:
        if not delta or message["role"] not in ("assistant", "reasoning"):
            return
        _append(message, "content", delta)
        kind: Literal["text", "reasoning"] = "text" if message["role"] == "assistant" else "reasoning"
        if kind == "text":
            if self._speaking not in (None, message["id"]):
                delta = f"\n\n{delta}"
            self._speaking = message["id"]
        await self._turn.write(delta, kind=kind)

    async def _sign(self, id: str, signature: str) -> None:
        signed = self._arriving.get(id) or self._by_id.get(id) or {}
        signed[SIGNATURE] = signature
        if signed.get("role") == "reasoning":
            await self._turn.add_part(Reasoning("", provider_data={SIGNATURE: signature}))

    def _start_call(self, event: core.ToolCallStartEvent | core.ToolCallChunkEvent) -> str:
        if not (event.tool_call_id and event.tool_call_name):
            raise Malformed("a tool call with an id and a name")
        self._calls_size.add(CALL_CHARS)
        id, function = event.tool_call_id, {"name": event.tool_call_name, "arguments": ""}
        self._arriving[id] = {"id": id, "type": "function", "function": function}
        if id not in self._reported.out:  # after an interrupt, a server may tell of the same call again
            parent = self._message(event.parent_message_id, "assistant")
            parent.setdefault("toolCalls", []).append(self._arriving[id])
        return id

    def _add_arguments(self, id: str, delta: str) -> None:
        self._calls_size.add(len(delta))
        _append(self._call(id)["function"], "arguments", delta)

    def _call(self, id: str) -> Json:
        if id not in self._arriving:
            raise Malformed("a tool call that has started")
        return self._arriving[id]

    async def _end_call(self, id: str) -> None:
        fields = self._call(id)
        del self._arriving[id]
        self._chunked = self._speaking = None
        kept = {SIGNATURE: fields[SIGNATURE]} if SIGNATURE in fields else None
        call = ToolCall(fields["function"]["name"], fields["function"]["arguments"], id, provider_data=kept)
        if call.name in self._tools:
            self._ours.append(call)
        elif not self._turn.silent:
            await self._reported.report(call)

    async def _finish_call(self, message_id: str, id: str, output: Any) -> None:
        if id in self._arriving:
            await self._end_call(id)
        self._by_id[message_id] = {"id": message_id, "role": "tool", "toolCallId": id, "content": output}
        self.messages.append(self._by_id[message_id])
        if ran := next((call for call in self._ours if call.provider_id == id), None):
            self._ours.remove(ran)  # the server has a tool of that name too, and it must not run twice
            await self._reported.report(ran)
        await self._reported.finish(id, output, is_error=False)

    async def _take_snapshot(self, messages: list[Json]) -> None:
        """A snapshot cannot rewrite the transcript, but some servers give results in no other way."""
        for message in messages:
            if message["role"] == "tool":
                await self._reported.finish(
                    message["toolCallId"], message["content"], is_error="error" in message
                )
        for call in [call for message in messages for call in message.get("toolCalls") or ()]:
            if call["id"] in self._reported.out:  # it may have changed
                function = call["function"]
                await self._reported.report(ToolCall(function["name"], function["arguments"], call["id"]))
        self.messages, self._by_id = messages, {message["id"]: message for message in messages}

    async def _patch(self, patch: list[Json]) -> None:
        try:
            self.state = jsonpatch.apply_patch(self.state, deepcopy(patch))
        except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException, TypeError):
            return  # AG-UI's own client also goes on, until the next snapshot
        if self._state_shown:
            await self._turn.add_part(Data("ag-ui.state-delta", patch))
        else:  # a reader may not have the state that the patch is to
            await self._show_state()

    async def _show_state(self) -> None:
        self._state_shown = True
        await self._turn.add_part(Data("ag-ui.state", self.state))

    async def _count(self, usages: list[core.TokenUsage]) -> None:
        for usage in usages:
            await self._turn.add_usage(
                input_tokens=usage.input_tokens or 0,
                output_tokens=usage.output_tokens or 0,
                model=usage.model,
            )


def _append(fields: Json, key: str, delta: str) -> None:
    text = fields.pop(key, "")  # with no other reference, Python appends in place
    text += delta
    fields[key] = text


def _continues(event: core.Event, call: str) -> bool:
    if isinstance(event, core.ToolCallChunkEvent):
        return event.tool_call_id in (None, call)
    return isinstance(event, core.RawEvent | core.ReasoningEncryptedValueEvent)


def _plain(value: Any) -> Any:
    return to_jsonable_python(value, by_alias=True)
