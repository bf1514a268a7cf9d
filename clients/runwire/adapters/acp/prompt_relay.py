"""Shows what an ACP program says and asks during one prompt as a turn's text, tool calls and questions.

Updates and requests for permission arrive in different tasks, but must reach the transcript in the order in
which the program sent them. So all go into one queue, which the turn's own task works through.

A call that has been reported cannot change, whereas ACP describes a call bit by bit. So a new call is *held*,
and not yet reported, until the program asks permission for it, ends it, says something else, or lets `HOLD_S`
pass. One whose arguments are yet to come is shown as an empty draft, as ACP gives them only as whole values.
"""

import asyncio
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from acp import schema
from pydantic import BaseModel

from runwire.adapters.acp.files import file_in
from runwire.adapters.acp.permissions import Grants, PermissionOptions, PermissionQuestion
from runwire.adapters.acp.tool_calls import AcpToolCall
from runwire.adapters.acp.usage import SessionUsage
from runwire.adapters.formats.content import Json
from runwire.agents.call import Call
from runwire.agents.turn import Turn, report_call_of
from runwire_protocol.content.parts import AddablePart, Data, Source, ToolCall
from runwire_protocol.errors import TurnFailed
from runwire_protocol.limits import MIB

SHOWN_UPDATES: dict[str, type[BaseModel]] = {
    "agent_message_chunk": schema.AgentMessageChunk,
    "agent_thought_chunk": schema.AgentThoughtChunk,
    "tool_call": schema.ToolCallStart,
    "tool_call_update": schema.ToolCallProgress,
    "plan": schema.AgentPlanUpdate,
}
"""The kinds of session update that a turn shows, each with the model that validates it."""

HOLD_S = 0.25
"""How long a new call is held before it is shown. A request for permission often follows, with details."""

MAX_UNSHOWN_BYTES = MIB
"""How far reading the program's output may get ahead of the turn, before it waits for the turn."""

_SHOWN_AGAIN = "The call was not run as it is shown here. It is shown again, as the agent asks to run it."
_PROGRESS_CHARS = 2000
_ENDED_STATUSES = ("completed", "failed")


@dataclass
class _PermissionRequest:
    """A program's request for permission, in the relay's queue. `chosen` gets the option to reply with."""

    tool_call: schema.ToolCallUpdate
    options: PermissionOptions
    chosen: asyncio.Future[schema.PermissionOption | None]


@dataclass
class _HoldEnded:
    """An item of the relay's queue which says that a tool call has been held for `HOLD_S`."""

    tool_call_id: str


