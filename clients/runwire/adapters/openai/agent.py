"""The agent that asks a chat-completions server for each response, and runs the tools that it calls."""

from typing import Any

from msgspec.structs import asdict

from runwire.adapters.formats.openai import to_openai
from runwire.adapters.openai.server import ChatCompletionsServer
from runwire.adapters.upstream import MAX_ROUNDS
from runwire.agents.turn import Turn
from runwire.agents.worker import Worker
from runwire_protocol.errors import TurnFailed


def offer(
    worker: Worker,
    url: str,
    *,
    model: str,
    system: str | None = None,
    name: str = "assistant",
    **options: Any,
) -> None:
    """Offer an agent that streams `model` and runs the tools that it calls. `options` go to `worker.agent`.

    The API key comes from `OPENAI_API_KEY`, and a local server needs none. A failure of the server fails the
    turn, with a message that says what to do.
    """
    server = ChatCompletionsServer(url, model)
    system_messages = [{"role": "system", "content": system}] if system else []

    async def answer(turn: Turn) -> None:
        tools = [{"type": "function", "function": asdict(tool)} for tool in await turn.tools()]
        for _ in range(MAX_ROUNDS):
            calls = await server.complete(turn, system_messages + to_openai(await turn.history()), tools)
            if not calls:
                return
            await turn.call_tools(calls)
        raise TurnFailed(f"The model was still calling tools after {MAX_ROUNDS} rounds. Send again to go on.")

    worker.agent(answer, name=name, **options)
