"""What an ACP agent says and asks during one prompt, as a turn's text, calls and questions."""

import asyncio
import base64
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from acp import schema
from pydantic import BaseModel

from runwire.adapters.acp.permissions import Grants, Options, Permission
from runwire.adapters.acp.tools import Tool
from runwire.adapters.formats.content import Json
from runwire.agents.turn import Call, Turn
from runwire_protocol.content.parts import Data, File, Source, ToolCall
from runwire_protocol.errors import TurnFailed
from runwire_protocol.limits import MIB

UPDATES: dict[str, type[BaseModel]] = {
    "agent_message_chunk": schema.AgentMessageChunk,
    "agent_thought_chunk": schema.AgentThoughtChunk,
    "tool_call": schema.ToolCallStart,
    "tool_call_update": schema.ToolCallProgress,
    "plan": schema.AgentPlanUpdate,
}
"""The updates that a turn shows."""

HOLD_S = 0.25
"""How long a new call is not shown. A request for permission tends to follow at once, with more to show."""

MAX_UNSHOWN_BYTES = MIB
"""Once this much has been read ahead of the turn, the program is not read until the turn has caught up."""

_SHOWN_AGAIN = "The call was not run as it is shown here. It is shown again, as the agent asks to run it."
_PROGRESS_CHARS = 2000
_ENDED = ("completed", "failed")


def withdrawn() -> schema.RequestPermissionResponse:
    return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))


@dataclass
class _Request:
    about: schema.ToolCallUpdate
    options: Options
    chosen: asyncio.Future[schema.PermissionOption | None]


@dataclass
class _HoldEnded:
    id: str


