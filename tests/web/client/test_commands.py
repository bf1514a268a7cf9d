"""The npm client's commands reach the broker once and in order, and a send shows in views at once."""

import pytest

import runwire

pytestmark = pytest.mark.needs("node")

PLACES = """
places = (view) => {
  const { messages = [], pending = [] } = view.state ?? {};
  const where = Object.entries({ sending: view.sending, pending, messages });
  return where.filter(([, entries]) => entries.some(({ id }) => id === "m")).map(([name]) => name).join("+");
};
"""


@pytest.mark.parametrize("slow", ["reply", "step"])
async def test_a_send_is_in_sending_or_in_the_state_and_never_in_both_or_neither(js, chat, slow):
    frames = await js(
        PLACES
        + """
        const tab = await client.workspace("desk").openTab();
        const [tabView, twin, results] = [tab.watch(), run.watch(), []];
        await tabView.until((state) => state === null);
        for (const [target, shown] of [[run, twin], [tab, tabView]]) {
          const arrived = seen(shown, ({ state }) => texts(state)?.length);
          intercept((send) => send().finally(() => slow === "reply" && arrived));
          const holding = slow === "step" && hold(client, ({ type }) => type !== "beat");
          const sent = target.send("Hello", { id: "m", ...(target === tab && { agents: ["helper"] }) });
          const message = { id: "m", text: "Hello", files: [], replaces: null, annotations: {} };
          assert.deepEqual(shown.sending, [message]);
          results.push(film(shown, places));
          await sent;
          if (holding) (await holding)();
          await shown.until(says("Hello"));
        }
        return results;
        """,
        slow=slow,
    )
    assert frames == [["sending", "messages"]] * 2


async def test_a_view_that_opens_during_a_send_has_it_and_other_runs_do_not(js, chat):
    await js(
        """
        const sent = run.send("Hello");
        assert.deepEqual([run.watch().sending.length, client.run("other").watch().sending.length], [1, 0]);
        await sent;
        """
    )


async def test_a_send_that_the_state_never_gets_leaves_sending(js, chat):
    await js(
        """
        await run.send("First");
        await view.until(says("First"));
        const holding = hold(client, ({ type }) => type !== "beat");
        await run.recall((await run.send("Second", { mode: "queue" })).id);
        await holding;
        assert.equal(view.sending.length, 1);
        const state = await run.state();
        client.wire.tamper = (frame) => [frame];
        const events = [{ type: "resynced", state }];
        client.wire.deliver({ type: "step", topic: "run/chat", ...state.position, events });
        client.wire.sockets[0].close();
        await seen(view, ({ sending }) => !sending.length);
        """
    )


async def test_a_send_that_fails_leaves_nothing_in_sending(js, chat):
    await js(
        """
        await run.send("First");
        await view.until(says("First"));
        const frames = film(view, ({ sending }) => sending.length);
        await assert.rejects(run.send("Second", { mode: "reject" }), { code: "run_busy", status: 409 });
        assert.deepEqual([frames, view.sending], [[0, 1, 0], []]);

        intercept(() => Promise.reject(new TypeError("fetch failed")));
        const cutOff = open({ url, timeoutMs: 200 }).run("chat");
        const other = cutOff.watch();
        await assert.rejects(cutOff.send("Third"), { code: "unreachable" });
        assert.deepEqual(other.sending, []);
        """
    )


async def test_commands_whose_replies_are_lost_happen_once_and_in_order(js, chat):
    await js(
        """
        const [keys, faults] = [[], ["lost", "proxy", null, "lost", null, "lost"]];
        intercept(async (send, route, { headers }) => {
          const fault = faults.shift();
          keys.push(headers["Idempotency-Key"]);
          if (fault === "proxy") return new Response("<h1>Bad Gateway</h1>", { status: 502 });
          const response = await send();
          return fault ? Promise.reject(new TypeError("fetch failed")) : response;
        });
        const files = [new Blob(["slow to read"])];
        run.send("One", { files });
        run.addContext("Two");
        await run.send("Three", { mode: "queue" });
        assert.deepEqual(keys.map((key) => keys.indexOf(key)), [0, 0, 0, 3, 3, 5, 5]);
        const state = await view.until(any);
        assert.deepEqual([texts(state), state.pending.map(({ text }) => text)], [["One"], ["Two", "Three"]]);
        """
    )


async def test_files_and_half_an_emoji_reach_the_agent(js, chat, puppet):
    await js(
        """
        const bytes = Uint8Array.from({ length: 256 * 1000 }, (_, i) => i);
        const link = { media_type: "text/html", url: "https://example.test/" };
        const picture = new File([bytes], "a.png", { type: "image/png" });
        await run.send("a😀".slice(0, 2), { files: [picture, link] });
        """
    )
    turn = (await puppet.turn()).turn
    assert turn.text == "a\ufffd"
    assert list(turn.files) == [
        runwire.File("image/png", data=bytes(range(256)) * 1000, name="a.png"),
        runwire.File("text/html", url="https://example.test/"),
    ]


