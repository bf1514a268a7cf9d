"""An agent that a worker offers, and how its function is run for one turn."""

import asyncio
import inspect
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing, nullcontext
from dataclasses import dataclass
from typing import Any, cast

from runwire.agents.job import Job
from runwire.agents.offered_tool import OfferedTool
from runwire.agents.resources import ResourceOpener, Resources
from runwire.agents.spans import WorkSpan, job_span
from runwire.agents.turn import Turn
from runwire.agents.turn_tools import TurnTools
from runwire_protocol import operations as ops
from runwire_protocol import worker_commands as w
from runwire_protocol.errors import RunwireError, TurnEnded, TurnFailed
from runwire_protocol.logs import log

_LIMIT_CODES = ("too_large", "limit_reached")
"""The codes of the errors whose text is safe to show a user, as it only says which limit was exceeded."""


@dataclass(frozen=True)
class OfferedAgent:
    """An agent's function, with the options that were given to `worker.agent`."""

    function: Callable[[Turn], Any]
    offer: w.AgentOffer
    traits: w.Traits
    tools: tuple[str, ...] | None
    """The names of the tools that the agent may call. None means all of its own worker's tools."""
    open_resource: ResourceOpener | None
    takes_senders_tools: bool

    async def run_turn(
        self, job: Job, listed: Mapping[str, OfferedTool | None], resources: Resources
    ) -> None:
        """Run the agent's function for a claimed turn, and tell the broker whether it completed or failed.

        A view is shown the text of a `TurnFailed` or of a limit's error. Any other exception is only logged.
        """
        tools = TurnTools(job, listed, takes_senders=self.takes_senders_tools)
        with job_span(job) as span:
            await job.operations.execute(await self._run_to_finish(job, span, tools, resources))

    async def _run_to_finish(
        self, job: Job, span: WorkSpan, tools: TurnTools, resources: Resources
    ) -> ops.FinishTurn:
        try:
            lending = resources.lend(job, self.open_resource) if self.open_resource else nullcontext()
            async with lending as resource:
                if self.open_resource:  # any other turn is running from its claim on
                    await job.start_turn()
                await self._answer(job, Turn(job, span, tools, resource))
        except (Exception, asyncio.CancelledError, SystemExit) as error:
            if isinstance(error, asyncio.CancelledError | TurnEnded) and await job.was_given_up():
                raise
            span.settle("failed", type(error).__qualname__)
            passed_a_limit = isinstance(error, RunwireError) and error.code in _LIMIT_CODES
            if isinstance(error, TurnFailed) or passed_a_limit:
                return ops.FinishTurn("agent_failed", str(error)[: ops.ERROR_CHARS])
            log.exception("agent_failed", run=job.offer.run, agent=job.offer.name, turn=job.offer.job)
            return ops.FinishTurn("agent_error")
        span.settle("completed")
        return ops.FinishTurn()

    async def _answer(self, job: Job, turn: Turn) -> None:
        """Call the agent's function, and write what it yields or returns to the turn."""
        answer = self.function(turn)
        if not inspect.isasyncgen(answer):
            returned = await answer
            if isinstance(returned, str):
                await turn.write(returned)
            return
        operations = job.operations  # written to directly, which saves a coroutine for each delta
        async with aclosing(cast(AsyncGenerator[Any, None], answer)) as items:
            async for item in items:
                if not isinstance(item, str):
                    await turn.add_part(item)
                elif operations.write(item, "text"):
                    await operations.yield_to_loop()
