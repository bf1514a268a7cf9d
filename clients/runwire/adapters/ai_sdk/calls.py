"""Follows the tool calls in a route's responses. Each is reported, since the route may be running it."""

from contextlib import suppress

from runwire.adapters.ai_sdk import parts
from runwire.adapters.ai_sdk.answer import STEP_START, UiAnswer
from runwire.adapters.ai_sdk.chunks import picked
from runwire.adapters.formats.content import Json, results_of
from runwire.adapters.keyed_calls import KeyedCalls
from runwire.adapters.upstream import MalformedStream
from runwire.agents.turn import Turn
from runwire_protocol.content.values import as_text
from runwire_protocol.errors import RunwireError
from runwire_protocol.messages.history import files_of
from runwire_protocol.state import Message

_PROGRESS_CHARS = 2000
_CALL_FIELDS = ("toolCallId", "providerExecuted", "title", "toolMetadata")
_APPROVAL_FIELDS = {
    "approvalId": "id",
    "approvalDescriptor": "descriptor",
    "inputSchemaInput": "inputSchemaInput",
    "isAutomatic": "isAutomatic",
    "reason": "requestReason",
    "signature": "signature",
}
"""The name in a part's `approval` of each field of a request."""


class RouteCalls:
    """The calls of one turn. Each `id` is the route's."""

    def __init__(self, turn: Turn, answer: UiAnswer) -> None:
        self.reported = KeyedCalls(turn)
        self.has_called = answer.sealed > 0
        """Whether the route has begun any call, which it may then have run."""
        self.drafts: dict[str, Json] = {}
        """The first chunk of each call whose arguments are still being written."""
        self._turn = turn
        self._answer = answer

    def part_of(self, id: str) -> Json:
        part = self._answer.last(toolCallId=id)
        if part is None:
            raise MalformedStream("a tool call that has started")
        return part

    async def handle(self, chunk: Json) -> None:
        self.has_called = True
        match chunk["type"]:
            case "tool-input-start":
                self._answer.count_value(chunk)
                self.drafts[chunk["toolCallId"]] = chunk
                await self._write_arguments(chunk["toolCallId"], "")
            case "tool-input-delta":
                await self._write_arguments(chunk["toolCallId"], chunk["inputTextDelta"])
            case "tool-input-available":
                await self._add(chunk)
            case "tool-input-error":
                # Such a call fits none of the route's tools, and providers take only objects back.
                arguments = chunk["input"] if isinstance(chunk.get("input"), dict) else {}
                part = await self._add(chunk | {"dynamic": True, "input": arguments})
                await self.finish(part, chunk["errorText"], is_error=True)
            case "tool-approval-request":
                approval = {name: chunk[field] for field, name in _APPROVAL_FIELDS.items() if field in chunk}
                self._answer.count_value(approval)
                self.part_of(chunk["toolCallId"]).update(state="approval-requested", approval=approval)
            case "tool-approval-response":
                await self._follow_own_decision(chunk)
            case _:
                await self._add_output(chunk)

    async def finish(self, part: Json, output: object, *, is_error: bool) -> None:
        """Give a call its result, both in the answer and in the run."""
        self.set_outcome(part, output, is_error=is_error)
        kept = parts.kept_with_result(part)
        await self.reported.finish(part["toolCallId"], output, is_error=is_error, provider_data=kept)

    def take_screens_result(self, id: str, message: Message) -> None:
        """Put in the answer a result that the run has. Its files follow the call, as in a history."""
        del self.reported.open[id]
        (result,) = results_of(message)
        part = self.part_of(id)
        self.set_outcome(part, result.output, is_error=result.is_error)
        self._answer.insert_after(part, [parts.file_to_ui(file) for file in files_of(message)])

    def set_outcome(self, part: Json, output: object, *, is_error: bool) -> None:
        self._answer.count_value(output)
        for name in ("output", "errorText", "preliminary"):
            part.pop(name, None)
        if not part.get("approval", {}).get("approved"):
            part.pop("approval", None)
        part |= parts.outcome(output, is_error=is_error)

    async def _write_arguments(self, id: str, delta: str) -> None:
        if id not in self.drafts:
            raise MalformedStream("a tool call that has started")
        self._answer.count(len(delta))
        await self._turn.write_arguments(id, self.drafts[id]["toolName"], delta)

    async def _add(self, chunk: Json) -> Json:
        """Add a call whose arguments are whole. A route may announce an open call again."""
        id, name = chunk["toolCallId"], chunk["toolName"]
        chunk = self.drafts.pop(id, {}) | chunk
        part: Json = (
            {"type": "dynamic-tool", "toolName": name} if chunk.get("dynamic") else {"type": f"tool-{name}"}
        )
        part |= {"state": "input-available", "input": chunk.get("input", {}), **picked(chunk, *_CALL_FIELDS)}
        if "providerMetadata" in chunk:
            part["callProviderMetadata"] = chunk["providerMetadata"]
        call = parts.call_from_ui(part, joins_step=self._step_has_call())
        if self.reported.has(call):
            return self.part_of(id)
        if id in self.reported.open:
            await self.finish(self.part_of(id), "The call was not run: the agent changed it.", is_error=True)
        self._answer.add(part)
        if not self._turn.silent:
            await self.reported.add(call)
            self._answer.sealed = len(self._answer.parts)
        return part

    def _step_has_call(self) -> bool:
        for part in reversed(self._answer.parts):
            if part["type"] == STEP_START or "toolCallId" in part:
                return "toolCallId" in part
        return False

    async def _follow_own_decision(self, chunk: Json) -> None:
        """Note that the route has answered its own request for an approval, so that nobody is asked."""
        for part in [self.part_of(id) for id in self.reported.open]:
            if part.get("approval", {}).get("id") == chunk["approvalId"]:
                part["state"] = "approval-responded"
                part["approval"] |= picked(chunk, "approved", "reason")
                if not chunk["approved"]:  # early releases of version 7 say no more of the call
                    await self._deny(part)

    async def _deny(self, part: Json) -> None:
        id = part["toolCallId"]
        approval = {"id": id} | part.get("approval", {}) | {"approved": False}
        part.update(state="output-denied", approval=approval)
        denial = f"The call was denied. {approval.get('reason', '')}".strip()
        await self.reported.finish(id, denial, is_error=True)

    async def _add_output(self, chunk: Json) -> None:
        id = chunk["toolCallId"]
        if id in self.drafts and chunk["type"] == "tool-output-error":  # its arguments never became whole
            await self._add(self.drafts[id] | {"dynamic": True})
        part = self.part_of(id)
        part |= picked(chunk, "providerExecuted", "toolMetadata")
        if "providerMetadata" in chunk:
            part["resultProviderMetadata"] = chunk["providerMetadata"]
        if chunk["type"] == "tool-output-denied":
            await self._deny(part)
        elif chunk["type"] == "tool-output-error":
            await self.finish(part, chunk["errorText"], is_error=True)
        elif not chunk.get("preliminary"):
            await self.finish(part, chunk.get("output"), is_error=False)
        elif id in self.reported.open:
            part["preliminary"] = True
            with suppress(RunwireError):  # progress is only for show, and `inline_bytes` may be small
                await self.reported.open[id].progress(as_text(chunk.get("output"))[-_PROGRESS_CHARS:])
