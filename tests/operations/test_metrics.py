import asyncio
import re
import sys
import time

import pytest

import runwire
from runwire_actors.records.store import StoreError
from runwire_broker import Broker
from runwire_broker.gateway.routes.metrics import COUNTS
from runwire_protocol import commands as c
from runwire_protocol import worker_commands as w
from runwire_protocol.nodes.status import Histogram
from tests.support.changes import logged
from tests.support.frames import dealer, eventually
from tests.support.gateway import bearer, keyed, refused, token
from tests.support.probes import becomes, scrape
from tests.support.processes import ROOT

pytestmark = pytest.mark.settings(http="127.0.0.1:0")


@pytest.fixture
async def chat(client, worker, serve):
    @worker.agent
    async def helper(turn):
        if turn.text == "fail":
            raise ValueError
        yield "One"
        if turn.text == "hang":
            await asyncio.Future()
        await turn.take_steering()
        yield "Two"

    await serve(worker)
    return await client.create_run("chat", agents=["helper"])


async def hang(chat):
    async with chat.watch() as view:
        sent = await chat.send("hang")
        await view.until(
            lambda state: state.messages[-2:][0].id == sent.id and state.messages[-1].text == "One"
        )


async def test_each_turn_is_counted_once_by_its_end_and_timed_once(broker, web, chat):
    await (await chat.send("Hi")).result()
    await (await chat.send("Quietly", silent=True)).result()
    with pytest.raises(Exception, match="fail"):
        await (await chat.send("fail")).result()
    await hang(chat)
    await hang(chat)
    await chat.stop()
    found = await scrape(web, broker.http_url)
    ends = {
        state: found[f"turns_total:{state}"] for state in ("completed", "failed", "superseded", "stopped")
    }
    assert ends == {"completed": 2, "failed": 1, "superseded": 1, "stopped": 1}
    assert found["first_delta_seconds_count"] == found["first_delta_seconds_bucket:+Inf"] == 4
    assert 0 < found["first_delta_seconds_sum"] < 240
    assert found["commit_seconds_count"] > 5
    assert found["commit_seconds_sum"] > 0
    assert (found["live_turns"], found["workers"], found["ready"]) == (0, 1, 1)


async def test_a_turn_with_two_messages_has_one_first_delta(broker, web, client, worker, serve):
    @worker.agent
    async def asker(turn):
        yield "Before"
        await turn.ask("Sure?")
        yield "After"

    await serve(worker)
    run = await client.create_run(agents=["asker"])
    async with run.watch() as view:
        sent = await run.send("Hi")
        await run.answer((await view.until(lambda state: state.questions)).questions[0].id, True)
        await sent.result()
    assert (await scrape(web, broker.http_url))["first_delta_seconds_count"] == 1


async def test_what_waits_is_shown_and_no_series_grows_with_users(broker, web, client):
    before = await scrape(web, broker.http_url)
    for name in ("ann", "bob"):
        run = await client.space(name).create_run(name, agents=[f"{name}s-agent"])
        await run.send("Nobody offers this")
        for _ in range(2):
            await run.send("Later", mode="queue")
    after = await scrape(web, broker.http_url)
    gauges = "runs", "live_turns", "queue_depth:jobs", "pending_entries", "workers"
    assert [after[name] for name in gauges] == [2, 2, 2, 4, 0]
    assert after.keys() == before.keys()


async def test_a_slow_commit_shows_in_the_queues_and_what_it_loses_is_not_counted(broker, web, client):
    runs = [await client.create_run(agents=["absent"]) for _ in range(2)]
    for run in runs:
        await run.send("Hi")
    store, begun, fail = broker._server._store, asyncio.Event(), asyncio.Event()

    async def commit(*changes):
        del store.commit
        begun.set()
        await fail.wait()
        raise StoreError("the disk is broken")

    store.commit = commit
    stops = [asyncio.create_task(runs[0].stop())]
    await begun.wait()
    stops.append(asyncio.create_task(runs[1].stop()))
    await eventually(lambda: broker._server.runtime.journal.queued)
    before = await scrape(web, broker.http_url)
    assert before["queue_depth:changes"] > 0
    assert before["queue_depth:requests"] == 2
    fail.set()
    await asyncio.gather(*stops, return_exceptions=True)
    await becomes(web, broker.http_url, "ready")
    after = await scrape(web, broker.http_url)
    assert (after["turns_total:stopped"], after["store_failures_total"]) == (0, 1)
    assert after["commit_seconds_count"] >= before["commit_seconds_count"] >= 4