async def test_every_call_of_a_run_reaches_its_route(js, chat, worker, serve):
    @worker.agent
    async def helper(turn):
        yield await turn.ask("Colour?") if turn.text == "ask" else turn.text.upper()

    await serve(worker)
    await js(
        """
        assert.deepEqual(await client.agents(), ["helper"]);
        await run.setAgents(["helper", "critic"]);
        await run.mute("critic");
        await run.update({ title: "Title", metadata: { a: 1 } });
        await run.warm();
        const state = await view.until(any);
        assert.deepEqual([state.muted, state.title, state.metadata], [["critic"], "Title", { a: 1 }]);

        const asked = await run.send("ask");
        const { questions } = await view.until((state) => state.questions.length);
        assert((await run.why()).some(({ kind }) => kind === "question"));
        const kept = await run.send("a", { mode: "queue" });
        const taken = await run.send("b", { mode: "queue" });
        await run.editPending(kept.id, "edited");
        await run.recall(taken.id);
        await assert.rejects(taken.result(), { code: "turn_ended", reason: "recalled" });
        await run.answer(questions[0].id, "red", { note: "why not" });
        assert.equal((await asked.result())[0].text, "red");
        await kept.result();
        const [answer] = await (await run.regenerate()).result();
        assert.equal((await run.message(answer.id)).text, "EDITED");
        const messages = await run.history({ before: answer.id, limit: 2 });
        assert.deepEqual(texts({ messages }), ["red", "edited"]);

        const { generation } = await run.send("ask", { replaces: kept.id });
        assert.deepEqual([await run.stop({ generation: 1 }), await run.stop({ generation })], [false, true]);
        await run.unmute("critic");
        assert.deepEqual((await run.state()).muted, []);
        assert.equal(typeof (await run.stats()).refused_writes, "number");
        assert.deepEqual((await client.listRuns({ limit: 1 })).map(({ id }) => id), ["chat"]);
        await run.delete();
        await assert.rejects(run.state(), { name: "RunwireError", code: "not_found", status: 404 });
        """
    )


async def test_bad_arguments_are_refused_by_name(js, chat):
    await js(
        """
        const loop = {};
        loop.loop = loop;
        delete globalThis.WebSocket;
        const rendered = connect(); // as a page's module does, when Next.js renders it on the server
        for (const [call, message] of [
          [() => rendered.run("a").send("a"), /`url`.*no page/],
          [() => rendered.watchRuns(), /`url`.*no page/],
          [() => connect({ url: "127.0.0.1:7480" }), /`url`/],
          [() => connect(url), /takes an object/],
          [() => connect({ url: "tcp://127.0.0.1:7420" }), /`url`/],
          [() => connect({ url, timeoutMs: -1 }), /`timeoutMs`/],
          [() => connect({ url }).watchRuns(), /no global WebSocket/],
          [() => client.run("a/b"), /`run`/],
          [() => client.createRun({ id: "a" }), /agents/],
          [() => run.recall(".."), /`id`/],
          [() => run.send(), /`text`/],
          [() => run.send("a", { files: new Blob([]) }), /`files`/],
          [() => run.send("a", { mode: "loud" }), /mode/],
          [() => run.send("a", { metadata: loop }), /not JSON/],
          [() => run.annotate("..", {}), /`id`/],
          [() => run.fork({ id: "a/b" }), /`id`/],
          [() => run.append({ role: "user", content: "a" }), /`messages`/],
          [() => run.append([{ role: "robot", content: "a" }]), /role/],
          [() => client.search(), /`text`/],
          [() => client.listRuns({ labels: loop }), /not JSON/],
          [() => client.listRuns({ labels: ["a"] }), /labels/],
          [() => client.workspace("desk").saveLayout({ a: "chat" }), /`layout`/],
        ]) await assert.rejects(async () => call(), { code: "invalid", message });
        assert.deepEqual([(await view.until(any)).messages, view.sending], [[], []]);
        """
    )


async def test_a_path_in_the_url_is_kept(js, chat):
    await js(
        """
        const [routes, mounted] = [[], open({ url: `${url}/agents/` })];
        intercept(async (send, route) => (routes.push(route), Response.json([])));
        await mounted.agents();
        mounted.watchRuns();
        assert.deepEqual(routes, ["GET /agents/v1/agents"]);
        assert.equal(mounted.wire.sockets[0].url, `${url.replace("http", "ws")}/agents/v1/ws`);
        """
    )


@pytest.mark.parametrize("through", ["run", "tab"])
async def test_a_send_to_a_child_stays_in_sending_until_the_parent_shows_it(js, chat, puppet, through):
    await js('await run.send("Go")')
    played = await puppet.turn()
    child = await played.turn.spawn("helper", "Look", name="kid")
    await played.write("Half")
    await js(
        PLACES
        + """
        const target = through === "run" ? run : await client.workspace("desk").openTab({ run });
        const shown = target.watch();
        await shown.until(says("Half"));
        const holding = hold(client, ({ type }) => type !== "beat");
        const sent = target.send("How is it going?", { id: "m", to: "kid" });
        const frames = film(shown, places);
        assert.equal((await sent).run_id, child);
        assert.equal(places(shown), "sending");
        (await holding)();
        const { messages } = await shown.until(any);
        assert.deepEqual(frames, ["sending", "messages"]);
        assert.deepEqual(messages.map(({ status, to_run_id }) => [status, to_run_id]).slice(1), [
          ["streaming", null],
          ["complete", child],
        ]);
        """,
        through=through,
        child=child.run_id,
    )


async def test_an_approval_is_remembered_and_forgotten(js, chat, worker, serve):
    @worker.tool(approval=True)
    async def pay() -> str:
        return "paid"

    @worker.agent
    async def helper(turn):
        yield (await turn.call_tools([runwire.ToolCall("pay", {})]))[0].output

    await serve(worker)
    await js(
        """
        const asking = (state) => state.questions.length;
        await run.send("One");
        const [question] = (await view.until(asking)).questions;
        await run.answer(question.id, true, { remember: true });
        assert.deepEqual((await view.until(idle)).allowed_tools, ["pay"]);
        await (await run.send("Two")).result();
        await run.forgetApproval("pay");
        await run.send("Three");
        assert.deepEqual((await view.until(asking)).allowed_tools, []);
        """
    )
