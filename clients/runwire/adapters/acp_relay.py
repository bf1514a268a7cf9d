"""What an ACP agent says and asks during one prompt, as a turn's text, calls and questions."""

import asyncio
import base64
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from acp import schema
from pydantic import BaseModel

from runwire.adapters.content import Json
from runwire.adapters.frameworks import CHANGED
from runwire.agents.turn import Call, Turn
from runwire_protocol.errors import TurnFailed
from runwire_protocol.parts import Data, File, Source, ToolCall

UPDATES: dict[str, type[BaseModel]] = {
    "agent_message_chunk": schema.AgentMessageChunk,
    "agent_thought_chunk": schema.AgentThoughtChunk,
    "tool_call": schema.ToolCallStart,
    "tool_call_update": schema.ToolCallProgress,
    "plan": schema.AgentPlanUpdate,
}
"""The updates that a turn shows."""

_PROGRESS_CHARS = 2000
_ENDED = ("completed", "failed")

Options = list[schema.PermissionOption]


def withdrawn() -> schema.RequestPermissionResponse:
    return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))


@dataclass
class _Permission:
    about: schema.ToolCallUpdate
    options: Options
    chosen: asyncio.Future[str | None]


@dataclass
class _Tool:
    """A call is told in pieces, each of which replaces the fields that it has."""

    fields: Json = field(default_factory=dict)
    call: Call | None = None

    @property
    def arguments(self) -> Json:
        if (given := self.fields.get("rawInput")) is not None:
            return given if isinstance(given, dict) else {"input": given}
        return {key: self.fields[key] for key in ("title", "locations", "content") if key in self.fields}

    @property
    def output(self) -> Any:
        content = self.fields.get("content", [])
        texts = [item.get("content", {}).get("text") for item in content]
        return (
            "\n".join(texts) if texts and None not in texts else content or self.fields.get("rawOutput", "")
        )


class Relay:
    """`text` and `calls`, by their ids, are what it has put in the transcript."""

    def __init__(self, turn: Turn) -> None:
        self.calls: list[str] = []
        self._turn = turn
        self._deltas: list[str] = []
        self._heard: asyncio.Queue[object] = asyncio.Queue()
        self._tools: defaultdict[str, _Tool] = defaultdict(_Tool)
        self._asking: list[asyncio.Task[None]] = []
        self._over: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    @property
    def text(self) -> str:
        return "".join(self._deltas)

    def hear(self, update: object) -> None:
        self._heard.put_nowait(update)

    async def permit(
        self, about: schema.ToolCallUpdate, options: Options
    ) -> schema.RequestPermissionResponse:
        request = _Permission(about, options, asyncio.get_running_loop().create_future())
        self.hear(request)
        either: list[asyncio.Future[Any]] = [request.chosen, self._over]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if self._over.done() or (option := request.chosen.result()) is None:
            return withdrawn()
        return schema.RequestPermissionResponse(
            outcome=schema.AllowedOutcome(outcome="selected", option_id=option)
        )

    async def follow(self, reply: asyncio.Task[schema.PromptResponse]) -> schema.PromptResponse:
        """Write what is heard, in its order, until the prompt has its reply."""
        reply.add_done_callback(self.hear)
        try:
            while (heard := await self._heard.get()) is not reply:
                await self._take(heard)
            return reply.result()
        finally:
            self._over.set_result(None)
            for task in self._asking:
                task.cancel()

    async def _take(self, heard: object) -> None:
        match heard:
            case schema.AgentMessageChunk():
                await self._say(heard.content)
            case schema.AgentThoughtChunk(content=schema.TextContentBlock() as thought):
                await self._turn.write(thought.text, kind="reasoning")
            case schema.AgentPlanUpdate():
                await self._turn.add_part(Data("acp.plan", _plain(heard)["entries"]))
            case schema.TokenUsage(usage=usage, model=model):
                read, written = usage.input_tokens or 0, usage.output_tokens or 0
                await self._turn.add_usage(input_tokens=read, output_tokens=written, model=model)
            case _Permission() if self._turn.silent:
                heard.chosen.set_result(None)
            case _Permission():
                # The agent's other calls go on while a person thinks.
                call = await self._report(heard.about.tool_call_id, self._merge(heard.about))
                self._asking.append(asyncio.create_task(self._ask(call, heard)))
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

    def _merge(self, update: schema.ToolCallStart | schema.ToolCallProgress | schema.ToolCallUpdate) -> _Tool:
        tool = self._tools[update.tool_call_id]
        tool.fields |= _plain(update)
        return tool

    async def _update(self, update: schema.ToolCallStart | schema.ToolCallProgress) -> None:
        tool = self._merge(update)
        status = tool.fields.get("status", "pending")
        if status == "pending" and not tool.fields.get("rawInput"):
            return  # its arguments may be yet to come, and a reported call cannot change
        if not (tool.call or "title" in tool.fields):
            return  # a late word on a call that has ended
        call = tool.call or await self._report(update.tool_call_id, tool)
        if status in _ENDED:
            del self._tools[update.tool_call_id]
            await call.finish(tool.output, is_error=status == "failed")
        elif update.content and isinstance(tool.output, str):
            await call.progress(tool.output[-_PROGRESS_CHARS:])

    async def _report(self, id: str, tool: _Tool) -> Call:
        if tool.call and tool.call.arguments != tool.arguments:
            # A person must approve the arguments that will run.
            await tool.call.finish(CHANGED, is_error=True)
            tool.call = None
        if not tool.call:
            name = tool.fields.get("name") or tool.fields.get("title") or "tool"
            tool.call = await self._turn.report_call(ToolCall(name, tool.arguments, id))
            self.calls.append(tool.call.id)
        return tool.call

    async def _ask(self, call: Call, request: _Permission) -> None:
        try:
            request.chosen.set_result(await self._choose(call, request.options))
        except Exception as error:
            self.hear(error)

    async def _choose(self, call: Call, options: Options) -> str | None:
        """An approval is for one call, so it never picks an option that allows more."""
        allow, reject = (
            [o.option_id for o in options if o.kind == kind] for kind in ("allow_once", "reject_once")
        )
        if len(allow) == 1:
            return allow[0] if await call.ask_approval() else next(iter(reject), None)
        if not (ids := {option.name: option.option_id for option in options}):
            return None
        return ids[await self._turn.ask(f"Run {call.name}?", choices=ids, data={"call_id": call.id})]


def _decoded(data: str) -> bytes:
    try:
        return base64.b64decode(data)
    except ValueError:
        raise TurnFailed("The agent's program sent a file that is not in base64. Send again.") from None


def _plain(model: BaseModel) -> Json:
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)
