"""What the adapters share for frameworks that run in the worker's process, with tools of their own."""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from runwire.adapters.upstream import Failures
from runwire.agents.turn import Call, Turn, sendable
from runwire_protocol.content.parts import ToolCall
from runwire_protocol.content.values import decode_value
from runwire_protocol.errors import TurnFailed
from runwire_protocol.logs import log

PerTurn = Callable[[Turn], Mapping[str, Any] | Awaitable[Mapping[str, Any]]]

CHANGED = "The call was not run: the agent changed it."


async def arguments_for(turn: Turn, per_turn: PerTurn | None) -> dict[str, Any]:
    arguments = per_turn(turn) if per_turn else {}
    return dict(await arguments if inspect.isawaitable(arguments) else arguments)


def call_cut_short() -> TurnFailed:
    """A framework would mend or default the arguments and run the call, so the turn must end first."""
    return TurnFailed("The model was cut off within a tool call, which was not run. Ask for less at once.")


class ReportedCalls:
    """The calls that have no result from the framework yet, by the framework's ids."""

    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self.out: dict[str, Call] = {}

    async def report(self, call: ToolCall) -> None:
        """A call that is announced again, as it is once approved, is shown once.

        If it has changed, it is shown anew, because a person must approve the arguments that will run.
        """
        if self._turn.silent:
            raise TurnFailed(f"The agent called {call.name}, and a silent turn can use no tools.")
        id, plain = str(call.provider_id), sendable(call, self._turn._job)
        shown = self.out.get(id)
        if shown and (shown.name, shown.arguments) != (plain.name, decode_value(plain.arguments)):
            await self.finish(id, CHANGED, is_error=True)
        if id not in self.out:
            self.out[id] = await self._turn.report_call(call)

    async def approve(self, id: str) -> bool:
        return await self.out[id].ask_approval()

    async def finish(self, id: str, output: Any, *, is_error: bool) -> None:
        if call := self.out.pop(id, None):
            await call.finish(output, is_error=is_error)


def model_failed(turn: Turn, error: Exception, *, connection: bool, speaking: bool) -> TurnFailed:
    """The error's own words go only to the log: they may hold a key, and only the framework knows which."""
    server = Failures(
        "The model server",
        key_variable="the provider's key variable",
        not_found="Check the model's name and URL.",
    )
    status = getattr(error, "status_code", None)
    if status != 401:  # a 401 tends to quote part of the key
        log.warning("model_failed", run=turn.run_id, agent=turn.agent, exc_info=error)
    if isinstance(status, int):
        return server.refused(status, None)
    if connection:
        return server.cut_off() if speaking else server.down()
    return TurnFailed(
        f"The model failed with {type(error).__name__}. Send again, or look at the worker's log."
    )
