"""One turn, or one tool round, through a real broker."""


async def answer(client, text="Go", *, agent="helper", run="run"):
    """Send to a run, and give its state once it is idle."""
    run = await client.create_run(run, agents=[agent])
    async with run.watch() as view:
        await run.send(text)
        return await view.until(lambda state: state.activity == "idle")


def calling(worker, *calls, **options):
    """Add the agent `helper`, which makes these calls and says Done. Gives the list that gets the results."""
    results = []

    @worker.agent(**options)
    async def helper(turn):
        results.extend(await turn.call_tools(calls))
        yield "Done"

    return results
