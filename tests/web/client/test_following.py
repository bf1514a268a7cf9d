"""A view of the npm client ends equal to the broker's state, whatever is lost, repeated or late."""

import pytest

import runwire
from runwire_broker.testing import serving
from tests.support.processes import BrokerProcess
from tests.support.puppet import Puppet

pytestmark = pytest.mark.needs("node")


@pytest.mark.parametrize("fault", ["lost", "doubled", "delayed"])
async def test_a_view_ends_equal_to_the_broker_whichever_step_goes_wrong(js, http, worker, serve, fault):
    @worker.tool
    async def look() -> str:
        return "found"

    @worker.agent
    async def helper(turn):
        yield "Looking. "
        await turn.call_tools([runwire.ToolCall("look", {})])
        yield "Done."

    await serve(worker)
    steps, gaps = await js(
        """
        const run = await open({ url }).createRun({ agents: ["helper"] });
        const views = Array.from({ length: 20 }, (_, victim) => {
          const client = open({ url });
          let count = 0, late = [];
          client.wire.tamper = (frame) => {
            if (frame.type !== "step" || count++ !== victim) return [frame, ...late.splice(0)];
            if (fault === "delayed") late = [frame];
            return fault === "doubled" ? [frame, frame] : [];
          };
          return client.run(run.id).watch();
        });
        const first = await views.at(-1).until(any);
        await Promise.all(views.slice(1).map((view) => view.until(any)));
        await (await run.send("Hello")).result();
        const truth = await run.state();
        for (const view of views) {
          assert.deepEqual(await view.until((state) => state.position.seq >= truth.position.seq), truth);
          assert.equal(view.stats.resyncs, 0);
        }
        return [truth.position.seq - first.position.seq, views.map((view) => view.stats.gaps)];
        """,
        url=http,
        fault=fault,
    )
    assert 3 <= steps < 20
    assert not any(gaps[steps + 1 :])
    if fault != "delayed":
        assert gaps[1 : steps + 1] == [fault == "lost"] * steps


async def test_an_emoji_that_is_split_between_deltas_arrives_whole(js, chat, puppet):
    await js('await run.send("Hello")')
    turn = await puppet.turn()
    await turn.write("a\ud83d")
    await js('frames = film(view, ({ state }) => texts(state)[1]); await view.until(says("a"))')
    await turn.finish("\ude00b")
    assert (await js("await view.until(idle); return frames"))[-2:] == ["a", "a😀b"]


async def test_an_unknown_event_ends_the_view_and_names_the_side_to_upgrade(js, chat):
    await js(
        """
        const novel = (event) => event.type === "run_configured" ? { type: "run_renamed" } : event;
        client.wire.tamper = (frame) => [{ ...frame, events: frame.events?.map(novel) }];
        await run.update({ title: "New" });
        await assert.rejects(view.until(any), { code: "unsupported_version", message: /Upgrade the client/ });
        assert.equal(view.live, false);
        """
    )


async def test_until_never_judges_a_state_older_than_an_acknowledged_command(js, chat):
    await js(
        """
        const holding = hold(client, (frame) => frame.type !== "beat" || (frame.heads = {}, false));
        await run.send("Hello");
        const release = await holding;
        assert.equal(view.state.activity, "idle");
        const judged = view.until(any);
        release();
        assert.equal((await judged).activity, "working");
        """
    )


async def test_views_of_one_topic_share_a_watch_and_a_listener_that_throws_harms_no_other(js, chat):
    await js(
        """
        const [second, logged, heard] = [run.watch(), [], []];
        console.error = (_, error) => logged.push(error.message);
        assert.equal(second.state, view.state);
        second.subscribe(() => assert.fail("cannot draw"));
        second.subscribe((events) => heard.push(...events.map(({ type }) => type)));
        view.close();
        await run.update({ title: "New" });
        await second.until((state) => state.title === "New");
        assert.deepEqual([heard, logged[0], view.state.title], [["run_configured"], "cannot draw", null]);
        await client.watchRuns().until(any);
        second.close();
        const said = client.wire.sent.filter(({ type, topic }) => topic === "run/chat" && type !== "sync");
        assert.deepEqual(said.map(({ type }) => type), ["watch", "unwatch"]);
        assert.equal(client.wire.sockets.length, 1);
        """
    )


