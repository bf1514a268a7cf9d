"""Hooks and a caller's own runs, through a gateway in front of a cluster."""

import pytest

import runwire
from runwire_broker import Identity
from tests.support.gateway import RUN, hooked, socket

pytestmark = pytest.mark.needs("postgres")


async def test_a_guest_has_only_its_run_and_its_words_are_screened(start):
    async def identify(connection):
        return Identity(space="team", subject="guest", runs={"chat": ["read", "send"]})

    async def before_send(identity, send):
        send.text = f"word of {send.turns} turns"

    node, _ = await start(), await start()
    async with (
        runwire.connect(node.url, space="team") as client,
        hooked(node, identify=identify, before_send=before_send) as web,
    ):
        await client.create_run("chat", agents=["a", "b"], auto_turns=1)
        await client.create_run("other", agents=["a"], title="word")
        assert (await web.post(f"{RUN}/messages", json={"text": "Hi"})).is_success
        assert [row["id"] for row in (await web.get("/v1/runs")).json()] == ["chat"]
        hits = (await web.get("/v1/search?text=word")).json()
        assert {(hit["run_id"], hit["snippet"]) for hit in hits} == {("chat", "word of 3 turns")}
        async with socket(web.url) as ws:
            state = (await ws.ask("watch", topic="feed"))["events"][0]["state"]
        assert [row["id"] for row in state["runs"]] == ["chat"]