async def test_gaps_refused_writes_and_bad_frames_are_counted_by_their_own_broker(
    broker, web, chat, tmp_path
):
    with dealer(broker.url) as peer:
        await peer.ask(c.Sync("run/chat"))
        await peer.ask(c.Sync("run/chat", gap=True))
        assert await peer.ask(w.Write("chat", "gone", 1, 1, 1, (w.Delta("Late"),))) == "turn_ended"
        await peer.socket.send(b"junk")
        await peer.reply()
    async with Broker(data=tmp_path / "other", http="127.0.0.1:0") as other:
        for each, count in ((broker, 1), (other, 0)):
            found = await scrape(web, each.http_url)
            assert [found[f"{name}_total"] for name in ("gaps", "refused_writes", "bad_frames")] == [
                count
            ] * 3


async def test_a_view_that_misses_a_step_is_one_gap(broker, web, chat):
    async with chat.watch() as view:
        broker.tamper = lambda frame: []
        async with runwire.connect(broker.url) as other:
            await other.run("chat").add_context("Lost")
        await view.until(lambda state: state.pending or state.messages)
    assert (await scrape(web, broker.http_url))["gaps_total"] == view.stats.gaps == 1


async def test_a_separate_gateway_reports_nothing_of_its_broker(web, http):
    found = await scrape(web, http)
    assert {name for name in found if not name.startswith("process_")} == {"gateway_topics"}


@keyed
async def test_with_tokens_on_only_the_space_for_metrics_may_read_them(broker, web):
    url = f"{broker.http_url}/metrics"
    assert refused(await web.get(url)) == (401, "unauthorized")
    assert refused(await web.get(url, headers=bearer(token()))) == (403, "forbidden")
    assert refused(await web.get(url, headers=bearer(token("runwire:metrics")))) == (401, "unauthorized")
    assert await scrape(web, broker.http_url, token(space="runwire:metrics", agents=[]))


@pytest.mark.settings(no_auth=True)
async def test_without_the_extra_the_answer_names_it(broker, web, monkeypatch):
    monkeypatch.delitem(sys.modules, "runwire_broker.gateway.routes.metrics")
    monkeypatch.setitem(sys.modules, "prometheus_client", None)
    response = await web.get(f"{broker.http_url}/metrics")
    assert refused(response) == (404, "not_found")
    assert "pip install 'prometheus-client" in response.text


@pytest.mark.settings(no_auth=True)
async def test_the_manual_lists_the_metrics_that_there_are(broker, web):
    served = re.findall(r"# TYPE (runwire_\w+)", (await web.get(f"{broker.http_url}/metrics")).text)
    assert {*served} == {*re.findall(r"`(runwire_\w+)", (ROOT / "docs/monitoring.md").read_text())}


def test_every_count_that_the_code_keeps_is_a_metric():
    source = "".join(
        file.read_text() for part in ("actors", "broker") for file in (ROOT / part).rglob("*.py")
    )
    assert {*re.findall(r'counts\["(\w+)"\] \+=', source)} == {*COUNTS}


def test_a_bucket_includes_its_upper_bound():
    histogram = Histogram((1, 2), [0, 0, 0])
    for seconds in (0, 1, 2, 3):
        histogram.observe(seconds)
    assert (histogram.counts, histogram.sum_s) == ([2, 1, 1], 6)


async def test_a_consumers_lag_is_shown_while_it_is_away_and_after_a_restart(tmp_path, web):
    async def lag():
        found = await scrape(web, broker.http_url)
        return found.get("consumer_lag_spaces:billing"), found.get("consumer_lag_seconds:billing")

    settings = {"data": tmp_path, "http": "127.0.0.1:0"}
    async with Broker(**settings) as broker, runwire.connect(broker.url) as client:
        await logged(client, "billing", ack=True)
        assert await lag() == (0, 0)
        began = time.time()
        for space in "ab":
            await client.space(space).create_run(agents=["helper"])
        assert (await lag())[0] == 2
    async with Broker(**settings) as broker:
        await eventually(lambda: broker._server.status().consumers)
        spaces, seconds = await lag()
        assert spaces == 2 and 0 < seconds <= time.time() - began
