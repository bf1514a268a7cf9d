"""The agent that answers each turn with a `run` of a pydantic-ai agent."""

from typing import Any

from pydantic_ai.agent import AbstractAgent

from runwire.adapters.fitting.fitter import HistoryFitter
from runwire.adapters.frameworks import PerTurn, per_turn_arguments
from runwire.adapters.pydantic_ai.attempt import Attempt, StreamBroke
from runwire.adapters.pydantic_ai.held_round import find_held_round
from runwire.adapters.pydantic_ai.usage import TurnUsage
from runwire.adapters.pydantic_ai.whole_responses import WholeResponses
from runwire.agents.turn import Turn
from runwire.agents.worker import Worker
from runwire_protocol.state import Message


def offer(
    worker: Worker,
    agent: AbstractAgent[Any, Any],
    *,
    name: str = "assistant",
    per_turn: PerTurn | None = None,
    max_chars: int | None = None,
    **options: Any,
) -> None:
    """Offer a pydantic-ai agent. Each turn is one `agent.run`, whose history is the run's transcript.

    `per_turn` takes the `Turn` and gives more arguments for `agent.run`, such as `{"deps": ...}`. It may be
    async. `max_chars` bounds the history. Without it the model gets all of it, until its server refuses
    that. `options` go to `worker.agent`, and `resumable` is true unless they say otherwise.
    """
    if not isinstance(agent, AbstractAgent):
        raise TypeError(f"offer takes a pydantic-ai Agent, not {type(agent).__name__}")
    fitter = HistoryFitter(max_chars)

    async def answer(turn: Turn) -> None:
        await _answer(turn, agent, fitter, await per_turn_arguments(turn, per_turn))

    worker.agent(answer, name=name, **{"resumable": True, **options})


async def _answer(
    turn: Turn, agent: AbstractAgent[Any, Any], fitter: HistoryFitter, arguments: dict[str, Any]
) -> None:
    """Run the agent, and again from its finished rounds if the history is refused or a stream breaks off."""
    usage = TurnUsage(turn)
    held = await find_held_round(turn)

    async def run(transcript: list[Message]) -> None:
        nonlocal held
        attempt, held = Attempt(turn, agent, transcript, usage, held), None
        await attempt.run(**arguments)

    try:
        await fitter.ask(turn, run)
    except StreamBroke:
        arguments["capabilities"] = [*arguments.get("capabilities", ()), WholeResponses()]
        await fitter.ask(turn, run)
    finally:
        await usage.report()
