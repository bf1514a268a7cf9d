from tests.support.stage import Stage


async def test_why_at_the_root_lists_the_held_queue_of_an_idle_child(client, worker, serve):
    stage = Stage(worker)
    await serve(worker)
    run = await client.create_run(agents=["helper"])
    await run.send("Go")
    child, _ = await stage.spawn(await stage.turn("Go"), "scout")
    queued = await run.send("Later", to="scout", mode="queue")
    await run.stop()
    assert [(wait.run_id, wait.id) for wait in await run.why()] == [(child.run_id, queued.id)]
    await client.run(child.run_id).recall(queued.id)
    assert await run.why() == []
