"""Follows the tool calls in an AG-UI server's events, each to where it belongs.

A call of a tool that the server was offered is run by a worker or a screen, once the response has ended. Any
other is the server's own to run. That is reported if the agent made it. A sub-agent's is only shown as data,
unless a person has to approve it.
"""

import json
from collections.abc import AsyncIterator, Callable, Collection, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple
from uuid import uuid4

from ag_ui import core
from msgspec.structs import asdict

from runwire.adapters.ag_ui.answer import ShownAnswer
from runwire.adapters.ag_ui.events import to_json
from runwire.adapters.ag_ui.langgraph_server import first_arguments
from runwire.adapters.ag_ui.messages import OWNER_FIELD, SIGNATURE_FIELD, tool_message
from runwire.adapters.ag_ui.results import text_and_files
from runwire.adapters.ag_ui.snapshots import ListedCall
from runwire.adapters.ag_ui.subagents import ShownSubagents
from runwire.adapters.ag_ui.thread import AgUiThread, append_text, is_own
from runwire.adapters.formats.content import Json, tool_name
from runwire.adapters.reported_calls import ReportedCalls
from runwire.adapters.upstream import CallSizeLimit, MalformedStream
from runwire.agents import halting
from runwire.agents.turn import Turn, run_round
from runwire_protocol.content.parts import ToolCall
from runwire_protocol.state import ToolSpec

_NO_RESULT = "The call has no result."


class CallDecision(NamedTuple):
    """A person's answer to an approval. `denial` has the words for the model."""

    is_approved: bool
    denial: str | None


@dataclass(eq=False)
class _ServersCall:
    """A call that the server has made. `fields` are its entry in the thread, and `owner` is its sub-agent."""

    fields: Json
    owner: str | None
    is_whole: bool = False
    unsent_arguments: str = ""
    """What stands in for the arguments if no event has any."""

    @property
    def invocation(self) -> tuple[str, Any]:
        return _invocation(self.fields)


def _invocation(fields: Json) -> tuple[str, Any]:
    """Return a call's name, and its arguments, parsed if they are JSON."""
    name, arguments = fields["function"]["name"], fields["function"]["arguments"]
    try:
        return name, json.loads(arguments.strip() or "{}")
    except (ValueError, RecursionError):
        return name, arguments


def _has_same_id(listed: ListedCall, call: _ServersCall) -> bool:
    return bool(listed.fields["id"] == call.fields["id"])


