"""A caller who has only some of a space's runs, by its `runs` or by the `authorize` hook."""

import asyncio
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from runwire import File, NewMessage
from runwire_actors.actors import feed
from runwire_actors.services import listings
from runwire_broker import Identity
from runwire_broker.gateway.auth import access
from runwire_broker.gateway.routes import runs as run_routes
from runwire_broker.gateway.streaming import guest_feed
from runwire_cli.commands.admin.token import token as token_command
from tests.support.gateway import RUN, SECRET, ann, bearer, events, hooked, kinds, refused, socket, token
from tests.support.stage import until


@pytest.fixture(params=["runs", "authorize"])
async def guest(request, broker, monkeypatch):
    """A caller who has the runs in `shared`, for as long as it `is_signed_in`."""
    monkeypatch.setattr(access, "RECHECK_S", 0.02)
    guest = SimpleNamespace(shared={"chat"}, is_signed_in=True, by=request.param)

    async def identify(connection):
        runs = dict.fromkeys(guest.shared, ("read", "send")) if guest.by == "runs" else None
        return guest.is_signed_in and Identity(space="default", subject="guest", runs=runs)

    async def authorize(identity, action):
        return action.root_id in (None, *guest.shared)

    async with hooked(broker, identify=identify, authorize=None if guest.by == "runs" else authorize) as web:
        guest.web = web
        yield guest


@pytest.mark.parametrize("few_runs", [2000, 3])
async def test_lists_and_searches_have_full_pages_of_only_its_runs(
    guest, client, chat, stage, few_runs, monkeypatch
):
    monkeypatch.setattr(listings, "FEW_RUNS", few_runs)
    monkeypatch.setattr(run_routes, "REFILL_ROWS", 1)
    await chat.send("Go word")
    _, child = await stage.spawn(await stage.turn("Go word"), "word")
    await child.turn.spawn("absent", "word")
    await until(chat, lambda state: state.live_below == 2)
    for number in range(9):
        await client.create_run(f"chat{number}", agents=["helper"], title="word")
    guest.shared |= {"chat1", "chat7", "missing"}
    mine = {"chat", "chat~1", "chat~101", "chat1", "chat7"}

    for url, field, query in (("/v1/runs", "id", {}), ("/v1/search", "run_id", {"text": "word"})):
        pages, query = [], {**query, "limit": 2}
        while page := (await guest.web.get(url, params=query)).json():
            pages.append([row[field] for row in page])
            query["cursor"] = page[-1]["cursor"]
        assert {len(page) for page in pages[:-1]} == {2} and pages[0] == ["chat7", "chat1"]
        assert {id for page in pages for id in page} == mine
    assert (await guest.web.get("/v1/runs/chat~101")).is_success
    assert not (await guest.web.get("/v1/runs/chat0")).is_success


async def test_a_list_costs_little_or_is_refused(guest, client, chat, monkeypatch):
    monkeypatch.setattr(run_routes, "MAX_HIDDEN_ROWS", 2)
    monkeypatch.setattr(run_routes, "REFILL_ROWS", 1)
    for _ in range(3):
        await client.create_run(agents=["helper"])
    if guest.by == "runs":
        monkeypatch.delattr(listings, "_stored_rows")
    response = await guest.web.get("/v1/runs?limit=1")
    assert response.status_code == (200 if guest.by == "runs" else 413)


async def test_the_feed_has_no_trace_of_other_runs_and_follows_a_share(guest, client, chat):
    other = await client.create_run("other", agents=["helper"], title="Private")
    async with socket(guest.web.url) as ws:
        first = await ws.ask("watch", topic="feed")
        assert [row["id"] for row in first["events"][0]["state"]["runs"]] == ["chat"]
        await other.update(title="Private again")
        assert await ws.sync("feed") == []
        await chat.update(title="Ours")
        (step,) = await ws.sync("feed")
        assert (step["seq"], step["events"][0]["run"]["title"]) == (first["seq"] + 1, "Ours")
        guest.shared = {"other"}
        changes = []
        while len(changes) < 2:
            changes += kinds(await ws.next())
        assert sorted(changes) == ["run_listed", "run_unlisted"]


async def test_a_guests_feed_keeps_its_runs_however_busy_the_space_is(broker, client, monkeypatch):
    monkeypatch.setattr(feed, "IDLE_ROWS", 2)
    old, _, gone, new = [await client.create_run(id, agents=["a"]) for id in ("old", "x", "gone", "new")]
    narrow = token(space="default", runwire={"runs": {run.id: ["read"] for run in (old, gone, new)}})
    async with hooked(broker, jwt_secret=SECRET) as web, socket(web.url, narrow) as ws:
        first = await ws.ask("watch", topic="feed")
        assert [row["id"] for row in first["events"][0]["state"]["runs"]] == ["new", "gone", "old"]
        await gone.delete()
        assert (await ws.next())["events"] == [{"type": "run_unlisted", "run_id": "gone"}]
        for _ in range(3):
            await client.create_run(agents=["a"])
        await old.update(title="Ours")
        assert [event["run"]["title"] for event in (await ws.next())["events"]] == ["Ours"]
        await new.update(labels={"pinned": "yes"})  # of which the space's feed says nothing
        monkeypatch.setattr(guest_feed, "QUIET_REREAD_S", 0.01)
        monkeypatch.setattr(guest_feed, "REREAD_S", 0.01)
        assert kinds(*await ws.sync("feed")) == ["run_listed"]
        await new.delete()
        assert (await ws.next())["events"] == [{"type": "run_unlisted", "run_id": "new"}]


