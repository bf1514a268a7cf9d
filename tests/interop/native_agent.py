"""The script that every kind of agent here follows, as a plain runwire agent."""

import asyncio
from contextlib import asynccontextmanager

import runwire


@asynccontextmanager
async def offered(worker, gate):
    @worker.tool
    async def add(a: int, b: int) -> int:
        return a + b

    @worker.tool(approval=True)
    async def deploy() -> str:
        return "done"

    @worker.agent
    async def helper(turn):
        match turn.text:
            case "hold":
                yield "Before. "
                while not gate.exists():  # a file, since other kinds of agent are other processes
                    await asyncio.sleep(0.01)
                yield "After."
            case "tool":
                (result,) = await turn.call_tools([runwire.ToolCall("add", {"a": 1, "b": 2})])
                yield f"It is {result.output}."
            case "approve":
                (result,) = await turn.call_tools([runwire.ToolCall("deploy", {})])
                yield "Not deployed." if result.is_error else "Deployed."
            case "recall":
                *earlier, _ = await turn.history()
                yield "I saw: " + " | ".join(m.text for m in earlier if m.role != "tool" and m.text)
            case text:
                for delta in ("You ", "said: ", text):
                    yield delta

    yield
