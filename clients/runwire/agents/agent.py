"""Running one turn of an agent's function."""

import asyncio
import inspect
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing, nullcontext
from dataclasses import dataclass
from typing import Any, cast

from runwire.agents.job import Job
from runwire.agents.resources import Opener, Resources
from runwire.agents.turn import Turn
from runwire_protocol import worker_commands as w
from runwire_protocol.errors import RunwireError, TurnEnded, TurnFailed
from runwire_protocol.logs import log

_LIMITS = ("too_large", "limit_reached")


@dataclass(frozen=True)
class Agent:
    function: Callable[[Turn], Any]
    offer: w.AgentOffer
    traits: w.Traits
    tools: tuple[str, ...] | None
    resource: Opener | None

    async def serve(self, job: Job, tools: Mapping[str, w.ToolSpec | None], resources: Resources) -> None:
        finish = w.FinishTurn()
        try:
            async with resources.lend(job, self.resource) if self.resource else nullcontext() as resource:
                await job.start()
                await self._answer(job, Turn(job, tools, resource))
        except (Exception, asyncio.CancelledError, SystemExit) as error:
            if isinstance(error, asyncio.CancelledError | TurnEnded) and await job.is_over():
                raise
            if isinstance(error, TurnFailed) or (isinstance(error, RunwireError) and error.code in _LIMITS):
                finish = w.FinishTurn("agent_failed", str(error)[: w.ERROR_CHARS])
            else:
                log.exception("agent_failed", run=job.offer.run, agent=job.offer.name, turn=job.offer.job)
                finish = w.FinishTurn("agent_error")
        await job.operations.do(finish)

    async def _answer(self, job: Job, turn: Turn) -> None:
        answer, operations = self.function(turn), job.operations
        if not inspect.isasyncgen(answer):
            if isinstance(text := await answer, str):
                await turn.write(text)
            return
        async with aclosing(cast(AsyncGenerator[Any, None], answer)) as items:
            async for item in items:
                if not isinstance(item, str):
                    await turn.add_part(item)
                elif operations.write(item, "text"):
                    await operations.breathe()