class PromptRelay:
    """Writes an ACP program's answer to one prompt into a turn, and puts its requests to a person."""

    def __init__(self, turn: Turn, grants: Grants, usage: SessionUsage) -> None:
        self.call_ids: list[str] = []
        """The broker's ids of the calls that have been reported, in their order."""
        self.has_called = False
        """Whether the program has spoken of any tool call, shown or not."""
        self.has_written = False
        """Whether the program has sent any of its answer or its thoughts."""
        self._has_added_part = False
        self._usage = usage
        self._turn = turn
        self._grants = grants
        self._deltas: list[str] = []
        self._queue: asyncio.Queue[object] = asyncio.Queue()
        self._unshown_bytes = 0
        self._caught_up = asyncio.Event()
        self._tool_calls: defaultdict[str, AcpToolCall] = defaultdict(AcpToolCall)
        """The calls that have not ended, by the program's ids for them."""
        self._held_ids: list[str] = []
        self._questions: list[asyncio.Task[None]] = []
        self._ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    @property
    def text(self) -> str:
        """All the text that has been written to the turn, without reasoning."""
        return "".join(self._deltas)

    @property
    def has_answered(self) -> bool:
        """Whether the turn has text that is not blank, a file, a link or a call. Thoughts are no answer."""
        return bool(self.text.strip() or self._has_added_part or self.call_ids)

    def enqueue(self, item: object) -> None:
        """Queue an update, a request or an error for `show_until`. It is dropped if the prompt has ended.

        Token counts are noted all the same, since a program gives a cancelled prompt's with its reply.
        """
        if isinstance(item, schema.TokenUsage | schema.CumulativeUsage):
            self._usage.note(item)
        if not self._ended.done():
            self._queue.put_nowait(item)

    async def wait_for_room(self, read_bytes: int) -> None:
        """Count bytes that were read from the program, and wait if reading is too far ahead of the turn."""
        self._unshown_bytes += read_bytes
        if self._unshown_bytes > MAX_UNSHOWN_BYTES and not (self._queue.empty() or self._ended.done()):
            self._caught_up.clear()
            await self._caught_up.wait()

    async def ask_permission(
        self, tool_call: schema.ToolCallUpdate, options: PermissionOptions
    ) -> schema.PermissionOption | None:
        """Queue a request for permission, and wait for the chosen option. It is None if the prompt ends."""
        request = _PermissionRequest(tool_call, options, asyncio.get_running_loop().create_future())
        self.enqueue(request)
        either: list[asyncio.Future[Any]] = [request.chosen, self._ended]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        return None if self._ended.done() else request.chosen.result()

    async def show_until(self, reply: asyncio.Task[schema.PromptResponse]) -> schema.PromptResponse:
        """Show the queued items in the turn, in order, until the prompt's `reply` arrives. Return that."""
        reply.add_done_callback(self.enqueue)
        try:
            while (item := await self._queue.get()) is not reply:
                await self._show_item(item)
                if self._queue.empty():
                    self._unshown_bytes = 0
                    self._caught_up.set()
            await self._show_held_calls()
            await self._usage.report_all(self._turn)
            return reply.result()
        finally:
            self._ended.set_result(None)
            self._caught_up.set()
            for question in self._questions:
                question.cancel()

    async def _show_item(self, item: object) -> None:
        self.has_called |= isinstance(
            item, schema.ToolCallStart | schema.ToolCallProgress | _PermissionRequest
        )
        self.has_written |= isinstance(item, schema.AgentMessageChunk | schema.AgentThoughtChunk)
        match item:
            case schema.AgentMessageChunk():
                await self._show_held_calls()
                await self._show_content(item.content)
            case schema.AgentThoughtChunk(content=schema.TextContentBlock() as thought):
                await self._show_held_calls()
                await self._turn.write(thought.text, kind="reasoning")
            case schema.AgentPlanUpdate():
                await self._turn.add_part(Data("acp.plan", _to_json(item)["entries"]))
            case schema.TokenUsage():
                await self._usage.report(self._turn)
            case _PermissionRequest() if self._turn.silent:
                item.chosen.set_result(None)
            case _PermissionRequest():
                await self._start_question(item)
            case _HoldEnded(id) if id in self._held_ids:
                await self._show_call(id)
            case schema.ToolCallStart() | schema.ToolCallProgress() if not self._turn.silent:
                await self._update_call(item)
            case Exception():
                raise item

    async def _show_content(self, block: BaseModel) -> None:
        if isinstance(block, schema.TextContentBlock):
            self._deltas.append(block.text)
            await self._turn.write(block.text)
        else:
            self._has_added_part = True
            await self._turn.add_part(_to_part(block))

    def _merge_fields(
        self, update: schema.ToolCallStart | schema.ToolCallProgress | schema.ToolCallUpdate
    ) -> AcpToolCall:
        """Copy an update's fields to the tool call that it names, and return that call."""
        tool_call = self._tool_calls[update.tool_call_id]
        tool_call.fields |= _to_json(update)
        return tool_call

    async def _update_call(self, update: schema.ToolCallStart | schema.ToolCallProgress) -> None:
        """Apply an update to its tool call, and show the call if it has been reported or has ended.

        Any other call is held, once it has arguments or has started to run.
        """
        id = update.tool_call_id
        tool_call = self._merge_fields(update)
        status = tool_call.fields.get("status", "pending")
        if not (tool_call.reported or "title" in tool_call.fields):
            return  # this is a late update of a call that has ended
        if status == "pending" and not tool_call.fields.get("rawInput"):
            if not tool_call.reported:
                await self._turn.write_arguments(id, tool_call.for_display().name, "")
            return  # its arguments may be yet to come, and a reported call cannot change
        if tool_call.reported or status in _ENDED_STATUSES:
            await self._show_call(id)
        elif id not in self._held_ids:
            self._held_ids.append(id)
            asyncio.get_running_loop().call_later(HOLD_S, self.enqueue, _HoldEnded(id))

    async def _show_held_calls(self) -> None:
        while self._held_ids:
            await self._show_call(self._held_ids[0])

    async def _show_call(self, id: str) -> None:
        """Report a tool call if that has not been done, and then show its result or its progress."""
        tool_call = self._tool_calls[id]
        reported = tool_call.reported or await self._report(tool_call, tool_call.for_display())
        status = tool_call.fields.get("status")
        output, files = tool_call.output()
        if status in _ENDED_STATUSES:
            del self._tool_calls[id]
            await reported.finish(output, is_error=status == "failed", files=files)
        elif tool_call.fields.get("content") and isinstance(output, str):
            await reported.progress(output[-_PROGRESS_CHARS:])

    async def _report(self, tool_call: AcpToolCall, shown_as: ToolCall) -> Call:
        """Stop holding a tool call, and report it to the turn in the form `shown_as`."""
        self._held_ids = [id for id in self._held_ids if id != shown_as.provider_id]
        tool_call.reported = await report_call_of(self._turn, shown_as, tool=tool_call.tool)
        self.call_ids.append(tool_call.reported.id)
        return tool_call.reported

    async def _start_question(self, request: _PermissionRequest) -> None:
        """Show the call that a request for permission is about, and start asking a person about it."""
        tool_call = self._merge_fields(request.tool_call)
        to_approve = tool_call.for_approval()
        earlier = tool_call.reported
        if earlier and (earlier.name, earlier.arguments) != (to_approve.name, to_approve.arguments):
            # A person must approve what will run, and a reported call cannot change.
            await earlier.finish(_SHOWN_AGAIN, is_error=True)
            tool_call.reported = None
        reported = tool_call.reported or await self._report(tool_call, to_approve)
        question = PermissionQuestion(self._turn, reported, tool_call, request.options, self._grants)
        # The question has a task of its own, so the program's other calls go on while the person thinks.
        self._questions.append(asyncio.create_task(self._await_answer(question, request)))

    async def _await_answer(self, question: PermissionQuestion, request: _PermissionRequest) -> None:
        """Give a request the person's answer. An error is queued, so that the turn's own task raises it."""
        try:
            request.chosen.set_result(await question.ask())
        except Exception as error:
            self.enqueue(error)


def _to_part(block: BaseModel) -> AddablePart:
    """Convert a content block that is not text to a link, a file, or the data of a text resource."""
    if isinstance(block, schema.ResourceContentBlock):
        return Source(block.uri, block.title or block.name)
    fields = _to_json(block)
    try:
        return file_in(fields) or Data("acp.resource", fields["resource"])
    except ValueError:
        raise TurnFailed("The agent's program sent a file that is not in base64. Send again.") from None


def _to_json(model: BaseModel) -> Json:
    """Convert one of ACP's models to plain JSON, with the wire's field names and no fields that are None."""
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)
