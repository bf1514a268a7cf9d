"""Two scripted agents. They need no model, and count each character as a token."""

import re

import billing

import runwire

TURN_TOKENS = 250
"""The most that one turn of the assistant costs. With a model, bound its history, rounds and output."""

worker = runwire.Worker()


@worker.tool(approval=True)
def refund(amount: int) -> str:
    """Pay an amount back to the customer."""
    return f"Refunded {amount}."


@worker.agent(resumable=True)  # with `key=` below, an open approval outlives a restart
async def assistant(turn: runwire.Turn):
    prompt = turn.text[:100]
    await turn.set_title(prompt)
    if asked := re.search(r"refund (\d{1,6})\b", prompt.lower()):
        call = runwire.ToolCall("refund", {"amount": int(asked[1])})
        [result] = await turn.call_tools([call], key="refund")
        answer = "I made no refund." if result.is_error else "The money is on its way."
    else:
        answer = f"You said: {prompt}"
    await turn.add_usage(input_tokens=len(prompt), output_tokens=len(answer))
    yield answer


@worker.agent
async def reporter(turn: runwire.Turn):
    yield f"You have {billing.tokens_left(turn.run_info.space)} tokens left this month."
