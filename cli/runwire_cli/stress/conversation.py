"""One conversation, from its first message to its audit and its deletion."""

import asyncio
import random
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

import runwire
from runwire_cli.stress import judge as j
from runwire_cli.stress.figures import bucket
from runwire_cli.stress.marks import now_us
from runwire_cli.stress.plan import Plan
from runwire_cli.stress.stage import Stage
from runwire_protocol.commands import Mode

POLL_S = 0.1
CLOCK_SLACK_S = 0.5
MODES: tuple[Mode, ...] = ("supersede", "interrupt", "queue", "steer", "reject")


class Conversation:
    def __init__(self, stage: Stage, client: runwire.Client, space: str, user: int, number: int) -> None:
        client, id = client.space(space), f"chat-{user}-{number}"
        self.stage, self.judge, self.client, self.space = stage, stage.judge, client, space
        self.workspace = client.workspace(f"user-{user}")
        self.run, self.evidence = client.run(id), j.Evidence(id)
        self.chance = random.Random(f"{stage.options.seed} {id}")
        self.last_sent = ""

    async def hold(self, *, big: bool) -> None:
        stage, run, viewers = self.stage, self.run, self.stage.processes["viewer"]
        stage.conversations[run.id] = self.evidence
        address = f"{self.space} {run.id}"
        agent = "resumable" if big or self.chance.random() < 0.5 else "plain"
        with stage.expecting(j.BOUNDED, f"{run.id} to be created"):
            await self.client.create_run(run.id, agents=[f"{stage.name}-{agent}"], mentions=True)
            await self.workspace.open_tab("front", run=run)
        first = stage.server_of(self.space)
        first_term = first and (first.life, first.terms)
        async with _Watching(stage, address) as watching:
            await (self.grow_tree() if big else self.chat())
            await self.settle()
            await self.send(Plan(0), "reject")  # which promotes whatever is held
            await self.settle()
            await self.audit_tree()
            with stage.expecting(j.CONVERGES, f"the views of {run.id} to equal a snapshot"):
                witnesses = await watching.end()
        with stage.expecting(j.LOOKS_WORKING, f"the status feed to show {run.id} as idle"):
            await asyncio.gather(*(viewer.ask("look_idle", address) for viewer in viewers))
        with stage.expecting(j.BOUNDED, f"{run.id} to be read and deleted"):
            transcript = await run.history(limit=1000)
            stage.credit(self.space, "conversations audited")
            # An answer comes behind all that the broker has logged. Like a kill, the end of a term can
            # come between a commit and its log lines.
            last = stage.server_of(self.space)
            last_term = last and (await last.ask("report"), last.terms)
            self.judge.transcript(self.evidence, transcript)
            self.judge.entries(
                self.evidence, witnesses, last_term[0] if last_term and last_term == first_term else None
            )
            await run.delete()
            await self.workspace.save_layout({})
        del stage.conversations[run.id]
        stage.counts["conversations audited"] += 1

    async def chat(self) -> None:
        chance = self.chance
        await self.send(self.plan(), "reject")
        for _ in range(chance.randint(2, 7)):
            await asyncio.sleep(chance.uniform(0, 0.6))
            (act,) = chance.choices([self.send_again, self.stop, self.switch_tab, self.note], [6, 2, 2, 1])
            await act()
        await self.switch_tab()

    async def grow_tree(self) -> None:
        """One tree in five is cut down while it grows, though never the first."""
        stage, chance, children = self.stage, self.chance, self.stage.options.children
        cut = chance.random() < 0.2 and stage.counts["big trees started"]
        stage.counts["big trees started"] += 1
        sent = await self.send(Plan(chance.getrandbits(30), children=children, stubborn=True), "reject")
        await self.switch_tab()
        if cut:
            await asyncio.sleep(chance.uniform(0, 0.3 + children / 500))
            await (self.stop() if chance.random() < 0.5 else self.send(self.plan(), "supersede"))
        with (
            stage.expecting(j.NOT_STRANDED, f"the tree of {self.run.id} to end"),
            suppress(runwire.TurnEnded),
        ):
            await sent.result()
            stage.counts["big trees finished"] += 1

    def plan(self) -> Plan:
        chance = self.chance
        tools, children = chance.choice([0, 1, 4]), min(chance.choice([0, 0, 3]), self.stage.options.children)
        return Plan(chance.getrandbits(30), chance.randint(1, 4), tools, children, chance.random() < 0.5)

    async def send(self, plan: Plan, mode: Mode, **options: Any) -> runwire.Sent:
        stage, asked_us, asked_at = self.stage, now_us(), time.time()
        with stage.expecting(j.BOUNDED, f"a send to {self.run.id} to be acknowledged"):
            sent = await self.run.send(str(plan), mode=mode, **options)
            acknowledged_us, acknowledged_at = now_us(), time.time()
            stage.credit(self.space, "sends acknowledged")
            state = await self.run.state()
        stage.latencies_ms["send_to_ack"][bucket((acknowledged_us - asked_us) / 1000)] += 1
        self.last_sent, self.evidence.acknowledged[sent.id] = sent.id, str(plan)
        if sent.generation is not None:
            self.evidence.fences.append((sent.generation, acknowledged_us))
        self.judge.sent(sent.id, sent.generation, state)
        for turn in state.turns:
            if turn.generation == sent.generation and not stage.options.url:  # another's clock may differ
                span = asked_at - CLOCK_SLACK_S, acknowledged_at + CLOCK_SLACK_S
                self.judge.age(state.id, turn.started_at, *span)
        return sent

    async def send_again(self) -> None:
        mode = self.chance.choice(MODES)
        self.stage.counts[f"re-sends: {mode}"] += 1
        try:
            await self.send(self.plan(), mode)
        except runwire.RunwireError as error:
            if (mode, error.code) != ("reject", "run_busy"):
                raise

    async def stop(self) -> None:
        with self.stage.expecting(j.BOUNDED, f"a stop of {self.run.id} to be acknowledged"):
            before = await self.run.state()
            await self.run.stop()
        self.evidence.fences.append((before.generation + 1, now_us()))
        self.stage.counts["stops"] += 1

    async def note(self) -> None:
        with self.stage.expecting(j.BOUNDED, f"context for {self.run.id} to be acknowledged"):
            self.evidence.acknowledged[await self.run.add_context("A note.")] = "A note."

    async def switch_tab(self) -> None:
        """Go to another tab, save a layout that has lost this one's run, and come back."""
        with self.stage.expecting(j.FINDS_ITS_RUN, f"the tab of {self.run.id} to resolve"):
            await self.workspace.save_layout({"other": None, "front": None})
            found = await self.workspace.tab("front").resolve()
        self.judge.tab(self.run.id, self.last_sent, found)
        self.stage.counts["tab switches with a lost binding"] += 1

    async def settle(self) -> None:
        """Wait until nothing is left that could go on without another send."""
        with self.stage.expecting(j.NOT_STRANDED, f"{self.run.id} to finish its work"):
            while True:
                self.judge.state(state := await self.run.state())
                queued = not state.held and any(entry.kind == "user" for entry in state.pending)
                if state.activity == "idle" and not (state.live_below or queued):
                    return
                await asyncio.sleep(POLL_S)

    async def audit_tree(self) -> None:
        with self.stage.expecting(j.NOT_STRANDED, f"`why` to list nothing for {self.run.id}"):
            while await self.run.why():
                await asyncio.sleep(POLL_S)
        async for state in self.tree():
            self.judge.finished(self.evidence, state)
            self.stage.counts["sub-agents audited"] += len(state.children)

    async def tree(self) -> AsyncIterator[runwire.RunState]:
        unread = [self.run.id]
        while unread:
            batch, unread = unread[:32], unread[32:]
            with self.stage.expecting(j.BOUNDED, f"the sub-agents of {self.run.id} to be read"):
                states = await asyncio.gather(*(self.client.run(id).state() for id in batch))
            for state in states:
                unread += [child.run_id for child in state.children]
                yield state


class _Watching:
    """Every viewer watches the run. One that is killed starts again in its next life."""

    def __init__(self, stage: Stage, run: str) -> None:
        self._viewers, self._run = stage.processes["viewer"], run

    async def __aenter__(self) -> "_Watching":
        self._watches = [asyncio.create_task(viewer.ask("watch", self._run)) for viewer in self._viewers]
        return self

    async def end(self) -> list[str]:
        """Have each viewer audit its view. Returns the lives that did."""
        for viewer in self._viewers:
            viewer.tell("end", self._run)
        return await asyncio.gather(*self._watches)

    async def __aexit__(self, *_: object) -> None:
        for viewer, watch in zip(self._viewers, self._watches, strict=True):
            viewer.forget(self._run)
            watch.cancel()