class Relay:
    """`text` and `calls`, by their ids, are what it has put in the transcript."""

    def __init__(self, turn: Turn, grants: Grants) -> None:
        self.calls: list[str] = []
        self._turn, self._grants = turn, grants
        self._deltas: list[str] = []
        self._heard: asyncio.Queue[object] = asyncio.Queue()
        self._unshown_bytes = 0
        self._caught_up = asyncio.Event()
        self._tools: defaultdict[str, Tool] = defaultdict(Tool)
        self._held: list[str] = []
        self._asking: list[asyncio.Task[None]] = []
        self._over: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    @property
    def text(self) -> str:
        return "".join(self._deltas)

    def hear(self, update: object) -> None:
        if not self._over.done():
            self._heard.put_nowait(update)

    async def wait_for_room(self, size: int) -> None:
        """Count `size` bytes as read from the program, and wait if that is too far ahead of the turn."""
        self._unshown_bytes += size
        if self._unshown_bytes > MAX_UNSHOWN_BYTES and not (self._heard.empty() or self._over.done()):
            self._caught_up.clear()
            await self._caught_up.wait()

    async def permit(
        self, about: schema.ToolCallUpdate, options: Options
    ) -> schema.RequestPermissionResponse:
        request = _Request(about, options, asyncio.get_running_loop().create_future())
        self.hear(request)
        either: list[asyncio.Future[Any]] = [request.chosen, self._over]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if self._over.done() or (option := request.chosen.result()) is None:
            return withdrawn()
        return schema.RequestPermissionResponse(
            outcome=schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
        )

    async def follow(self, reply: asyncio.Task[schema.PromptResponse]) -> schema.PromptResponse:
        """Write what is heard, in its order, until the prompt has its reply."""
        reply.add_done_callback(self.hear)
        try:
            while (heard := await self._heard.get()) is not reply:
                await self._take(heard)
                if self._heard.empty():
                    self._unshown_bytes = 0
                    self._caught_up.set()
            await self._show_held()
            return reply.result()
        finally:
            self._over.set_result(None)
            self._caught_up.set()
            for task in self._asking:
                task.cancel()

    async def _take(self, heard: object) -> None:
        match heard:
            case schema.AgentMessageChunk():
                await self._show_held()
                await self._say(heard.content)
            case schema.AgentThoughtChunk(content=schema.TextContentBlock() as thought):
                await self._show_held()
                await self._turn.write(thought.text, kind="reasoning")
            case schema.AgentPlanUpdate():
                await self._turn.add_part(Data("acp.plan", _plain(heard)["entries"]))
            case schema.TokenUsage(usage=usage, model=model):
                read, written = usage.input_tokens or 0, usage.output_tokens or 0
                await self._turn.add_usage(input_tokens=read, output_tokens=written, model=model)
            case _Request() if self._turn.silent:
                heard.chosen.set_result(None)
            case _Request():
                await self._put_to_a_person(heard)
            case _HoldEnded(id) if id in self._held:
                await self._show(id)
            case schema.ToolCallStart() | schema.ToolCallProgress() if not self._turn.silent:
                await self._update(heard)
            case Exception():
                raise heard

    async def _say(self, block: object) -> None:
        match block:
            case schema.TextContentBlock():
                self._deltas.append(block.text)
                await self._turn.write(block.text)
            case schema.ImageContentBlock() | schema.AudioContentBlock():
                await self._turn.add_part(File(block.mime_type, _decoded(block.data)))
            case schema.ResourceContentBlock():
                await self._turn.add_part(Source(block.uri, block.title or block.name))
            case schema.EmbeddedResourceContentBlock():
                await self._turn.add_part(Data("acp.resource", _plain(block.resource)))

    def _merge(self, update: schema.ToolCallStart | schema.ToolCallProgress | schema.ToolCallUpdate) -> Tool:
        tool = self._tools[update.tool_call_id]
        tool.fields |= _plain(update)
        return tool

    async def _update(self, update: schema.ToolCallStart | schema.ToolCallProgress) -> None:
        id, tool = update.tool_call_id, self._merge(update)
        status = tool.fields.get("status", "pending")
        if status == "pending" and not tool.fields.get("rawInput"):
            return  # its arguments may be yet to come, and a reported call cannot change
        if not (tool.call or "title" in tool.fields):
            return  # a late word on a call that has ended
        if tool.call or status in _ENDED:
            await self._show(id)
        elif id not in self._held:
            self._held.append(id)
            asyncio.get_running_loop().call_later(HOLD_S, self.hear, _HoldEnded(id))

    async def _show_held(self) -> None:
        while self._held:
            await self._show(self._held[0])

    async def _show(self, id: str) -> None:
        tool = self._tools[id]
        call = tool.call or await self._report(tool, tool.as_told())
        if (status := tool.fields.get("status")) in _ENDED:
            del self._tools[id]
            await call.finish(tool.output, is_error=status == "failed")
        elif tool.fields.get("content") and isinstance(tool.output, str):
            await call.progress(tool.output[-_PROGRESS_CHARS:])

    async def _report(self, tool: Tool, call: ToolCall) -> Call:
        self._held = [id for id in self._held if id != call.provider_id]
        tool.call = await self._turn.report_call(call)
        self.calls.append(tool.call.id)
        return tool.call

    async def _put_to_a_person(self, request: _Request) -> None:
        tool = self._merge(request.about)
        asked = tool.to_approve()
        if tool.call and (tool.call.name, tool.call.arguments) != (asked.name, asked.arguments):
            # A person must approve what will run, and a reported call cannot change.
            await tool.call.finish(_SHOWN_AGAIN, is_error=True)
            tool.call = None
        call = tool.call or await self._report(tool, asked)
        permission = Permission(self._turn, call, tool, request.options, self._grants)
        # The agent's other calls go on while a person thinks.
        self._asking.append(asyncio.create_task(self._ask(permission, request)))

    async def _ask(self, permission: Permission, request: _Request) -> None:
        try:
            request.chosen.set_result(await permission.choose())
        except Exception as error:
            self.hear(error)


def _decoded(data: str) -> bytes:
    try:
        return base64.b64decode(data)
    except ValueError:
        raise TurnFailed("The agent's program sent a file that is not in base64. Send again.") from None


def _plain(model: BaseModel) -> Json:
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)
