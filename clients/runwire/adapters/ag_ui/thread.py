"""Keeps the AG-UI thread of one turn, and shows the server's events in that turn.

AG-UI calls a conversation a thread. Its client keeps the thread's messages and state up to date from the
server's events, and sends both back with each request. One turn may take several requests: a response can end
with calls of the client's tools, or with interrupts, which are questions for a person. So each event is
applied twice here, to the thread that the server is sent next and to the turn that people watch.
"""

import asyncio
from collections.abc import Container
from copy import deepcopy
from typing import Any, Literal
from uuid import uuid4

import jsonpatch
from ag_ui import core
from pydantic_core import to_jsonable_python

from runwire.adapters.ag_ui.events import MalformedStream
from runwire.adapters.ag_ui.messages import SIGNATURE_FIELD, tool_message
from runwire.adapters.formats.content import Json
from runwire.adapters.reported_calls import ReportedCalls
from runwire.adapters.upstream import CallSizeLimit
from runwire.agents.turn import NAME_CHARS, Turn
from runwire_protocol.content.parts import Data, Reasoning, ToolCall


class AgUiThread:
    """The messages and state that an AG-UI server is sent during one turn, updated from its events.

    `worker_tools` names the tools that runwire's workers run. A call of any other tool is the server's own to
    run, and is only reported.
    """

    def __init__(self, turn: Turn, messages: list[Json], state: Any, worker_tools: Container[str]) -> None:
        self.messages = messages
        """The messages for the next request, with the ids by which the server finds its open calls."""
        self.state = state
        self._turn = turn
        self._worker_tools = worker_tools
        self._messages_by_id = {message["id"]: message for message in messages}
        self._state_shown = False
        self._last_text_id: str | None = None
        """The id of the AG-UI message whose text was last written to the turn. None after a tool call."""
        self._arriving_calls: dict[str, Json] = {}
        """The calls whose arguments are still being streamed, by id."""
        self._chunked_call_id: str | None = None
        """The id of the call that is arriving in chunk events. `_continues_call` decides when it ends."""
        self._reported = ReportedCalls(turn)
        self._calls_for_workers: list[ToolCall] = []
        self._call_size_limit = CallSizeLimit()

    async def handle(self, event: core.Event) -> None:
        """Apply one of the server's events to the thread, and show it in the turn."""
        if self._chunked_call_id and not _continues_call(event, self._chunked_call_id):
            await self._end_call(self._chunked_call_id)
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
                await self._keep_signature(event.entity_id, event.encrypted_value)
            case core.ToolCallStartEvent():
                self._start_call(event)
            case core.ToolCallArgsEvent():
                self._add_arguments(event.tool_call_id, event.delta)
            case core.ToolCallChunkEvent():
                self._chunked_call_id = self._chunked_call_id or self._start_call(event)
                self._add_arguments(self._chunked_call_id, event.delta or "")
            case core.ToolCallEndEvent():
                await self._end_call(event.tool_call_id)
            case core.ToolCallResultEvent():
                await self._add_result(event.message_id, event.tool_call_id, _to_json(event.content))
            case core.MessagesSnapshotEvent():
                await self._replace_messages(_to_json(event.messages))
            case core.StateSnapshotEvent():
                self.state = event.snapshot
                await self._show_state()
            case core.StateDeltaEvent():
                await self._patch_state(_to_json(event.delta))
            case core.CustomEvent():
                await self._turn.add_part(Data(event.name[:NAME_CHARS] or "custom", event.value))
            case core.RunFinishedEvent() | core.RunErrorEvent():
                await self._add_usage(event.usage or [])

    # Between requests

    async def save_state(self) -> None:
        """Save the thread's state as the agent's checkpoint, if it has changed."""
        saved = {} if self._turn.checkpoint is None else self._turn.checkpoint
        if self.state != saved:
            await self._turn.save_checkpoint(self.state)

    async def call_tools(self) -> bool:
        """Run the calls of workers' tools, and add their results to the thread. Return whether any ran."""
        calls = self._calls_for_workers
        self._calls_for_workers = []
        for call, result in zip(calls, await self._turn.call_tools(calls), strict=True):
            self.messages.append(tool_message(str(uuid4()), str(call.provider_id), result))
        return bool(calls)

    async def answer_interrupts(self, interrupts: list[core.Interrupt]) -> list[Json]:
        """Ask a person about each interrupt, and return the answers as the next request's `resume`."""
        payloads = await asyncio.gather(*map(self._ask, interrupts))
        return [
            {"interruptId": interrupt.id, "status": "resolved", "payload": payload}
            for interrupt, payload in zip(interrupts, payloads, strict=True)
        ]

    async def _ask(self, interrupt: core.Interrupt) -> Any:
        """Ask a person about an interrupt, and return the payload that answers it.

        One that wants a yes or no for an open call is shown as an approval, and any other as a question.
        """
        schema = interrupt.response_schema or {}
        call = self._reported.open.get(interrupt.tool_call_id or "")
        if call and (not schema or "approved" in (schema.get("properties") or ())):
            return {"approved": await call.ask_approval()}
        if call and schema.get("type") == "boolean":
            return await call.ask_approval()
        choices = (True, False) if schema.get("type") == "boolean" else schema.get("enum")
        prompt = interrupt.message or interrupt.reason
        return await self._turn.ask(prompt, choices=choices, data=_to_json(interrupt))

    # Text and reasoning

    def _message(self, id: str | None, role: str) -> Json:
        """Find or add the thread's message with this id. No id means the last message, if it has `role`."""
        if id is None and self.messages and self.messages[-1]["role"] == role:
            return self.messages[-1]
        id = id or str(uuid4())
        # Some servers give a message and its reasoning one id, in either order.
        if role == "reasoning" and self._messages_by_id.get(id, {}).get("role", role) != role:
            id += ".reasoning"
        message = self._messages_by_id.get(id)
        if message is None or (message["role"] == "reasoning" and role == "assistant"):
            message = self._messages_by_id[id] = {"id": id, "role": role, "content": ""}
            self.messages.append(message)
        return message

    async def _write(self, message: Json, delta: str | None) -> None:
        """Add a delta to a message and to the turn, where a blank line separates two messages' text."""
        if not delta or message["role"] not in ("assistant", "reasoning"):
            return
        _append_text(message, "content", delta)
        kind: Literal["text", "reasoning"] = "text" if message["role"] == "assistant" else "reasoning"
        if kind == "text":
            if self._last_text_id not in (None, message["id"]):
                delta = f"\n\n{delta}"
            self._last_text_id = message["id"]
        await self._turn.write(delta, kind=kind)

    async def _keep_signature(self, id: str, signature: str) -> None:
        """Store a signature with the call or message that `id` names, so that the server gets it back."""
        signed = self._arriving_calls.get(id) or self._messages_by_id.get(id) or {}
        signed[SIGNATURE_FIELD] = signature
        if signed.get("role") == "reasoning":
            await self._turn.add_part(Reasoning("", provider_data={SIGNATURE_FIELD: signature}))

    # Tool calls

    def _start_call(self, event: core.ToolCallStartEvent | core.ToolCallChunkEvent) -> str:
        """Add a call with no arguments yet to the thread, and return its id."""
        if not (event.tool_call_id and event.tool_call_name):
            raise MalformedStream("a tool call with an id and a name")
        self._call_size_limit.count_call()
        id = event.tool_call_id
        function = {"name": event.tool_call_name, "arguments": ""}
        self._arriving_calls[id] = {"id": id, "type": "function", "function": function}
        if id not in self._reported.open:  # after an interrupt, a server may announce the same call again
            parent = self._message(event.parent_message_id, "assistant")
            parent.setdefault("toolCalls", []).append(self._arriving_calls[id])
        return id

    def _add_arguments(self, id: str, delta: str) -> None:
        self._call_size_limit.count_chars(len(delta))
        _append_text(self._arriving_call(id)["function"], "arguments", delta)

    def _arriving_call(self, id: str) -> Json:
        if id not in self._arriving_calls:
            raise MalformedStream("a tool call that has started")
        return self._arriving_calls[id]

    async def _end_call(self, id: str) -> None:
        """Handle a call that has arrived whole: queue it for `call_tools`, or report it as the server's."""
        fields = self._arriving_call(id)
        del self._arriving_calls[id]
        self._chunked_call_id = None
        self._last_text_id = None
        function = fields["function"]
        data = {SIGNATURE_FIELD: fields[SIGNATURE_FIELD]} if SIGNATURE_FIELD in fields else None
        call = ToolCall(function["name"], function["arguments"], id, provider_data=data)
        if call.name in self._worker_tools:
            self._calls_for_workers.append(call)
        elif not self._turn.silent:
            await self._reported.report(call)

    async def _add_result(self, message_id: str, call_id: str, output: Any) -> None:
        """Record the result of a call that the server has run, in the thread and in the turn."""
        if call_id in self._arriving_calls:
            await self._end_call(call_id)
        message = {"id": message_id, "role": "tool", "toolCallId": call_id, "content": output}
        self._messages_by_id[message_id] = message
        self.messages.append(message)
        for call in self._calls_for_workers:
            if call.provider_id == call_id:  # the server has a tool of that name too: it must not run twice
                self._calls_for_workers.remove(call)
                await self._reported.report(call)
                break
        await self._reported.finish(call_id, output, is_error=False)

    async def _replace_messages(self, messages: list[Json]) -> None:
        """Replace the thread's messages with a server's snapshot, and update the open calls from it.

        A snapshot cannot rewrite the transcript, but some servers give a call's result in no other way.
        """
        for message in messages:
            if message["role"] == "tool":
                await self._reported.finish(
                    message["toolCallId"], message["content"], is_error="error" in message
                )
        for message in messages:
            for call in message.get("toolCalls") or ():
                if call["id"] in self._reported.open:  # its arguments may have changed
                    function = call["function"]
                    await self._reported.report(ToolCall(function["name"], function["arguments"], call["id"]))
        self.messages = messages
        self._messages_by_id = {message["id"]: message for message in messages}

    # State and usage

    async def _patch_state(self, patch: list[Json]) -> None:
        """Apply a JSON Patch to the thread's state, and show the change in the turn."""
        try:
            self.state = jsonpatch.apply_patch(self.state, deepcopy(patch))
        except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException, TypeError):
            return  # AG-UI's own client also skips a bad patch, and waits for the next snapshot
        if self._state_shown:
            await self._turn.add_part(Data("ag-ui.state-delta", patch))
        else:  # a reader may not have the state that the patch applies to
            await self._show_state()

    async def _show_state(self) -> None:
        self._state_shown = True
        await self._turn.add_part(Data("ag-ui.state", self.state))

    async def _add_usage(self, usages: list[core.TokenUsage]) -> None:
        for usage in usages:
            await self._turn.add_usage(
                input_tokens=usage.input_tokens or 0,
                output_tokens=usage.output_tokens or 0,
                model=usage.model,
            )


def _append_text(fields: Json, name: str, delta: str) -> None:
    """Do `fields[name] += delta` without copying the text so far."""
    text = fields.pop(name, "")  # Python appends in place to a string that has no other reference
    text += delta
    fields[name] = text


def _continues_call(event: core.Event, call_id: str) -> bool:
    """Whether more chunks of the call may follow `event`. A call that comes in chunks has no end event."""
    if isinstance(event, core.ToolCallChunkEvent):
        return event.tool_call_id in (None, call_id)
    return isinstance(event, core.RawEvent | core.ReasoningEncryptedValueEvent)


def _to_json(value: Any) -> Any:
    """Convert AG-UI's models to plain JSON, with the field names that they have on the wire."""
    return to_jsonable_python(value, by_alias=True)
