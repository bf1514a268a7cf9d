"""The tools that one turn may call: its worker's, other workers', and those that came with its send."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping

from runwire.agents.job import Job
from runwire.agents.offered_tool import OfferedTool, ScreenTool
from runwire.transport.connection import TICK_S
from runwire_protocol.content.parts import ToolCall
from runwire_protocol.content.values import decode_value
from runwire_protocol.state import ToolSpec
from runwire_protocol.worker_commands import ListOffers


class TurnTools:
    """`listed` has the agent's tools by name, with None for one that is on another worker."""

    def __init__(self, job: Job, listed: Mapping[str, OfferedTool | None], *, takes_senders: bool) -> None:
        assignment = job.assignment
        self._job = job
        self._listed = {} if assignment.silent else listed
        sent = assignment.tools if takes_senders and not assignment.silent else ()
        self._senders = {spec.name: spec for spec in sent if spec.name not in listed}

    async def specs(self) -> list[ToolSpec]:
        """Return them all. The sender's come first, so that in a dict by name a worker's tool wins."""
        specs = {name: tool.spec if tool else None for name, tool in self._listed.items()}
        while None in specs.values():
            offers = await self._job.request(ListOffers())
            offered = {spec.name: spec for spec in offers.tools}
            specs = {name: spec or offered.get(name) for name, spec in specs.items()}
            if not offers.partial:
                break
            if None in specs.values():  # the broker has just started, and may yet hear of the tool
                await asyncio.sleep(TICK_S)
        return [*self._senders.values(), *filter(None, specs.values())]

    def on_screen(self, calls: Iterable[ToolCall]) -> Iterator[tuple[int, float | None]]:
        """Yield the index and the timeout of each of some encoded calls that can go straight to a screen.

        Any other call of a screen's tool goes to a worker that has its schema, to be refused or handed on.
        """
        for index, call in enumerate(calls):
            tool = self._listed.get(call.name)
            if call.name in self._senders:
                yield index, None
            elif isinstance(tool, ScreenTool) and not tool.schema.problems(decode_value(call.arguments)):
                yield index, tool.traits.timeout_s
