"""A conversation with a team: sub-agents in the foreground and the background, and reports from below them.

The user writes to one of them by name. Then the team is left to finish, or is superseded, stopped, or cut by
an edit.
"""

import asyncio

from msgspec.structs import replace

import runwire
from runwire_cli.stress import judge as j
from runwire_cli.stress.conversation import POLL_S, Conversation
from runwire_cli.stress.marks import LASTING, now_us
from runwire_cli.stress.plan import BACKGROUND, EDIT, Plan


class Team(Conversation):
    async def chat(self) -> None:
        chance = self.chance
        first = await self.send(replace(self.plan(), children=1, background=2), "reject")
        await self.mention()
        await asyncio.sleep(chance.uniform(0, 1))
        fate = chance.choice(["left to finish", "left to finish", "superseded", "stopped", "edited"])
        if fate == "superseded":
            await self.send(replace(self.plan(), children=0), "supersede")
        elif fate == "stopped":
            await self.stop()
        elif fate == "edited":
            self.evidence.acknowledged.clear()
            await self.send(replace(self.plan(), children=0), "supersede", id=EDIT, replaces=first.id)
        halted_us = now_us() if fate in ("stopped", "edited") else None
        await self.compare_with_feed()
        tree = {state.id: state async for state in self.tree()}
        if fate == "edited":
            self.judge.edited(tree[self.run.id])
        self.audit_reports(tree, halted_us, await self.completed(first))
        await self.release_queues()
        self.stage.counts[f"teams {fate}"] += 1

    async def mention(self) -> None:
        with self.stage.expecting(j.NOT_STRANDED, f"{self.run.id} to spawn its team"):
            while len((state := await self.run.state()).children) < 2 and state.activity != "idle":
                await asyncio.sleep(POLL_S)
        if not state.children:  # the lead lost its worker
            return
        child = self.chance.choice(state.children)
        text = f"@{child.name} {Plan(self.chance.getrandbits(30), generation=LASTING)}"
        with self.stage.expecting(j.BOUNDED, f"a send to {child.run_id} to be acknowledged"):
            sent = await self.run.send(text)
            states = await self.run.state(), await self.client.run(sent.run_id).state()
        self.judge.mentioned(child.run_id, sent.id, *states)
        self.evidence.acknowledged[sent.id] = text
        self.stage.counts["messages to a working sub-agent"] += sent.generation is None

    async def compare_with_feed(self) -> None:
        """Do so until the run says that nothing works in it or below it."""
        with self.stage.expecting(j.NOT_STRANDED, f"the team of {self.run.id} to finish its work"):
            while True:
                state = await self.run.state()
                async with self.client.watch_runs() as feed:
                    row = next((row for row in feed.state.runs if row.id == state.id), None)
                if (await self.run.state()).position == state.position:
                    self.judge.row(row, state)
                    self.stage.counts["rows compared with work below"] += state.live_below > 0
                if state.activity == "idle" and not state.live_below:
                    return
                await asyncio.sleep(POLL_S)

    async def completed(self, sent: runwire.Sent) -> bool:
        with self.stage.expecting(j.BOUNDED, f"the result of {self.run.id} to be read"):
            try:
                await sent.result()
            except runwire.TurnEnded:
                return False
        return True

    def audit_reports(
        self, tree: dict[str, runwire.RunState], halted_us: int | None, completed: bool
    ) -> None:
        """A lead that has not `completed` may have halted its foreground child, and all below that."""
        foreground = tuple(each.run_id for each in tree[self.run.id].children if each.name != BACKGROUND)
        for parent in tree.values():
            self.judge.rests(parent)
            self.stage.counts["reports audited"] += sum(each.role == "context" for each in parent.messages)
            for child in parent.children:
                excused = bool(halted_us) or (not completed and child.run_id.startswith(foreground))
                self.judge.reports(parent, child.name, tree[child.run_id], excused=excused)
                if halted_us:
                    self.judge.halted(tree[child.run_id], halted_us)

    async def release_queues(self) -> None:
        """A sub-agent that failed or was stopped holds its queue until the next send, as any run does."""
        while held := [state.id async for state in self.tree() if state.held and state.id != self.run.id]:
            with self.stage.expecting(j.BOUNDED, f"a send to {held[0]} to be acknowledged"):
                await self.client.run(held[0]).send(str(Plan(0, generation=LASTING)))
            await self.settle()
