"""Search, through a broker on each store."""

import asyncio
from contextlib import asynccontextmanager

import pytest

import runwire
from runwire import NewMessage, Text, ToolCall, ToolResult
from runwire_actors.records import keys, words
from runwire_actors.services import search
from runwire_broker.testing import serving
from tests.support.frames import eventually
from tests.support.puppet import Puppet, says
from tests.support.stage import refusal, until


@asynccontextmanager
async def connected(place, **settings):
    async with place.broker(**settings) as broker, runwire.connect(broker.url) as client:
        yield client


@pytest.fixture
async def broker(place, settings):
    async with place.broker(**settings) as broker:
        yield broker


async def chat(client, id, *texts, **options):
    """A run with a message for each text. Their ids are `<id>-<n>`, counting from 0."""
    run = await client.create_run(id, agents=["helper"], **options)
    if texts:
        await run.append([NewMessage("user", text, id=f"{id}-{n}") for n, text in enumerate(texts)])
    return run


async def found(client, text, **options):
    return [hit.message_id or hit.run_id for hit in await client.search(text, **options)]


async def test_a_hit_has_all_the_words_in_any_order_case_and_script(client):
    await chat(
        client, "a", "The Café in Zürich", "A cafe near Bern", "今天北京的天气很好", "東京タワーと京都"
    )
    assert await found(client, "ZURICH café") == ["a-0"]
    assert await found(client, "cafe") == ["a-1", "a-0"]
    assert await found(client, "zurich bern") == []
    assert await found(client, "天气 北京") == ["a-2"]
    assert await found(client, "タワー") == ["a-3"]
    assert await found(client, "京") == ["a-3", "a-2"]
    assert await found(client, "東京都") == []  # it has both pairs, so it is a candidate


async def test_no_text_is_query_syntax(client):
    await chat(client, "a", "A cafe near Bern", "This or that", "Not this")
    assert await found(client, "NEAR(") == ["a-0"]
    assert await found(client, '"bern*" -cafe %') == ["a-0"]
    assert await found(client, "this OR that") == ["a-1"]
    assert await found(client, "NOT this") == ["a-2"]
    assert await found(client, " ".join(map(str, range(270)))) == []
    for text, cause in {'"': "a word", "*": "a word", "%": "a word", "": "a word", "bern\0": "NUL"}.items():
        error = await refusal(client.search(text))
        assert (error.code, cause in error.message) == ("invalid", True)


async def test_a_hit_shows_the_original_text_around_a_match(client, place):
    before, after = "ﬁne Straße e\u0301 " * 1500, " and so on" * 100
    await chat(client, "a", f"{before}the\nCafé <b>{after}", "Just tea", title="Drinks")
    await place.indexed()
    (hit,) = await client.search("cafe")
    assert (hit.run_id, hit.message_id, hit.title) == ("a", "a-0", "Drinks")
    assert hit.snippet == f"…{before[-56:].lstrip()}the Café <b>{after[:132].rstrip()}…"
    assert [hit.snippet for hit in await client.search("tea")] == ["Just tea"]


async def test_a_title_is_found_until_it_is_changed(client):
    run = await chat(client, "a", title="Trip to Oslo")
    (hit,) = await client.search("oslo")
    assert (hit.run_id, hit.message_id, hit.title, hit.snippet) == ("a", None, *["Trip to Oslo"] * 2)
    await run.update(title="Trip to Rome")
    assert (await found(client, "oslo"), await found(client, "rome trip")) == ([], ["a"])


@pytest.mark.parametrize("rare_label_runs", [1, 100])
async def test_labels_narrow_a_search(client, monkeypatch, rare_label_runs):
    monkeypatch.setattr(search, "RARE_LABEL_RUNS", rare_label_runs)
    monkeypatch.setattr(search, "FIRST_CANDIDATES", 1)
    first = await chat(client, "a", "tea", labels={"user": "ann", "kind": "x"})
    await chat(client, "b", "tea", labels={"user": "ann"})
    await chat(client, "c", "tea", labels={"user": "bob", "kind": "x"})
    assert await found(client, "tea", labels={"user": "ann"}) == ["b-0", "a-0"]
    assert await found(client, "tea", labels={"user": "ann", "kind": "x"}) == ["a-0"]
    assert await found(client, "tea", labels={"user": "eve"}) == []
    await first.update(labels={"user": "eve"})
    assert await found(client, "tea", labels={"user": "eve"}) == ["a-0"]


async def test_pages_go_from_the_newest_to_the_oldest_also_through_equal_times(client):
    for id in "ab":
        times = enumerate([30, 20, 20, 10])
        run = await chat(client, id)
        await run.append([NewMessage("user", "tea", id=f"{id}{n}", created_at=time) for n, time in times])
    pages, cursor = [], None
    while hits := await client.search("tea", limit=3, cursor=cursor):
        pages.append([hit.message_id for hit in hits])
        cursor = hits[-1].cursor
    assert pages == [["b0", "a0", "b2"], ["b1", "a2", "a1"], ["b3", "a3"]]


async def test_another_space_finds_nothing_and_cannot_use_a_cursor(client):
    await chat(client, "a", "tea")
    await chat(other := client.space("other"), "a", "coffee")
    assert await found(other, "tea") == []
    (hit,), (row,) = await client.search("tea"), await client.list_runs()
    assert "another space" in (await refusal(other.search("coffee", cursor=hit.cursor))).message
    for cursor in ("x", row.cursor):
        assert (await refusal(client.search("tea", cursor=cursor))).code == "invalid"


