"""Any sequence of commands and restarts gives what a simple tree gives, and leaves nothing behind."""

import os
import random
from contextlib import AsyncExitStack, suppress
from itertools import count, pairwise

import pytest

import runwire
from runwire import File, NewMessage, Text, ToolCall, ToolResult
from runwire import importing as client_importing
from runwire_actors.rules.run.long_work import erasing, forking
from runwire_actors.rules.run.state import stored_path
from runwire_broker.testing import serving
from tests.scenarios.conversations.tree_model import Node, Tree
from tests.support.leftovers import leftovers, rows_at_rest
from tests.support.stage import refusal

STEPS = 70
WINDOW = 7
SEEDS = int(os.environ.get("TREE_SEEDS", 4))
ACTIONS = [*["send"] * 4, *["edit", "regenerate", "select", "delete"] * 3, "fork", "append", "append", "vote"]
FILES = [None, None, None, b"a" * 2000, b"b" * 2000]


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(erasing, "CHUNK_MESSAGES", 2)
    monkeypatch.setattr(forking, "CHUNK_MESSAGES", 2)
    monkeypatch.setattr(forking, "CHUNK_RECORDS", 2)
    monkeypatch.setattr(stored_path, "NEAR_POINTS", 5)
    monkeypatch.setattr(client_importing, "MAX_APPENDED", 3)


