"""The npm client reaches all that a conversation keeps: labels, annotations, versions, forks and imports."""

import pytest

import runwire

pytestmark = pytest.mark.needs("node")

LONG_CALLS = {
    "fork": "(run) => run.fork()",
    "append": '(run) => run.append([{ role: "user", content: "Posted" }])',
}
each_long_call = pytest.mark.parametrize("call", LONG_CALLS.values(), ids=LONG_CALLS)


@pytest.fixture
async def shouter(worker, serve):
    """Serve `helper`, which answers in capitals, and `critic`, which lists the roles in its history."""

    @worker.agent
    async def helper(turn):
        if turn.text == "delegate":
            await (await turn.spawn("helper", "part")).result()
        yield turn.text.upper()

    @worker.agent
    async def critic(turn):
        yield " ".join(message.role for message in await turn.history())

    await serve(worker)


async def test_labels_are_set_and_merged_and_narrow_a_list(js, chat, shouter):
    await js(
        """
        const team = "a&b=c 日本";
        const other = await client.createRun({ id: "other", agents: ["helper"], labels: { team, old: "1" } });
        await run.update({ labels: { team, pinned: "1" } });
        await run.update({ labels: { pinned: null, folder: "x" } });
        assert.deepEqual((await view.until(any)).labels, { team, folder: "x" });

        const list = async (options) => (await client.listRuns(options)).map(({ id }) => id).sort();
        assert.deepEqual(await list({ labels: { team } }), ["chat", "other"]);
        assert.deepEqual(await list({ labels: { team, folder: "x" } }), ["chat"]);
        assert.deepEqual(await list({ withoutLabels: { old: null } }), ["chat"]);
        await (await other.send("delegate")).result();
        assert.equal((await list({ rootsOnly: false })).length, 3);
        assert.deepEqual(await list({ rootsOnly: true }), ["chat", "other"]);
        await assert.rejects(run.update({ labels: { _plan: "gold" } }), { code: "forbidden" });
        """
    )


async def test_a_search_is_narrowed_and_paged(js, chat):
    await js(
        """
        const other = await client.createRun({ id: "other", agents: ["helper"], labels: { team: "a" } });
        await run.append([{ role: "user", content: "Tea & cake in Lisbon", id: "one" }]);
        await other.append([{ role: "user", content: "Lisbon has cake", id: "two" }]);
        const found = (hits) => hits.map((hit) => `${hit.run_id}/${hit.message_id}`);
        const first = await client.search("cake & lisbon", { limit: 1 });
        const rest = await client.search("cake & lisbon", { cursor: first[0].cursor });
        assert.deepEqual([found(first), found(rest)], [["other/two"], ["chat/one"]]);
        assert.deepEqual(found(await client.search("cake", { labels: { team: "a" } })), ["other/two"]);
        """
    )


@pytest.mark.parametrize("through", ["run", "tab"])
async def test_a_sends_annotations_show_at_once_and_can_be_changed(js, chat, through):
    await js(
        """
        const target = through === "run" ? run : await client.workspace("desk").openTab({ run });
        const shown = target.watch();
        await shown.until(any);
        const annotations = { from: "phone", draft: true };
        const sent = target.send("Hello", { id: 7, annotations });
        assert.deepEqual(shown.sending[0].annotations, annotations);
        await sent;
        assert.deepEqual((await shown.until(any)).messages[0].annotations, annotations);
        await run.annotate(7, { draft: null, vote: 1 });
        assert.deepEqual((await shown.until(any)).messages[0].annotations, { from: "phone", vote: 1 });
        """,
        through=through,
    )


async def test_versions_are_listed_selected_and_deleted(js, chat, shouter):
    await js(
        """
        const shown = async () => {
          const { messages } = await view.until(any);
          assert.deepEqual(messages, (await run.state()).messages);
          return [...texts({ messages }), `${messages[0].version} of ${messages[0].version_count}`];
        };
        await (await run.send("a", { id: "a" })).result();
        await (await run.send("b", { id: "b", replaces: "a" })).result();
        assert.deepEqual(await shown(), ["b", "B", "2 of 2"]);
        assert.deepEqual(texts({ messages: await run.versions("b") }), ["a", "b"]);
        assert.deepEqual(await run.versions(), []);
        await run.selectVersion("a");
        assert.deepEqual(await shown(), ["a", "A", "1 of 2"]);
        assert.deepEqual(view.sending, []);
        await run.deleteMessage(view.state.messages[1].id);
        assert.deepEqual(await shown(), ["a", "1 of 2"]);
        await assert.rejects(run.selectVersion("none"), { code: "not_found" });
        """
    )


async def test_a_new_agent_inherits_the_answers(js, chat, shouter):
    await js(
        """
        await (await run.send("a")).result();
        await run.setAgents(["critic"], { inherit: true });
        assert.equal((await (await run.send("b")).result())[0].text, "user assistant user");
        """
    )


