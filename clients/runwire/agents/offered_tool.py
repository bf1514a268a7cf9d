"""A tool that a worker offers, and how its function is run for one call."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import Any

from runwire.agents.call import Call
from runwire.agents.capacity.threads import ToolThreads
from runwire.agents.job import Job
from runwire.agents.spans import WorkSpan, job_span
from runwire.agents.tool_parameters.given_schema import SchemaParameters
from runwire.agents.tool_parameters.signature import SignatureParameters
from runwire.agents.tool_results import collected, plain_result
from runwire_protocol import operations as ops
from runwire_protocol import wire
from runwire_protocol import worker_commands as w
from runwire_protocol.content.parts import ToolCall
from runwire_protocol.errors import RunwireError, TurnEnded, TurnFailed
from runwire_protocol.logs import log
from runwire_protocol.state import ToolSpec

NeedsApproval = bool | Callable[[Call], Any]
"""Whether a person must approve a tool's calls: always, never, or as a function, plain or async, decides."""


class OfferedTool:
    """A tool's function, with the options that it was offered with and the `spec` that models see."""

    def __init__(
        self,
        function: Callable[..., Any],
        name: str,
        description: str,
        parameters: SignatureParameters | SchemaParameters,
        approval: NeedsApproval,
        timeout_s: float | None,
    ) -> None:
        self.function = function
        self._parameters = parameters
        self._approval = approval
        self.traits = wire.checked(w.Traits(timeout_s))
        self.spec = wire.checked(ToolSpec(name, description, parameters.schema))
        self.spec_bytes = len(wire.pack(self.spec))
        self.withdrawn = False
        """Whether the tool is gone. New turns do not see it, and a call from an earlier one fails at once."""

    async def run_call(self, job: Job, threads: ToolThreads) -> None:
        """Run the tool's function for a claimed call. What it returns or raises becomes the call's result."""
        with job_span(job) as span:
            await self._run_to_result(job, span, threads)

    async def _run_to_result(self, job: Job, span: WorkSpan, threads: ToolThreads) -> None:
        (part,) = job.assignment.message.parts
        assert isinstance(part, ToolCall)
        call = Call(job, span, job.offer.job, part)
        try:
            await self._run_or_request_approval(job, span, call, threads)
        except (TurnFailed, TurnEnded) as error:
            span.settle("failed", type(error).__qualname__)
            await call.finish(error.message, is_error=True)
        except (Exception, asyncio.CancelledError, SystemExit) as error:
            if await job.was_given_up():
                raise
            span.settle("failed", type(error).__qualname__)
            log.exception("tool_failed", run=call.run_id, tool=call.name, call=call.id)
            shown = (
                error.message
                if isinstance(error, RunwireError)
                else f"The tool raised {type(error).__name__}."
            )
            await call.finish(shown, is_error=True)

    async def _run_or_request_approval(
        self, job: Job, span: WorkSpan, call: Call, threads: ToolThreads
    ) -> None:
        """Run the call, unless it still needs approval. The broker offers it again once it is approved."""
        if self.withdrawn:
            raise TurnFailed("The tool is no longer offered, and was not run.")
        bound = self._parameters.bind(self.function, call)
        if not job.assignment.approved and await self._needs_approval(call):
            rememberable = not callable(self._approval)
            span.note_approval_request(call.name)
            await job.operations.execute(ops.RequestApproval(self.spec.parameters, rememberable))
        else:
            await self._run(job, call, bound, threads)

    async def _run(self, job: Job, call: Call, bound: Callable[[], Any], threads: ToolThreads) -> None:
        job.mark_tool_started()
        await call.finish(await self._call_function(job, bound, threads))

    async def _needs_approval(self, call: Call) -> bool:
        needed = self._approval(call) if callable(self._approval) else self._approval
        return bool(await needed if inspect.isawaitable(needed) else needed)

    async def _call_function(self, job: Job, bound: Callable[[], Any], threads: ToolThreads) -> Any:
        """Call the tool's function: on the event loop if it is async, and otherwise on a thread."""
        if inspect.iscoroutinefunction(self.function) or inspect.isasyncgenfunction(self.function):
            output = bound()
        else:
            output = await threads.run(job.offer, partial(_call_and_convert, bound))
        if inspect.isawaitable(output):
            output = await output
        return await collected(output) if isinstance(output, AsyncIterator) else output


class ScreenTool(OfferedTool):
    """A tool that a screen runs. A worker that gets one of its calls only checks it, and hands it on."""

    def __init__(
        self, name: str, description: str, schema: SchemaParameters, timeout_s: float | None
    ) -> None:
        super().__init__(lambda call: None, name, description, schema, False, timeout_s)
        self.schema = schema

    async def _run(self, job: Job, call: Call, bound: Callable[[], Any], threads: ToolThreads) -> None:
        await job.operations.execute(ops.HandToScreen(call.id))


def _call_and_convert(bound: Callable[[], Any]) -> Any:
    """Call a plain function, and convert its result on the same thread: a generator or a cursor may block."""
    output = bound()
    return (
        output if inspect.isawaitable(output) or isinstance(output, AsyncIterator) else plain_result(output)
    )
