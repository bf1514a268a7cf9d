"""Graphs that follow the ledger's script, each with another way to ask for approvals."""

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import AIMessageChunk
from langchain_core.tools import tool
from langgraph.types import interrupt

import runwire
from runwire.adapters.langgraph import offer
from tests.client.adapters.deploys import ledger
from tests.interop.langgraph_agent import Model


class BankModel(Model):
    def bind_tools(self, *_, **__):
        return self


async def script(messages):
    prompts, results = ([each.text for each in messages if each.type == kind] for kind in ("human", "tool"))
    text, calls = ledger.respond(prompts, results)
    yield AIMessageChunk(
        text,
        tool_calls=[{"id": id, "name": name, "args": arguments} for id, name, arguments in calls],
        usage_metadata={"input_tokens": 10, "output_tokens": 1, "total_tokens": 11},
    )


@tool("pay")
async def pay_if_approved(amount: int) -> str:
    """Pay an amount, if a person agrees."""
    return await ledger.pay(amount) if interrupt({"name": "pay", "args": {"amount": amount}}) else "denied"


def with_middleware(pay=ledger.pay, **options):
    middleware = [HumanInTheLoopMiddleware({"pay": True})]
    return create_agent(BankModel(script=script), [ledger.look, pay], middleware=middleware, **options)


def with_interrupt(pay=pay_if_approved, **options):
    return create_agent(BankModel(script=script), [ledger.look, pay], **options)


worker = runwire.Worker()
offer(worker, with_middleware())
