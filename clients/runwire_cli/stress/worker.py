"""A worker process: agents that write marked deltas, call tools, spawn trees, and may refuse to stop."""

import asyncio
import random
import secrets
from itertools import count

import msgspec

import runwire
from runwire_cli.stress.child import Child
from runwire_cli.stress.judge import NOT_STRANDED, UNKNOWN_TOOL
from runwire_cli.stress.marks import PARAGRAPH, Mark, now_us
from runwire_cli.stress.notes import Ran
from runwire_cli.stress.plan import Plan, branches


class Agent:
    """One attempt at one turn."""

    def __init__(self, child: Child, turn: runwire.Turn) -> None:
        self.child, self.turn = child, turn
        self.plan = msgspec.json.decode(turn.text, type=Plan)
        self.generation = self.plan.generation or turn.generation
        self.chance = random.Random(self.plan.seed)
        self.work, self.numbers = secrets.token_hex(4), count()

    async def act(self) -> None:
        if self.plan.tools:
            await self.speak()
            await self.call_tools()
            await self.turn.take_steering()
        shares = enumerate(branches(self.plan.children))
        endings = await asyncio.gather(*(self.delegate(*share) for share in shares), return_exceptions=True)
        for ending in endings:
            if ending and not isinstance(ending, runwire.TurnEnded):
                raise ending
        for _ in range(self.plan.paragraphs):
            await self.speak()
        if any(endings):
            raise runwire.TurnFailed("A sub-agent did not finish.")

    async def speak(self) -> None:
        for _ in range(PARAGRAPH):
            try:
                await self.turn.write(str(Mark(self.generation, self.work, next(self.numbers), now_us())))
                await asyncio.sleep(self.chance.uniform(0, 0.03))
            except (asyncio.CancelledError, runwire.TurnEnded) as ending:
                if not self.plan.stubborn:
                    raise
                self.child.counts["cancellations ignored"] += isinstance(ending, asyncio.CancelledError)

    async def call_tools(self) -> None:
        names = self.chance.choices(
            [f"{self.child.setup.name}-tool", UNKNOWN_TOOL], [3, 1], k=self.plan.tools
        )
        self.child.counts["unknown tools called"] += names.count(UNKNOWN_TOOL)
        calls = [
            runwire.ToolCall(name, {"generation": self.generation, "seconds": self.chance.uniform(0, 0.3)})
            for name in names
        ]
        got = [result.name for result in await self.turn.call_tools(calls, key="round")]
        self.child.judge.require(
            got == names, NOT_STRANDED, self.turn.run_id, "called", names, "and got", got
        )

    async def delegate(self, number: int, below: int) -> None:
        plan = Plan(self.plan.seed * 31 + number, 1, 0, below, self.plan.stubborn, self.generation)
        sub_agent = await self.turn.spawn(self.turn.agent, str(plan), key=str(number))
        await sub_agent.result()


async def main(child: Child) -> None:
    worker, name = runwire.Worker(), child.setup.name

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

    await asyncio.gather(worker.serve(child.setup.url), child.obey(child.setup.url))


if __name__ == "__main__":
    asyncio.run(main(Child()))
