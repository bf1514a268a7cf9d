"""A pydantic-ai agent on its own `FunctionModel`, which follows the script of the interop tests."""

import asyncio
from contextlib import asynccontextmanager

from pydantic_ai import Agent
from pydantic_ai.models.function import DeltaToolCall, FunctionModel

from runwire.adapters.pydantic_ai import offer


def add(a: int, b: int) -> int:
    return a + b


def deploy() -> str:
    return "done"


def scripted(gate, **options):
    async def stream(messages, _):
        parts = [part for message in messages for part in message.parts]
        *earlier, asked = [part.content for part in parts if part.part_kind in ("user-prompt", "text")]
        if (last := parts[-1]).part_kind == "tool-return":
            deployed = "Deployed." if last.outcome == "success" else "Not deployed."
            yield f"It is {last.content}." if last.tool_name == "add" else deployed
        elif asked == "hold":
            yield "Before. "
            while not gate.exists():
                await asyncio.sleep(0.01)
            yield "After."
        elif asked == "tool":
            yield {0: DeltaToolCall("add", '{"a": 1, "b": 2}')}
        elif asked == "approve":
            yield {0: DeltaToolCall("deploy", "{}")}
        elif asked == "recall":
            yield "I saw: " + " | ".join(earlier)
        else:
            for delta in ("You ", "said: ", asked):
                yield delta

    agent = Agent(FunctionModel(stream_function=stream), tools=[add], **options)
    agent.tool_plain(requires_approval=True)(deploy)
    return agent


@asynccontextmanager
async def offered(worker, gate):
    offer(worker, scripted(gate), name="helper")
    yield
