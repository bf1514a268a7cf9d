"""A tab's view in the npm client shows the run that the tab is bound to, and never another."""

import pytest

pytestmark = pytest.mark.needs("node")


@pytest.fixture(autouse=True)
async def desk(js, http):
    """Define in Node a `client` with the runs `a` and `b`, a workspace `desk`, and its `tab` bound to `a`."""
    await js(
        """
        client = open({ url });
        for (const id of ["a", "b"]) await client.createRun({ id, agents: ["helper"] });
        desk = client.workspace("desk");
        tab = await desk.openTab({ id: "tab", run: "a" });
        shown = ({ state }) => (state === undefined ? "loading" : (state?.id ?? "none"));
        """,
        url=http,
    )


async def test_a_tab_that_is_switched_while_a_snapshot_is_on_its_way_shows_nothing_of_that_run(js):
    frames = await js(
        """
        const holding = hold(client, ({ topic }) => topic === "run/a");
        const view = tab.watch();
        const frames = film(view, shown);
        const release = await holding;
        await tab.bind("b");
        await view.until(any);
        release();
        await client.run("a").send("Hello");
        await view.until(any);
        return frames;
        """
    )
    assert frames == ["loading", "b"]


async def test_a_switched_tab_shows_nothing_of_its_former_run_not_even_a_send(js):
    frames = await js(
        """
        const [view, slow] = [tab.watch(), gate()];
        await view.until(any);
        const frames = film(view, (view) => [shown(view), view.sending.length]);
        intercept((send, route) => (route.endsWith("/messages") ? slow.then(send) : send()));
        const sent = client.run("a").send("Hello");
        await tab.bind("b");
        await view.until(any);
        slow.open();
        await sent;
        return frames;
        """
    )
    assert frames == [["a", 0], ["a", 1], ["loading", 0], ["b", 0]]


async def test_a_send_to_a_tab_does_not_follow_it_to_its_next_run(js):
    frames = await js(
        """
        const [view, slow] = [tab.watch(), gate()];
        await view.until(any);
        const frames = film(view, (view) => [shown(view), view.sending.length]);
        const holding = hold(client, ({ topic }) => topic === "run/a");
        intercept((send, route) => send().finally(() => route.endsWith("/messages") && slow));
        const sent = tab.send("Hello");
        await holding;
        await open({ url }).workspace("desk").tab("tab").bind("b");
        await view.until((state) => state.id === "b");
        slow.open();
        await sent;
        return frames;
        """
    )
    assert frames == [["a", 0], ["a", 1], ["loading", 0], ["b", 0]]


async def test_a_send_that_is_made_just_after_a_bind_follows_the_tab_to_that_run(js):
    frames = await js(
        """
        const [view, slow] = [tab.watch(), gate()];
        await view.until(any);
        intercept((send, route) => (route.endsWith("/messages") ? slow.then(send) : send()));
        const calls = [tab.bind("b"), tab.send("Hello")];
        const frames = film(view, () => [shown(view), view.sending.length, texts(view.state)?.length ?? 0]);
        await view.until((state) => state.id === "b");
        slow.open();
        await Promise.all([...calls, view.until(says("Hello"))]);
        return frames;
        """
    )
    assert frames == [["a", 1, 0], ["loading", 1, 0], ["b", 1, 0], ["b", 0, 1]]


async def test_a_binding_that_a_layout_loses_is_repaired_without_a_flicker(js):
    frames = await js(
        """
        const view = tab.watch();
        await view.until(any);
        const frames = film(view, shown);
        await desk.saveLayout([{ id: "new" }, { id: "tab", run_id: null }]);
        await view.until(any);
        const { tabs } = await desk.watch().until(any);
        assert.deepEqual(tabs.map(({ run_id }) => run_id), [null, "a"]);
        return frames;
        """
    )
    assert frames == ["a"]


async def test_a_slow_resolve_does_not_undo_a_later_binding(js):
    await js(
        """
        const [slow, resolved] = [gate(), gate()];
        await tab.unbind();
        const delay = () => (resolved.open(), slow);
        intercept((send, route) => send().finally(() => route.endsWith("/resolve") && delay()));
        const view = tab.watch();
        await resolved;
        await open({ url }).workspace("desk").tab("tab").bind("b");
        await view.until(any);
        slow.open();
        await tab.markRead();
        assert.equal((await view.until(any)).id, "b");
        """
    )


async def test_a_tab_that_is_unbound_closed_or_whose_run_is_deleted_shows_null(js):
    await js(
        """
        const view = tab.watch();
        for (const [end, outcome] of [
          [() => tab.unbind(), "unbound"],
          [() => client.run(7).delete(), "unbound"],
          [() => tab.close(), "gone"],
        ]) {
          await tab.bind(await client.createRun({ id: 7, agents: ["helper"] }));
          assert.equal((await view.until(any)).id, "7");
          await end();
          assert.deepEqual([await view.until(any), view.error], [null, null]);
          assert.equal((await tab.resolve()).outcome, outcome);
        }
        """
    )
