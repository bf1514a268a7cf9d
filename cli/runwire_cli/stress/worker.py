"""A worker process: agents that write marked deltas, call tools, spawn trees, and may refuse to stop."""

import asyncio
import random
import secrets

from msgspec.structs import replace

import runwire
from runwire_cli.stress import greedy_agents
from runwire_cli.stress.child import Child
from runwire_cli.stress.judge import APPROVED, NOT_STRANDED, UNKNOWN_TOOL
from runwire_cli.stress.marks import LASTING, PARAGRAPH, Mark, now_us
from runwire_cli.stress.notes import Ran
from runwire_cli.stress.plan import BACKGROUND, Plan, branches, plan_in


class Agent:
    """One attempt at one turn."""

    def __init__(self, child: Child, turn: runwire.Turn) -> None:
        self.child, self.turn = child, turn
        self.plan = plan_in(turn.text) or Plan(0, generation=LASTING if "~" in turn.run_id else 0)
        self.generation = self.plan.generation or turn.generation
        self.chance = random.Random(self.plan.seed)
        self.work = f"{self.plan.seed}_{secrets.token_hex(4)}"

    async def act(self) -> None:
        if self.plan.background:
            plan = replace(self.plan_below(-1, 0), generation=LASTING, paragraphs=self.chance.randint(1, 8))
            await self.turn.spawn(
                self.turn.agent, str(plan), name=BACKGROUND, background=True, key=BACKGROUND
            )
        if self.plan.tools:
            await self.speak(0)
            await self.call_tools()
            await self.turn.take_steering()
        shares = enumerate(branches(self.plan.children))
        endings = await asyncio.gather(*(self.delegate(*share) for share in shares), return_exceptions=True)
        for ending in endings:
            if ending and not isinstance(ending, runwire.TurnEnded):
                raise ending
        for paragraph in range(self.plan.paragraphs):
            await self.speak(paragraph + 1)
        if any(endings):
            raise runwire.TurnFailed("A sub-agent did not finish.")

    async def speak(self, paragraph: int) -> None:
        """Paragraph 0 is narration, and the answer starts at 1."""
        for number in range(paragraph * PARAGRAPH, (paragraph + 1) * PARAGRAPH):
            try:
                await self.turn.write(str(Mark(self.generation, self.work, number, now_us())))
                await asyncio.sleep(self.chance.uniform(0, 0.03))
            except (asyncio.CancelledError, runwire.TurnEnded) as ending:
                if not self.plan.stubborn:
                    raise
                self.child.counts["cancellations ignored"] += isinstance(ending, asyncio.CancelledError)

    async def call_tools(self) -> None:
        chance = random.Random(self.plan.seed)  # every attempt must choose the same
        names = chance.choices([f"{self.child.setup.name}-tool", UNKNOWN_TOOL], [3, 1], k=self.plan.tools)
        self.child.counts["unknown tools called"] += names.count(UNKNOWN_TOOL)
        calls = [
            runwire.ToolCall(name, {"generation": self.generation, "seconds": self.chance.uniform(0, 0.3)})
            for name in names
        ]
        got = [result.name for result in await self.turn.call_tools(calls, key="round")]
        self.child.judge.require(
            got == names, NOT_STRANDED, self.turn.run_id, "called", names, "and got", got
        )

    def plan_below(self, number: int, below: int) -> Plan:
        """In a team, each sub-agent narrates and calls a tool before it answers."""
        plan = self.plan
        seed, tools, background = plan.seed * 33 + number + 1, min(plan.background, 1), plan.background - 1
        return Plan(seed, 1, tools, below, plan.stubborn, self.generation, max(background, 0))

    async def delegate(self, number: int, below: int) -> None:
        plan = self.plan_below(number, below)
        sub_agent = await self.turn.spawn(self.turn.agent, str(plan), key=str(number))
        self.child.judge.result(sub_agent.run_id, plan, await sub_agent.result())


async def main(child: Child) -> None:
    worker, name = runwire.Worker(), child.setup.name
    loop = asyncio.get_running_loop()

    @worker.tool(name=f"{name}-tool")
    async def tool(generation: int, seconds: float, call: runwire.Call) -> str:
        child.tell(Ran(call.run_id, call.id))
        try:
            await asyncio.sleep(seconds)
        except asyncio.CancelledError:
            child.counts["cancellations ignored"] += 1
        return str(Mark(generation, "tool", 0, now_us()))

    @worker.agent(name=f"{name}-plain")
    @worker.agent(name=f"{name}-resumable", resumable=True)
    async def agent(turn: runwire.Turn) -> None:
        await Agent(child, turn).act()

    @worker.tool(name=f"{name}-approved", approval=True)
    def approved(call: runwire.Call) -> str:
        loop.call_soon_threadsafe(child.tell, Ran(call.run_id, call.id))
        return APPROVED

    @worker.agent(name=f"{name}-quiet")
    async def quiet(turn: runwire.Turn) -> None:
        await turn.write("One moment.")
        (result,) = await turn.call_tools([runwire.ToolCall(f"{name}-approved", {})])
        await turn.write(result.output)

    greedy_agents.offer(worker, name)
    await asyncio.gather(worker.serve(child.setup.url), child.obey(child.setup.url))


if __name__ == "__main__":
    asyncio.run(main(Child()))
