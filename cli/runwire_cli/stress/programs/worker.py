"""The stress program for a worker.

Its agents write stamps, call tools, spawn trees of sub-agents and report usage. Some ignore their
cancellation.
"""

import asyncio
import random
import secrets

from msgspec.structs import replace

import runwire
from runwire_cli.stress.control.messages import ToolRan, UsageAcknowledged, UsageTried
from runwire_cli.stress.control.program_context import ProgramContext
from runwire_cli.stress.judging.judge import APPROVED, NOT_STRANDED, STORED, UNKNOWN_TOOL
from runwire_cli.stress.judging.ledger import TurnAddress, UsageReport
from runwire_cli.stress.judging.plan import BACKGROUND_NAME, Plan, branches, plan_in
from runwire_cli.stress.judging.stamps import LASTING_GENERATION, PARAGRAPH_DELTAS, Stamp, now_us
from runwire_cli.stress.programs import greedy_agents

POLL_S = 0.1


class TurnAttempt:
    """One attempt at one turn, which does what the `Plan` in the turn's message says."""

    def __init__(self, context: ProgramContext, turn: runwire.Turn) -> None:
        self.context = context
        self.turn = turn
        self.plan = plan_in(turn.text) or Plan(0, generation=LASTING_GENERATION if "~" in turn.run_id else 0)
        self.generation = self.plan.generation or turn.generation
        self.rng = random.Random(self.plan.seed)
        self.attempt = f"{self.plan.seed}_{secrets.token_hex(4)}"

    async def run(self) -> None:
        """Follow the plan, and report usage however that ends: after a stop, a re-send or a delete too."""
        try:
            await self.follow_plan()
        finally:
            await self.report_usage()

    async def follow_plan(self) -> None:
        """Spawn the background sub-agent, call the tools, wait for the foreground sub-agents, and answer."""
        if self.plan.background:
            plan = replace(
                self.plan_below(-1, 0), generation=LASTING_GENERATION, paragraphs=self.rng.randint(1, 8)
            )
            await self.turn.spawn(
                self.turn.agent, str(plan), name=BACKGROUND_NAME, background=True, key=BACKGROUND_NAME
            )
        if self.plan.tools:
            await self.write_paragraph(0)
            await self.report_usage()
            await self.call_tools()
            await self.turn.take_steering()
        shares = enumerate(branches(self.plan.children))
        endings = await asyncio.gather(*(self.delegate(*share) for share in shares), return_exceptions=True)
        for ending in endings:
            if ending and not isinstance(ending, runwire.TurnEnded):
                raise ending
        for paragraph in range(self.plan.paragraphs):
            await self.write_paragraph(paragraph + 1)
        if any(endings):
            raise runwire.TurnFailed("A sub-agent did not finish.")

    async def write_paragraph(self, paragraph: int) -> None:
        """Write one paragraph of stamps. Paragraph 0 is the narration before a tool round; the answer starts
        at 1.
        """
        for number in range(paragraph * PARAGRAPH_DELTAS, (paragraph + 1) * PARAGRAPH_DELTAS):
            try:
                await self.turn.write(str(Stamp(self.generation, self.attempt, number, now_us())))
                await asyncio.sleep(self.rng.uniform(0, 0.03))
            except (asyncio.CancelledError, runwire.TurnEnded) as ending:
                if not self.plan.stubborn:
                    raise
                self.context.counts["cancellations ignored"] += isinstance(ending, asyncio.CancelledError)

    async def report_usage(self) -> None:
        """Report some tokens, and tell the runner before and after. The broker may never refuse them."""
        turn = self.turn
        usage = runwire.Usage(random.randint(1, 9999), random.randint(1, 999))
        report = UsageReport(TurnAddress(turn.run_info.space, turn.run_id, turn.id), usage)
        self.context.send(UsageTried(report))
        try:
            await turn.add_usage(input_tokens=usage.input_tokens, output_tokens=usage.output_tokens)
        except runwire.RunwireError as error:
            self.context.judge.require(False, STORED, report, "was refused:", error.code, error)
        except asyncio.CancelledError:
            self.context.counts["usage reports cancelled on their way"] += 1
            raise
        else:
            self.context.send(UsageAcknowledged(report))

    async def call_tools(self) -> None:
        """Call a round of tools, some unknown and some a screen's, and check that each gets its result."""
        rng = random.Random(self.plan.seed)  # every attempt at the turn must choose the same tools
        name = self.context.setup.name
        is_watched = "~" not in self.turn.run_id
        tools = [f"{name}-tool", UNKNOWN_TOOL, f"{name}-on-screen"]
        names = rng.choices(tools, [3, 1, is_watched], k=self.plan.tools)
        self.context.counts["unknown tools called"] += names.count(UNKNOWN_TOOL)
        calls = [
            runwire.ToolCall(name, {"generation": self.generation, "seconds": self.rng.uniform(0, 0.3)})
            for name in names
        ]
        got = [result.name for result in await self.turn.call_tools(calls, key="round")]
        self.context.judge.require(
            got == names, NOT_STRANDED, self.turn.run_id, "called", names, "and got", got
        )

    def plan_below(self, number: int, below: int) -> Plan:
        """Make the plan for this turn's sub-agent `number`, which is to have `below` sub-agents under it.

        In a team, each sub-agent narrates and calls a tool before it answers.
        """
        return Plan(
            seed=self.plan.seed * 33 + number + 1,
            paragraphs=1,
            tools=min(self.plan.background, 1),
            children=below,
            stubborn=self.plan.stubborn,
            generation=self.generation,
            background=max(self.plan.background - 1, 0),
        )

    async def delegate(self, number: int, below: int) -> None:
        """Spawn a foreground sub-agent, and check that its result is the answer to its task."""
        plan = self.plan_below(number, below)
        sub_agent = await self.turn.spawn(self.turn.agent, str(plan), key=str(number))
        self.context.judge.check_task_result(sub_agent.run_id, plan, await sub_agent.result())


