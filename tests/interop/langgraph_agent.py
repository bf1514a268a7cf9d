"""A LangGraph graph with its own checkpointer, whose model follows the script of the interop tests."""

import asyncio
from collections.abc import Callable
from contextlib import asynccontextmanager

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import interrupt

from runwire.adapters.langgraph import offer


class Model(BaseChatModel):
    """Streams what `script(messages)` yields. LangChain's fake models cannot wait, nor read the prompt."""

    script: Callable
    _llm_type = "scripted"

    def _generate(self, *_, **__):
        raise NotImplementedError("This model only streams")

    async def _astream(self, messages, *_, **__):
        async for item in self.script(messages):
            yield ChatGenerationChunk(message=AIMessageChunk(item) if isinstance(item, str) else item)


def calling(name, id="call_0", **args):
    return AIMessageChunk("", tool_calls=[{"name": name, "args": args, "id": id}])


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def deploy() -> str:
    """Deploy the site."""
    return "done" if interrupt({"name": "deploy", "args": {}}) else "denied"


def scripted(gate):
    async def script(messages):
        *earlier, last = messages
        if last.type == "tool":
            deployed = "Deployed." if last.text == "done" else "Not deployed."
            yield f"It is {last.text}." if last.name == "add" else deployed
        elif last.text == "hold":
            yield "Before. "
            while not gate.exists():
                await asyncio.sleep(0.01)
            yield "After."
        elif last.text == "tool":
            yield calling("add", a=1, b=2)
        elif last.text == "approve":
            yield calling("deploy")
        elif last.text == "recall":
            yield "I saw: " + " | ".join(m.text for m in earlier if m.type != "tool" and m.text)
        else:
            for delta in ("You ", "said: ", last.text):
                yield delta

    return looping(Model(script=script), [add, deploy])


def looping(model, tools):
    async def answer(state):
        return {"messages": [await model.ainvoke(state["messages"])]}

    builder = StateGraph(MessagesState).add_node("model", answer).add_node("tools", ToolNode(tools))
    builder.add_edge(START, "model").add_edge("tools", "model")
    return builder.add_conditional_edges("model", tools_condition)


@asynccontextmanager
async def offered(worker, gate):
    offer(worker, scripted(gate).compile(checkpointer=InMemorySaver()), name="helper")
    yield
