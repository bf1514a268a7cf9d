"""People who send, stop, edit, answer, delete and switch tabs at random, and a screen that only watches."""

import asyncio
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass

import runwire
from tests.simulation import checker as promise
from tests.simulation.agents import AGENTS
from tests.simulation.network import LONGEST_DELAY_S
from tests.simulation.world import EPOCH

RUNS = ("solo", "council", "scratch", "notebook")
"""`scratch` is edited and deleted, and `notebook` is only edited."""
WATCHED = ("solo", "council", "notebook")
MODES = ("supersede", "supersede", "interrupt", "queue", "queue", "steer", "reject")
REFUSALS = {"not_found", "run_busy", "already_answered", "turn_ended", "store_unavailable", "id_conflict"}
ACTIONS = ["send"] * 9 + ["answer"] * 3 + ["tab"] * 3 + ["stop"] * 2
ACTIONS += ["recall", "edit", "regenerate", "delete", "context", "why", "silent", "direct", "mute"]
ACTIONS += ["mention"] * 3 + ["steer", "steer", "edit", "forget"] + ["run_calls"] * 3
UNKNOWN = object()
SENT_TOOLS = [runwire.ToolSpec("senders", "", {})]


def connect(**options):
    return runwire.connect("tcp://127.0.0.1:7420", timeout_s=1000, **options)


async def create(client, run, random):
    if run == "council":
        order, auto_turns = random.choice(["parallel", "sequential"]), random.choice([0, 0, 2])
        await client.create_run(
            run, agents=random.sample(AGENTS, 2), order=order, auto_turns=auto_turns, mentions=True
        )
    else:
        await client.create_run(run, agents=[random.choice(AGENTS)], mentions=True)


@dataclass
class Promised:
    """An acknowledged send, and the answer that it was given."""

    run: str
    id: str
    answer: list | None = None


