import runwire


async def test_an_answer_streams_to_a_view_and_is_stored(client, worker, serve):
    @worker.agent
    async def helper(turn: runwire.Turn):
        yield "You said: "
        yield turn.text

    await serve(worker)
    run = await client.create_run("chat-1", agents=["helper"])
    async with run.watch() as view:
        await run.send("Hello")
        state = await view.until(lambda s: s.activity == "idle")
    assert [message.text for message in state.messages] == ["Hello", "You said: Hello"]
    assert state == await run.state()
