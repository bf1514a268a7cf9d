"""Each change is posted, signed, until the receiver takes it."""

import asyncio
import json
from base64 import b64encode
from contextlib import asynccontextmanager

import pytest
from standardwebhooks import Webhook
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from structlog.testing import capture_logs

import runwire
from runwire_actors.services.change_log import registry
from runwire_broker import Broker, testing, webhooks
from runwire_broker.gateway.hosting import serving
from runwire_cli.harness.ports import reserve_port
from tests.support.changes import logged
from tests.support.frames import eventually
from tests.support.postgres import LONG_LEASE_S, cluster

SECRET = "whsec_" + b64encode(b"k" * 32).decode()


class Receiver:
    """Verifies each post with the specification's own library. `respond` decides its reply."""

    def __init__(self, port):
        self.address = f"127.0.0.1:{port}"
        self.settings = {"webhook_url": f"http://{self.address}/hook", "webhook_secret": SECRET}
        self.tried, self.taken, self.paths = [], [], set()

    async def respond(self, change):
        return Response(status_code=204)

    async def __call__(self, scope, receive, send):
        request = Request(scope, receive)
        self.paths.add(request.url.path)
        change = Webhook(SECRET).verify(await request.body(), dict(request.headers))
        assert change["id"] == request.headers["webhook-id"]
        self.login = request.headers.get("authorization")
        self.tried.append(change)
        response = await self.respond(change)
        if response.status_code < 300:
            self.taken.append(change)
        await response(scope, receive, send)

    @asynccontextmanager
    async def up(self):
        async with serving(self, self.address):
            yield

    def runs(self, space="default"):
        return list(dict.fromkeys(change["run_id"] for change in self.taken if change["space"] == space))


@pytest.fixture
def receiver(monkeypatch):
    monkeypatch.setattr(webhooks, "FIRST_PAUSE_S", 0.002)
    monkeypatch.setattr(webhooks, "LONGEST_PAUSE_S", 0.02)
    with reserve_port() as reserved:
        yield Receiver(reserved.getsockname()[1])


@pytest.mark.parametrize("fault", ["down", "slow", "500", "redirect"])
async def test_a_failing_receiver_holds_up_no_turn_and_then_gets_every_change_in_order(
    receiver, worker, monkeypatch, fault
):
    mended = asyncio.Event()

    async def respond(change):
        if mended.is_set():
            return Response(b"x" * 200_000)
        if fault == "slow":
            await mended.wait()
        return RedirectResponse("/elsewhere") if fault == "redirect" else Response(status_code=500)

    @worker.agent
    async def helper(turn):
        yield "secret"

    async def converse():
        for _ in range(12):
            await (await run.send("secret")).result()
        await eventually(lambda: sum(line["event"] == "webhook_failed" for line in logs) >= 3)

    receiver.respond = respond
    monkeypatch.setattr(webhooks, "TIMEOUT_S", 0.05 if fault == "slow" else 15)
    with capture_logs() as logs:
        async with testing.serve(worker, **receiver.settings) as client:
            run = await client.create_run(agents=["helper"])
            if fault == "down":
                await converse()
            async with receiver.up():
                if fault != "down":
                    await converse()
                wanted = [change.id for change in await logged(client)]
                monkeypatch.setattr(webhooks, "TIMEOUT_S", 15)
                mended.set()
                await eventually(lambda: len(receiver.runs()) == 2)
    assert list(dict.fromkeys(change["id"] for change in receiver.taken))[:-1] == wanted
    assert (len(wanted), receiver.paths) == (37, {"/hook"})
    assert "secret" not in json.dumps(receiver.taken) and receiver.address not in str(logs[1:])


