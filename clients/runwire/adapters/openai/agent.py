"""The agent that asks a chat-completions server for each response, and runs the tools that it calls."""

from typing import Any

from runwire.adapters.fitting.fitter import MAX_CHARS, HistoryFitter
from runwire.adapters.fitting.refusals import OutOfTokens
from runwire.adapters.formats.openai import to_openai
from runwire.adapters.formats.role_order import with_user_last
from runwire.adapters.openai.server import ChatCompletionsServer, ModelResponse
from runwire.adapters.upstream import MAX_ROUNDS
from runwire.agents.turn import Turn
from runwire.agents.worker import Worker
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
    fails the turn, with a message that says what to do. The agent is `resumable` unless `options` say not.
    """
    server = ChatCompletionsServer(url, model)
    fitter = HistoryFitter(max_chars)
    system_messages = [{"role": "system", "content": system}] if system else []

    async def answer(turn: Turn) -> None:
        try:
            await _answer(turn, server, fitter, system_messages)
        except OutOfTokens:
            await turn.cut_short()

    worker.agent(answer, name=name, **{"resumable": True, **options})


async def _answer(
    turn: Turn, server: ChatCompletionsServer, fitter: HistoryFitter, system_messages: list[Any]
) -> None:
    tools = await turn.tools()
    was_refused = was_cut = False

    async def complete(history: list[Message]) -> ModelResponse:
        nonlocal was_refused
        if was_refused:
            await turn.retract()  # any reasoning that came before the failure
        was_refused = True
        response = await server.complete(turn, system_messages + to_openai(with_user_last(history)), tools)
        was_refused = False
        return response

    for _ in range(MAX_ROUNDS):
        calls, is_cut = await fitter.ask(turn, complete)
        if not calls:
            return await turn.cut_short() if is_cut else None
        if is_cut and was_cut:
            raise TurnFailed("The model was cut off within its tool calls again. Ask for less at once.")
        was_cut = is_cut
        await turn.call_tools(calls)
    raise TurnFailed(f"The model was still calling tools after {MAX_ROUNDS} rounds. Send again to go on.")