class User:
    def __init__(self, name, world, checker, promised, numbers, habits):
        self.name, self.world, self.checker, self.promised = name, world, checker, promised
        self.random, self._numbers = world.random, numbers
        self._actions, self._runs = habits
        self.identity = {"author": name, "claims": {"user": name}}
        self.acting = True
        self.tasks = []
        self.tabs = {}
        self._tab_order = asyncio.Lock()

    async def live(self):
        async with connect() as self.client:
            self.workspace = self.client.workspace(self.name)
            while True:
                await asyncio.sleep(self.random.expovariate(3))
                if self.acting:
                    action, run = (
                        self.random.choice(self._actions),
                        self.client.run(self.random.choice(self._runs)),
                    )
                    self.tasks.append(asyncio.create_task(self._try(action, run)))

    async def _try(self, action, run):
        try:
            await getattr(self, action)(run)
        except runwire.RunwireError as error:
            self.world.say(action, run.id, "is refused:", error.code)
            self.checker.require(error.code in REFUSALS, promise.BOUNDED, action, "raised", error.code, error)

    async def _state(self, run):
        state = await run.state()
        self.checker.saw(f"run/{run.id}", state)
        return state

    async def _history(self, run):
        deleted = {id for its_run, id in self.checker.deleted if its_run == run.id}
        history = await run.history()
        self.checker.check_transcript(run.id, history, deleted)
        return history

    def _editable(self, run):
        return run if promise.may_be_edited(run.id) else self.client.run("scratch")

    def _new_text(self, word):
        text = f"{word}-{next(self._numbers)} "
        self.checker.writers[text], self.checker.deleted_before[text] = self.name, self.checker.deleted_keys
        return text

    async def send(self, run, mention="", **options):
        text, mode = self._new_text(f"{mention}user"), options.pop("mode", self.random.choice(MODES))
        is_for_all = not (mention or options.get("silent") or options.get("to"))
        replaces = mode in ("supersede", "interrupt") and is_for_all
        replaced = self.checker.replaced_by(run.id, everything=False) if replaces else []
        self.world.say("sends", text, "to", run.id, mode, options)
        began = self.world.now
        sent = await run.send(
            text, mode=mode, id=text.split()[-1], tools=SENT_TOOLS, **self.identity, **options
        )
        self.world.say(sent, "is acknowledged")
        self.checker.acknowledged(text.removeprefix(mention), replaced if sent.run_id == run.id else ())
        record = Promised(sent.run_id, sent.id)
        if not options.get("silent"):
            self.promised.append(record)
            if sent.run_id != run.id:
                self.promised.append(Promised(run.id, sent.id))
            await self._check_age(self.client.run(sent.run_id), sent.generation, began)
        record.answer = await sent.result()
        for message in record.answer:
            self.checker.check_text(message)

    async def _check_age(self, run, generation, began):
        acknowledged, state = self.world.now, await self._state(run)
        if generation == state.generation and state.turns and not promise.may_be_edited(run.id):
            started = state.turns[0].started_at - EPOCH
            self.checker.require(
                began - 0.01 < started < acknowledged + 0.01, promise.LOOKS_WORKING, state.turns
            )

    async def silent(self, run):
        await self.send(run, silent=True)

    async def direct(self, run):
        await self.send(run, to=self.random.choice(["kid", *AGENTS]))

    async def mention(self, run):
        names = [child.name for child in (await self._state(run)).children if child.activity != "idle"]
        name, mode = self.random.choice([*names, *names, "kdi"]), self.random.choice([None] * 9 + list(MODES))
        await self.send(run, f"@{name.upper()} ", mode=mode)

    async def steer(self, run):
        await self.send(run, mode="steer")

    async def forget(self, run):
        await run.forget_approval("dangerous")

    async def stop(self, run):
        generation = self.random.choice([None, None, self.random.randrange(5)])
        replaced = self.checker.replaced_by(run.id, everything=True)
        self.world.say("stops", run.id, generation)
        try:
            if await run.stop(generation=generation):
                self.world.say("the stop of", run.id, "is acknowledged")
                self.checker.acknowledged(replaced=replaced)
        finally:
            self.checker.stopped_at[run.id] = self.world.now

    async def answer(self, run):
        for question in (await self._state(run)).questions:
            await answer(run, question, self.checker, self.name)
            still_open = question in (await self._state(run)).questions
            self.checker.require(not still_open, promise.CONVERGES, question, "outlives its answer")

    async def run_calls(self, run):
        """Be a screen: claim calls, also ones that are claimed, and lose some of those that it wins."""
        async with run.watch() as view:
            with suppress(TimeoutError):
                await asyncio.wait_for(view.until(lambda state: any(each.client for each in state.calls)), 3)
        for call in view.state.calls:
            if call.client and await run.claim_call(call.id):
                self.checker.screen_ran(call)
                await asyncio.sleep(self.random.uniform(0, 0.5))
                if self.world.chance(0.8):
                    await run.finish_call(call.id, call.arguments["mark"])
                    self.checker.seen["screen's result"] += 1

    async def recall(self, run):
        for entry in [entry for entry in (await self._state(run)).pending if entry.kind == "user"][:1]:
            if self.world.chance(0.5):
                await run.edit_pending(entry.id, self._new_text("changed"), **self.identity)
            else:
                self.checker.recalled.add(entry.id)
                await run.recall(entry.id)

    async def edit(self, run):
        run = self._editable(run)
        if asked := [message.id for message in await self._history(run) if message.role == "user"]:
            await self.send(run, replaces=self.random.choice(asked), mode="supersede")

    async def regenerate(self, run):
        run = self._editable(run)
        replaced = self.checker.replaced_by(run.id, everything=False)
        self.world.say("regenerates", run.id)
        await run.regenerate(metadata={"asked again by": self.name}, **self.identity)
        self.checker.acknowledged(replaced=replaced)

    async def delete(self, _):
        replaced = self.checker.replaced_by("scratch", everything=True)
        keys = {key for key, run in self.checker.keys.items() if run.startswith("scratch")}
        self.world.say("deletes scratch")
        with suppress(runwire.RunwireError):
            await self.client.run("scratch").delete()
            self.checker.acknowledged(replaced=replaced)
            self.checker.deleted_keys |= keys
        await create(self.client, "scratch", self.random)

    async def context(self, run):
        await run.add_context(self._new_text("note"), author=self.name)

    async def mute(self, _):
        run = self.client.run("council")
        await self.random.choice([run.mute, run.unmute])(self.random.choice(AGENTS))

    async def why(self, run):
        waits = await run.why()
        for wait in waits:
            explained = wait.deadline or "person" in wait.waits_for or wait.kind in ("round", "pending")
            explained = (
                explained or "sub-agents" in wait.waits_for or any(w.part_of == wait.id for w in waits)
            )
            self.checker.require(explained or wait.waits_for == "a worker", promise.NOT_STRANDED, wait)

    async def tab(self, run):
        async with self._tab_order:
            tab = self.workspace.tab(self.random.choice(["left", "right"]))
            try:
                await self._use_tab(tab, run.id)
            except runwire.RunwireError:
                self.tabs = dict.fromkeys(["left", "right"], UNKNOWN)
                await asyncio.sleep(LONGEST_DELAY_S)  # a copy of the refused command may still be on its way
                raise

    async def _use_tab(self, tab, run):
        action = self.random.choice(["bind", "bind", "lose", "unbind", "close"])
        self.world.say(action, "tab", tab.id, run)
        if action == "bind" or self.tabs.get(tab.id, UNKNOWN) is UNKNOWN:
            await self.workspace.open_tab(tab.id, run=run)
            self.tabs[tab.id] = run
        elif action == "lose":
            await self.workspace.save_layout(dict.fromkeys(self.tabs))
        elif action == "unbind":
            await tab.unbind()
            self.tabs[tab.id] = None
        else:
            await tab.close()
            del self.tabs[tab.id]
        found, expected = await tab.resolve(), self.tabs.get(tab.id, "gone")
        got = found.state.id if found.state else None if found.outcome == "unbound" else found.outcome
        self.checker.require(
            got == expected or (expected, got) == ("scratch", None), promise.FINDS_ITS_RUN, found
        )


async def answer(run, question, checker, author):
    value, arguments = checker.world.random.choice(question.choices), None
    if value is True:
        if question.editable and checker.world.chance(0.3):
            arguments = {"mark": question.call.arguments["mark"] + author}
        checker.approved.add((question.call.id, (arguments or question.call.arguments)["mark"]))
    if remember := value is True and not arguments and checker.world.chance(0.2):
        checker.remembered.add((run.id.partition("~")[0], author))
    checker.world.say("answers", question.id, value, arguments, remember)
    await run.answer(question.id, value, author=author, arguments=arguments, remember=remember)


class Screen:
    """Follows three runs, the feed and a tab, and asks for nothing: only its views can keep it right."""

    def __init__(self, checker):
        self._checker = checker
        self.views = {}
        self.ready = False

    async def live(self):
        async with connect() as client, AsyncExitStack() as stack:
            workspace = client.workspace("alice")
            views = {f"run/{run}": client.run(run).watch() for run in WATCHED}
            views |= {"feed": client.watch_runs(), "workspace/alice": workspace.watch()}
            for topic, view in views.items():
                self.views[topic] = await stack.enter_async_context(view)
            self.tab = await stack.enter_async_context(workspace.tab("left").watch())
            self.ready = True
            await asyncio.gather(*(self._draw(*each) for each in views.items()))

    async def _draw(self, topic, view):
        async for _ in view.steps():
            self._checker.saw(topic, view.state)
