"""Users who also choose versions, fork, import, delete messages, annotate and label, all at the same time."""

from contextlib import suppress

import runwire
from tests.simulation import checker as promise
from tests.simulation.agents import AGENTS
from tests.simulation.people.users import ACTIONS, RUNS, Promised, User

CHANGES = ["select", "fork", "post", "import_some", "delete_message", "annotate", "label", "inherit"]
TALKERS = ACTIONS * 3 + CHANGES, RUNS[:3]
EDITORS = ACTIONS + CHANGES * 3 + ["edit", "regenerate", "select"] * 5, ("notebook", "notebook", "scratch")
"""Two kinds of user: the actions that each picks from, and the runs."""


class Editor(User):
    async def _any_message(self, run):
        history = await self._history(run)
        return history, self.random.choice(history) if history else None

    async def select(self, run):
        run = self._editable(run)
        if places := [message.id for message in await self._history(run) if message.version_count > 1]:
            shown = self.random.choice(places)
            ids = [message.id for message in await run.versions(shown)]
            id = self.random.choice(ids)
            replaced = self.checker.replaced_by(run.id, everything=False)
            self.checker.selected[id] += 1
            self.world.say("selects", id, "in", run.id)
            await run.select_version(id)
            # Any other may have come into the transcript meanwhile, and selecting it then replaces nothing.
            if id in ids[: ids.index(shown)] and self.checker.selected[id] == 1:
                self.checker.acknowledged(replaced=replaced)
                self.checker.seen["version selected in a race"] += 1

    async def fork(self, run):
        history, through = await self._any_message(run)
        if not through:
            return
        self.world.say("forks", run.id, "at", through.id)
        fork = await run.fork(at=through.id, id=f"fork-{next(self._numbers)}")
        asked = [m.id for m in history[: history.index(through) + 1] if m.role == "user"]
        copied = [m.id for m in await self._history(fork) if m.role == "user"]
        is_whole = copied == [id for id in asked if id in copied or id not in self.checker.maybe_deleted]
        self.checker.require(is_whole, promise.ALL_OR_NOTHING, fork.id, "has", copied, "of", asked)
        self.checker.seen["fork in a race"] += 1
        if self.world.chance(0.5):
            with suppress(runwire.TurnEnded):
                await self.random.choice([self.send, self.edit])(fork)
        if self.world.chance(0.5):
            await fork.delete()

    async def post(self, run):
        text = self._new_text("user")
        (id,) = await run.append([runwire.NewMessage("user", text, author=self.name)])
        self.checker.acknowledged(text)
        self.promised.append(Promised(run.id, id))

    async def import_some(self, run):
        """It has no user's message, so no edit can cut it in two."""
        number = next(self._numbers)
        ids = [f"import-{number}-{n}" for n in range(5)]
        self.checker.imports.append(ids)
        self.world.say("imports", number, "to", run.id)
        await run.append([runwire.NewMessage("assistant", id, id=id) for id in ids])
        self.promised += [Promised(run.id, id) for id in ids]
        self.checker.seen["import in a race"] += 1

    async def delete_message(self, run):
        run = self._editable(run)
        _, message = await self._any_message(run)
        if message:
            message = self.random.choice(await run.versions(message.id))
            self.checker.maybe_deleted.add(message.id)
            self.world.say("deletes", message.id, "in", run.id)
            await run.delete_message(message.id)
            self.checker.deleted[run.id, message.id] = message.text
            self.checker.seen["message deleted in a race"] += 1

    async def annotate(self, run):
        _, message = await self._any_message(run)
        if message:
            await run.annotate(message.id, {self.name: self.random.choice([1, -1, None])})

    async def label(self, run):
        await run.update(labels={self.random.choice("ab"): self.random.choice(["x", "y", None])})

    async def inherit(self, run):
        await self._editable(run).set_agents([self.random.choice(AGENTS)], inherit=True)