async def test_a_fork_has_the_transcript_through_a_message_and_wakes_a_view_that_missed_it(js, chat):
    await js(
        """
        const ids = await run.append(["a", "b", "c"].map((content) => ({ role: "user", content })));
        const early = client.run("copy").watch();
        await assert.rejects(early.until(any), { code: "not_found" });
        const fork = await run.fork({ at: ids[1], id: "copy" });
        assert.deepEqual([fork.id, texts(await early.until(any))], ["copy", ["a", "b"]]);
        assert.deepEqual(texts(await (await run.fork()).state()), ["a", "b", "c"]);
        """
    )


async def test_an_export_of_many_pages_with_files_and_calls_is_appended_whole(js, chat, client):
    picture = runwire.File("image/png", data=bytes(range(256)) * 2000, name="a.png")
    await client.run("chat").append(
        [
            runwire.NewMessage("user", [runwire.Text("Look"), picture]),
            runwire.NewMessage("assistant", [runwire.ToolCall("look", {"id": 7}, "p")]),
            runwire.NewMessage("tool", [runwire.ToolResult("look", "p", "x" * 100_000), picture]),
            *(runwire.NewMessage("user", f"{number} " * 3000) for number in range(300)),
        ]
    )
    await js(
        """
        const copy = await client.createRun({ id: "copy", agents: ["helper"] });
        let pages = 0;
        intercept((send, route) => ((pages += route.endsWith("/export")), send()));
        const appended = copy.append(run.export());
        await copy.annotate((await run.history({ limit: 1 }))[0].id, {}); // it waits for the import
        assert.deepEqual([(await appended).length, pages > 2], [303, true]);
        """
    )

    async def exported(id):
        return [(message.id, message.text, message.created_at) async for message in client.run(id).export()]

    assert await exported("copy") == await exported("chat")
    asked, _, result, *_ = [message async for message in client.run("copy").export()]
    assert asked.parts[1] == result.parts[1] == picture


async def test_an_export_that_fails_appends_nothing(js, chat):
    await js(
        """
        await assert.rejects(run.append(client.run("none").export()), { code: "not_found" });
        await run.append(new Set([{ role: "assistant", content: [{ type: "text", text: "Hi" }] }]));
        assert.deepEqual(texts(await view.until(any)), ["Hi"]);
        """
    )


@each_long_call
async def test_a_long_call_whose_reply_is_lost_happens_once(js, chat, call):
    await js(
        """
        let tries = 0;
        intercept(async (send) => {
          const response = await send();
          return ++tries === 1 ? new Response("Gateway Timeout", { status: 504 }) : response;
        });
        await eval(call)(run);
        assert.equal(tries, 2);
        assert.equal((await client.listRuns()).length + (await run.history()).length, 2);
        """,
        call=call,
    )


@each_long_call
async def test_a_long_call_and_the_commands_behind_it_outlast_the_timeout(js, chat, call):
    await js(
        """
        const { mock } = await import("node:test");
        const [arrived, landed] = [gate(), gate()];
        intercept((send, route) => (arrived.open(), landed.then(() => Response.json([]))));
        mock.timers.enable({ apis: ["setTimeout"] });
        const slow = open({ url }).run("chat");
        const calls = Promise.all([eval(call)(slow), slow.update({ title: "One" }), slow.warm()]);
        await arrived;
        mock.timers.tick(3_600_000);
        landed.open();
        await calls.finally(() => mock.timers.reset());
        """,
        call=call,
    )


@each_long_call
async def test_a_long_call_gives_up_on_a_gateway_that_is_away_and_ends_with_its_client(js, chat, call):
    await js(
        """
        intercept(() => Promise.reject(new TypeError("fetch failed")));
        await assert.rejects(eval(call)(open({ url, timeoutMs: 300 }).run("chat")), { code: "unreachable" });

        intercept((send) => (client.close(), send()));
        await assert.rejects(eval(call)(run), { code: "closed" });
        """,
        call=call,
    )


async def test_a_value_that_json_would_lose_is_refused(js, chat, shouter):
    await js(
        """
        await run.update({ labels: { customer: "ann" } });
        for (const call of [
          () => client.listRuns({ labels: { customer: undefined } }),
          () => client.search("word", { labels: { customer: undefined } }),
          () => client.listRuns({ labels: new Map([["customer", "bob"]]) }),
          () => run.update({ labels: { customer: NaN } }),
          () => run.update({ metadata: { seen: new Set([1]) } }),
          () => run.append([{ role: "user", content: "Hi", created_at: new Date("never") }]),
        ]) {
          await assert.rejects(call, { code: "invalid" });
        }
        assert.deepEqual((await view.until(any)).labels, { customer: "ann" });
        """
    )
