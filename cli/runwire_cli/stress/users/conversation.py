"""One conversation of an ordinary stress user, from its first message to its audit and its deletion."""

import asyncio
import random
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

import runwire
from runwire_cli.stress.judging.judge import (
    BOUNDED,
    CONVERGES,
    FINDS_ITS_RUN,
    LOOKS_WORKING,
    NOT_STRANDED,
    Evidence,
)
from runwire_cli.stress.judging.measurements import bucket
from runwire_cli.stress.judging.plan import Plan
from runwire_cli.stress.judging.stamps import now_us
from runwire_cli.stress.state import BIG_TREES_STARTED, CONVERSATIONS_AUDITED, SENDS_ACKNOWLEDGED, StressState
from runwire_protocol.commands import Mode

POLL_S = 0.1
CLOCK_SLACK_S = 0.5
"""How far a turn's `started_at` may be outside the time from its send to the acknowledgement."""
MODES: tuple[Mode, ...] = ("supersede", "interrupt", "queue", "steer", "reject")


class UserConversation:
    """Acts at random on one run, as a user would, and gathers the evidence by which the run is judged."""

    def __init__(
        self, stress: StressState, client: runwire.Client, space: str, user: int, number: int
    ) -> None:
        run_id = f"chat-{user}-{number}"
        self.stress = stress
        self.judge = stress.judge
        self.space = space
        self.client = client.space(space)
        self.workspace = self.client.workspace(f"user-{user}")
        self.run = self.client.run(run_id)
        self.evidence = Evidence(run_id)
        self.rng = random.Random(f"{stress.options.seed} {run_id}")
        self.last_sent = ""
        """The id of the last message that was sent."""

    async def hold(self, *, big: bool) -> None:
        """Create the run, chat in it or with `big` grow a big tree, and then audit it and delete it."""
        stress = self.stress
        run = self.run
        viewers = stress.processes["viewer"]
        stress.evidence[run.id] = self.evidence
        address = f"{self.space} {run.id}"
        agent = "resumable" if big or self.rng.random() < 0.5 else "plain"
        with stress.expecting(BOUNDED, f"{run.id} to be created"):
            await self.client.create_run(run.id, agents=[f"{stress.name}-{agent}"], mentions=True)
            await self.workspace.open_tab("front", run=run)
        first_server = stress.server_of(self.space)
        first_term = (first_server.life, first_server.terms) if first_server else None
        async with _ViewerWatches(stress, address) as watching:
            await (self.grow_tree() if big else self.chat())
            await self.wait_until_settled()
            await self.send(Plan(0), "reject")  # this send promotes any queue that is held
            await self.wait_until_settled()
            await self.audit_tree()
            with stress.expecting(CONVERGES, f"the views of {run.id} to equal a snapshot"):
                viewer_lives = await watching.end()
        with stress.expecting(LOOKS_WORKING, f"the status feed to show {run.id} as idle"):
            await asyncio.gather(*(viewer.ask("wait_until_idle", address) for viewer in viewers))
        with stress.expecting(BOUNDED, f"{run.id} to be read and deleted"):
            transcript = await run.history(limit=1000)
            stress.count_served(self.space, CONVERSATIONS_AUDITED)
            sole_broker = await self.sole_broker(first_term)
            self.judge.check_transcript(self.evidence, transcript)
            self.judge.check_entry_logs(self.evidence, viewer_lives, sole_broker)
            if self.rng.random() < 0.5:
                await self.begin_answer()
            await run.delete()
            await self.workspace.save_layout({})
        del stress.evidence[run.id]
        stress.counts[CONVERSATIONS_AUDITED] += 1

    async def read_state(self, id: str | None = None) -> runwire.RunState:
        """Read the state of the run, or of the sub-agent `id`, and note its turns."""
        state = await self.client.run(id or self.run.id).state()
        self.stress.note_turns(self.space, state)
        return state

    async def begin_answer(self) -> None:
        """Send a message and wait until its answer streams, so that a delete finds an agent at work."""
        await self.send(replace(self.random_plan(), paragraphs=4, tools=0, children=0), "reject")
        while (state := await self.read_state()).activity != "idle" and state.messages[-1].role == "user":
            await asyncio.sleep(POLL_S)

    async def sole_broker(self, first_term: tuple[str, int] | None) -> str | None:
        """Return the `life` of the broker that has served the run in one unbroken term, or None.

        `first_term` is that process's life and term when the run was created. Only such a broker's log is
        complete: like a kill, the end of a term can come between a commit and its log lines.
        """
        server = self.stress.server_of(self.space)
        if not server:
            return None
        life = await server.ask("report")  # its reply arrives after all that it has logged so far
        return life if (life, server.terms) == first_term else None

    async def chat(self) -> None:
        """Send a message, and then at random send again, stop, switch tabs or add context, a few times."""
        rng = self.rng
        await self.send(self.random_plan(), "reject")
        for _ in range(rng.randint(2, 7)):
            await asyncio.sleep(rng.uniform(0, 0.6))
            (act,) = rng.choices(
                [self.send_again, self.stop, self.switch_tab, self.send_context], [6, 2, 2, 1]
            )
            await act()
        await self.switch_tab()

    async def grow_tree(self) -> None:
        """Have the agent spawn a big tree of sub-agents, and wait for it to end.

        One tree in five is stopped or superseded while it grows, though never the first.
        """
        stress = self.stress
        rng = self.rng
        children = stress.options.children
        cut = rng.random() < 0.2 and stress.counts[BIG_TREES_STARTED]
        stress.counts[BIG_TREES_STARTED] += 1
        sent = await self.send(Plan(rng.getrandbits(30), children=children, stubborn=True), "reject")
        await self.switch_tab()
        if cut:
            await asyncio.sleep(rng.uniform(0, 0.3 + children / 500))
            await (self.stop() if rng.random() < 0.5 else self.send(self.random_plan(), "supersede"))
        with (
            stress.expecting(NOT_STRANDED, f"the tree of {self.run.id} to end"),
            suppress(runwire.TurnEnded),
        ):
            await sent.result()
            stress.counts["big trees finished"] += 1

    def random_plan(self) -> Plan:
        rng = self.rng
        tools = rng.choice([0, 1, 4])
        children = min(rng.choice([0, 0, 3]), self.stress.options.children)
        return Plan(
            seed=rng.getrandbits(30),
            paragraphs=rng.randint(1, 4),
            tools=tools,
            children=children,
            stubborn=rng.random() < 0.5,
        )

    async def send(self, plan: Plan, mode: Mode, **options: Any) -> runwire.Sent:
        """Send a plan as a message, record the acknowledgement, and check the state that follows."""
        stress = self.stress
        asked_us, asked_at = now_us(), time.time()
        with stress.expecting(BOUNDED, f"a send to {self.run.id} to be acknowledged"):
            sent = await self.run.send(str(plan), mode=mode, **options)
            acknowledged_us, acknowledged_at = now_us(), time.time()
            stress.count_served(self.space, SENDS_ACKNOWLEDGED)
            state = await self.read_state()
        stress.latencies_ms["send_to_ack"][bucket((acknowledged_us - asked_us) / 1000)] += 1
        self.last_sent = sent.id
        self.evidence.acknowledged[sent.id] = str(plan)
        if sent.generation is not None:
            self.evidence.cutoffs.append((sent.generation, acknowledged_us))
        self.judge.check_send(sent.id, sent.generation, state)
        for turn in state.turns:
            if turn.generation == sent.generation and not stress.options.url:  # a remote clock may differ
                span = asked_at - CLOCK_SLACK_S, acknowledged_at + CLOCK_SLACK_S
                self.judge.check_turn_start(state.id, turn.started_at, *span)
        return sent

    async def send_again(self) -> None:
        """Send another message in a random mode. Only `reject` may be refused, and only as `run_busy`."""
        mode = self.rng.choice(MODES)
        self.stress.counts[f"re-sends: {mode}"] += 1
        try:
            await self.send(self.random_plan(), mode)
        except runwire.RunwireError as error:
            if (mode, error.code) != ("reject", "run_busy"):
                raise

    async def stop(self) -> None:
        with self.stress.expecting(BOUNDED, f"a stop of {self.run.id} to be acknowledged"):
            before = await self.read_state()
            await self.run.stop()
        self.evidence.cutoffs.append((before.generation + 1, now_us()))
        self.stress.counts["stops"] += 1

    async def send_context(self) -> None:
        with self.stress.expecting(BOUNDED, f"context for {self.run.id} to be acknowledged"):
            self.evidence.acknowledged[await self.run.add_context("A note.")] = "A note."

    async def switch_tab(self) -> None:
        """Save a layout that has lost the tab's binding, and check that the tab still finds its run."""
        with self.stress.expecting(FINDS_ITS_RUN, f"the tab of {self.run.id} to resolve"):
            await self.workspace.save_layout({"other": None, "front": None})
            found = await self.workspace.tab("front").resolve()
        self.judge.check_tab(self.run.id, self.last_sent, found)
        self.stress.counts["tab switches with a lost binding"] += 1

    async def wait_until_settled(self) -> None:
        """Wait until the run and its sub-agents have no work left that could go on without another send."""
        with self.stress.expecting(NOT_STRANDED, f"{self.run.id} to finish its work"):
            while True:
                state = await self.read_state()
                self.judge.check_state(state)
                queued = not state.held and any(entry.kind == "user" for entry in state.pending)
                if state.activity == "idle" and not (state.live_below or queued):
                    return
                await asyncio.sleep(POLL_S)

    async def audit_tree(self) -> None:
        """Wait until `why` lists nothing, and check the final state of the run and of every sub-agent."""
        with self.stress.expecting(NOT_STRANDED, f"`why` to list nothing for {self.run.id}"):
            while await self.run.why():
                await asyncio.sleep(POLL_S)
        async for state in self.states_of_tree():
            self.judge.check_final_state(self.evidence, state)
            self.stress.counts["sub-agents audited"] += len(state.children)

    async def states_of_tree(self) -> AsyncIterator[runwire.RunState]:
        """Yield the state of the run and of every sub-agent below it, breadth first."""
        unread = [self.run.id]
        while unread:
            batch, unread = unread[:32], unread[32:]
            with self.stress.expecting(BOUNDED, f"the sub-agents of {self.run.id} to be read"):
                states = await asyncio.gather(*(self.read_state(id) for id in batch))
            for state in states:
                unread += [child.run_id for child in state.children]
                yield state


class _ViewerWatches:
    """Has every viewer process watch a run for the length of a block, and again after it is restarted."""

    def __init__(self, stress: StressState, run: str) -> None:
        self._viewers = stress.processes["viewer"]
        self._run = run

    async def __aenter__(self) -> "_ViewerWatches":
        self._watches = [asyncio.create_task(viewer.ask("watch", self._run)) for viewer in self._viewers]
        return self

    async def end(self) -> list[str]:
        """Have each viewer audit its view and stop watching. Return the `life` of each one that did."""
        for viewer in self._viewers:
            viewer.add_standing_order("end", self._run)
        return await asyncio.gather(*self._watches)

    async def __aexit__(self, *_: object) -> None:
        for viewer, watch in zip(self._viewers, self._watches, strict=True):
            viewer.remove_standing_order(self._run)
            watch.cancel()
