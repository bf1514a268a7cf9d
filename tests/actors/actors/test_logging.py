"""What a rule asks to have logged is logged only once the rule's changes are on disk."""

import asyncio

from structlog.testing import capture_logs


async def test_a_repair_is_logged_after_its_commit_and_not_before(broker, client, monkeypatch):
    desk = client.workspace("desk")
    await desk.open_tab("left", run=await client.create_run("chat", agents=["helper"]))
    await desk.save_layout({"left": None})
    store, reached, release = broker._server.runtime.store, asyncio.Event(), asyncio.Event()
    commit = store.commit

    async def held_commit(*arguments):
        reached.set()
        await release.wait()
        await commit(*arguments)

    def repairs():
        return [(log["log_level"], log["tab"], log["run"]) for log in logs if log["event"] == "tab_repaired"]

    monkeypatch.setattr(store, "commit", held_commit)
    with capture_logs() as logs:
        resolving = asyncio.create_task(desk.tab("left").resolve())
        await reached.wait()
        before_commit = repairs()
        release.set()
        assert (await resolving).outcome == "repaired"
    assert (before_commit, repairs()) == ([], [("warning", "left", "chat")])
