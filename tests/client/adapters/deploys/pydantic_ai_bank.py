"""A pydantic-ai agent that follows the ledger's script."""

import json

import pydantic_ai as ai
from pydantic_ai.models.function import DeltaToolCall, FunctionModel

import runwire
from runwire.adapters.pydantic_ai import offer
from tests.client.adapters.deploys import ledger


async def stream(messages, _):
    parts = [part for message in messages for part in message.parts]
    assert parts[0].content == "Be careful."
    prompts = [part.content for part in parts if part.part_kind == "user-prompt"]
    results = [str(part.content) for part in parts if part.part_kind == "tool-return"]
    text, calls = ledger.respond(prompts, results)
    if text:
        yield text
    for place, (id, name, arguments) in enumerate(calls):
        yield {place + 1: DeltaToolCall(name, json.dumps(arguments), tool_call_id=id)}


def agent(pay=None):
    tools = [ledger.look, pay or ai.Tool(ledger.pay, requires_approval=True)]
    return ai.Agent(FunctionModel(stream_function=stream), system_prompt="Be careful.", tools=tools)


worker = runwire.Worker()
offer(worker, agent())
