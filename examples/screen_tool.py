"""An agent asks the screen where it is. Two screens are open, and only one of them runs the tool.

python examples/screen_tool.py
"""

import asyncio

import runwire
from runwire_broker.testing import serve

worker = runwire.Worker()
worker.client_tool("locate", description="The user's city", timeout_s=30)


@worker.agent
async def weather(turn: runwire.Turn):
    [result] = await turn.call_tools([runwire.ToolCall("locate", {})])
    yield "Where are you?" if result.is_error else f"It rains in {result.output}."


async def screen(run: runwire.Run, view: runwire.View[runwire.RunState]):
    state = await view.until(lambda state: any(call.client for call in state.calls))
    for call in state.calls:
        if call.client and await run.claim_call(call.id):
            print(f"Running {call.name}")
            await run.finish_call(call.id, "Bergen")


async def main():
    async with serve(worker) as client:
        run = await client.create_run(agents=["weather"])
        async with run.watch() as view:
            screens = [asyncio.create_task(screen(run, view)) for _ in range(2)]
            sent = await run.send("Do I need a coat?")
            print((await sent.result())[-1].text)
            for task in screens:
                task.cancel()


if __name__ == "__main__":
    asyncio.run(main())
