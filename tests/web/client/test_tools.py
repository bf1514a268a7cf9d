"""A view of the npm client runs the tools that it is given, once, and gives each call a result."""

import json

import pytest

import runwire
from runwire_broker import Refused
from tests.support.gateway import ann, hooked

pytestmark = pytest.mark.needs("node")

HELPERS = """
said = async (sent) => JSON.parse((await (await sent).result()).at(-1).text);
call = (name, input = {}) => said(run.send(JSON.stringify([name, input])));
isClaimed = (state) => state.calls[0]?.claimed;
/** A tool that never returns. `started` resolves with its signal. */
endless = () => {
  const started = gate();
  return { started, execute: (_, { signal }) => (started.open(signal), new Promise(() => {})) };
};
"""
LEFT = ["The page was closed before it gave a result. The tool may have run.", True]


@pytest.fixture(autouse=True)
async def calling_agent(worker, serve, js):
    """The agent calls the tool that a message names and says the result, or else says what tools it has."""

    @worker.tool
    async def of_worker() -> str:
        return "from the worker"

    worker.client_tool("declared_by_worker")

    @worker.agent(client_tools=True)
    async def helper(turn):
        if not turn.text.startswith("["):
            tools = {tool.name: [tool.description, tool.parameters] for tool in await turn.tools()}
            del tools["of_worker"], tools["declared_by_worker"]
            yield json.dumps([tools, [part.value for part in turn.data]])
            return
        [result] = await turn.call_tools([runwire.ToolCall(*json.loads(turn.text))])
        yield json.dumps([result.output, result.is_error])

    await serve(worker)
    await js(HELPERS)


async def test_a_views_tools_go_with_each_send_edit_and_regenerate_to_its_run_alone(js, chat):
    await js(
        """
        const parameters = { type: "object", properties: { city: { type: "string" } } };
        const declared = { find: ["Finds.", parameters], plain: ["", { type: "object", properties: {} }] };
        const tools = { find: { description: "Finds.", parameters, execute: any }, plain: { execute: any } };
        view.setTools(tools);
        const data = [{ name: "selection", value: { line: 3 } }];
        assert.deepEqual(await said(run.send("Hi", { id: "m", data })), [declared, [{ line: 3 }]]);
        assert.deepEqual(await said(run.send("Edited", { replaces: "m" })), [declared, []]);
        assert.deepEqual(await said(run.regenerate()), [declared, []]);
        const given = [{ name: "plain", description: "Given.", parameters }];
        assert.deepEqual((await said(run.send("Hi", { tools: given })))[0].plain, ["Given.", parameters]);

        const tab = await client.workspace("desk").openTab();
        const other = await client.createRun({ agents: ["helper"] });
        assert.deepEqual(await said(other.send("Hi")), [{}, []]);
        tab.watch().setTools(tools);
        assert.deepEqual(await said(tab.send("Hi", { agents: ["helper"] })), [declared, []]);
        assert.deepEqual(await said(tab.send('["plain", {}]')), [true, false]);
        view.close();
        assert.deepEqual(await said(run.send("Hi")), [{}, []]);

        for (const bad of [{ find: any }, { find: null }, [tools.find]]) {
          assert.throws(() => view.setTools(bad), /Bad `tools`/);
        }
        const zod = new (class ZodObject { type = "object"; })();
        const wrapped = [zod, { validate: any }, { jsonSchema: parameters }];
        for (const bad of [...wrapped.map((each) => ({ parameters: each })), { inputSchema: parameters }]) {
          assert.throws(() => view.setTools({ find: { execute: any, ...bad } }), /"find".*JSON Schema/);
        }
        assert.match((await failure(run.send("Hi", { tools }))).message, /Bad `tools`/);
        """
    )


async def test_of_many_views_one_runs_a_call_and_those_without_the_tool_do_not_claim(js, chat, http):
    await js(
        """
        let runs = 0, claims = 0;
        intercept((send, request) => ((claims += request.endsWith("/claim")), send()));
        const count = { execute: ({ by }) => (runs += by) };
        const views = [view, run.watch(), open({ url }).run("chat").watch()];
        for (const each of views) each.setTools({ count, of_worker: count });
        await Promise.all(views.map((each) => each.until(any)));
        for (const total of [1, 2, 3]) assert.deepEqual(await call("count", { by: 1 }), [total, false]);
        assert.equal(runs, 3);

        claims = 0;
        assert.deepEqual(await call("of_worker"), ["from the worker", false]);
        const answered = call("declared_by_worker");
        await Promise.all(views.map((each) => each.until(({ calls }) => calls[0]?.client)));
        const closedAtOnce = run.watch(); // as StrictMode does
        closedAtOnce.setTools({ declared_by_worker: count });
        closedAtOnce.close();
        assert.equal(isClaimed(await run.state()), false);
        assert.equal(claims, 0);
        view.setTools({ declared_by_worker: { execute: () => "late" } });
        assert.deepEqual(await answered, ["late", false]);
        """,
        url=http,
    )