async def test_an_answer_is_found_once_it_has_ended_and_never_if_it_is_taken_back(client, worker, serve):
    puppet = Puppet(worker)
    await serve(worker)
    sent = await (run := await chat(client, "a")).send("Hello")
    played = await puppet.turn()
    await played.write("draft")
    await until(run, says("draft"))
    assert await found(client, "draft") == []
    await played.turn.retract()
    await played.write("final")
    await until(run, says("final"))
    assert await found(client, "final") == []
    await played.finish()
    await sent.result()
    assert (await found(client, "draft"), await found(client, "final")) == (
        [],
        [(await run.history())[-1].id],
    )


async def test_only_the_present_version_is_found(client):
    run = await chat(client, "a", "old tea", "more tea")
    await run.send("new tea", id="edit", replaces="a-0")
    assert await found(client, "tea") == ["edit"]
    await run.select_version("a-0")
    assert await found(client, "tea") == ["a-1", "a-0"]


@pytest.mark.settings(max_versions=1)
async def test_what_is_cut_or_deleted_is_not_found_and_leaves_the_index(client, place):
    run = await chat(client, "a", "tea", "tea", "tea", title="tea")
    await run.delete_message("a-0")
    assert await found(client, "tea") == ["a-2", "a-1", "a"]
    await run.send("coffee", replaces="a-2")
    assert await found(client, "tea") == ["a-1", "a"]
    await run.delete()
    assert await found(client, "tea") == []
    assert place.sql(f"SELECT * FROM {place.texts}") == []


async def test_a_fork_is_found_without_its_source(client, place):
    run = await chat(client, "a", "tea", "more tea")
    await run.fork(at="a-0", id="fork")
    await run.delete()
    await place.indexed()
    assert [(hit.run_id, hit.snippet) for hit in await client.search("tea")] == [("fork", "tea")]


async def test_words_at_both_ends_of_a_very_long_answer_are_found(client, place, worker, serve):
    @worker.agent
    async def helper(turn):
        yield "first " + " ".join(map(str, range(100_000, 171_428))) + " needle"

    await serve(worker)
    await (await (await chat(client, "a")).send("Hello")).result()
    await place.indexed()
    (hit,) = await client.search("needle first")
    assert hit.snippet.endswith("171427 needle")


async def test_a_restore_brings_its_own_index_and_no_other(place, target, tmp_path):
    for each, text in ((place, "tea"), (target, "coffee")):
        async with connected(each) as client:
            await chat(client, "a", text)
            await chat(client, text, text)
    await place.back_up(tmp_path / "backup")
    await target.restore(tmp_path / "backup", replace=True)
    async with connected(target) as client:
        assert await found(client, "tea") == ["tea-0", "a-0"]
    async with target.open() as store:
        assert (
            await store.candidates("default", [*words.terms("default", "coffee")], [], keys.END, limit=9)
            == []
        )


async def test_what_was_written_while_search_was_off_is_found_once_it_is_on(place, worker):
    @worker.agent
    async def helper(turn):
        yield "Green tea"

    async with (
        place.broker(search=False) as broker,
        serving(worker, broker.url),
        runwire.connect(broker.url) as client,
    ):
        await (await (await chat(client, "a", "tea", title="tea")).send("Hello")).result()
        error = await refusal(client.search("tea"))
        assert (error.code, "Search is off" in error.message) == ("invalid", True)
        assert place.sql(f"SELECT * FROM {place.texts}") == []
    async with connected(place) as client:
        await place.indexed()
        assert sorted(hit.snippet for hit in await client.search("tea")) == ["Green tea", "tea", "tea"]


async def test_a_space_s_many_searches_hold_up_neither_its_history_nor_another_space(
    broker, client, monkeypatch
):
    run = await chat(client, "a", "tea")
    await chat(other := client.space("other"), "b", "tea")
    store, asked, go_on = type(broker._server._store), [], asyncio.Event()
    candidates = store.candidates

    async def slow(self, space, *arguments, **options):
        asked.append(space)
        if space != "other":
            await go_on.wait()
        return await candidates(self, space, *arguments, **options)

    monkeypatch.setattr(store, "candidates", slow)
    crowd = asyncio.gather(*(found(client, "tea") for _ in range(10)))
    await eventually(lambda: asked)
    assert (len(await run.history()), await found(other, "tea")) == (1, ["b-0"])
    assert asked == [*["default"] * search.AT_ONCE_IN_A_SPACE, "other"]
    go_on.set()
    assert await crowd == [["a-0"]] * 10


@pytest.mark.parametrize("length", [1, 100_000], ids=["short", "long"])
async def test_the_words_of_a_results_json_and_of_each_part_are_found(client, place, length):
    letter = {"body": "Dear Ann,\nRefund approved", "filler": "x " * length}
    asks = NewMessage("assistant", [Text("Sunny"), Text("Looking"), ToolCall("read", {}, "c")], id="asks")
    run = await chat(client, "a")
    await run.append([asks, NewMessage("tool", [ToolResult("read", "c", letter)], id="letter")])
    await place.indexed()
    assert await found(client, "refund") == ["letter"]
    assert await found(client, "sunny looking") == ["asks"]