async def test_an_answer_that_has_just_ended_is_replayed_however_busy_the_space_is(web, client, chat, stage):
    sent = await chat.send("Hi")
    await (await stage.turn("Hi")).finish()
    await sent.result()
    await asyncio.gather(*(client.create_run(agents=["a"]) for _ in range(100)))
    assert (await web.get("/ai-sdk/helper/chat/stream")).status_code == 200


@pytest.mark.parametrize("loss", ["share", "session"])
async def test_taking_a_share_away_ends_every_open_stream(guest, chat, stage, loss, monkeypatch):
    await chat.send("Hi", id="m")
    played = await stage.turn("Hi")
    web = guest.web
    waiting, wait = asyncio.Event(), access.Access.wait_for_recheck

    async def note_waiting(self):
        waiting.set()
        await wait(self)

    monkeypatch.setattr(access.Access, "wait_for_recheck", note_waiting)
    result = asyncio.create_task(web.get(f"{RUN}/messages/m/result"))
    await waiting.wait()
    async with (
        events(web) as sse,
        socket(web.url) as ws,
        web.stream("GET", "/ai-sdk/helper/chat/stream") as ai_sdk,
        web.stream("GET", "/ag-ui/helper/chat/stream") as ag_ui,
    ):
        assert kinds((await sse.next())["data"], await ws.ask("watch", topic="run/chat")) == ["resynced"] * 2
        if loss == "share":
            guest.shared = set()
        else:
            guest.is_signed_in = False
        code = "unauthorized" if loss == "session" else "not_found" if guest.by == "runs" else "forbidden"
        assert (await sse.next())["data"]["error"]["code"] == (await ws.next())["error"]["code"] == code
        assert await sse.next() is None
        assert b'"error"' in await ai_sdk.aread() and code.encode() in await ag_ui.aread()
        assert refused(await result)[1] == code
        await played.write("Later")
        if loss == "share":
            assert (await ws.beat())["heads"] == {}
        else:
            await ws.connection.wait_closed()


async def test_a_socket_whose_token_is_narrowed_loses_the_other_rows(broker, client, chat):
    await client.create_run("other", agents=["helper"])
    async with hooked(broker, jwt_secret=SECRET) as web, socket(web.url, token(space="default")) as ws:
        assert "other" in str(await ws.ask("watch", topic="feed"))
        await ws.ask("auth", token=token(space="default", runwire={"runs": {"chat": ["read"]}}))
        (step,) = await ws.sync("feed")
        assert [row["id"] for row in step["events"][0]["state"]["runs"]] == ["chat"]


async def test_a_tab_on_a_hidden_run_looks_unbound(broker, client, chat):
    async def authorize(identity, action):
        return action.run_id != "hidden"

    hidden = await client.create_run("hidden", agents=["helper"])
    desk = client.workspace("desk")
    await desk.save_layout({"one": chat, "two": hidden})
    async with hooked(broker, identify=ann, authorize=authorize) as web, socket(web.url) as ws:
        state = (await ws.ask("watch", topic="workspace/desk"))["events"][0]["state"]
        assert [tab["run_id"] for tab in state["tabs"]] == ["chat", None]
        await desk.save_layout({"three": chat, "two": hidden})
        assert kinds(*await ws.sync("workspace/desk")) == ["tab_closed", "tab_changed", "tabs_ordered"]
        await web.put("/v1/workspaces/desk", json={"tabs": [{"id": "four", "run_id": "hidden"}]})
    assert (await desk.tab("four").resolve()).outcome == "unbound"


async def test_another_runs_file_cannot_be_pulled_in_by_its_link(broker, client, chat):
    other = await client.create_run("other", agents=["helper"])
    await other.append([NewMessage("user", [File("image/png", b"x" * 300_000)])])
    async with hooked(broker, jwt_secret=SECRET) as web:
        listed = await web.get("/ai-sdk/helper/other/messages", headers=bearer(token(space="default")))
        body = {"id": "chat", "messages": listed.json()}
        narrow = bearer(token(space="default", runwire={"runs": {"chat": ["read", "send"]}}))
        async with web.stream("POST", "/ai-sdk/helper", json=body, headers=narrow) as response:
            assert response.status_code == 404


async def test_a_caller_with_runs_creates_only_those(broker, client):
    rights = {"runs": {"mine": ["create", "read"], "copy": ["create"]}}
    async with hooked(broker, jwt_secret=SECRET) as web:
        web.headers.update(bearer(token(space="default", runwire=rights)))
        for id, status in (("mine", 200), ("other", 404), (None, 403)):
            body = {"id": id, "agents": ["helper"], "title": "Private"}
            assert (await web.post("/v1/runs", json=body)).status_code == status
        assert (await web.post("/v1/runs/mine/fork", json={"id": "other"})).status_code == 404
        assert (await web.post("/v1/runs/mine/fork", json={"id": "copy"})).json()["title"] is None
    assert {run.id for run in await client.list_runs()} == {"mine", "copy"}


async def test_the_command_makes_a_token_for_single_runs(broker, client, chat):
    await client.create_run("other", agents=["helper"])
    async with hooked(broker) as web:
        for flags, may_stop in (([], False), (["--can", "read,stop"], True)):
            arguments = ["guest", "--space", "default", "--run", "chat", "--run", "two", *flags]
            web.headers.update(bearer(CliRunner().invoke(token_command, arguments).stdout.strip()))
            assert (await web.get(RUN)).is_success and (await web.get("/v1/runs/other")).status_code == 404
            assert (await web.post(f"{RUN}/stop")).is_success == may_stop
