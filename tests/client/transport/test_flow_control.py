"""Flow control, when many spaces share one connection, as a gateway's or a worker's do."""

import asyncio
from contextlib import asynccontextmanager

import pytest

import runwire
from runwire.transport import flow_control
from runwire_protocol import commands as c
from runwire_protocol import wire
from runwire_protocol.limits import KIB, MIB
from tests.support.frames import dealer, envelope, eventually


@pytest.fixture
async def large(client):
    run = await client.space("greedy").create_run("large", agents=["nobody"])
    await run.send("x" * 400_000, id="first")
    return run


@pytest.fixture
def held(broker, monkeypatch):
    """From when it is entered, the broker takes the requests of the space `greedy` and answers none."""

    @asynccontextmanager
    async def hold(*calls):
        runtime, mails = broker._server.runtime, []
        serve = runtime.request
        with monkeypatch.context() as patch:
            patch.setattr(
                runtime,
                "request",
                lambda space, mail: mails.append(mail) if space == "greedy" else serve(space, mail),
            )
            tasks = [asyncio.ensure_future(call) for call in calls]
            await eventually(lambda: mails)
            yield mails
        for mail in mails:
            serve("greedy", mail)
        await asyncio.gather(*tasks, return_exceptions=True)

    return hold


READS = {
    "snapshots": lambda run: run.state(),
    "pages": lambda run: run.history(),
    "messages": lambda run: run.message("first"),
}


async def test_a_crowd_of_readers_waits_its_turn_and_another_space_goes_first(broker, client, large):
    other = await client.create_run(agents=["nobody"])
    await other.send("y" * 100_000)
    crowd = [asyncio.create_task(large.state()) for _ in range(150)]
    await crowd[0]
    await other.state()
    assert sum(reader.done() for reader in crowd) < 75
    await asyncio.gather(*crowd)
    assert not broker.counts["dropped_replies"]


async def test_a_space_cannot_fill_the_window_of_requests(broker, client, held):
    greedy = client.space("greedy")
    async with held(*(greedy.run(f"run-{number}").stop() for number in range(wire.MAX_IN_FLIGHT + 1))):
        assert (await (await client.create_run("mine", agents=["nobody"])).state()).id == "mine"
    assert not broker.counts["overloaded"]


async def test_uploads_wait_in_the_client_and_another_spaces_upload_passes_them(broker, client, held):
    greedy, file = client.space("greedy"), runwire.File("image/png", bytes(2 * MIB))
    other = await client.create_run(agents=["nobody"])
    async with held(*(greedy.run(f"run-{number}").send("", files=[file]) for number in range(20))) as taken:
        await other.send("Mine", files=[file])
        assert len(taken) == flow_control.SPACE_BYTES // len(file.data)
    assert not broker.counts["overloaded"]


@pytest.mark.parametrize("kind", READS)
async def test_few_large_reads_are_in_flight_even_if_they_are_given_up(client, large, held, kind):
    await READS[kind](large)
    crowd = [asyncio.create_task(READS[kind](large)) for _ in range(50)]
    async with held(*crowd) as taken:
        await client.list_runs()
        before = len(taken)
        for reader in crowd:
            reader.cancel()
            await asyncio.gather(reader, return_exceptions=True)
        await client.list_runs()
        assert len(taken) == before < 10


async def test_waiting_for_a_turn_is_no_timeout(broker, large, monkeypatch):
    """Each reply takes a twentieth of the timeout, and all of them one and a half times it."""
    send, loop = broker._server._send, asyncio.get_running_loop()
    monkeypatch.setattr(flow_control, "SPACE_BYTES", 1)
    monkeypatch.setattr(
        broker._server,
        "_send",
        lambda peer, frame: loop.call_later(0.05 * (len(frame) > 100 * KIB), send, peer, frame),
    )
    async with runwire.connect(broker.url, space="greedy", timeout_s=1) as client:
        run = client.run("large")
        await run.state()

        async def watch():
            async with run.watch() as view:
                return view.state

        states = await asyncio.gather(*(run.state() for _ in range(30)), watch())
    assert {state.id for state in states} == {"large"}


