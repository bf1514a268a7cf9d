"""The agent that asks a chat-completions server for each response, and runs the tools that it calls."""

from typing import Any

from runwire.adapters.fitting.fitter import MAX_CHARS, HistoryFitter
from runwire.adapters.formats.openai import to_openai
from runwire.adapters.formats.role_order import with_user_last
from runwire.adapters.openai.server import ChatCompletionsServer
from runwire.adapters.upstream import MAX_ROUNDS
from runwire.agents.turn import Turn
from runwire.agents.worker import Worker
from runwire_protocol.content.parts import ToolCall
from runwire_protocol.errors import TurnFailed
from runwire_protocol.state import Message


def offer(
    worker: Worker,
    url: str,
    *,
    model: str,
    system: str | None = None,
    name: str = "assistant",
    max_chars: int | None = MAX_CHARS,
    **options: Any,
) -> None:
    """Offer an agent that streams `model` and runs the tools that it calls. `options` go to `worker.agent`.

    The API key comes from `OPENAI_API_KEY`, and a local server needs none. The model is sent at most about
    `max_chars` characters of history, and less if the server refuses that. Any other failure of the server
    fails the turn, with a message that says what to do.
    """
    server = ChatCompletionsServer(url, model)
    fitter = HistoryFitter(max_chars)
    system_messages = [{"role": "system", "content": system}] if system else []

    async def answer(turn: Turn) -> None:
        tools = await turn.tools()

        async def complete(history: list[Message]) -> list[ToolCall]:
            return await server.complete(turn, system_messages + to_openai(with_user_last(history)), tools)

        for _ in range(MAX_ROUNDS):
            calls = await fitter.ask(turn, complete)
            if not calls:
                return
            await turn.call_tools(calls)
        raise TurnFailed(f"The model was still calling tools after {MAX_ROUNDS} rounds. Send again to go on.")

    worker.agent(answer, name=name, **options)
