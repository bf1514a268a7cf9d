"""An agent that names its space, for showing that a node serves workers and views."""


async def helper(turn):
    yield f"Hello, {turn.space}"


async def greeting(client):
    run = await client.create_run(agents=["helper"])
    async with run.watch() as view:
        await run.send("Hi")
        return (await view.until(lambda state: state.activity == "idle")).messages[-1].text