async def main(context: ProgramContext) -> None:
    worker = runwire.Worker()
    name = context.setup.name
    loop = asyncio.get_running_loop()
    attempts: set[TurnAttempt] = set()

    @worker.tool(name=f"{name}-tool")
    async def tool(generation: int, seconds: float, call: runwire.Call) -> str:
        context.send(ToolRan(call.run_id, call.id))
        try:
            await asyncio.sleep(seconds)
        except asyncio.CancelledError:
            context.counts["cancellations ignored"] += 1
        return str(Stamp(generation, "tool", 0, now_us()))

    worker.client_tool(f"{name}-on-screen", parameters={"type": "object"}, timeout_s=1)

    @worker.agent(name=f"{name}-plain")
    @worker.agent(name=f"{name}-resumable", resumable=True)
    async def agent(turn: runwire.Turn) -> None:
        attempt = TurnAttempt(context, turn)
        attempts.add(attempt)
        try:
            await attempt.run()
        finally:
            attempts.remove(attempt)

    @worker.tool(name=f"{name}-approved", approval=True)
    def approved(call: runwire.Call) -> str:
        loop.call_soon_threadsafe(context.send, ToolRan(call.run_id, call.id))
        return APPROVED

    @worker.agent(name=f"{name}-quiet")
    async def quiet(turn: runwire.Turn) -> None:
        await turn.write("One moment.")
        (result,) = await turn.call_tools([runwire.ToolCall(f"{name}-approved", {})])
        await turn.write(result.output)

    async def wait_until_idle(_: str) -> None:
        while attempts:
            await asyncio.sleep(POLL_S)

    greedy_agents.offer(worker, name)
    url = context.setup.url
    await asyncio.gather(worker.serve(url), context.serve_orders(url, wait_until_idle=wait_until_idle))


if __name__ == "__main__":
    asyncio.run(main(ProgramContext()))
