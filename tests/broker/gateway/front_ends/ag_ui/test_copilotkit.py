"""`RunwireRunner` in CopilotKit's real runtime: restarts, several processes and several users."""

import asyncio
import re

import pytest

from runwire import ToolCall
from tests.support.gateway import bearer, keyed, token
from tests.support.needs import ROOT
from tests.web.client.npm import PACKAGE

pytestmark = pytest.mark.needs("node")
ANN, BOB = bearer(token("ann")), bearer(token("bob"))
ASK_TO_STOP = """
    askToStop = async ({ url }, headers) =>
      (await fetch(`${url}/agent/default/stop/chat`, { method: "POST", headers })).json();
"""


@pytest.fixture
def front():
    return "@copilotkit/core"


async def test_the_runtimes_own_runner_stops_only_the_screen_and_forgets_the_chat(node, stage, client):
    """What the how-to says of it."""
    await node("""
        runtimeUrl = (await pages.startRuntime(gateway, { hasRunner: false })).url;
        page = await load({ runtimeUrl, isStock: true });
        page.send("Go");
    """)
    await (await stage.turn("Go")).write("Half")
    await node("await page.until('assistant: Half'); page.stop(); await Promise.all(page.requests)")
    assert (await client.run("chat").state()).activity == "working"
    await node("(await import('@copilotkit/runtime/v2')).ɵGLOBAL_STORE.clear()")  # as a restart does
    assert await node("return (await load({ runtimeUrl })).settled()") == []


@keyed
async def test_each_user_reaches_only_their_own_thread_on_any_runtime_and_after_a_restart(node, stage):
    await node(
        ASK_TO_STOP
        + """
        // The agent's own token must never stand in for a user's.
        const options = { agent: { headers: ann }, identifyUser: () => ({ id: "someone" }) };
        first = await pages.startRuntime(gateway, options);
        other = await pages.startRuntime(gateway, options);
        page = await load({ runtimeUrl: first.url, headers: ann, isStock: true });
        page.send("Secret");
        """,
        ann=ANN,
        bob=BOB,
    )
    played = await stage.turn("Secret")
    await played.write("Half")
    await node("""
        await page.until("assistant: Half");
        page.agent.subscribers.length = 0;
        first.close();
        page = await load({ runtimeUrl: other.url, headers: ann });
        await page.until("assistant: Half");

        assert.deepEqual(await (await load({ runtimeUrl: other.url, headers: bob })).settled(), []);
        assert.equal((await askToStop(other, bob)).stopped, false);
        assert.match((await askToStop(other, {})).message, /HTTP 401/);
        const stranger = await load({ runtimeUrl: other.url });
        await Promise.all(stranger.requests);
        stranger.send("Mine");
        await Promise.all(stranger.requests);
        const refusals = stranger.events.filter(({ type }) => type === "RUN_ERROR").map(({ code }) => code);
        assert.deepEqual([stranger.lines(), refusals], [["user: Mine"], ["unauthorized", "unauthorized"]]);

        const handler = other.runner.wrap(() => other.runner.isRunning({ threadId: "chat" }));
        isRunning = (headers) => handler(new Request(other.url, { headers }));
        assert.deepEqual(await Promise.all([isRunning(ann), isRunning(bob)]), [true, false]);
    """)
    await played.write(" way")
    await node("await page.until('assistant: Half way'); page.stop()")
    assert await node("return page.settled()") == ["user: Secret", "assistant: Half way"]
    assert await node("return isRunning(ann)") is False


@keyed
async def test_the_first_version_of_the_runtime_takes_the_runner_and_a_token_for_a_cookie(node, stage):
    await node(
        """
        const headers = async (request) => (request.headers.get("cookie") === "sid=ann" ? ann : {});
        const { url } = await pages.startFirstRuntime(gateway, { headers });
        const options = { runtimeUrl: url, transport: "single", headers: { cookie: "sid=ann" } };
        reload = () => load(options);
        await (page = await reload()).settled();
        page.send("Go");
        """,
        ann=ANN,
    )
    await (await stage.turn("Go")).write("Half")
    await node("second = await reload(); await second.until('assistant: Half'); second.stop()")
    assert (
        await node("return Promise.all([page.settled(), second.settled()])")
        == [["user: Go", "assistant: Half"]] * 2
    )


