"""The product in `examples/saas` as a real process, used over HTTP and in Chromium."""

import asyncio
import json
import runpy
import sqlite3
import sys
import time
from base64 import b64encode
from contextlib import AsyncExitStack, closing
from datetime import UTC, datetime

import httpx
import pytest
from playwright.async_api import expect
from standardwebhooks import Webhook

import runwire
from runwire_broker import Broker
from runwire_cli.harness.ports import reserve_port
from tests.support.gateway import events, refused, socket
from tests.support.processes import ROOT, Process

EXAMPLE = ROOT / "examples/saas"
SECRET = f"whsec_{b64encode(b'k' * 32).decode()}"
PASSWORD = "correct horse"
START = """
import runpy
from runwire_broker.gateway.auth import access
access.RECHECK_S = 0.1
runpy.run_path("examples/saas", run_name="__main__")
"""
"""`python examples/saas`, but no test waits 20 s for an open stream to ask the hooks again."""


class App(Process):
    def __init__(self, data, port, stack, **env):
        super().__init__("-c", START, env={"SAAS_DATA": str(data), "PORT": str(port), **env})
        self.url, self.data, self._stack = f"http://127.0.0.1:{port}", data, stack

    def visitor(self):
        web = httpx.AsyncClient(base_url=self.url, trust_env=False, verify=False, timeout=30)
        self._stack.push_async_callback(web.aclose)
        return web

    async def user(self, name, path="/account"):
        """Unlike a browser, httpx sends no `Secure` cookie to loopback, so it goes in a header."""
        web = self.visitor()
        reply = (await web.put(path, json={"name": name, "password": PASSWORD})).raise_for_status()
        web.headers["cookie"], *flags = reply.headers["set-cookie"].split("; ")
        assert {"HttpOnly", "Secure", "SameSite=lax"} <= set(flags)
        return web

    def sql(self, query):
        with closing(sqlite3.connect(self.data / "app.db", isolation_level=None)) as db:
            return db.execute(query).fetchall()


@pytest.fixture
def env():
    return {}


@pytest.fixture
async def app(tmp_path, env):
    with reserve_port() as reserved:
        async with AsyncExitStack() as stack:
            app = App(tmp_path / "saas", reserved.getsockname()[1], stack, **env)
            yield await stack.enter_async_context(app)
    assert "Traceback" not in app.log


async def get_until(web, path, condition):
    while not condition(value := (await web.get(path)).raise_for_status().json()):
        await asyncio.sleep(0.02)
    return value


def run(id):
    return f"/spaces/ann/v1/runs/{id}"


async def new_chat(ann, id, **fields):
    return await ann.post("/spaces/ann/v1/runs", json={"id": id, "agents": ["assistant"], **fields})


async def say(ann, id, text):
    (await ann.post(f"{run(id)}/messages", json={"text": text})).raise_for_status()
    return await at_rest(ann, id)


async def at_rest(ann, id):
    return await get_until(ann, run(id), lambda state: state["activity"] != "working")


def texts(state):
    return [message["text"] for message in state["messages"]]


async def billed_in_full(ann):
    """Wait until the bill has reached what Ann's chats have used, and check that it is no more."""
    chats = [row["id"] for row in (await ann.get("/spaces/ann/v1/runs")).json()]
    used = sum([sum((await ann.get(run(id))).json()["usage"].values()) for id in chats])
    account = await get_until(ann, "/account", lambda account: account["tokens_left"] <= 1000 - used)
    assert account["tokens_left"] == 1000 - used < 1000


async def only_a_session_of_the_apps_own_page_gets_in(app, ann):
    stranger = app.visitor()
    assert refused(await stranger.get("/spaces/ann/v1/runs")) == (401, "unauthorized")
    guess = {"name": "ann", "password": "not her password"}
    assert (await stranger.put("/session", json=guess)).status_code == 401
    assert (await stranger.put("/account", json=guess)).status_code == 409
    from_elsewhere = await ann.get("/spaces/ann/v1/runs", headers={"origin": "https://other.test"})
    assert refused(from_elsewhere) == (403, "forbidden")
    phone = await app.user("ann", "/session")
    assert (await phone.get("/spaces/ann/v1/runs")).json() == []
    await phone.delete("/session")
    assert refused(await phone.get("/spaces/ann/v1/runs")) == (401, "unauthorized")


async def the_agent_gets_no_card_number(ann):
    await new_chat(ann, "trip")
    state = await say(ann, "trip", "Use 4111 1111-1111 1111, ok?")
    assert texts(state) == ["Use [card], ok?", "You said: Use [card], ok?"]
    file = {"media_type": "text/plain", "url": "data:text/plain,4111111111111111"}
    assert refused(await ann.post(f"{run('trip')}/messages", json={"text": "", "files": [file]}))[0] == 403


