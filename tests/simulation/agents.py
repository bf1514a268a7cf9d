"""Agents and tools that do everything an agent can, at random. Some ignore cancellation.

Everything that they write is made of *marks*, `w<work>:<number> ` or `<work>#<number> `,
so the checker can tell whose it is.
"""

import asyncio
import random
from contextlib import suppress
from dataclasses import dataclass, field

import runwire
from runwire.adapters.reported_calls import ReportedCalls
from runwire.agents import halting
from runwire.agents.call import hand_to_screen

AGENTS = ("plain", "stubborn", "resumable", "pausing")
CALLS = ("quick", "quick", "quick", "raises", "hangs", "dangerous", "delegates", "missing")
CALLS += ("on_screen", "senders")
STEPS = ["write"] * 7 + ["round"] * 3 + ["spawn"] * 3 + ["ask", "report", "history", "usage", "fail", "hang"]
STEPS += ["steering", "steering", "retract", "approve_own", "approve_own"]
STEPS += ["write", "write", "round", "spawn", "history", "compact", "plan", "draft", "cut_short", "annotate"]
STEPS += ["hand_over"]


@dataclass(eq=False)
class Work:
    """One attempt at a turn."""

    number: int
    run: str
    turn: str
    attempt: int
    silent: bool
    parent: "Work | None"
    background: bool
    author: str
    message: str
    """The id of what it answers."""
    cause: str
    """`person`, `task` or `report`."""
    spawner: "Work | None"
    """In a child: the work that spawned it."""
    began: float
    narrated: int = 0
    """How many of the marks in `text` came before a call."""
    has_taken_steering: bool = False
    marks: int = 0
    text: list = field(default_factory=list)
    retracted: int = 0
    """How many of the marks in `text` it may have taken back."""
    plan: str | None = None
    """The value that it last gave its `Data` part."""
    fenced: bool = False

    def mark(self):
        self.marks += 1
        return f"{self.number}#{self.marks} "


