"""A `def` tool that never returns keeps no other from running. The worker here has 4 threads and a spare."""

from tests.client.agents.support import answer, send, unruly


async def test_threads_that_timed_out_do_not_count_up_to_a_limit_and_the_process_exits(broker, client):
    async with unruly(broker.url) as process:
        await answer(await send(client, "caller", "hang " * 4 + "hang_in_asyncio_thread"))
        assert "tool=hang" in await process.logged("tool_thread_abandoned")
        assert await answer(await send(client, "caller", "quick")) == "quick"
        while "never returned" not in await answer(await send(client, "caller", "hang " * 4)):
            assert process.log.count("hanging") <= 8
        assert await answer(await send(client.space("other"), "caller", "quick")) == "quick"
        assert await process.terminate() == 0


async def test_one_space_cannot_take_every_thread(broker, client):
    async with unruly(broker.url) as process:
        await send(client, "caller", "hang_for_long " * 70)
        await process.logged("hanging")
        assert await answer(await send(client.space("other"), "caller", "quick quick")) == "quick quick"
    assert process.log.count("hanging") == 4


async def test_spaces_whose_tools_hang_leave_threads_for_the_next(broker, client):
    async with unruly(broker.url) as process:
        for space, calls in [("a", 3), ("a", 4), ("a", 4), ("b", 2), ("b", 4), ("c", 4)]:
            await answer(await send(client.space(space), "caller", "hang " * calls))
        assert await answer(await send(client.space("other"), "caller", "quick")) == "quick"
        assert await process.terminate() == 0
