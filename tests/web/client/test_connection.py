"""The npm client notices a dead connection, renews its token, and closes cleanly."""

import pytest

from runwire_broker.gateway.auth.tokens import Issuer
from runwire_cli.harness.ports import reserve_port
from runwire_cli.harness.relay import TcpRelay

pytestmark = pytest.mark.needs("node")

SECRET = "a secret of more than thirty-two characters"
with_tokens = pytest.mark.settings(jwt_secret=SECRET)


@pytest.fixture
def port():
    with reserve_port() as reserved:
        yield reserved.getsockname()[1]


async def test_a_connection_that_goes_dead_is_noticed_and_resumed_from_its_position(js, http, client, port):
    run = await client.create_run("chat", agents=["helper"])
    async with TcpRelay(port, int(http.rpartition(":")[2])) as relay:
        url = f"http://127.0.0.1:{port}"
        await js(
            'view = open({ url }).run("chat").watch(); await view.until(any); assert(view.live)', url=url
        )
        relay.sleep()
        await run.update(title="Meanwhile")
        await js("await seen(view, ({ live }) => !live)")
        relay.wake()
        await js('await view.until((state) => state.title === "Meanwhile")')
        assert await js("return [view.live, view.stats.resyncs]") == [True, 0]


async def test_a_snapshot_that_takes_longer_than_the_silence_allows_gets_through_in_the_end(js, chat):
    await js(
        """
        // Each connection carries nothing for 14 of the client's ticks, of which it first allows 11.
        let tick;
        globalThis.setInterval = (callback) => (tick = callback);
        const slow = open({ url });
        slow.wire.tamper = (frame) => {
          for (let i = 0; frame.type === "step" && i < 14; i++) tick();
          return [frame];
        };
        await slow.run("chat").watch().until(any);
        assert.equal(slow.wire.sockets.length, 2);
        """
    )


@with_tokens
async def test_a_token_is_renewed_before_it_expires_on_the_same_socket(js, http):
    await js(
        """
        const [client, renewed] = [open({ url, token: async () => tokens.shift() }), gate()];
        client.wire.tamper = (frame) => (frame.expires_at > frame.now + 60 && renewed.open(), [frame]);
        await client.watchRuns().until(any);
        await renewed;
        assert.equal(client.wire.sockets.length, 1);
        """,
        url=http,
        tokens=[Issuer(SECRET.encode()).issue("ann", seconds=4), Issuer(SECRET.encode()).issue("ann")],
    )


@with_tokens
async def test_events_stop_when_a_token_expires_and_catch_up_when_it_is_renewed(js, http, client):
    run = await client.space("ann").create_run("chat", agents=["helper"])
    await js(
        'view = open({ url, token: () => token }).run("chat").watch()',
        url=http,
        token=Issuer(SECRET.encode()).issue("ann", space="ann", seconds=3),
    )
    await js('await view.until(any); await seen(view, ({ error }) => error?.code === "unauthorized")')
    await run.update(title="Meanwhile")
    assert await js("return [view.live, view.state.title]") == [False, None]
    await js(
        'await view.until((state) => state.title === "Meanwhile")',
        token=Issuer(SECRET.encode()).issue("ann", space="ann"),
    )
    assert await js("return [view.live, view.error]") == [True, None]


@with_tokens
async def test_calls_that_are_refused_together_ask_for_one_new_token(js, http):
    await js(
        """
        const client = open({ url, token: () => tokens.shift() });
        assert.deepEqual(await Promise.all([client.listRuns(), client.agents()]), [[], []]);
        assert.deepEqual(tokens, ["spare"]);
        """,
        url=http,
        tokens=[
            Issuer(SECRET.encode()).issue("ann", seconds=-100),
            Issuer(SECRET.encode()).issue("ann"),
            "spare",
        ],
    )


@with_tokens
async def test_a_token_that_cannot_be_had_or_renewed_is_unauthorized(js, http):
    await js(
        """
        const fixed = open({ url, token: "wrong" });
        await assert.rejects(fixed.agents(), { code: "unauthorized", status: 401 });
        await assert.rejects(fixed.watchRuns().until(any), { code: "unauthorized" });
        await assert.rejects(open({ url, token: () => "wrong" }).agents(), { code: "unauthorized" });
        const broken = open({ url, token: () => assert.fail("signed out") });
        await assert.rejects(broken.agents(), { code: "unauthorized", message: /signed out/ });
        await seen(broken.watchRuns(), ({ error }) => error?.code === "unauthorized");
        """,
        url=http,
    )


async def test_close_ends_views_and_calls(js, chat):
    await js(
        """
        const sent = await run.send("Nobody answers");
        const waiting = [sent.result(), view.until(() => false)].map(failure);
        client.close();
        waiting.push(failure(run.stop()));
        for (const error of await Promise.all(waiting)) assert.equal(error.code, "closed");
        assert.throws(() => run.watch(), { code: "closed" });
        """
    )