async def test_a_paused_space_waits_and_other_spaces_still_time_out(broker, large, held, monkeypatch):
    monkeypatch.setattr(runwire.transport.connection, "MAP_S", 0)  # the node is heard at every tick
    async with runwire.connect(broker.url, space="paused", timeout_s=1) as client:
        run, paused = (
            await client.create_run(agents=["nobody"]),
            client._subscriptions.connection.paused_spaces,
        )
        await run.send("x" * 400_000)
        paused.add("paused")
        waiting = asyncio.create_task(run.state())
        unanswered = asyncio.create_task(client.space("greedy").run("large").stop())
        async with held(unanswered):
            assert (await asyncio.wait([unanswered], timeout=10))[0]
        assert unanswered.exception().code == "unreachable"
        paused.clear()
        assert (await waiting).id == run.id


async def test_a_tab_on_a_large_run_is_told_that_it_was_repaired(client, large):
    workspace = client.space("greedy").workspace("desk")
    tab = await workspace.open_tab("one", run="large")
    await workspace.save_layout({"one": None})
    assert (await tab.resolve()).outcome == "repaired"


async def test_a_call_that_no_node_serves_times_out_while_other_queues_move(broker, monkeypatch):
    monkeypatch.setattr(broker._server._ownership, "owns", lambda space: space != "homeless")
    async with runwire.connect(broker.url, timeout_s=1) as client:
        busy = await client.create_run(agents=["nobody"])
        refused = asyncio.create_task(client.space("homeless").list_runs())
        async with asyncio.timeout(10):
            while not refused.done():
                await asyncio.gather(busy.stop(), busy.stop())
        assert refused.exception().code == "store_unavailable"


@pytest.mark.settings(snapshot_bytes=128 * KIB)
async def test_those_who_read_many_pages_finish_one_after_another(broker, client, monkeypatch):
    run = await client.create_run(agents=["nobody"])
    for _ in range(6):
        await run.send("x" * 100_000)
    await run.history()
    monkeypatch.setattr(flow_control, "SPACE_BYTES", 1)
    pages, send = [], broker._server._send
    monkeypatch.setattr(
        broker._server, "_send", lambda peer, frame: pages.append(len(frame) > 90_000) or send(peer, frame)
    )
    crowd = [asyncio.create_task(run.history()) for _ in range(20)]
    assert len(await crowd[0]) == 6
    assert sum(pages) < 20
    await asyncio.gather(*crowd)


async def test_a_reply_that_is_larger_than_its_request_allows_gives_its_size(broker, large):
    request = wire.decode(envelope(1, c.GetMessage("large", "first"), space="greedy"), list)
    with dealer(broker.url) as peer:
        await peer.socket.send(wire.frame([wire.pack([*request[:4], 1000])]))
        reply = await peer.reply()
        size = wire.decode(reply.result, int)
        assert (reply.failure.code, size // 1000) == ("too_large", 400)
        await peer.socket.send(wire.frame([wire.pack([*request[:4], size])]))
        assert not (await peer.reply()).failure


@pytest.mark.settings(snapshot_bytes=MIB, connection_queue_bytes=MIB)
async def test_large_replies_that_are_not_read_cost_no_small_one(broker, large):
    requests = [envelope(number, c.Sync("run/large"), space="greedy") for number in range(1, 100)]
    with dealer(broker.url, rcvhwm=1, rcvbuf=4096) as peer:
        await peer.socket.send(wire.frame([*requests, envelope(100, c.Why("large"), space="greedy")]))
        await eventually(lambda: broker.counts["dropped_replies"])
        replies = {(reply := await peer.reply()).number: reply.failure for _ in range(100)}
    assert replies[100] is None
    assert {failure.code for failure in replies.values() if failure} == {"overloaded"}


@pytest.mark.settings(lease_s=1, max_attempts=1)
async def test_a_turn_keeps_its_lease_while_its_large_message_waits(
    broker, client, worker, serve, monkeypatch
):
    @worker.agent
    async def counter(turn):
        yield str(len(turn.text))

    await serve(worker)
    send, clock = broker._server._send, broker._server.runtime.clock
    until = clock.up() + 1.5
    monkeypatch.setattr(
        broker._server,
        "_send",
        lambda peer, frame: (len(frame) < MIB or clock.up() > until) and send(peer, frame),
    )
    run = await client.create_run(agents=["counter"])
    assert (await (await run.send("x" * MIB)).result())[0].text == str(MIB)
