"""An agent that needs no model, for trying the pages in examples/react and examples/use-chat.

runwire worker examples.chat_agent:worker
"""

import asyncio

import runwire

worker = runwire.Worker()
worker.client_tool("get_time_zone", description="The time zone that the user is in.")


@worker.tool(approval=True)
def deploy(version: str) -> str:
    """Put a version into production."""
    return f"Deployed {version}."


@worker.agent
async def helper(turn: runwire.Turn):
    match turn.text.split(maxsplit=1):
        case ["deploy", version]:
            [result] = await turn.call_tools([runwire.ToolCall("deploy", {"version": version})])
            yield "I did not deploy it." if result.is_error else "It is live."
        case ["time"]:
            [result] = await turn.call_tools([runwire.ToolCall("get_time_zone", {})])
            yield "I could not find out." if result.is_error else f"Your time zone is {result.output}."
        case ["ask"]:
            drink = await turn.ask("Tea or coffee?", choices=["Tea", "Coffee"])
            name = await turn.ask("What name goes on the cup?")
            yield f"{drink} for {name}."
        case ["fail"]:
            raise runwire.TurnFailed("The model is out of credit.")
        case _:
            for word in f"You said: {turn.text}. Try deploy 1.2, time, ask or fail.".split():
                yield f"{word} "
                await asyncio.sleep(0.2)
