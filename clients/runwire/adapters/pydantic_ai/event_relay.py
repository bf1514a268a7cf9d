"""Shows the events of a pydantic-ai agent in a turn, and puts its requests for approval to a person."""

import asyncio
from collections.abc import AsyncIterable
from typing import Any

import pydantic_ai as ai
from pydantic_ai import messages as m

from runwire.adapters.frameworks import to_plain_json
from runwire.adapters.pydantic_ai.messages import to_provider_data
from runwire.adapters.reported_calls import ReportedCalls
from runwire.agents.turn import Turn
from runwire_protocol.content.parts import File, Reasoning, Text, ToolCall
from runwire_protocol.errors import TurnFailed


class PydanticAiRelay:
    """Writes the text, reasoning, files and tool calls of one `agent.run` to a turn."""

    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._calls = ReportedCalls(turn)
        self.model_name: str | None = None
        self.mid_answer = False
        """Whether a stream of events has begun and has not ended."""

    async def show(self, context: ai.RunContext[Any], events: AsyncIterable[m.AgentStreamEvent]) -> None:
        """Write a stream of events to the turn. pydantic-ai calls this as its `event_stream_handler`."""
        self.model_name = context.model.model_name
        async for event in events:
            self.mid_answer = True
            await self._show_event(event)
        self.mid_answer = False

    async def _show_event(self, event: m.AgentStreamEvent) -> None:
        turn = self._turn
        match event:
            case (
                m.PartDeltaEvent(delta=m.TextPartDelta(content_delta=text))
                | m.PartStartEvent(part=m.TextPart(content=text))
            ) if text:
                await turn.write(text)
            case (
                m.PartDeltaEvent(delta=m.ThinkingPartDelta(content_delta=text))
                | m.PartStartEvent(part=m.ThinkingPart(content=text))
            ) if text:
                await turn.write(text, kind="reasoning")
            case m.PartEndEvent(part=m.TextPart() | m.ThinkingPart() as part):
                if data := to_provider_data(part):
                    part_type = Text if isinstance(part, m.TextPart) else Reasoning
                    await turn.add_part(part_type("", provider_data=data))
            case m.PartStartEvent(part=m.FilePart(content=file) as part):
                await turn.add_part(File(file.media_type, file.data, provider_data=to_provider_data(part)))
            case m.FunctionToolCallEvent(part=call) | m.PartEndEvent(part=m.NativeToolCallPart() as call):
                await self._report(call)
            case (
                m.FunctionToolResultEvent(part=result)
                | m.PartStartEvent(part=m.NativeToolReturnPart() as result)
            ):
                failed = getattr(result, "outcome", None) != "success"  # a request to retry has no outcome
                await self._calls.finish(result.tool_call_id, to_plain_json(result.content), is_error=failed)

    async def _report(self, part: m.BaseToolCallPart) -> None:
        data = to_provider_data(part)
        await self._calls.report(
            ToolCall(part.tool_name, part.args or {}, part.tool_call_id, provider_data=data)
        )

    async def ask_approvals(
        self, _: ai.RunContext[Any], requests: ai.DeferredToolRequests
    ) -> ai.DeferredToolResults:
        """Ask a person about each call that needs approval. Any other deferred call fails the turn."""
        if requests.calls:
            raise TurnFailed(
                f"The tool {requests.calls[0].tool_name} is deferred, and nothing here runs it. "
                "Give the agent a HandleDeferredToolCalls capability that does."
            )
        for part in requests.approvals:
            await self._report(part)
        ids = [part.tool_call_id for part in requests.approvals]
        answers = await asyncio.gather(*map(self._calls.ask_approval, ids))
        return requests.build_results(approvals=dict(zip(ids, answers, strict=True)))
