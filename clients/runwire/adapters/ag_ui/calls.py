"""Follows the tool calls in an AG-UI server's events, each to where it belongs.

A call of a worker's tool is run once the response has ended. Any other is the server's own to run. That is
reported if the agent made it. A sub-agent's is only shown as data, unless a person has to approve it.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from ag_ui import core
from msgspec.structs import asdict

from runwire.adapters.ag_ui.answer import ShownAnswer
from runwire.adapters.ag_ui.events import MalformedStream, to_json
from runwire.adapters.ag_ui.messages import OWNER_FIELD, SIGNATURE_FIELD, tool_message
from runwire.adapters.ag_ui.results import text_and_files
from runwire.adapters.ag_ui.subagents import ShownSubagents
from runwire.adapters.ag_ui.thread import AgUiThread, append_text
from runwire.adapters.formats.content import Json, tool_name
from runwire.adapters.reported_calls import ReportedCalls
from runwire.adapters.upstream import CallSizeLimit
from runwire.agents.call import Call
from runwire.agents.turn import Turn, run_round
from runwire_protocol.content.parts import ToolCall
from runwire_protocol.worker_commands import ToolSpec


@dataclass
class _OpenCall:
    """A call that has no result yet. `fields` are its entry in the thread, and `owner` is its sub-agent."""

    fields: Json
    owner: str | None
    is_whole: bool = False


class ToolCalls:
    """The calls of one thread. `tools` are those that runwire's workers run. Each `id` is the server's."""

    def __init__(
        self,
        turn: Turn,
        tools: Iterable[ToolSpec],
        thread: AgUiThread,
        answer: ShownAnswer,
        subagents: ShownSubagents,
    ) -> None:
        self.open: dict[str, _OpenCall] = {}
        self.server_has_called = False
        self._turn = turn
        self._tools = {tool_name(tool.name): tool for tool in tools}
        self._thread = thread
        self._answer = answer
        self._subagents = subagents
        self._reported = ReportedCalls(turn)
        self._size_limit = CallSizeLimit()

    @property
    def offered_tools(self) -> list[Json]:
        """The workers' tools, under names that every provider accepts."""
        return [asdict(tool) | {"name": name} for name, tool in self._tools.items()]

    @property
    def for_workers(self) -> dict[str, _OpenCall]:
        return {id: call for id, call in self.open.items() if call.is_whole and self._is_for_worker(call)}

    @property
    def is_any_unfinished(self) -> bool:
        """Whether the arguments of one of the agent's own calls have begun and not ended."""
        return any(call.owner is None and not call.is_whole for call in self.open.values())

    # Events

    async def start(self, event: core.ToolCallStartEvent) -> None:
        id = event.tool_call_id
        if not (id and event.tool_call_name):
            raise MalformedStream("a tool call with an id and a name")
        self._size_limit.count_call()
        function = {"name": event.tool_call_name, "arguments": ""}
        if call := self.open.get(id):  # after an interrupt, a server may announce the same call again
            call.fields["function"], call.is_whole = function, False
        else:
            parent = self._thread.message(event.parent_message_id, "assistant", event.subagent_run_id)
            fields = {"id": id, "type": "function", "function": function}
            parent.setdefault("toolCalls", []).append(fields)
            self.open[id] = _OpenCall(fields, event.subagent_run_id or parent.get(OWNER_FIELD))
        await self.add_arguments(id, "")

    async def add_arguments(self, id: str, delta: str) -> None:
        call = self.open.get(id)
        if call is None:
            raise MalformedStream("a tool call that has started")
        self._size_limit.count_chars(len(delta))
        append_text(call.fields["function"], "arguments", delta)
        if call.owner is None and id not in self._reported.open:
            await self._turn.write_arguments(id, self._name_of(call), delta)

    async def end(self, id: str) -> None:
        """Show a call that has arrived whole, unless it is one for a worker."""
        if call := self.open.get(id):
            call.is_whole = True
            if not self._is_for_worker(call):
                await self._show(call)

    async def add_result(self, event: core.ToolCallResultEvent) -> None:
        id, call = event.tool_call_id, self.open.get(event.tool_call_id)
        message = {
            "id": event.message_id,
            "role": "tool",
            "toolCallId": id,
            "content": to_json(event.content),
        }
        await self._finish(self._thread.add(message, call.owner if call else event.subagent_run_id))

    async def follow_snapshot(self) -> None:
        """Update the open calls from a snapshot, which may change one, remove it, or give its result."""
        calls: dict[str, Json] = {}
        results: dict[str, Json] = {}
        for message in self._thread.new_messages():
            for fields in message.get("toolCalls") or ():
                calls[fields["id"]] = fields
                results.pop(fields["id"], None)  # that of an earlier call with the same id
            if message["role"] == "tool":
                results[message["toolCallId"]] = message
        for id, call in list(self.open.items()):
            if id in results:
                await self._finish(results[id])
            elif id in calls and call.is_whole:
                call.fields = calls[id]
                await self.end(id)
            elif call.is_whole and call.owner is None and self._is_for_worker(call):
                del self.open[id]

    # Between requests

    async def run_workers_calls(self) -> bool:
        """Run the calls of workers' tools, and add their results to the thread. Return whether any ran."""
        calls = self.for_workers
        if not calls:
            return False
        results = await run_round(self._turn, map(self._to_tool_call, calls.values()))
        self._answer.finish_message()
        for (id, call), result in zip(calls.items(), results, strict=True):
            del self.open[id]
            self._thread.add(tool_message(result, id), call.owner)
        return True

    async def to_approve(self, id: str | None) -> Call | None:
        """Return the open call with this id, if any, as a reported call that a person can approve."""
        if id not in self.open:
            return None
        await self._report(self.open[id])
        return self._reported.open.get(id)

    # Showing a call

    def _name_of(self, call: _OpenCall) -> str:
        name: str = call.fields["function"]["name"]
        return self._tools[tool_name(name)].name if self._is_for_worker(call) else name

    def _is_for_worker(self, call: _OpenCall) -> bool:
        return tool_name(call.fields["function"]["name"]) in self._tools

    def _to_tool_call(self, call: _OpenCall) -> ToolCall:
        kept = {SIGNATURE_FIELD: call.fields.get(SIGNATURE_FIELD), OWNER_FIELD: call.owner}
        data = {name: value for name, value in kept.items() if value is not None}
        arguments = call.fields["function"]["arguments"]
        return ToolCall(self._name_of(call), arguments, call.fields["id"], provider_data=data or None)

    async def _show(self, call: _OpenCall) -> None:
        self.server_has_called = True
        id, function = call.fields["id"], call.fields["function"]
        if call.owner is not None:
            await self._subagents.show_call(
                id, call.owner, tool=function["name"], arguments=function["arguments"]
            )
        if call.owner is None or id in self._reported.open:
            await self._report(call)

    async def _report(self, call: _OpenCall) -> None:
        if self._turn.silent:
            return
        earlier = self._reported.open.get(call.fields["id"])
        await self._reported.report(self._to_tool_call(call))
        if self._reported.open[call.fields["id"]] is not earlier:
            self._answer.finish_message()
            self._answer.is_given |= call.owner is None

    async def _finish(self, result: Json) -> None:
        """Show the result of a call that the server ran, also if a worker has a tool of that name."""
        id = result["toolCallId"]
        call = self.open.pop(id, None)
        if call is None:
            return
        await self._show(call)
        output, files = text_and_files(result["content"])
        error = result.get("error")
        if error and error not in output:
            output = f"{output}\n{error}".lstrip()
        if call.owner is not None:
            await self._subagents.show_call(id, call.owner, output=output, is_error=error is not None)
        await self._reported.finish(id, output, is_error=error is not None, files=files)
