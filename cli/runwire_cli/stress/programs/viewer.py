"""The stress program for a viewer, which watches every conversation and status feed and checks them.

It is a screen too, and races the other viewers for the calls that a screen runs.
"""

import asyncio
import math
from collections import defaultdict
from contextlib import AsyncExitStack

import runwire
from runwire_cli.stress.control.messages import ToolRan, TurnSeen
from runwire_cli.stress.control.program_context import ProgramContext
from runwire_cli.stress.judging.ledger import TurnAddress
from runwire_cli.stress.judging.measurements import bucket
from runwire_cli.stress.judging.plan import EDIT_ID
from runwire_cli.stress.judging.stamps import Stamp, now_us, stamps_in

POLL_S = 0.1


class ViewChecker:
    """Follows one view of one run, and checks every event and state that a screen would show."""

    def __init__(self, context: ProgramContext, space: str, run: runwire.Run) -> None:
        self.context = context
        self.judge = context.judge
        self.space = space
        self.run = run
        self.generation = 0
        """The run's generation, as of the last event that was checked."""
        self.started: dict[str, float] = {}
        """The `started_at` with which each turn was first seen, by the turn's id. It must never change."""
        self.shown: dict[str, runwire.Message] = {}
        """Each message as the view last showed it, by its id."""

    async def follow(self, view: runwire.View[runwire.RunState]) -> None:
        async for step in view.steps():
            cuts = any(isinstance(event, runwire.TranscriptCut) for event in step.events)
            for event in step.events:
                if not (cuts and isinstance(event, runwire.MessageAdded)):  # an earlier version comes back
                    self.check_event(event)
            self.check_state(view.state)

    def check_event(self, event: runwire.Event) -> None:
        match event:
            case runwire.Resynced(state):
                self.generation = state.generation
                self.note_turns(*state.turns)
            case runwire.TurnChanged(turn):
                self.note_turns(turn)
            case runwire.ExchangeStarted(generation) | runwire.RunStopped(generation):
                self.generation = generation
            case runwire.TextAppended(_, text):
                self.check_text(text)
            case runwire.MessageAdded(message) if message.role == "assistant":
                self.check_text(message.text)
            case runwire.PendingAdded(entry):
                self.judge.check_arrived_text(self.run.id, self.generation, entry.text)

    def note_turns(self, *turns: runwire.TurnState) -> None:
        for turn in turns:
            self.context.send(TurnSeen(TurnAddress(self.space, self.run.id, turn.id), turn.state))

    def check_text(self, text: str) -> None:
        """Check that an agent's text is not stale, and record how long its deltas took to reach the view."""
        self.judge.check_arrived_text(self.run.id, self.generation, text)
        now = now_us()
        self.context.latencies_ms.update(bucket((now - stamp.written_us) / 1000) for stamp in stamps_in(text))

    def check_state(self, state: runwire.RunState) -> None:
        self.judge.check_state(state)
        for turn in state.turns:
            first = self.started.setdefault(turn.id, turn.started_at)
            self.judge.check_turn_start(state.id, turn.started_at, first, first)
        for message in state.messages:
            if message.id == EDIT_ID and EDIT_ID not in self.shown:
                self.shown.clear()  # the edit has cut all that was shown before it
            if self.shown.get(message.id) != message:
                self.shown[message.id] = message
                self.judge.check_answer(state.id, message)

    async def audit(self, view: runwire.View[runwire.RunState]) -> None:
        """Wait for the view to reach the run's last position, and compare it with a snapshot and the history.

        Nothing here prompts the view to sync: it must notice by itself what it has missed.
        """
        while (snapshot := await self.run.state()).position != view.state.position:
            await asyncio.sleep(POLL_S)
        self.judge.check_view(view.state, snapshot)
        self.check_state(view.state)
        self.judge.check_shown_messages(self.run.id, self.shown.values(), await self.run.history(limit=1000))
        self.context.counts.update({"gaps noticed": view.stats.gaps, "resyncs": view.stats.resyncs})


async def run_calls(context: ProgramContext, run: runwire.Run, view: runwire.View[runwire.RunState]) -> None:
    """Run each call that is offered to screens, if this one wins it."""
    while True:
        state = await view.until(lambda state: any(call.client and not call.claimed for call in state.calls))
        for call in state.calls:
            try:
                if call.client and await run.claim_call(call.id):
                    context.send(ToolRan(run.id, call.id))
                    context.counts["calls run on a screen"] += 1
                    await run.finish_call(
                        call.id, str(Stamp(call.arguments["generation"], "tool", 0, now_us()))
                    )
            except runwire.RunwireError as error:
                if error.code not in ("already_answered", "store_unavailable"):
                    raise


async def main(context: ProgramContext) -> None:
    """Serve the runner's orders to watch runs. An order's `address` is a space and a run's id."""
    setup = context.setup
    ended: defaultdict[str, asyncio.Event] = defaultdict(asyncio.Event)

    async def watch(address: str) -> None:
        """Watch a run until the order `end` names it, and then audit the view."""
        space, id = address.split()
        checker = ViewChecker(context, space, client.space(space).run(id))
        async with checker.run.watch() as view, asyncio.TaskGroup() as tasks:
            following = tasks.create_task(checker.follow(view))
            running = tasks.create_task(run_calls(context, checker.run, view))
            await ended[address].wait()
            running.cancel()
            await checker.audit(view)
            following.cancel()
        del ended[address]

    async def end(address: str) -> None:
        ended[address].set()

    async def wait_until_idle(address: str) -> None:
        """Wait until the status feed shows no work in a run or below it."""
        space, id = address.split()
        feed = feeds[space]

        def working() -> bool:
            rows = [row for row in feed.state.runs if row.id.partition("~")[0] == id]
            return any(row.activity != "idle" or row.live_below for row in rows)

        while working():
            await asyncio.sleep(POLL_S)

    async def wait_until_cut_off(_: str) -> None:
        while any(feed.live for feed in feeds.values()):
            await asyncio.sleep(POLL_S)

    async with runwire.connect(setup.url, timeout_s=math.inf) as client, AsyncExitStack() as stack:
        feeds = {
            name: await stack.enter_async_context(client.space(name).watch_runs()) for name in setup.spaces
        }
        await context.serve_orders(
            setup.url,
            watch=watch,
            end=end,
            wait_until_idle=wait_until_idle,
            wait_until_cut_off=wait_until_cut_off,
        )


if __name__ == "__main__":
    asyncio.run(main(ProgramContext()))
