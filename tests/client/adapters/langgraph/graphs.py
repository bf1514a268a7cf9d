"""Small graphs and scripted models, and a real `ChatOpenAI` on the mock server."""

import asyncio
import json
import operator
from typing import Annotated

from langchain.agents.middleware import before_model
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph

from tests.client.adapters.model_server import DONE, delta, fragment
from tests.interop.langgraph_agent import Model


class Noting(MessagesState):
    notes: Annotated[list[str], operator.add]


def chain(*nodes, state=MessagesState, **options):
    steps = [(f"step{place}", node) for place, node in enumerate(nodes)]
    return StateGraph(state).add_sequence(steps).add_edge(START, "step0").compile(**options)


def saying(*items):
    async def script(_):
        for item in items:
            if isinstance(item, Exception):
                raise item
            if isinstance(item, asyncio.Event):
                await item.wait()
            else:
                yield item() if callable(item) else item

    return Model(script=script)


def speaking(model):
    async def node(state):
        return {"messages": [await model.ainvoke(state["messages"])]}

    return node


def noting(**options):
    async def recite(state):
        held = state["messages"][-1].text == "hold"
        model = saying("Before. ", asyncio.Event()) if held else saying(" ".join(state["notes"]))
        return await speaking(model)(state)

    return chain(lambda state: {"notes": [state["messages"][-1].text]}, recite, state=Noting, **options)


def chat_openai(server, **options):
    return ChatOpenAI(model="m", base_url=server.url, api_key="none", max_retries=0, **options)


def calls(text="", **arguments_by_tool):
    """A response of the mock server that calls these tools."""
    fragments = [
        fragment(index, f"functions.{name}:{index}", name, json.dumps(arguments))
        for index, (name, arguments) in enumerate(arguments_by_tool.items())
    ]
    return [delta(role="assistant", content=text), *fragments, delta("tool_calls"), DONE]


def says(text, finish="stop"):
    """A response of the mock server that has only text."""
    return [delta(role="assistant", content=text), delta(finish), DONE]


def last_sent(server):
    return [(message["role"], message["content"]) for message in server.requests[-1]["messages"]]


def recorded(prompts, *replies):
    """A model that adds each prompt to `prompts`. Each reply is a list of items, and the last repeats."""
    left = list(replies)

    async def script(messages):
        prompts.append(messages)
        async for item in saying(*(left.pop(0) if left[1:] else left[0])).script(messages):
            yield item

    return Model(script=script)


def texts(messages):
    return [message.text for message in messages]


@before_model
def redact_results(state, _):
    """Rewrites a result a step after the transcript has it, and only once."""
    last = state["messages"][-1]
    return {"messages": [last.model_copy(update={"content": "Redacted"})]} if last.type == "tool" else None