def make_worker(world, checker):
    worker = runwire.Worker(slots=world.random.choice([1, 3, 100]))
    late_reports = []

    async def pause(longest_s=0.3):
        await asyncio.sleep(world.random.uniform(0, longest_s))

    @worker.tool
    async def quick(call: runwire.Call, mark: str):
        checker.tool_ran(call)
        await pause()
        await call.progress("half way")
        return mark

    @worker.tool
    async def raises(call: runwire.Call, mark: str):
        checker.tool_ran(call)
        raise runwire.TurnFailed(mark)

    @worker.tool(timeout_s=0.7)
    async def hangs(call: runwire.Call, mark: str):
        checker.tool_ran(call)
        with suppress(asyncio.CancelledError):
            await asyncio.sleep(2)
        return mark

    @worker.tool(approval=True)
    async def dangerous(call: runwire.Call, mark: str):
        checker.tool_ran(call, needs_approval=True)
        return mark

    @worker.tool
    async def delegates(call: runwire.Call, mark: str):
        checker.tool_ran(call)
        child = await call.spawn("plain", mark)
        checker.result_returned(child, await child.result())
        return mark

    worker.client_tool("on_screen", parameters={"type": "object"}, timeout_s=1)

    async def agent(turn):
        work = checker.work_began(turn)
        script = random.Random(work.turn)  # each attempt follows the same one
        depth, was_cancelled = checker.depth(turn.run_id), False
        for number in range(script.randint(1, 5 - depth)):
            step = script.choice(["write", "checkpoint"] if turn.silent else STEPS)
            try:
                await pause()
                await act(turn, work, step, random.Random(script.random()), str(number), depth)
            except asyncio.CancelledError:
                if not world.over and world.chance(0.3):
                    late_reports.append(asyncio.create_task(report_late(turn, work)))
                if turn.agent != "stubborn" or world.over:
                    raise
                was_cancelled = True
        if was_cancelled:
            await act(turn, work, "usage", script, None, depth)

    async def report_late(turn, work):
        await pause()
        with suppress(runwire.RunwireError):  # its worker may have quit
            await act(turn, work, "usage", world.random, None, 0)

    async def update_plan(turn, work):
        work.plan = work.mark()
        await turn.add_part(runwire.Data("plan", work.plan, id="plan"))

    def maybe_leave(turn):
        """By chance alone, few workers would go just when a person is asked."""
        if world.chance(0.5):
            leave = world.random.choice([turn._job.cancel, turn._job.drain, turn._job.hand_back])
            asyncio.get_running_loop().call_later(world.random.uniform(0, 0.5), leave)

    async def pausing(turn):
        """Not resumable, but it pauses for its answers as a graph does. Only a pause has a checkpoint."""
        work, script = checker.work_began(turn), random.Random(turn.id)
        if not turn.silent:
            ids, calls = script.choice(["", "a", "abc"]), ReportedCalls(turn)
            saver = turn.checkpoint is not None and checker.works[turn.checkpoint]
            is_resumed = saver and saver.turn == turn.id
            checker.pausing_began(work, is_resumed)
            if is_resumed:
                halting.adopt_pause(turn)
            for id in ids:
                mark = f"{(saver if is_resumed else work).number}#0 "
                await calls.report(runwire.ToolCall("dangerous", {"mark": mark}, id), key=id)
            maybe_leave(turn)
            await halting.hold(calls.open.values())
            if not is_resumed:
                await halting.pause(turn, work.number)
                checker.paused.add(turn.id)
            asked = [halting.await_approval(call) for id, call in calls.open.items() if id != "c"]
            if not ids or script.random() < 0.3:
                asked.append(turn.ask(work.mark(), choices=["yes", "no"], key="question"))
            await asyncio.gather(*asked)
            maybe_leave(turn)
            await pause()
            checker.unpausing.add(turn.id)
            await halting.end_pause(turn, None, calls.open.values())
            checker.pause_ended(work, is_resumed)
            for id, call in calls.open.items():
                if call.denial is None:
                    checker.tool_ran(call, needs_approval=id != "c")
                    await pause()
                    await call.finish(work.mark())
        await act(turn, work, "write", script, None, 0)

    async def run_own_tools(turn, work, script, key):
        """Ask about one call, or halt for two while a third waits. A key finds an earlier attempt's calls."""
        calls = ReportedCalls(turn)
        for id in script.choice(["a", "abc"]):
            mark = work.mark()
            if key:
                mark = checker.first_marks.setdefault((turn.run_info.key, turn.id, key, id), mark)
            await calls.report(runwire.ToolCall("dangerous", {"mark": mark}, id), key=key and key + id)
        if turn.attempt == 1:
            maybe_leave(turn)
        if len(calls.open) > 1:
            await calls.halt_for_approvals({"a": True, "b": True})
        elif not await calls.open["a"].ask_approval():
            return
        for id, call in calls.open.items():
            checker.tool_ran(call, needs_approval=id != "c")
            checker.seen["call taken over"] += not call.arguments["mark"].startswith(f"{work.number}#")
            await pause()
            await call.finish(work.mark())

    async def act(turn, work, step, script, key, depth):
        key = key if script.random() < 0.8 else None
        if step in ("round", "report", "approve_own", "hand_over") and turn.attempt == 1:
            work.narrated = len(work.text)
        if step in ("round", "ask", "approve_own") and key and turn.attempt > 1:
            work.retracted = len(work.text)
        match step:
            case "write":
                for _ in range(script.randint(1, 5)):
                    work.text.append(mark := f"w{work.number}:{len(work.text)} ")
                    await turn.write(mark)
                    if script.random() < 0.6:
                        await pause(0.1)
            case "round":
                names = [name for name in script.choices(CALLS, k=3) if name != "delegates" or not depth]
                names = names or ["quick"]  # an empty round would not end the message before it
                calls = [runwire.ToolCall(name, {"mark": work.mark()}, provider_id="same") for name in names]
                checker.round_returned(calls, await turn.call_tools(calls, key=key))
                if work.plan:
                    await update_plan(turn, work)
            case "spawn" if depth < 2:
                background = script.random() < 0.4 + 0.3 * depth
                text = work.mark() + ("background" if background else "")
                child = await turn.spawn(
                    script.choice(AGENTS), text, name="kid", background=background, key=key
                )
                if script.random() < 0.15:
                    await child.stop()
                elif not background and script.random() < 0.8:
                    with suppress(runwire.TurnEnded):
                        checker.result_returned(child, await child.result())
            case "ask":
                checker.question_returned(await turn.ask(work.mark(), choices=["yes", "no"], key=key))
            case "report":
                call = await turn.report_call(runwire.ToolCall("own", {"mark": work.mark()}))
                await pause()
                if script.random() < 0.8:
                    await call.finish(work.mark())
            case "hand_over":
                call = await turn.report_call(runwire.ToolCall("routes", {"mark": work.mark()}))
                await pause()
                await hand_to_screen(call)
            case "approve_own":
                await run_own_tools(turn, work, script, key)
            case "history":
                bound = script.choice([{}, {}, {"last": 3}, {"max_chars": 100}])
                checker.history_returned(history := await turn.history(**bound))
                if not bound:
                    checker.memory_returned(history, turn.checkpoint)
                await turn.save_checkpoint(work.number)
            case "compact":
                ids = [message.id for message in await turn.history()]
                for through in ids[: ids.index(turn.message_id)][-2:-1]:
                    await turn.compact(f"summary of {work.number}", through=through)
                    await act(turn, work, "history", script, None, depth)
            case "plan":
                await update_plan(turn, work)
                await update_plan(turn, work)
            case "draft":
                for _ in range(2):
                    await turn.write_arguments(script.choice(["same", "other"]), "quick", work.mark())
            case "cut_short":
                await turn.cut_short()
            case "annotate":
                await turn.annotate({"work": work.number})
            case "checkpoint":
                await turn.save_checkpoint(work.number)
            case "steering":
                await pause(1)
                checker.steering_returned(taken := await turn.take_steering(), work)
                if taken and world.chance(0.5):  # by chance alone, few workers would be lost just here
                    turn._job.cancel()
                    await asyncio.Event().wait()
            case "retract":
                work.retracted, work.plan = len(work.text), None
                await turn.retract()
            case "usage":
                report = checker.usage_reported(turn)
                await turn.add_usage(input_tokens=1, output_tokens=2, model=report)
                checker.usage_acknowledged(report, turn)
            case "fail":
                raise runwire.TurnFailed("on purpose")
            case "hang" if script.random() < 0.3:
                await asyncio.sleep(4)

    for name in AGENTS:
        function = pausing if name == "pausing" else agent
        worker.agent(function, name=name, resumable=name == "resumable", client_tools=True)
    return worker