async def a_guest_reads_one_chat_until_that_is_taken_back(app, ann, bob):
    await new_chat(ann, "diary")
    await say(ann, "diary", "Private")
    assert refused(await bob.get(run("trip")))[0] == 403
    assert (await bob.put("/shares/trip/bob")).status_code == 404
    assert (await ann.put("/shares/trip/nobody")).status_code == 404
    (await ann.put("/shares/trip/bob")).raise_for_status()
    assert (await bob.get("/account")).json()["shared_with_me"] == [{"owner": "ann", "chat": "trip"}]

    assert refused(await bob.post(f"{run('trip')}/messages", json={"text": "Hi"}))[0] == 403
    assert refused(await bob.get(run("diary")))[0] == 404
    assert [row["id"] for row in (await bob.get("/spaces/ann/v1/runs")).json()] == ["trip"]
    search = "/spaces/ann/v1/search?text=Private"
    assert (await ann.get(search)).json()
    assert not (await bob.get(search)).json()
    async with socket(f"{app.url}/spaces/ann", additional_headers={"cookie": bob.headers["cookie"]}) as ws:
        feed = json.dumps(await ws.ask("watch", topic="feed"))
        assert ("trip" in feed, "diary" in feed, "Private" in feed) == (True, False, False)

    async with events(bob, run("trip")) as stream:
        assert "You said: Use [card]" in json.dumps(await stream.next())
        await ann.delete("/shares/trip/bob")
        assert (await stream.next())["event"] == "ended"
        assert await stream.next() is None


async def post_webhook(app, secret, **change):
    body, now = json.dumps({"space": "bob", "run_id": None, **change}), datetime.now(UTC)
    headers = {
        "webhook-id": change["id"],
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(secret).sign(change["id"], now, body),
    }
    return (await app.visitor().post("/webhook", content=body, headers=headers)).status_code


async def an_approval_gives_a_notice_and_a_forged_post_none(app, ann, bob):
    await new_chat(ann, "order")
    assert (await say(ann, "order", "refund 20"))["activity"] == "waiting_for_user"
    account = await get_until(ann, "/account", lambda account: account["notices"])
    assert [notice["chat"] for notice in account["notices"]] == ["order"]
    assert await post_webhook(app, b"x" * 32, id="forged", kind="question_opened") == 401
    assert await post_webhook(app, SECRET, id="lost", kind="gap") == 200
    [notice] = (await bob.get("/account")).json()["notices"]
    assert notice["text"].startswith("Some notices were lost")


async def restart_with_no_acknowledgement_stored(app):
    """The worst that a crash can do: every change comes again."""
    await app.kill()
    async with Broker(data=app.data / "runwire") as broker, runwire.connect(broker.url) as client:
        await client.admin.forget_consumer("billing")
        await client.admin.forget_consumer("webhook")
    await app.start()


async def the_scheduler_and_two_more_senders_make_one_report_a_day(app, ann):
    job = await app.logged("executed successfully")
    assert "send_reports" in job
    assert "02:00:00 UTC" in job
    request, report = texts(await at_rest(ann, "reports"))
    assert request.startswith("Write the report of ")
    assert report.endswith(" tokens left this month.")
    for reply in await asyncio.gather(ann.put("/report"), ann.put("/report")):
        reply.raise_for_status()
    requests = texts(await at_rest(ann, "reports"))[::2]
    assert len(requests) == len(set(requests))  # midnight may have passed


async def nothing_is_billed_or_noticed_twice(ann):
    [question] = (await ann.get(run("order"))).json()["questions"]
    await ann.post(f"{run('order')}/questions/{question['id']}", json={"value": True})
    state = await get_until(ann, run("order"), lambda state: state["activity"] == "idle")
    assert texts(state)[-2:] == ["Refunded 20.", "The money is on its way."]
    await billed_in_full(ann)  # a space's changes come in order, so the repeats are through
    await say(ann, "diary", "refund 5")
    account = await get_until(ann, "/account", lambda account: account["notices"][0]["chat"] == "diary")
    assert [notice["chat"] for notice in account["notices"]] == ["diary", "order"]


async def no_send_passes_the_budget(ann, bob):
    await new_chat(ann, "debate", auto_turns=49)
    too_much = await ann.post(f"{run('debate')}/messages", json={"text": "Go"})
    assert refused(too_much)[0] == 403
    assert "budget" in too_much.text
    for _ in range(4):  # each costs 210
        await say(ann, "trip", "x" * 5000)
    await billed_in_full(ann)
    assert refused(await ann.post(f"{run('trip')}/messages", json={"text": "More"}))[0] == 403
    assert refused(await new_chat(ann, "free", agents=["reporter"]))[0] == 403
    [question] = (await ann.get(run("diary"))).json()["questions"]
    answer = {"value": False, "note": "No"}  # it starts no turn
    (await ann.post(f"{run('diary')}/questions/{question['id']}", json=answer)).raise_for_status()
    assert (await bob.get("/account")).json()["tokens_left"] == 1000


