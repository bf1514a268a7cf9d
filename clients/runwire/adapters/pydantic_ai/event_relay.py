"""Shows the events of a pydantic-ai agent in a turn, and puts its requests for approval to a person."""

from collections.abc import AsyncIterable, Mapping
from dataclasses import replace
from typing import Any

import pydantic_ai as ai
from pydantic_ai import messages as m

from runwire.adapters.frameworks import to_plain_json
from runwire.adapters.pydantic_ai.open_message import StreamingMessage
from runwire.adapters.pydantic_ai.parts import (
    call_details,
    content_of,
    signature_of,
    to_call,
    to_files,
    to_parts,
    to_result,
)
from runwire.adapters.reported_calls import ReportedCalls
from runwire.agents.halting import halt_for_approvals
from runwire.agents.turn import Turn
from runwire_protocol.content.parts import Part, ToolCall, ToolResult
from runwire_protocol.content.values import as_text
from runwire_protocol.errors import TurnFailed


class PydanticAiRelay:
    """Writes the text, reasoning, files and tool calls of one `agent.run` to a turn."""

    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._drafts: dict[int, m.BaseToolCallPart] = {}
        """The calls that the model is writing, by their position in its response."""
        self._has_called = False
        """Whether a call of the latest response has been reported."""
        self._finished: list[Part] = []
        self.calls = ReportedCalls(turn)
        self.message = StreamingMessage(turn)
        self.mid_answer = False
        """Whether the model has begun to answer the latest request."""

    @property
    def written(self) -> list[Part]:
        """All the parts that this has put in the transcript."""
        return [*self._finished, *self.message.parts]

    def expect_response(self) -> None:
        self.mid_answer = self._has_called = False

    async def show(self, _: ai.RunContext[Any], events: AsyncIterable[m.AgentStreamEvent]) -> None:
        """Write a stream of events to the turn. pydantic-ai calls this as its `event_stream_handler`."""
        async for event in events:
            await self._show_event(event)

    async def _show_event(self, event: m.AgentStreamEvent) -> None:
        match event:
            case m.PartStartEvent(index=index, part=part):
                self.mid_answer = True
                await self._start_part(index, part)
            case m.PartDeltaEvent(delta=m.TextPartDelta(content_delta=text)):
                await self.message.write(content_of(m.TextPart(text)))
            case m.PartDeltaEvent(delta=m.ThinkingPartDelta(content_delta=str(text))):
                await self.message.write(content_of(m.ThinkingPart(text)))
            case m.PartDeltaEvent(index=index, delta=m.ToolCallPartDelta(args_delta=str(text))):
                await self._write_arguments(index, text)
            case m.FunctionToolCallEvent(part=call) | m.PartEndEvent(part=m.NativeToolCallPart() as call):
                await self._report(call)
            case m.PartEndEvent(part=part):
                await self.message.write(signature_of(part))
            case m.FunctionToolResultEvent(part=result, content=more):
                await self._finish(result, more)
            case (
                m.ModelResponseRejectedEvent()
                | m.OutputToolResultEvent(part=m.ToolReturnPart(outcome="retried"))
            ):
                self.mid_answer = False
                await self.message.retract()

    async def _start_part(self, index: int, part: m.ModelResponsePart) -> None:
        if isinstance(part, m.BaseToolCallPart):
            self._drafts[index] = part
            await self._write_arguments(index, as_text(to_plain_json(part.args or "")))
        elif isinstance(part, m.NativeToolReturnPart):
            await self._finish(part)
        else:
            await self.message.write(content_of(part))

    async def _write_arguments(self, index: int, text: str) -> None:
        if call := self._drafts.get(index):
            await self._turn.write_arguments(call.tool_call_id, call.tool_name, text)

    async def _report(self, part: m.BaseToolCallPart) -> None:
        call = to_call(part, joins=self._has_called)
        await self.calls.report(call, key=call_details(call)["key"])
        self._finished += [*self.message.close(), call]
        self._has_called |= isinstance(part, m.ToolCallPart)

    async def _finish(self, part: m.BaseToolReturnPart, more: Any = None) -> None:
        output, files = to_result(part, more)
        if part.tool_call_id in self.calls.open:
            await self.calls.finish(
                part.tool_call_id, output, is_error=part.outcome != "success", files=files
            )
            self._finished += [ToolResult(part.tool_name, part.tool_call_id, output), *files]

    async def show_instead(self, parts: list[m.ModelResponsePart]) -> None:
        """Put these parts of a response in place of what was streamed of it.

        What came before a call of one of the provider's own tools is in a finished message, and stays.
        """
        calls = [at for at, part in enumerate(parts) if isinstance(part, m.NativeToolCallPart)]
        await self.message.retract()
        await self.message.write(to_parts(parts[calls[-1] :] if calls else parts))

    async def show_output(self, output: Any, response: m.ModelResponse) -> None:
        """Make the run's output the turn's last message, unless it is just what the last response says."""
        files = to_files([output])
        value = None if files else to_plain_json(output)
        if output is None or (output in response.files if files else as_text(value) == response.text):
            return
        if response.tool_calls and self.message.has_text and not self._turn.silent:
            await self._end_message_with(response.tool_calls[0], value)
        elif response.text and self.message.has_text:
            await self.show_instead([part for part in response.parts if not isinstance(part, m.TextPart)])
        await self.message.write(files or content_of(m.TextPart(as_text(value))))

    async def _end_message_with(self, call: m.ToolCallPart, output: Any) -> None:
        """Show the output tool's call, which parts the text before it from the output.

        Its arguments are the output, since a validator may have taken something out of the model's own.
        """
        await self._report(replace(call, args=output if isinstance(output, dict) else {"response": output}))
        await self._finish(m.ToolReturnPart(call.tool_name, "This is the answer.", call.tool_call_id))

    async def ask_approvals(
        self, context: ai.RunContext[Any], requests: ai.DeferredToolRequests
    ) -> ai.DeferredToolResults:
        """Ask a person about each call that needs approval. Any other deferred call fails the turn."""
        if requests.calls:
            raise TurnFailed(
                f"The tool {requests.calls[0].tool_name} is deferred, and nothing here runs it. "
                "Give the agent a HandleDeferredToolCalls capability that does."
            )
        for part in requests.approvals:
            await self._report(part)
        # A tool that raises `ApprovalRequired` decides call by call, so no answer holds for its later calls.
        always_ask = [name for name, tool in context.tools.items() if tool.kind == "unapproved"]
        asked = {part.tool_call_id: part.tool_name in always_ask for part in requests.approvals}
        return await self._answers(asked)

    async def find_approvals(self, held: Mapping[str, ToolCall]) -> ai.DeferredToolResults:
        """Find the calls that an earlier attempt asked about, here by pydantic-ai's ids, and the answers."""
        for id, call in held.items():
            await self.calls.report(ToolCall(call.name, call.arguments, id), key=call_details(call)["key"])
        return await self._answers(dict.fromkeys(held, False))

    async def _answers(self, asked: Mapping[str, bool]) -> ai.DeferredToolResults:
        calls = {id: self.calls.open[id] for id in asked}
        await halt_for_approvals({calls[id]: rememberable for id, rememberable in asked.items()}, [])
        return ai.DeferredToolResults(
            approvals={
                id: ai.ToolDenied(call.denial) if call.denial else ai.ToolApproved()
                for id, call in calls.items()
            }
        )
