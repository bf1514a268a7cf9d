"""An author, who does one thing at a time and repeats it until it is acknowledged, and the agents who answer.

So, whatever the faults, the author's runs must be exactly what `tree.py` says. Every text is `say-<number> `.
"""

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count

import runwire
from runwire_protocol.ids import new_id
from tests.simulation import checker as promise
from tests.simulation.people.tree import Said, Saved, Tree, history_of, may_read, messages_of
from tests.simulation.people.users import connect

SCRIBES = ("scribe", "clerk")
ACTIONS = ["send"] * 4 + ["edit", "regenerate", "select"] * 3 + ["delete_message", "append"] * 2
ACTIONS += ["fork", "delete_fork", "abandon_import", "annotate", "label", "change_agent"]
FILES = [runwire.File("image/png", data=byte * 1100) for byte in (b"a", b"b")]
TEXT = re.compile(rb"say-\d+ ")


@dataclass
class Exchange:
    """What an agent is to find and to do in one turn, and what its attempts have done."""

    path: list
    last: int
    steps: list
    through: str | None
    written: dict = field(default_factory=dict)
    """The attempt that wrote each text."""
    saved: list = field(default_factory=list)
    """Each `Saved`, after its attempt and whether that had written yet."""


class Author:
    name = "carol"

    def __init__(self, world, checker):
        self.world, self.checker, self.random = world, checker, world.random
        self.acting = True
        self.tasks = []
        self.trees = {"notebook": Tree(SCRIBES[0], checker.limits.max_versions)}
        self._exchanges = []
        self._numbers = count()

    def _new_text(self):
        return f"say-{next(self._numbers)} "

    def _expect(self, found, expected, *words):
        self.checker.require(found == expected, promise.ONE_TREE, *words, found, "and not", expected)

    # The agents

    async def answer(self, turn):
        exchange = self._exchanges[turn.metadata]
        path = exchange.path + [saved for attempt, _, saved in exchange.saved if attempt < turn.attempt]
        checkpoints = [saved and saved.text for saved in may_read(path, "checkpoint", turn.agent)]
        self.checker.require(
            turn.checkpoint in checkpoints, promise.ONE_TREE, "the checkpoint", turn.checkpoint, checkpoints
        )
        history = [(message.role, _text_of(message)) for message in await turn.history(last=exchange.last)]
        histories = [
            history_of(path, turn.agent, summary, exchange.last)
            for summary in may_read(path, "summary", turn.agent)
        ]
        self.checker.require(history in histories, promise.ONE_TREE, "the history", history, histories)
        for number, step in enumerate(exchange.steps):
            text = self._new_text()
            if step == "write":
                exchange.written[text] = turn.attempt
                if self.world.chance(0.2):
                    await turn.call_tools([runwire.ToolCall("missing", {})])
                await turn.write(text)
            else:
                saved = Saved(step, turn.agent, text, exchange.through)
                exchange.saved.append((turn.attempt, "write" in exchange.steps[:number], saved))
                await (
                    turn.compact(text, through=saved.through)
                    if step == "summary"
                    else turn.save_checkpoint(text)
                )
                saved.is_certain = True

    # The author

    async def live(self):
        async with connect() as self.client:
            self.tasks.append(asyncio.create_task(self._work()))
            await self.tasks[0]

    async def _work(self):
        await self._surely("notebook", lambda run: run.set_agents(SCRIBES[:1]))
        while self.acting:
            await asyncio.sleep(self.random.expovariate(20))
            id = self.random.choice(["notebook", self.random.choice([*self.trees])])
            action = self.random.choice(ACTIONS)
            self.world.say(action, id)
            await getattr(self, action)(id, self.trees[id])
            if id in self.trees:
                await self._compare(id)

    async def _surely(self, id, act, passing=None):
        """Do something to a run under one command id, again after each refusal that time can cure."""
        run = self.client.run(id)
        run._command_id = new_id()
        while True:
            try:
                return await act(run)
            except runwire.RunwireError as error:
                self.world.say("is refused:", error.code)
                if error.code not in ("store_unavailable", passing):
                    raise
            await asyncio.sleep(0.3)

    async def _history(self, id):
        return await self._surely(id, lambda run: run.history(limit=1000))

    async def _compare(self, id):
        tree, history = self.trees[id], await self._history(id)
        places = {said: tree.place_of(said) for said in messages_of(tree.path)}
        self._expect(
            [(m.id, m.role, _text_of(m), m.annotations, m.version, m.version_count) for m in history],
            [(s.id, s.role, s.text, s.annotations, at.index(s) + 1, len(at)) for s, at in places.items()],
            id,
            "has",
        )
        state = await self._surely(id, lambda run: run.state())
        self.checker.saw(f"run/{id}", state)
        self.checker.check_window(state, history)

    def _any(self, items):
        return self.random.choice(items) if items else None

    def _said(self, role, agent=None, **more):
        number = next(self._numbers)
        return Said(f"id-{number}", role, f"say-{number} ", number, agent, **more)

    async def send(self, id, tree, replaces=None):
        said = self._said("user", files=tuple(self.random.sample(FILES, self.random.choice([0, 0, 1, 2]))))
        tree.path.append(said)
        await self._exchange(
            id,
            lambda run, n: run.send(said.text, id=said.id, files=said.files, replaces=replaces, metadata=n),
        )

    async def edit(self, id, tree):
        if said := self._any([said for said in messages_of(tree.path) if said.role == "user"][-2:]):
            self.checker.seen["version dropped"] += tree.cut(tree.path.index(said))
            await self.send(id, tree, said.id)

    async def regenerate(self, id, tree):
        for said in [said for said in messages_of(tree.path) if said.role == "user"][-1:]:
            self.checker.seen["version dropped"] += tree.cut(tree.path.index(said) + 1)
            await self._exchange(id, lambda run, n: run.regenerate(metadata=n))

    async def _exchange(self, id, start):
        """Have the last message answered. A fault may fail the turn, so the answer is taken as it is."""
        tree, number = self.trees[id], len(self._exchanges)
        asked = messages_of(tree.path)
        through = self._any([said.id for said in asked[:-1] if said.text])
        steps = ["write", *self.random.sample(["checkpoint", "summary"][: 1 + bool(through)], 1)]
        self.random.shuffle(steps)
        path = tree.fork(None).path  # a copy, since an attempt may still start when the author has gone on
        self._exchanges.append(exchange := Exchange(path, self.random.choice([2, 5, 99]), steps, through))
        sent = await self._surely(id, lambda run: start(run, number))
        result = None
        with suppress(runwire.TurnEnded):
            result = await self._surely(id, lambda _: sent.result())
        answer = (await self._history(id))[len(asked) :]
        texts = [text for message in answer if (text := _text_of(message))]
        is_whole = texts == [message.text for message in result if message.text][-1:] if result else True
        is_its_own = len(texts) <= 1 and {*texts} <= {*exchange.written}
        self.checker.require(is_whole and is_its_own, promise.ONE_TREE, id, "was answered with", answer)
        last_attempt = max(exchange.written.values(), default=0)
        late = [saved for attempt, wrote, saved in exchange.saved if wrote and attempt >= last_attempt]
        tree.path += [
            saved for _, _, saved in sorted(exchange.saved, key=lambda each: each[0]) if saved not in late
        ]
        tree.path += [Said(m.id, m.role, _text_of(m), next(self._numbers), tree.agent) for m in answer]
        tree.path += late

    async def select(self, id, tree):
        if version := self._any([item for item in tree.path if isinstance(item, list)]):
            said = messages_of(version)[0]
            found = await self._surely(id, lambda run: run.versions(said.id))
            await self._surely(id, lambda run: run.select_version(said.id))
            tree.select(version)
            self._expect([m.id for m in found], [each.id for each in tree.place_of(said)], "the versions are")
            self.checker.seen["version selected"] += 1

    async def delete_message(self, id, tree):
        if said := self._any(messages_of(tree.everything())):
            self.world.say("deletes", said.id)
            self.checker.seen["message deleted" if said in tree.path else "message of a version deleted"] += 1
            await self._surely(id, lambda run: run.delete_message(said.id))
            tree.delete(said)

    def _import(self, tree, size):
        roles = self.random.choices(["user", "assistant", "context"], k=size)
        new = [self._said(role, tree.agent if role == "assistant" else None) for role in roles]
        return new, [runwire.NewMessage(said.role, said.text, id=said.id) for said in new]

    async def append(self, id, tree):
        """A late copy of an earlier import's request may end this one, which is then `run_busy`."""
        new, messages = self._import(tree, self.random.choice([1, 3, 7]))
        old_ids = [said.id for said in messages_of(tree.path)]

        async def look_meanwhile():
            await asyncio.sleep(self.random.uniform(0, 0.03))
            ids = [message.id for message in await self._history(id)]
            is_whole = ids in (old_ids, old_ids + [said.id for said in new])
            self.checker.require(is_whole, promise.ALL_OR_NOTHING, "an import shows as", ids)

        await asyncio.gather(self._surely(id, lambda run: run.append(messages), "run_busy"), look_meanwhile())
        tree.path += new
        self.checker.seen["import"] += 1

    async def abandon_import(self, id, tree):
        """Send an import whose last message the broker refuses."""
        _, messages = self._import(tree, 4)
        with suppress(runwire.RunwireError):
            await self.client.run(id).append([*messages, runwire.NewMessage("tool", "is no result")])

    async def fork(self, id, tree):
        through, fork = self._any([None, *messages_of(tree.path)]), f"fork-{next(self._numbers)}"
        self.trees[fork] = tree.fork(through)

        async def look_meanwhile():
            await asyncio.sleep(self.random.uniform(0, 0.03))
            try:
                await self._compare(fork)
            except runwire.RunwireError as error:
                self._expect(error.code, "not_found", "an unfinished fork gives")

        at = through and through.id
        await asyncio.gather(self._surely(id, lambda run: run.fork(at=at, id=fork)), look_meanwhile())
        await self._compare(fork)
        self.checker.seen["fork"] += 1

    async def delete_fork(self, id, tree):
        if id != "notebook":
            await self._surely(id, lambda run: run.delete())
            del self.trees[id]

    def _change(self, old):
        change = {self.random.choice("ab"): self.random.choice(["x", "y", None])}
        return change, {key: value for key, value in (old | change).items() if value}

    async def annotate(self, id, tree):
        if said := self._any(messages_of(tree.path)):
            change, said.annotations = self._change(said.annotations)
            await self._surely(id, lambda run: run.annotate(said.id, change))

    async def label(self, id, tree):
        change, tree.labels = self._change(tree.labels)
        await self._surely(id, lambda run: run.update(labels=change))

    async def change_agent(self, id, tree):
        agent, inherit = SCRIBES[tree.agent == SCRIBES[0]], self.world.chance(0.7)
        await self._surely(id, lambda run: run.set_agents([agent], inherit=inherit))
        tree.set_agent(agent, inherit)

    # Once all is quiet

    async def audit(self, client, runs, disk):
        """Lists, exports and searches have what the model has, and the disk has no other text."""
        labels = {id: row.labels for id, (row, _, _) in runs.items() if id == "notebook" or "fork" in id}
        self._expect(labels, {id: tree.labels for id, tree in self.trees.items()}, "the labels are")
        shown = [(id, said) for id, tree in self.trees.items() for said in messages_of(tree.path)]
        exported = [
            (id, message.id, [part.data for part in message.parts if isinstance(part, runwire.File)])
            for id in self.trees
            async for message in client.run(id).export()
        ]
        self._expect(exported, [(id, s.id, [file.data for file in s.files]) for id, s in shown], "it exports")
        hits = []
        while page := await client.search("say", limit=50, cursor=hits[-1].cursor if hits else None):
            hits += page
        found = sorted((hit.run_id, hit.message_id) for hit in hits)
        self._expect(found, sorted((id, said.id) for id, said in shown if said.text), "a search finds")
        kept = {(f"run/{id}", item.text) for id, tree in self.trees.items() for item in tree.everything()}
        stored = {(key[1], text.decode()) for key, row in disk.rows.items() for text in TEXT.findall(row[0])}
        self.checker.require(stored <= kept, promise.ERASED, "the disk still has", sorted(stored - kept))


def _text_of(message):
    return "" if message.role == "tool" else message.text