async def test_a_view_says_not_found_until_its_run_is_created_and_after_it_is_deleted(js, chat):
    await js(
        """
        const early = client.run("new").watch();
        assert.equal((await failure(early.until(any))).code, "not_found");
        const created = await client.createRun({ id: "new", agents: ["helper"] });
        assert.equal((await early.until(any)).id, "new");
        const waiting = failure(early.until(() => false));
        await created.delete();
        assert.equal((await waiting).code, "not_found");
        assert.deepEqual([early.error.code, early.live], ["not_found", false]);

        const holding = hold(client, (frame) => frame.type === "error");
        const racing = client.run("newer").watch();
        const release = await holding;
        await client.createRun({ id: "newer", agents: ["helper"] });
        release();
        assert.equal((await racing.until(any)).id, "newer");
        """
    )


async def test_a_slow_list_reply_or_old_snapshot_leaves_the_newer_state(js, chat):
    await js(
        """
        const [slow, fetched, snapshots] = [gate(), gate(), []];
        client.wire.tamper = (frame) => (frame.topic === "feed" && snapshots.push(frame), [frame]);
        const feed = client.watchRuns();
        await feed.until((state) => state.runs.length);
        intercept((send, route) => send().finally(() => route === "GET /v1/runs" && (fetched.open(), slow)));
        const listing = client.listRuns();
        await fetched;
        await run.send("Hello");
        await feed.until((state) => state.runs[0].activity === "working");
        slow.open();
        assert.equal((await listing)[0].activity, "idle");
        client.wire.deliver(snapshots[0]);
        assert.equal(feed.state.runs[0].activity, "working");
        """
    )


async def test_an_age_is_by_the_brokers_clock_however_wrong_ours_is(js, http):
    age = await js(
        """
        const now = Date.now;
        Date.now = () => now() - 86_400_000;
        const client = open({ url });
        const run = await client.createRun({ agents: ["helper"] });
        await run.send("Hello");
        const { turns } = await run.watch().until(any);
        return client.now() - turns[0].started_at;
        """,
        url=http,
    )
    assert abs(age) < 60


async def test_a_view_follows_an_answer_through_a_broker_restart(js, tmp_path, worker):
    puppet = Puppet(worker)
    async with BrokerProcess(tmp_path, no_auth=True) as broker, serving(worker, broker.url):
        await js(
            """
            run = await open({ url, timeoutMs: 30_000 }).createRun({ agents: ["helper"] });
            view = run.watch();
            result = (await run.send("Hello")).result();
            """,
            url=broker.http_url,
        )
        turn = await puppet.turn()
        await turn.write("One ")
        await js('await view.until(says("One "))')
        await broker.kill()
        await js('await seen(view, ({ live }) => !live); queued = run.addContext("Note")')
        await broker.start()
        await turn.finish("two")
        await js(
            """
            assert.equal((await result)[0].text, "One two");
            await queued;
            assert.deepEqual(await view.until(idle), await run.state());
            assert.deepEqual([texts(view.state), view.state.pending.length], [["Hello", "One two"], 1]);
            await seen(view, ({ live }) => live);
            """
        )


@pytest.mark.parametrize("watched", ["feed", "workspace", "parent"])
async def test_a_waiting_until_checks_again_after_a_command_to_another_topic(js, chat, puppet, watched):
    await js('await run.send("Go")')
    child = await (await puppet.turn()).turn.spawn("helper", "Look")
    await js(
        """
        const views = { feed: client.watchRuns(), workspace: client.workspace("desk").watch(), parent: view };
        const shown = views[watched];
        await shown.until(any);
        let acknowledged = false;
        const waiting = shown.until(() => acknowledged && "judged");
        const holding = hold(client, ({ type }) => type === "synced");
        await client.run(child).update({ title: "New" });
        acknowledged = true;
        const release = await Promise.race([holding, waiting.then(() => assert.fail("It did not check."))]);
        release();
        await waiting;
        """,
        watched=watched,
        child=child.run_id,
    )
