"""Shows in a turn the tool calls that an adapted framework or server runs by itself."""

from collections.abc import Iterable, Mapping
from typing import Any

from runwire.agents.call import Call
from runwire.agents.halting import halt_for_approvals
from runwire.agents.turn import Turn, as_reported
from runwire_protocol.content.parts import File, ToolCall
from runwire_protocol.errors import TurnFailed


class ReportedCalls:
    """Tracks the calls that a turn has reported for a framework, until the framework gives their results.

    Every `id` here is the framework's own id for a call, not the one that the broker makes.
    """

    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self.open: dict[str, Call] = {}
        """The calls that have no result yet, by id."""

    async def report(self, call: ToolCall, *, key: str | None = None) -> None:
        """Show a call in the turn, unless it is shown already.

        Frameworks announce a call a second time once it is approved. If its name or arguments have changed
        by then, the earlier call gets an error result and the new one is shown, because a person must
        approve the arguments that will run. With a `key`, a later attempt finds the call again.
        """
        if self._turn.silent:
            raise TurnFailed(f"The agent called {call.name}, and a silent turn can use no tools.")
        id = str(call.provider_id)
        if shown := self.open.get(id):
            latest = as_reported(call, self._turn)
            if (shown.name, shown.arguments) != (latest.name, latest.arguments):
                await self.finish_as_changed(id)
        if id not in self.open:
            self.open[id] = await self._turn.report_call(call, key=key)

    async def halt_for_approvals(self, asked: Mapping[str, bool]) -> dict[str, str]:
        """Ask about some open calls, for a framework that runs no open call until it has all the answers.

        `asked` says, by id, whether each approval is rememberable. Returns why not, by id, for each call that
        must not run. Those have their results. While this waits, the open calls that have a `key` outlive the
        worker of a resumable turn.
        """
        waiting = [call for id, call in self.open.items() if id not in asked]
        await halt_for_approvals({self.open[id]: asked[id] for id in asked}, waiting)
        denials = {id: call.denial for id, call in self.open.items() if call.denial is not None}
        for id in denials:
            del self.open[id]
        return denials

    async def finish(
        self, id: str, output: Any, *, is_error: bool, files: Iterable[File] = (), provider_data: Any = None
    ) -> None:
        """Give a call its result. An id that names no open call is ignored."""
        if call := self.open.pop(id, None):
            await call.finish(output, is_error=is_error, files=files, provider_data=provider_data)

    async def finish_as_changed(self, id: str) -> None:
        """Give a call an error result which says that the agent changed the call before it ran."""
        await self.finish(id, "The call was not run: the agent changed it.", is_error=True)
