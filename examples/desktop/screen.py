"""Prints what is new in a run's state. After a relaunch all of it is new, so restoring takes no code."""

import asyncio
import contextlib
import json

import runwire


def show(text: str):
    """A model's or a file's control characters must not reach the terminal."""
    print("".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text), flush=True)


def status_of(state: runwire.RunState) -> str:
    if state.activity == "waiting_for_user":
        return "waiting for you"
    if state.activity == "working":
        return "working"
    return "working in the background" if state.live_below else "idle"


class Screen:
    def __init__(self, client: runwire.Client, run: runwire.Run):
        self.client, self.run = client, run
        self.question: runwire.Question | None = None
        """The approval on show, which is the only one that the user can answer."""
        self.answered: set[str] = set()
        """Questions that the view may show for a moment longer."""
        self.drawing = asyncio.Lock()
        self.holding: set[str] = set()
        self.status = ""
        self.seen: set[str] = set()
        self.tasks: list[asyncio.Task] = []

    @contextlib.asynccontextmanager
    async def open(self):
        async with self.run.watch() as view, asyncio.TaskGroup() as self.group:
            await self.draw(view.state)
            self.tasks.append(self.group.create_task(self.follow(view)))
            yield self
            for task in self.tasks:
                task.cancel()

    async def follow(self, view: runwire.View):
        async for _ in view.steps():
            async with self.drawing:
                await self.draw(view.state)

    def is_new(self, id: str) -> bool:
        new = id not in self.seen
        self.seen.add(id)
        return new

    async def draw(self, state: runwire.RunState):
        for message in state.messages:
            if message.status != "streaming" and self.is_new(message.id):
                self.draw_message(message)
        for child in state.children:
            if child.activity != "idle" and self.is_new(child.run_id):
                show(f"  + @{child.name}")
            if child.held and child.run_id not in self.holding:
                show(f"@{child.name} holds a message until you write to it again.")
        self.holding = {child.run_id for child in state.children if child.held}
        for turn in state.turns:
            if turn.state == "failed" and self.is_new(turn.id):
                show(f"{turn.agent} failed: {turn.error or turn.reason}")
        if self.question not in state.questions:
            self.question = None
            if waiting := [question for question in state.questions if question.id not in self.answered]:
                await self.draw_approval(waiting[0])
        if self.status != (status := status_of(state)):
            self.status = status
            show(f"[{status}]")

    def draw_message(self, message: runwire.Message):
        if message.role in ("user", "assistant") and message.text:
            show(f"{message.agent or 'you'}: {message.text.rstrip()}")
        if message.to_run_id:
            self.tasks.append(self.group.create_task(self.draw_reply(message)))

    async def draw_reply(self, asked: runwire.Message):
        """What is sent to a sub-agent is answered in the sub-agent's own run."""

        def reply(state: runwire.RunState) -> runwire.Message | None:
            ids = [message.id for message in state.messages]
            later = state.messages[ids.index(asked.id) :] if asked.id in ids else ()
            answers = [message for message in later if message.role == "assistant"]
            return answers[-1] if answers and state.activity == "idle" else None

        async with self.client.run(asked.to_run_id).watch() as view:
            message = reply(await view.until(reply))
        if self.is_new(message.id):
            show(f"{asked.to}: {message.text}")

    async def draw_approval(self, question: runwire.Question):
        call = question.call
        if call.dropped_chars:  # a view cuts large values, and the user must see all that they approve
            [call] = (await self.client.run(question.run_id).message(call.id)).parts
        show(f"Allow {call.name} {json.dumps(call.arguments, ensure_ascii=False)}? /yes /always /no")
        self.question = question
