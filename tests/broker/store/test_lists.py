"""Lists of runs by label, and labels in the feed, through a broker on each store."""

from unittest.mock import Mock

import pytest

from runwire_actors.actors import feed as feed_actor
from runwire_actors.records import keys
from runwire_actors.services import listings
from tests.support.stage import refusal


@pytest.fixture
async def broker(place, monkeypatch):
    monkeypatch.setattr(listings, "ROWS_AT_ONCE", 2)
    async with place.broker() as broker:
        yield broker


async def create(client, **labels_by_run):
    for id, labels in labels_by_run.items():
        await client.create_run(id, agents=["helper"], labels=labels)


def ids(rows):
    return "".join(row.id for row in rows)


async def test_a_list_has_the_runs_with_all_of_some_labels_and_none_of_others(client):
    await create(
        client, a={"user": "ann", "old": "yes"}, b={"user": "bob", "old": ""}, c={"user": "ann"}, d={}
    )
    await create(client.space("other"), e={"user": "ann"})
    assert ids(await client.list_runs(labels={"user": "ann"})) == "ca"
    assert ids(await client.list_runs(labels={"user": "ann", "old": "yes"})) == "a"
    assert ids(await client.list_runs(labels={"user": "bob", "old": "yes"})) == ""
    assert ids(await client.list_runs(labels={"old": ""})) == "b"
    assert ids(await client.list_runs(without_labels={"old": "yes"})) == "dcb"
    assert ids(await client.list_runs(without_labels={"old": None})) == "dc"
    assert ids(await client.list_runs(labels={"user": "ann"}, without_labels={"old": None})) == "c"


async def test_roots_only_leaves_out_sub_agents(client, worker, serve):
    @worker.agent
    async def helper(turn):
        if turn.text == "Go":
            await (await turn.spawn("helper", "Work")).result()

    await serve(worker)
    await create(client, a={}, b={})
    await (await client.run("b").send("Go")).result()
    assert (len(await client.list_runs()), ids(await client.list_runs(roots_only=True))) == (3, "ba")


@pytest.mark.parametrize("wanted", [{"labels": {"x": "1", "y": "1"}}, {"without_labels": {"no": None}}])
async def test_pages_are_full_and_have_no_run_twice_whatever_changes(client, wanted):
    for id in "abcde":
        await create(client, **{id: {"x": "1", "y": "1"}})
        await create(client, **{f"{id}{n}": {"xy"[n % 2]: "1", "no": ""} for n in range(4)})
    first = await client.list_runs(limit=2, **wanted)
    await client.run("d").update(title="Moves up")
    await client.run("b").update(labels={"z": "stays"})
    second = await client.list_runs(limit=2, cursor=first[-1].cursor, **wanted)
    third = await client.list_runs(limit=2, cursor=second[-1].cursor, **wanted)
    assert [ids(page) for page in (first, second, third)] == ["ed", "cb", "a"]


async def test_only_the_rows_of_the_rarest_label_are_read(client, monkeypatch):
    await create(client, a={"all": "", "few": ""}, b={"all": "", "few": ""})
    await create(client, **{f"c{n}": {"all": ""} for n in range(6)})
    read, matches = [], listings._matches
    monkeypatch.setattr(listings, "_matches", lambda row, query: read.append(row) or matches(row, query))
    assert ids(await client.list_runs(labels={"all": "", "few": ""})) == ids(read) == "ba"


async def test_a_change_of_labels_moves_no_run_and_leaves_no_record_behind(client, place):
    await create(client, a={"user": "ann", "kind": "x"}, b={"user": "bob"})
    _, before = await client.list_runs()
    await client.run("a").update(labels={"user": "bob", "kind": None})
    _, after = await client.list_runs(labels={"user": "bob"})
    assert (after.labels, after.updated_at, after.cursor) == (
        {"user": "bob"},
        before.updated_at,
        before.cursor,
    )
    assert after.created_at == before.created_at == pytest.approx(before.updated_at, abs=1, rel=0)
    await client.run("a").update(title="Moves up")
    assert ids(await client.list_runs(labels={"user": "bob"})) == "ab"
    await client.run("b").delete()
    assert [key[-2:] for _, owner, key, _, _ in place.rows() if owner == keys.LABELLED] == ["/a"]


async def test_a_cursor_works_only_in_its_own_space(client):
    await create(client, a={}, b={})
    async with client.watch_runs() as feed:
        cursor = feed.state.runs[0].cursor
    assert ids(await client.list_runs(cursor=cursor)) == "a"
    error = await refusal(client.space("other").list_runs(cursor=cursor))
    assert (error.code, "another space" in error.message) == ("invalid", True)
    for malformed in ("x", cursor[:12], cursor.partition("/")[2]):
        assert (await refusal(client.list_runs(cursor=malformed))).code == "invalid"


async def test_a_change_that_makes_too_many_labels_is_refused(client):
    labels = {f"key{n}": "x" for n in range(32)}
    run = await client.create_run(agents=["helper"], labels=labels)
    assert (await refusal(run.update(labels={"more": "x"}))).code == "limit_reached"
    assert (await run.state()).labels == labels
    await run.update(labels={"more": "x", "key0": None})


async def test_too_large_a_page_is_refused_and_not_cut_short(client, monkeypatch):
    monkeypatch.setattr(listings, "PAGE_BYTES", 800)
    await create(client, **{id: {"x": "x" * 256} for id in "abc"})
    error = await refusal(client.list_runs())
    assert (error.code, "Ask for 2 or fewer" in error.message) == ("too_large", True)
    assert ids(await client.list_runs(limit=2)) == "cb"


async def test_the_feed_shows_new_labels_and_skips_no_row_for_an_old_run_s(client, monkeypatch):
    monkeypatch.setattr(feed_actor, "IDLE_ROWS", 2)
    may_fill, is_due = False, feed_actor.FeedActor.is_due
    monkeypatch.setattr(feed_actor.FeedActor, "is_due", lambda self, up: may_fill and is_due(self, up))
    await create(client, a={}, b={}, c={}, d={})
    async with client.watch_runs() as feed:
        await client.run("d").delete()
        await client.run("a").update(labels={"x": "1"})
        await client.run("c").update(labels={"x": "1"})
        assert ids((await feed.until(lambda state: state.runs[0].labels)).runs) == "c"
        may_fill = True
        assert ids((await feed.until(lambda state: len(state.runs) == 2)).runs) == "cb"


def test_a_feed_that_has_not_woken_yet_wants_no_tick():
    assert not feed_actor.FeedActor(Mock(), "default", "runs").is_due(0)