async def test_a_send_just_after_a_stop_does_not_overtake_it(node, stage):
    await node("""
        [stopCame, sendCame] = [gate(), gate()];
        let sends = 0;
        async function headers({ url }) {
          if (url.includes("/stop/")) {
            stopCame.open();
            await sendCame;
            for (let n = 0; n < 5; n++) await fetch(`${gateway}/v1/runs/chat`); // a slow look-up of the user
          } else if (++sends === 2) sendCame.open();
          return {};
        }
        const { url } = await pages.startRuntime(gateway, { runner: { headers } });
        page = await load({ runtimeUrl: url, isStock: true });
        page.send("One");
    """)
    await (await stage.turn("One")).write("Half")
    await node("await page.until('assistant: Half'); page.stop(); await stopCame; page.send('Two')")
    await (await stage.turn("Two")).finish("Whole")
    lines = ["user: One", "assistant: Half", "user: Two", "assistant: Whole"]
    assert await node("return page.settled()") == lines


@keyed
async def test_a_reload_of_a_stock_page_gives_its_call_up_and_a_reconnect_does_not(node, stage, client):
    await node(
        """
        options = { headers: ann, isStock: true };
        options.runtimeUrl = (await pages.startRuntime(gateway, { runner: { lostAfterMs: 0 } })).url;
        page = await load(options);
        page.locate = () => (held = gate());
        page.send("Go");
        """,
        ann=ANN,
    )
    played = await stage.turn("Go")
    calling = asyncio.create_task(played.turn.call_tools([ToolCall("locate", {})]))
    await node("""
        await page.until(() => page.ran.length);
        page.requests = [];
        page.connect();
        await page.settled();
        held.open("Oslo");
    """)
    assert (await calling)[0].output == "Oslo"

    calling = asyncio.create_task(played.turn.call_tools([ToolCall("locate", {})]))
    await node("await page.until(() => page.ran.length === 2); (page = await load(options)).connect()")
    (result,) = await asyncio.wait_for(calling, 10)
    assert (result.is_error, "may have run" in result.output) == (True, True)
    await played.finish("Sorry")
    assert await node("return [(await page.settled()).at(-1), page.ran]") == ["assistant: Sorry", []]


async def test_an_agent_that_is_not_runwires_keeps_its_headers_and_gets_no_token(node):
    seen = await node("""
        const seen = gate();
        const { url } = await pages.serve(({ headers }) => {
          seen.open(headers.get("authorization"));
          return new Response("", { headers: { "content-type": "text/event-stream" } });
        });
        const runner = { headers: () => ({ authorization: "the user's" }) };
        const agent = { url, headers: { Authorization: "its own" } };
        const runtime = await pages.startRuntime(gateway, { runner, agent });
        (await load({ runtimeUrl: runtime.url, isStock: true })).send("Go");
        return seen;
    """)
    assert seen == "its own"


async def test_a_handler_that_is_not_wrapped_says_so(node):
    reply = await node(
        f"{ASK_TO_STOP} return askToStop(await pages.startRuntime(gateway, {{ isWrapped: false }}))"
    )
    assert "runner.wrap(handler)" in reply["message"]


@keyed
async def test_the_how_to_serves_a_page_that_has_a_token(node, stage, http, tmp_path):
    route, addition = re.findall(
        r"```js\n(.*?)```", (ROOT / "docs/how-to/copilotkit.md").read_text(), re.DOTALL
    )
    (tmp_path / "node_modules").mkdir()
    (tmp_path / "node_modules/runwire").symlink_to(ROOT / PACKAGE)
    for scope in ("@ag-ui", "@copilotkit"):
        (tmp_path / "node_modules" / scope).symlink_to(ROOT / "node_modules" / scope)
    (tmp_path / "route.mjs").write_text(route.replace("http://127.0.0.1:7480", http))
    (tmp_path / "page.mjs").write_text(addition)
    await node(
        """
        const { POST } = await import(`${folder}/route.mjs`);
        page = await load({ runtimeUrl: (await pages.serve(POST)).url, headers: ann, isStock: true });
        (await import(`${folder}/page.mjs`)).watch(page.agent);
        page.locate = gate;
        page.send("Go");
        """,
        folder=tmp_path.as_uri(),
        ann=ANN,
    )
    calling = asyncio.create_task((await stage.turn("Go")).turn.call_tools([ToolCall("locate", {})]))
    await node("await page.until(() => page.ran.length); page.unload()")
    assert "page was closed" in (await calling)[0].output