class ToolCalls:
    """The calls of one turn. `tools` are those that workers and screens run. Each `id` is the server's."""

    def __init__(
        self,
        turn: Turn,
        tools: Iterable[ToolSpec],
        thread: AgUiThread,
        answer: ShownAnswer,
        subagents: ShownSubagents,
    ) -> None:
        self.open: dict[str, _ServersCall] = {}
        """The calls that have no result yet."""
        self.server_has_called = False
        self._all: list[_ServersCall] = []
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
    def for_workers(self) -> dict[str, _ServersCall]:
        return {id: call for id, call in self.open.items() if call.is_whole and self._is_for_worker(call)}

    @property
    def is_any_unfinished(self) -> bool:
        """Whether the arguments of one of the agent's own calls have begun and not ended."""
        return any(call.owner is None and not call.is_whole for call in self.open.values())

    # Events

    async def start(self, event: core.ToolCallStartEvent) -> None:
        id = event.tool_call_id
        function = {"name": event.tool_call_name, "arguments": ""}
        fields = {"id": id, "type": "function", "function": function}
        self._count(fields)
        if call := self.open.get(id):  # after an interrupt, a server may announce the same call again
            call.fields["function"], call.is_whole = function, False
        else:
            parent = self._thread.message(event.parent_message_id, "assistant", event.subagent_run_id)
            parent.setdefault("toolCalls", []).append(fields)
            call = self._add(fields, event.subagent_run_id or parent.get(OWNER_FIELD))
        call.unsent_arguments = first_arguments(event)
        await self.add_arguments(id, "")

    def _count(self, fields: Json) -> None:
        if not (fields["id"] and fields["function"]["name"]):
            raise MalformedStream("a tool call with an id and a name")
        self._size_limit.count_call()
        self._size_limit.count_chars(len(fields["function"]["arguments"]))

    def _add(self, fields: Json, owner: str | None) -> _ServersCall:
        call = self.open[fields["id"]] = _ServersCall(fields, owner)
        self._all.append(call)
        return call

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
            if call.unsent_arguments and not call.fields["function"]["arguments"]:
                await self.add_arguments(id, call.unsent_arguments)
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

    # Snapshots

    def match(self, listed: list[ListedCall]) -> list[ListedCall]:
        """Take a snapshot's word on the known calls, and return those of its calls that are open or new.

        A snapshot may give a call other arguments or another id. If it lacks a worker's, that is not run.
        """
        pairs = self._pair(listed)
        for each, call in pairs.items():
            if self._is_open(call) and call.is_whole:
                self._update(call, each.fields)
        for id, call in self.for_workers.items():
            if call.owner is None and call not in pairs.values():
                del self.open[id]
                self._all.remove(call)
        return [each for each in listed if each not in pairs or self._is_open(pairs[each])]

    def _pair(self, listed: list[ListedCall]) -> dict[ListedCall, _ServersCall]:
        """Find the known calls in a snapshot. Where an id is used again, the earlier calls have results."""
        pairs: dict[ListedCall, _ServersCall] = {}
        unpaired = list(self._all)

        def pair(each: ListedCall, fits: Callable[[ListedCall, _ServersCall], bool]) -> None:
            candidates = unpaired if each.result else reversed(unpaired)
            if each not in pairs and (call := next((call for call in candidates if fits(each, call)), None)):
                pairs[each] = call
                unpaired.remove(call)

        for fits in (_has_same_id, self._is_renamed):
            for each in sorted(listed, key=lambda each: each.result is None):
                pair(each, fits)
        return pairs

    def _is_renamed(self, listed: ListedCall, call: _ServersCall) -> bool:
        return bool(listed.result or self._is_open(call)) and _invocation(listed.fields) == call.invocation

    def _is_open(self, call: _ServersCall) -> bool:
        return self.open.get(call.fields["id"]) is call

    def _update(self, call: _ServersCall, fields: Json) -> None:
        earlier_id, call.fields = call.fields["id"], fields
        if earlier_id != fields["id"]:
            self.open[fields["id"]] = self.open.pop(earlier_id)
            if earlier_id in self._reported.open:
                self._reported.open[fields["id"]] = self._reported.open.pop(earlier_id)

    def ends_message(self, listed: ListedCall) -> bool:
        """Whether `follow` will report a call for the first time, which ends the streaming message."""
        is_servers = listed.result or tool_name(listed.fields["function"]["name"]) not in self._tools
        is_shown = listed.fields["id"] in self._reported.open
        return bool(is_servers) and is_own(listed.message) and not is_shown

    async def follow(self, listed: ListedCall) -> None:
        """Show a call that `match` has returned, with any result."""
        id = listed.fields["id"]
        if id not in self.open:
            self._count(listed.fields)
            self._add(listed.fields, listed.message.get(OWNER_FIELD)).is_whole = True
        if listed.result:
            await self._finish(listed.result)
        elif self.open[id].is_whole:
            await self.end(id)

    # Between requests

    async def run_workers_calls(self, waiting_ids: Collection[str]) -> bool:
        """Run the calls of offered tools that do not wait, and add their results to the thread.

        Returns whether any ran.
        """
        calls = {id: call for id, call in self.for_workers.items() if id not in waiting_ids}
        if not calls:
            return False
        results = await run_round(self._turn, map(self._to_tool_call, calls.values()))
        self._answer.finish_message()
        for (id, call), result in zip(calls.items(), results, strict=True):
            del self.open[id]
            self._thread.add(tool_message(result, id), call.owner)
        return True

    @asynccontextmanager
    async def halted(self, ids_to_approve: list[str]) -> AsyncIterator[None]:
        """Stop the open calls' timeouts while a person is asked. A sub-agent's to approve is reported."""
        for call in map(self.open.__getitem__, ids_to_approve):
            if not self._is_for_worker(call):
                await self._report(call)
        reported = [call for call in self._reported.open.values() if call.denial is None]
        await halting.hold(reported)
        yield
        await halting.start(reported)

    async def approve(self, id: str) -> CallDecision:
        """Ask a person whether an open call may run, while the calls are `halted`.

        An offered tool's call is not in the run yet, as the server may still drop it. So that is a question.
        """
        if reported := self._reported.open.get(id):
            return CallDecision(await halting.await_approval(reported), reported.denial)
        name, arguments = self._name_of(self.open[id]), self.open[id].invocation[1]
        data = {"name": name, "arguments": arguments}
        self._answer.finish_message()
        if await self._turn.ask(f"Allow {name}?", choices=(True, False), data=data):
            return CallDecision(True, None)
        del self.open[id]
        return CallDecision(False, "The user denied this call.")

    def close_in_thread(self) -> None:
        """Answer in the thread the calls that a turn leaves open, since models refuse a call alone."""
        for id, call in self.open.items():
            result = {"id": str(uuid4()), "role": "tool", "toolCallId": id}
            self._thread.add(result | {"content": _NO_RESULT, "error": _NO_RESULT}, call.owner)

    # Showing a call

    def _name_of(self, call: _ServersCall) -> str:
        name: str = call.fields["function"]["name"]
        return self._tools[tool_name(name)].name if self._is_for_worker(call) else name

    def _is_for_worker(self, call: _ServersCall) -> bool:
        return tool_name(call.fields["function"]["name"]) in self._tools

    def _to_tool_call(self, call: _ServersCall) -> ToolCall:
        kept = {SIGNATURE_FIELD: call.fields.get(SIGNATURE_FIELD), OWNER_FIELD: call.owner}
        data = {name: value for name, value in kept.items() if value is not None}
        arguments = call.fields["function"]["arguments"]
        return ToolCall(self._name_of(call), arguments, call.fields["id"], provider_data=data or None)

    async def _show(self, call: _ServersCall) -> None:
        self.server_has_called = True
        id, function = call.fields["id"], call.fields["function"]
        if call.owner is not None:
            await self._subagents.show_call(
                id, call.owner, tool=function["name"], arguments=function["arguments"]
            )
        if call.owner is None or id in self._reported.open:
            await self._report(call)

    async def _report(self, call: _ServersCall) -> None:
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