async def test_a_change_that_is_always_refused_holds_up_only_its_space_and_outlives_a_restart(
    receiver, tmp_path
):
    async def refuse_one(change):
        return Response(status_code=400 if change["space"] == "bad" else 200)

    receiver.respond = refuse_one
    settings = {"data": tmp_path, "webhook_kinds": ["run_created"], **receiver.settings}
    async with receiver.up():
        async with Broker(**settings) as broker, runwire.connect(broker.url) as client:
            for name in "abc":
                await (await client.space("bad").create_run(name, agents=["helper"])).delete()
                await client.create_run(name, agents=["helper"])
            await eventually(lambda: len(receiver.runs()) == 3)
        assert {change["run_id"] for change in receiver.tried if change["space"] == "bad"} == {"a"}
        del receiver.respond
        async with Broker(**settings):
            await eventually(lambda: len(receiver.runs("bad")) == 3)
    assert receiver.runs("bad") == receiver.runs() == ["a", "b", "c"]
    assert {change["kind"] for change in receiver.taken} == {"run_created"}


async def test_retries_that_hang_keep_no_other_space_waiting(receiver, monkeypatch):
    released = asyncio.Event()

    async def fail_and_then_hang(change):
        if change["space"] != "bad":
            return Response()
        if len(receiver.tried) > 1:
            await released.wait()
        return Response(status_code=500)

    receiver.respond = fail_and_then_hang
    for name, value in {"FIRST_POSTS_AT_ONCE": 1, "RETRIES_AT_ONCE": 1, "TIMEOUT_S": 600}.items():
        monkeypatch.setattr(webhooks, name, value)
    async with receiver.up(), testing.serve(**receiver.settings) as client:
        await client.space("bad").create_run(agents=["helper"])
        await eventually(lambda: len(receiver.tried) == 2)
        await client.create_run("good", agents=["helper"])
        await eventually(lambda: receiver.runs() == ["good"])
        released.set()


async def test_posting_begins_again_after_an_error_and_a_login_is_sent_but_not_logged(
    receiver, monkeypatch, caplog
):
    monkeypatch.setattr(registry, "MAX_CONSUMERS", 0)
    caplog.set_level("INFO")
    settings = receiver.settings | {"webhook_url": f"http://ann:hunter2@{receiver.address}/hook"}
    async with receiver.up(), testing.serve(**settings) as client:
        await client.create_run("chat", agents=["helper"])
        await eventually(lambda: "webhooks_interrupted" in caplog.text)
        monkeypatch.setattr(registry, "MAX_CONSUMERS", 1)
        await eventually(lambda: "HTTP Request" in caplog.text)
    assert (receiver.runs(), receiver.login) == (["chat"], "Basic YW5uOmh1bnRlcjI=")
    assert "hunter2" not in caplog.text


@pytest.mark.needs("postgres")
async def test_the_nodes_of_a_cluster_post_every_spaces_changes_in_order(receiver, database):
    async with (
        receiver.up(),
        cluster(database, node_lease_s=LONG_LEASE_S, **receiver.settings) as nodes,
        runwire.connect(nodes[0].url) as client,
    ):
        for name in "ab":
            await asyncio.gather(*(client.space(f"s{n}").create_run(name, agents=["x"]) for n in range(20)))
        await eventually(lambda: len({change["id"] for change in receiver.taken}) == 40)
    assert [receiver.runs(f"s{n}") for n in range(20)] == [["a", "b"]] * 20


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"webhook_secret": ""}, "needs a webhook_secret"),
        ({"webhook_secret": "whsec_c2hvcnQ="}, "needs a webhook_secret"),
        ({"webhook_secret": "a passphrase that is long, but not base64"}, "needs a webhook_secret"),
        ({"webhook_url": ""}, "but webhook_url is not"),
        ({"webhook_url": "app.example/hook?password=hunter2"}, "should look like"),
        ({"webhook_url": "http://ann:hunter2@[::1/"}, "should look like"),
        ({"webhook_url": "http://127.0.0.1:99999/"}, "should look like"),
        ({"webhook_kinds": ["turn_end"]}, "some of gap, message_added,"),
        ({"log_days": 0}, "needs the change log"),
    ],
)
async def test_settings_that_cannot_work_are_refused_before_the_start(receiver, tmp_path, settings, cause):
    with pytest.raises(runwire.RunwireError, match=cause) as raised:
        async with Broker(data=tmp_path / "data", **receiver.settings | settings):
            pass
    assert "hunter2" not in raised.value.message and "passphrase" not in raised.value.message
    assert not (tmp_path / "data").exists()
