"""A stress conversation with a *team*: a foreground and a background sub-agent, which get reports from below.

The user writes to one of the two by name. Then the team is left to finish, or is superseded, stopped, or cut
by an edit.
"""

import asyncio

from msgspec.structs import replace

import runwire
from runwire_cli.stress.judging.judge import BOUNDED, NOT_STRANDED
from runwire_cli.stress.judging.plan import BACKGROUND_NAME, EDIT_ID, Plan
from runwire_cli.stress.judging.stamps import LASTING_GENERATION, now_us
from runwire_cli.stress.users.conversation import POLL_S, UserConversation


class TeamConversation(UserConversation):
    """A conversation whose agent spawns a team, and in which the sub-agents' reports are audited."""

    async def chat(self) -> None:
        rng = self.rng
        first = await self.send(replace(self.random_plan(), children=1, background=2), "reject")
        await self.mention_sub_agent()
        await asyncio.sleep(rng.uniform(0, 1))
        fate = rng.choice(["left to finish", "left to finish", "superseded", "stopped", "edited"])
        if fate == "superseded":
            await self.send(replace(self.random_plan(), children=0), "supersede")
        elif fate == "stopped":
            await self.stop()
        elif fate == "edited":
            self.evidence.acknowledged.clear()
            await self.send(
                replace(self.random_plan(), children=0), "supersede", id=EDIT_ID, replaces=first.id
            )
        halted_us = now_us() if fate in ("stopped", "edited") else None
        await self.compare_with_feed()
        tree = {state.id: state async for state in self.states_of_tree()}
        if fate == "edited":
            self.judge.check_edited_run(tree[self.run.id])
        self.audit_reports(tree, halted_us, await self.completed(first))
        await self.release_queues()
        self.stress.counts[f"teams {fate}"] += 1

    async def mention_sub_agent(self) -> None:
        """Wait for the team, send to one of its sub-agents by `@name`, and check that the message arrives."""
        with self.stress.expecting(NOT_STRANDED, f"{self.run.id} to spawn its team"):
            state = await self.read_state()
            while len(state.children) < 2 and state.activity != "idle":
                await asyncio.sleep(POLL_S)
                state = await self.read_state()
        if not state.children:  # the lead lost its worker
            return
        child = self.rng.choice(state.children)
        text = f"@{child.name} {Plan(self.rng.getrandbits(30), generation=LASTING_GENERATION)}"
        with self.stress.expecting(BOUNDED, f"a send to {child.run_id} to be acknowledged"):
            sent = await self.run.send(text)
            states = await self.read_state(), await self.read_state(sent.run_id)
        self.judge.check_mention(child.run_id, sent.id, *states)
        self.evidence.acknowledged[sent.id] = text
        self.stress.counts["messages to a working sub-agent"] += sent.generation is None

    async def compare_with_feed(self) -> None:
        """Keep comparing the run with its row in the status feed, until nothing works in or below it."""
        with self.stress.expecting(NOT_STRANDED, f"the team of {self.run.id} to finish its work"):
            while True:
                state = await self.read_state()
                async with self.client.watch_runs() as feed:
                    row = next((row for row in feed.state.runs if row.id == state.id), None)
                if (await self.read_state()).position == state.position:
                    self.judge.check_feed_row(row, state)
                    self.stress.counts["rows compared with work below"] += state.live_below > 0
                if state.activity == "idle" and not state.live_below:
                    return
                await asyncio.sleep(POLL_S)

    async def completed(self, sent: runwire.Sent) -> bool:
        """Whether the exchange that answered `sent` completed, and was not cut short."""
        with self.stress.expecting(BOUNDED, f"the result of {self.run.id} to be read"):
            try:
                await sent.result()
            except runwire.TurnEnded:
                return False
        return True

    def audit_reports(
        self, tree: dict[str, runwire.RunState], halted_us: int | None, completed: bool
    ) -> None:
        """Check that every sub-agent in the tree reported to its parent, and wrote nothing after `halted_us`.

        A report may be missing if the team was halted. It may also be missing from the foreground branch if
        the root's turn has not `completed`, since that turn's end stops the branch.
        """
        foreground = tuple(each.run_id for each in tree[self.run.id].children if each.name != BACKGROUND_NAME)
        for parent in tree.values():
            self.judge.check_idle(parent)
            self.stress.counts["reports audited"] += sum(each.role == "context" for each in parent.messages)
            for child in parent.children:
                excused = bool(halted_us) or (not completed and child.run_id.startswith(foreground))
                self.judge.check_reports(parent, child.name, tree[child.run_id], excused=excused)
                if halted_us:
                    self.judge.check_halted_child(tree[child.run_id], halted_us)

    async def release_queues(self) -> None:
        """Send to each sub-agent whose queue is held, until none is, so that no pending entry is left.

        A sub-agent that failed or was stopped holds its queue until the next send, as any run does.
        """
        while True:
            held = [
                state.id async for state in self.states_of_tree() if state.held and state.id != self.run.id
            ]
            if not held:
                return
            with self.stress.expecting(BOUNDED, f"a send to {held[0]} to be acknowledged"):
                await self.client.run(held[0]).send(str(Plan(0, generation=LASTING_GENERATION)))
            await self.wait_until_settled()
