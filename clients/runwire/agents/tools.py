"""Running one call of a tool. Whatever the function does becomes a result."""

import asyncio
import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec

from runwire.agents.capacity.threads import ToolThreads
from runwire.agents.job import Job
from runwire.agents.schemas import Parameters
from runwire.agents.turn import Call
from runwire_protocol import wire
from runwire_protocol import worker_commands as w
from runwire_protocol.content.parts import ToolCall
from runwire_protocol.errors import RunwireError, TurnEnded, TurnFailed
from runwire_protocol.logs import log

Approval = bool | Callable[[Call], Any]


class Tool:
    def __init__(
        self, function: Callable[..., Any], name: str, approval: Approval, timeout_s: float | None
    ) -> None:
        self.function, self._approval = function, approval
        self.traits = wire.checked(w.Traits(timeout_s))
        self._parameters = Parameters(function, name)
        self.spec = wire.checked(w.ToolSpec(name, inspect.getdoc(function) or "", self._parameters.schema))

    async def serve(self, job: Job, threads: ToolThreads) -> None:
        (part,) = job.assignment.message.parts
        assert isinstance(part, ToolCall)
        call = Call(job, job.offer.job, part)
        try:
            await self._answer(job, call, threads)
        except (TurnFailed, TurnEnded) as error:
            await call.finish(error.message, is_error=True)
        except (Exception, asyncio.CancelledError, SystemExit) as error:
            if await job.is_over():
                raise
            log.exception("tool_failed", run=call.run_id, tool=call.name, call=call.id)
            shown = (
                error.message
                if isinstance(error, RunwireError)
                else f"The tool raised {type(error).__name__}."
            )
            await call.finish(shown, is_error=True)

    async def _answer(self, job: Job, call: Call, threads: ToolThreads) -> None:
        try:
            arguments = self._parameters.bind(call)
        except msgspec.ValidationError as error:
            raise TurnFailed(f"The arguments do not fit the tool: {error}.") from None
        if not job.assignment.approved and await self._needs_approval(call):
            await job.operations.do(w.RequestApproval(self.spec.parameters, not callable(self._approval)))
        else:
            job.begin()
            await call.finish(await self._run(job, arguments, threads))

    async def _needs_approval(self, call: Call) -> bool:
        needed = self._approval(call) if callable(self._approval) else self._approval
        return bool(await needed if inspect.isawaitable(needed) else needed)

    async def _run(self, job: Job, arguments: dict[str, Any], threads: ToolThreads) -> Any:
        if inspect.iscoroutinefunction(self.function):
            return await self.function(**arguments)
        output = await threads.run(job.offer, partial(self.function, **arguments))
        return await output if inspect.isawaitable(output) else output
