"""A refund over 50 waits until a person agrees. Type y or n.

python examples/approval.py
"""

import asyncio

import runwire
from runwire_broker.testing import serve

worker = runwire.Worker()


@worker.tool(approval=lambda call: call.arguments["amount"] > 50)
def refund(amount: int) -> str:
    """Pay an amount back to the customer."""
    return f"Refunded {amount}."


@worker.agent
async def support(turn: runwire.Turn):
    [result] = await turn.call_tools([runwire.ToolCall("refund", {"amount": int(turn.text)})])
    yield "I could not refund that." if result.is_error else result.output


async def main():
    async with serve(worker) as client:
        run = await client.create_run(agents=["support"])
        async with run.watch() as view:
            for amount in ["20", "900"]:
                await run.send(amount)
                while (state := await view.until(lambda state: state.activity != "working")).questions:
                    question = state.questions[0]
                    prompt = f"Allow {question.call.name} {question.call.arguments}? "
                    typed = await asyncio.to_thread(input, prompt)  # the worker shares this event loop
                    await run.answer(question.id, typed == "y")
                print(state.messages[-1].text)


if __name__ == "__main__":
    asyncio.run(main())
