"""A stress conversation whose user imports, labels, edits, goes back, deletes a message, forks and searches.

Nobody else acts on the run, so after each step its transcript and its search results are known exactly.
"""

import asyncio

from msgspec.structs import replace

import runwire
from runwire_cli.stress.judging.judge import BOUNDED, STORED
from runwire_cli.stress.judging.plan import EDIT_ID
from runwire_cli.stress.judging.stamps import now_us
from runwire_cli.stress.users.conversation import POLL_S, UserConversation

POST = "An imported post. " * 1500
"""So long that an import of three takes several requests."""


class RevisingConversation(UserConversation):
    """A conversation whose transcript is changed in every way, and at last is replaced by an edit."""

    async def chat(self) -> None:
        run = self.run
        first = await self.send_alone()
        await self.wait_until_settled()
        with self.stress.expecting(BOUNDED, f"an import to {run.id} to be acknowledged"):
            answered = await run.history()
            posts = await run.append([runwire.NewMessage("user", POST)] * 3)
            await run.update(labels={"chat": run.id})
            original = await run.history()
        self.judge.check_same(run.id, "an import", _ids(original), _ids(answered) + posts)
        await self.search(posts, run)

        edit = await self.send_alone(replaces=first.id)
        await self.search([], run)
        await asyncio.sleep(self.rng.uniform(0, 0.6))
        with self.stress.expecting(BOUNDED, f"a version of {run.id} to be selected"):
            self.judge.check_same(run.id, "an edit", _ids(await run.versions(edit.id)), [first.id, edit.id])
            await run.select_version(first.id)
            self.evidence.cutoffs.append(((await self.read_state()).generation, now_us()))
            selected = [replace(original[0], version_count=2), *original[1:]]
            self.judge.check_same(run.id, "a change of version", await run.history(), selected)

        with self.stress.expecting(BOUNDED, f"a message of {run.id} to be deleted, and the rest forked"):
            deleted = posts.pop(self.rng.randrange(len(posts)))
            await run.delete_message(deleted)
            fork = await run.fork(id=f"fork-of-{run.id}")
            kept = [message for message in original if message.id != deleted]
            self.judge.check_same(fork.id, "a fork", await fork.history(), kept)
            listed = sorted(row.id for row in await self.client.list_runs(labels={"chat": run.id}))
            self.judge.check_same(run.id, "a list by label", listed, [run.id, fork.id])
        await self.search(posts, run, fork)
        with self.stress.expecting(BOUNDED, f"{fork.id} to be deleted"):
            await fork.delete()

        self.evidence.acknowledged.clear()
        await self.send_alone(replaces=first.id, id=EDIT_ID)
        self.stress.counts["conversations revised and forked"] += 1

    async def send_alone(self, **options: str) -> runwire.Sent:
        """Send a plan that has no sub-agents."""
        return await self.send(replace(self.random_plan(), children=0), "supersede", **options)

    async def search(self, posts: list[str], *runs: runwire.Run) -> None:
        """Wait until a search finds these posts in each of the runs. It may never find anything else."""
        expected = sorted((run.id, id) for run in runs for id in posts)
        with self.stress.expecting(STORED, f"a search to find the posts of {self.run.id}"):
            while True:
                hits = await self.client.search("imported POST", labels={"chat": self.run.id})
                found = sorted((hit.run_id, str(hit.message_id)) for hit in hits)
                self.judge.check_same(self.run.id, "a search", found, [at for at in expected if at in found])
                if found == expected:
                    return
                await asyncio.sleep(POLL_S)


def _ids(messages: list[runwire.Message]) -> list[str]:
    return [message.id for message in messages]