@pytest.mark.parametrize("env", [{"WEBHOOK_SECRET": SECRET}], ids=["with a known secret"])
async def test_login_sharing_budget_redaction_notices_and_the_report_hold_across_a_crash(app):
    await app.logged("executed successfully")  # with no users yet, so the job's next run sends the report
    ann, bob = await app.user("ann"), await app.user("bob")
    await only_a_session_of_the_apps_own_page_gets_in(app, ann)
    await the_agent_gets_no_card_number(ann)
    await a_guest_reads_one_chat_until_that_is_taken_back(app, ann, bob)
    await an_approval_gives_a_notice_and_a_forged_post_none(app, ann, bob)
    await billed_in_full(ann)
    assert refused(await new_chat(ann, "reports"))[0] == 403
    (await bob.put("/report")).raise_for_status()

    await restart_with_no_acknowledgement_stored(app)
    await the_scheduler_and_two_more_senders_make_one_report_a_day(app, ann)
    bobs = await get_until(bob, "/spaces/bob/v1/runs/reports", lambda state: state["activity"] == "idle")
    assert len(texts(bobs)[::2]) == len(set(texts(bobs)[::2]))
    await nothing_is_billed_or_noticed_twice(ann)
    await no_send_passes_the_budget(ann, bob)

    stored = b"".join(file.read_bytes() for file in app.data.glob("app.db*"))
    for secret in (PASSWORD, ann.headers["cookie"].partition("=")[2], "Private", "[card]"):
        assert secret.encode() not in stored
        assert secret not in app.log
    app.sql("UPDATE sessions SET expires_at = expires_at - 15 * 24 * 3600")
    assert refused(await ann.get(run("trip"))) == (401, "unauthorized")


def test_a_late_change_is_billed_to_its_own_month_and_a_gap_is_kept_and_costs_nothing(
    tmp_path, monkeypatch, caplog
):
    monkeypatch.setenv("SAAS_DATA", str(tmp_path))
    monkeypatch.syspath_prepend(EXAMPLE)
    billing = runpy.run_path(str(EXAMPLE / "billing.py"))
    with closing(sys.modules.pop("database").db) as db:
        db.execute("INSERT INTO users (name, budget) VALUES ('ann', 1000)")
        now, usage = time.time(), runwire.Usage(30, 4)
        billing["charge"](runwire.Change("usage_added", now - 32 * 86_400, space="ann", id="1", usage=usage))
        billing["charge"](runwire.Change("gap", now, space="ann", id="2"))
        billing["charge"](runwire.Change("usage_added", now, space="ann", id="3", usage=usage))
        assert billing["tokens_left"]("ann") == 966
        assert [row["tokens"] for row in db.execute("SELECT tokens FROM charges")] == [34, None, 34]
    assert "Usage of ann left the log before it was billed" in caplog.text


@pytest.mark.needs("chromium")
async def test_the_page_works_by_its_cookie_and_shows_text_as_text(app, new_page):
    async def click(page, name):
        await page.get_by_role("button", name=name, exact=True).click()

    async def sign_up(name):
        page = await new_page()
        await page.goto(app.url)
        await page.get_by_label("Name").fill(name)
        await page.get_by_label("Password").fill(PASSWORD)
        await click(page, "Sign up")
        await expect(page.locator("#account")).to_contain_text(f"{name} has 1000 tokens")
        return page

    ann, bob = await sign_up("ann"), await sign_up("bob")
    text = "<b>refund 20</b> to 4111111111111111"
    await click(ann, "New chat")
    await ann.get_by_label("Message").fill(text)
    await click(ann, "Send")
    await ann.get_by_label("Guest").fill("bob")
    await click(ann, "Share")
    await bob.get_by_role("link", name="A chat of ann").click()
    await expect(ann.locator("#notices")).to_contain_text("approval")
    await expect(ann.locator("#chats")).to_contain_text("<b>refund 20</b> to [card]")
    await click(ann, "Allow")
    await expect(bob.locator("#messages li")).to_have_text(
        ["ann: <b>refund 20</b> to [card]", "tool: Refunded 20.", "assistant: The money is on its way."]
    )
    await expect(bob.get_by_label("Message")).to_be_hidden()
    await click(ann, "Take back")
    await expect(bob.get_by_role("alert")).to_have_text("Nothing here is shared with you.")
    await expect(bob.locator("#messages")).to_be_empty()
    await click(ann, "Report now")
    await expect(ann.locator("#messages")).to_contain_text("tokens left this month.")