class Player:
    """Does one thing after another to some runs and to their models, and compares them after each."""

    def __init__(self, site, seed):
        self.site, self.random, self.names = site, random.Random(seed), (f"n{n}" for n in count())
        self.max_versions = self.random.choice([1, 2, 3, 20])
        self.trees, self.views = {}, {}

    async def start(self, stack):
        settings = {"max_versions": self.max_versions, "snapshot_messages": WINDOW, "inline_bytes": 1024}
        broker = await stack.enter_async_context(self.site.broker(**settings))
        worker = runwire.Worker()
        worker.agent(name="helper")(self.agent)
        await stack.enter_async_context(serving(worker, broker.url))
        self.client = await stack.enter_async_context(self.site.connect(broker))
        self.stack, self.views = stack, {}

    async def step(self):
        if not self.trees:
            self.trees[(await self.client.create_run("first", agents=["helper"])).id] = Tree(
                self.max_versions
            )
        run = self.client.run(self.random.choice([*self.trees, *list(self.trees)[-1:] * 2]))
        await self.check(run)
        action = self.random.choice(ACTIONS)
        print(action, run.id, [node.id for node in self.trees[run.id].path()])
        await getattr(self, action)(run, self.trees[run.id])
        await self.check(run)

    async def agent(self, turn):
        """Note what it is given, and act as the test has planned."""
        self.given = turn.checkpoint, [(message.role, message.text) for message in await turn.history()]
        *round, answer = self.plan
        if round:
            call = await turn.report_call(ToolCall("look", {}))
            await call.finish(round[1].text)
        await turn.write(answer.text)
        if answer.file:
            await turn.add_part(File("a/b", answer.file))
        if answer.checkpoint:
            await turn.save_checkpoint(answer.checkpoint)
        if answer.summary:
            await turn.compact(answer.summary[0], through=answer.summary[1])
        if self.plan[0].answered[1] == "failed":
            raise runwire.TurnFailed("On purpose")

    def new(self, role, **fields):
        name = next(self.names)
        return Node(name, role, **{"text": name, "file": self.random.choice(FILES), **fields})

    def new_round(self):
        return [self.new("assistant", text="", file=None, is_call=True), self.new("tool", file=None)]

    async def answer(self, run, tree, start):
        path, chance = tree.path(), self.random.random
        self.plan = [*(self.new_round() if chance() < 0.3 else ()), answer := self.new("assistant")]
        self.plan[0].answered = path[-1].id, "failed" if chance() < 0.3 else "completed"
        answer.checkpoint = next(self.names) if chance() < 0.6 else None
        if chance() < 0.3:
            through = self.random.choice([node for node in path if not node.is_call])
            answer.summary = next(self.names), through.id
        with suppress(runwire.TurnEnded):
            await (await start).result()
        assert self.given == (tree.checkpoint(), tree.history())
        for node, message in zip(self.plan, await run.history(limit=len(self.plan)), strict=True):
            node.id = message.id
            tree.add(node)

    async def send(self, run, tree, replaces=None):
        tree.add(node := self.new("user"))
        files = [File("a/b", node.file)] if node.file else []
        await self.answer(run, tree, run.send(node.text, id=node.id, files=files, replaces=replaces))

    async def edit(self, run, tree):
        if asked := [node for node in tree.path() if node.role == "user"]:
            node = self.random.choice([*asked, *asked[-2:] * 3])
            tree.cut_after(node.parent)
            await self.send(run, tree, node.id)

    async def regenerate(self, run, tree):
        if asked := [node for node in tree.path() if node.role == "user"]:
            tree.cut_after(asked[-1])
            await self.answer(run, tree, run.regenerate())

    async def select(self, run, tree):
        places = [tree.root, *tree.path()]
        if others := [child for node in places for child in node.children if child is not node.chosen]:
            node = self.random.choice(others)
            assert [message.id for message in await run.versions(node.id)] == [v.id for v in node.versions()]
            await run.select_version(node.id)
            node.parent.chosen = node

    async def delete(self, run, tree):
        if nodes := tree.all():
            heads = [node for node in nodes if len(node.parent.children) > 1]
            node = self.random.choice([*nodes, *heads, *heads])
            await run.delete_message(node.id)
            tree.delete(node)

    async def fork(self, run, tree):
        at = self.random.choice([None, *tree.path()])
        fork = await run.fork(at=at and at.id, id=next(self.names))
        self.trees[fork.id] = tree.fork(at)
        await self.check(fork)

    async def append(self, run, tree):
        nodes = []
        for _ in range(self.random.choice([1, 1, 3, 8])):
            role = self.random.choice(["user", "assistant", "context", "round"])
            nodes += self.new_round() if role == "round" else [self.new(role)]
        await run.append([NewMessage(node.role, parts_of(node), id=node.id) for node in nodes])
        for node in nodes:
            tree.add(node)

    async def vote(self, run, tree):
        if path := tree.path():
            node, vote = self.random.choice(path), self.random.choice([1, -1, None])
            await run.annotate(node.id, {"vote": vote})
            node.annotations = {"vote": vote} if vote else {}

    async def check(self, run):
        tree = self.trees[run.id]
        path, history, state = tree.path(), await run.history(limit=10_000), await run.state()
        assert [(m.id, m.role, m.text, m.annotations, m.version, m.version_count) for m in history] == [
            (n.id, n.role, n.text, n.annotations, n.versions().index(n) + 1, len(n.versions())) for n in path
        ]
        for message, following in zip(history, path[1:], strict=False):
            if following.answered and following.answered[0] == message.id:
                assert message.ending.state == following.answered[1]
        assert all(message.role == "user" for message in history if message.ending)
        exported = [message async for message in run.export()]
        assert [next((p.data for p in m.parts if p.type == "file"), None) for m in exported] == [
            n.file for n in path
        ]

        assert list(state.messages) == history[len(history) - len(state.messages) :]
        assert bool(state.messages) == bool(history) and len(state.messages) <= WINDOW
        if run.id not in self.views:
            self.views[run.id] = await self.stack.enter_async_context(run.watch())
        assert await self.views[run.id].until(lambda seen: seen.position == state.position) == state

        if nodes := tree.all():
            node = self.random.choice(nodes)
            if node in path:
                assert await run.message(node.id) == exported[path.index(node)]
            else:
                assert (await refusal(run.message(node.id))).code == "not_found"


def parts_of(node):
    if node.is_call:
        return [ToolCall("look", {}, "call")]
    if node.role == "tool":
        return [ToolResult("look", "call", node.text)]
    return [Text(node.text), *([File("a/b", node.file)] if node.file else [])]


@pytest.mark.parametrize("seed", range(SEEDS))
async def test_any_sequence_gives_the_models_transcript_checkpoints_and_summary(site, seed):
    player = Player(site, f"{type(site).__name__} {seed}")
    restarts = sorted(player.random.sample(range(STEPS), 2))
    for first, last in pairwise([0, *restarts, STEPS]):
        async with AsyncExitStack() as stack:
            await player.start(stack)
            for _ in range(first, last):
                await player.step()
            if last == STEPS:
                rows = await rows_at_rest(site)

    assert leftovers(rows) == []
    for run, tree in player.trees.items():
        stored = {key[6:] for _, owner, key in rows if owner == f"run/{run}" and key.startswith("index/")}
        assert stored == {node.id for node in tree.all()}
        kinds = [key.partition("/")[0] for _, owner, key in rows if owner == f"run/{run}"]
        assert kinds.count("checkpoint") == sum(bool(node.checkpoint) for node in tree.all())
        assert kinds.count("summary") == sum(bool(node.summary) for node in tree.all())
