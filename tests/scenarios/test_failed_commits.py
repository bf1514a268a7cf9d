"""A broker whose store is slow, or fails."""

import asyncio

import pytest

import runwire
from runwire_actors.records.store import StoreError
from tests.support.frames import eventually


class Commits:
    """Holds back the store's next commit until the test lets it land or fail."""

    def __init__(self, store):
        self._commit, store.commit = store.commit, self.commit
        self.begun, self.verdict = asyncio.Event(), asyncio.get_running_loop().create_future()
        self._first = None

    async def commit(self, *changes):
        if self._first:
            await asyncio.wait([self._first])
            return await self._commit(*changes)
        self._first = asyncio.create_task(self._hold(*changes))
        return await asyncio.shield(self._first)  # like a thread, it goes on when its caller is cancelled

    async def _hold(self, *changes):
        self.begun.set()
        if not await self.verdict:
            raise StoreError("the disk is broken")
        await self._commit(*changes)


@pytest.fixture
def server(broker):
    return broker._server


def unanswered(server):
    return sum(len(peer.requests) for peer in server._peers.values())


async def test_no_view_shows_what_a_failed_commit_held(broker, server, client, run):
    async with run.watch() as view, client.watch_runs() as feed:
        broadcasts = []
        broker.tamper = lambda frame: broadcasts.append(frame) or [frame]
        commits = Commits(server._store)
        sending = asyncio.create_task(run.send("Never stored"))
        await commits.begun.wait()
        snapshot = asyncio.create_task(run.state())
        await eventually(lambda: unanswered(server) >= 2)
        await client.agents()  # a round trip, which gives anything early the time to arrive
        assert not (sending.done() or snapshot.done())

        commits.verdict.set_result(False)
        with pytest.raises(runwire.RunwireError) as refusal:
            await sending
        assert refusal.value.code == "store_unavailable"
        assert (await snapshot).messages == view.state.messages == ()
        assert (broadcasts, feed.state.runs[0].activity) == ([], "idle")

        await eventually(lambda: server.runtime.open.is_set())
        await run.send("Stored")
        assert [message.text for message in (await view.until(lambda s: s.messages)).messages] == ["Stored"]


async def test_an_answer_goes_on_through_a_failed_commit(server, run, worker, serve):
    @worker.agent
    async def helper(turn):
        Commits(server._store).verdict.set_result(False)
        for word in ("one ", "two ", "three"):
            yield word
            await turn.set_title(word)

    await serve(worker)
    assert [message.text for message in await (await run.send("Count")).result()] == ["one two three"]
    assert (server.counts["store_failures"], (await run.state()).turns[0].attempt) == (1, 1)


# A node does not wait for such a commit, but makes it fail: see tests/broker/cluster/test_fencing.py.
@pytest.mark.parametrize("site", ["alone"], indirect=True)
async def test_a_commit_that_lands_after_it_was_given_up_is_not_forgotten(server, run):
    commits = Commits(server._store)
    sending = asyncio.create_task(run.send("Late"))
    await commits.begun.wait()
    server.runtime.fail(StoreError("a read failed"))
    with pytest.raises(runwire.RunwireError):
        await sending
    assert (await run.state()).messages == ()  # this wakes the run, before the commit lands

    commits.verdict.set_result(True)
    await eventually(lambda: server.runtime.open.is_set())
    assert [message.text for message in (await run.state()).messages] == ["Late"]