@pytest.mark.settings(max_message_bytes=200_000, inline_bytes=20_000)
async def test_whatever_a_tool_gives_or_throws_its_call_gets_a_result(js, chat):
    await js(
        """
        const resultOf = (execute, input) => (view.setTools({ tool: { execute } }), call("tool", input));
        assert.deepEqual(await resultOf(() => {}), [null, false]);
        assert.deepEqual(await resultOf(async () => ({ list: [0] })), [{ list: [0] }, false]);
        await resultOf(() => new File(["Hi"], "hi.txt", { type: "text/plain" }));
        const { name, data } = (await run.history()).at(-2).parts[1];
        assert.deepEqual([name, atob(data)], ["hi.txt", "Hi"]);
        const length = ({ text }) => text.length;
        assert.deepEqual(await resultOf(length, { text: "x".repeat(50_000) }), [50_000, false]);

        const thrown = [[new Error("No GPS"), "No GPS"], ["text", "text"], [null, "The tool failed."]];
        for (const [error, output] of thrown) {
          assert.deepEqual(await resultOf(() => { throw error; }), [output, true]);
        }
        assert.equal((await resultOf(() => Promise.reject("x".repeat(300_000))))[0].length, 2000);

        const cycle = {};
        cycle.self = cycle;
        const notJson = [cycle, 1n, NaN, { photo: new Blob([]) }].map((output) => [output, /not JSON/]);
        const large = [250_000, 5_000_000].map((size) => ["x".repeat(size), /bytes|Cannot reach/]);
        for (const [output, cause] of [...notJson, [any, /output/], ...large]) {
          const [text, isError] = await resultOf(() => output);
          assert.match(text, cause);
          assert(isError);
        }
        """
    )


async def test_a_result_that_a_hook_refuses_becomes_an_error_result(js, broker):
    async def before_send(identity, send):
        if send.kind == "result" and "secret" in send.text:
            raise Refused("No secrets." if send.text == "secret twice" else "Not that.")

    async with hooked(broker, identify=ann, before_send=before_send) as web:
        results = await js(
            """
            run = await open({ url }).createRun({ agents: ["helper"] });
            run.watch().setTools({ echo: { execute: ({ text }) => text } });
            return [await call("echo", { text: "secret" }), await call("echo", { text: "secret twice" })];
            """,
            url=web.url,
        )
    assert results == [["The tool's result could not be sent. Not that.", True], [None, True]]


async def test_a_claim_or_a_result_whose_replies_are_lost_is_repeated_past_the_timeout(js, chat, http):
    await js(
        """
        const [hasty, tries] = [open({ url, timeoutMs: 100 }), {}];
        let runs = 0, output = "Found";
        hasty.run("chat").watch().setTools({ declared_by_worker: { execute: () => (runs++, output) } });
        intercept(async (send, request, { body, signal }) => {
          if (!request.includes("/calls/")) return send();
          if (body.length > 5000) throw new TypeError("A proxy hung up.");
          tries[request] = (tries[request] ?? 0) + 1;
          if (tries[request] > 1) return send();
          if (request.endsWith("/claim")) await send();
          await new Promise((_, reject) => signal.addEventListener("abort", reject));
        });
        assert.deepEqual([await call("declared_by_worker"), runs], [["Found", false], 1]);
        output = "x".repeat(5000);
        assert.match((await call("declared_by_worker"))[0], /could not be sent. Cannot reach/);
        """,
        url=http,
    )


@pytest.mark.parametrize("status", [500, 502])  # the rewrites of Next.js answer 500
async def test_a_call_is_run_and_finished_though_a_proxy_loses_the_gateway(js, chat, status):
    await js(
        """
        const tried = new Set();
        intercept(async (send, request) => {
          if (request.startsWith("GET") || tried.has(request)) return send();
          tried.add(request);
          return new Response("The proxy's own words", { status });
        });
        view.setTools({ tool: { execute: () => "Found" } });
        assert.deepEqual(await call("tool"), ["Found", false]);
        """,
        status=status,
    )


async def test_a_tool_is_told_when_its_call_ends_and_a_screen_that_goes_ends_the_call(js, chat, http):
    results = await js(
        """
        const results = [];
        for (const end of [() => run.stop(), () => run.send("Another")]) {
          const tool = endless();
          view.setTools({ tool });
          await run.send('["tool", {}]');
          const signal = await tool.started;
          assert(!signal.aborted);
          await end();
          await view.until(() => signal.aborted);
        }
        const other = await client.createRun({ agents: ["helper"] });
        for (const goes of ["view", "client", "tab"]) {
          const [own, tool] = [open({ url }), endless()];
          const tab = await own.workspace("desk").openTab({ run });
          const shown = tab.watch();
          shown.setTools({ declared_by_worker: tool });
          const answered = call("declared_by_worker");
          const signal = await tool.started;
          await { view: () => shown.close(), client: () => own.close(), tab: () => tab.bind(other) }[goes]();
          results.push(await answered);
          assert(signal.aborted);
        }
        const navigate = () => (queueMicrotask(() => queueMicrotask(() => view.close())), "Gone");
        view.setTools({ navigate: { execute: navigate } });
        return [...results, await call("navigate")];
        """,
        url=http,
    )
    assert results == [LEFT, LEFT, LEFT, ["Gone", False]]


async def test_only_the_client_that_claims_a_call_by_hand_may_finish_it(js, chat, http):
    await js(
        """
        const tools = [{ name: "find", description: "", parameters: { type: "object" } }];
        const answered = said(run.send('["find", {"city": "Oslo"}]', { tools }));
        const [{ id, ...open_call }] = (await view.until(({ calls }) => calls[0]?.client)).calls;
        const expected = { name: "find", progress: null, client: true, claimed: false };
        assert.deepEqual(open_call, { ...expected, arguments: { city: "Oslo" } });
        const other = open({ url }).run("chat");
        assert.deepEqual([await run.claimCall(id), await other.claimCall(id)], [true, false]);
        await view.until(isClaimed);
        assert.equal((await failure(other.finishCall(id, "Mine"))).code, "forbidden");
        await client.run("chat").finishCall(id, "Lost", { isError: true, files: [new Blob(["Map"])] });
        assert.deepEqual(await answered, ["Lost", true]);
        assert.equal(atob((await run.history()).at(-2).parts[1].data), "Map");
        assert.equal((await failure(run.finishCall(id))).code, "already_answered");
        """,
        url=http,
    )
