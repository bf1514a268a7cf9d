"""What the adapters share for frameworks that run in the worker's process, with tools of their own."""

import inspect
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from runwire.agents.turn import Call, Turn
from runwire_protocol.parts import ToolCall

PerTurn = Callable[[Turn], Mapping[str, Any] | Awaitable[Mapping[str, Any]]]


async def arguments_for(turn: Turn, per_turn: PerTurn | None) -> dict[str, Any]:
    arguments = per_turn(turn) if per_turn else {}
    return dict(await arguments if inspect.isawaitable(arguments) else arguments)


class ReportedCalls:
    """The calls that have no result from the framework yet, by the framework's ids."""

    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self.out: dict[str, Call] = {}

    async def report(self, call: ToolCall) -> None:
        """A call that is announced again, as it is once approved, is shown once."""
        if (id := str(call.provider_id)) not in self.out:
            self.out[id] = await self._turn.report_call(call)

    async def approve(self, id: str) -> bool:
        return await self.out[id].ask_approval()

    async def finish(self, id: str, output: Any, *, is_error: bool) -> None:
        if call := self.out.pop(id, None):
            await call.finish(output, is_error=is_error)


@contextmanager
def explaining() -> Iterator[None]:
    yield
