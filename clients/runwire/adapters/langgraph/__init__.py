"""A compiled LangGraph graph as a runwire agent."""

import asyncio
from contextlib import aclosing
from typing import Any

from runwire.adapters.frameworks import PerTurn, arguments_for, model_failed
from runwire.agents.turn import Turn
from runwire.agents.worker import Worker
from runwire.config.extras import needs
from runwire_protocol.errors import TurnFailed
from runwire_protocol.logs import log

with needs("langgraph"):
    from langchain_core.exceptions import IncompleteStreamError, ModelConnectionError, ModelTimeoutError
    from langchain_core.runnables.config import merge_configs
    from langgraph.errors import GraphRecursionError
    from langgraph.pregel import Pregel
    from langgraph.types import Command, Interrupt, StateSnapshot

    from runwire.adapters.langgraph.memory import Memory
    from runwire.adapters.langgraph.messages import to_langchain
    from runwire.adapters.langgraph.models import Models
    from runwire.adapters.langgraph.stream import Relay, plain

__all__ = ["offer"]

_CONNECTION = IncompleteStreamError, ModelConnectionError, ModelTimeoutError, ConnectionError


def offer(
    worker: Worker,
    graph: Pregel[Any, Any, Any, Any],
    *,
    name: str = "assistant",
    per_turn: PerTurn | None = None,
    **options: Any,
) -> None:
    """Offer a compiled graph whose state has `messages`. Each turn runs it on the run's transcript.

    The rest of its state is kept in the run, in place of the graph's own checkpointer. `per_turn` takes the
    `Turn` and gives more arguments for `graph.astream`: `config`, `context`, or an `input` with other keys
    of the state. It may be async. `options` are those of `worker.agent`.
    """
    if not isinstance(graph, Pregel):
        raise TypeError(f"offer takes what a graph's compile() returns, not {type(graph).__name__}")
    if "messages" not in graph.channels:
        raise TypeError("The graph's state needs the key `messages`, as MessagesState has.")

    async def answer(turn: Turn) -> None:
        arguments = await arguments_for(turn, per_turn)
        history = await turn.history()
        messages = to_langchain(history)
        memory, relay, models = Memory(graph, turn, history), Relay(turn, messages), Models()
        config = merge_configs(arguments.pop("config", None), memory.config, {"callbacks": [models]})
        given: Any = {**arguments.pop("input", {}), "messages": messages}
        running = await memory.restore()
        try:
            while True:
                stream: Any = running.astream(
                    given,
                    config,
                    stream_mode=["messages", "values", "checkpoints"],
                    subgraphs=True,
                    **arguments,
                )
                async with aclosing(stream):
                    await relay.show(stream)
                state = await running.aget_state(memory.config)
                if state.interrupts:
                    given = await _resume(state, turn, relay)
                elif state.next and await _may_go_on(state, turn, relay):
                    given = None
                else:
                    break
        except GraphRecursionError:
            raise TurnFailed("The graph reached its recursion_limit. Send again to go on.") from None
        except Exception as error:
            if error not in models.errors:
                raise
            connection = isinstance(error, _CONNECTION)
            raise model_failed(turn, error, connection=connection, speaking=relay.speaking) from None
        finally:
            for model, (read, written) in list(models.tokens.items()):
                await turn.add_usage(input_tokens=read, output_tokens=written, model=model)
        if relay.draft.all_retracted:
            log.warning("no_answer_in_messages", run=turn.run_id, agent=turn.agent)
        await memory.save(state.values, relay.draft.text)

    worker.agent(answer, name=name, **options)


async def _resume(state: StateSnapshot, turn: Turn, relay: Relay) -> Command[Any]:
    unclaimed = dict(relay.calls.out)

    def claim(request: Any) -> str | None:
        """The id of the call that an interrupt's value names. Two equal calls are asked about in turn."""
        if isinstance(request, dict):
            named = request.get("name"), plain(request.get("args"))
            for id, call in unclaimed.items():
                if (call.name, call.arguments) == named and request.get("id") in (None, id):
                    del unclaimed[id]
                    return id
        return None

    async def answer(interrupt: "Interrupt[Any]") -> Any:
        value = interrupt.value
        if id := claim(value):
            return await relay.calls.approve(id)
        requests = value.get("action_requests") if isinstance(value, dict) else None
        if isinstance(requests, list) and requests and all(ids := [claim(request) for request in requests]):
            answers = await asyncio.gather(*(relay.calls.approve(str(id)) for id in ids))
            return {"decisions": [{"type": "approve" if yes else "reject"} for yes in answers]}
        relay.seal()
        return await _ask(turn, plain(value))

    answers = await asyncio.gather(*map(answer, state.interrupts))
    return Command(resume={i.id: value for i, value in zip(state.interrupts, answers, strict=True)})


async def _ask(turn: Turn, value: Any) -> Any:
    if isinstance(value, str):
        return await turn.ask(value)
    fields = value if isinstance(value, dict) else {}
    prompt, choices = fields.get("question"), fields.get("choices")
    return await turn.ask(
        prompt if isinstance(prompt, str) else "The agent needs an answer.",
        choices=choices if isinstance(choices, list) and choices else None,
        data=value,
    )


async def _may_go_on(state: StateSnapshot, turn: Turn, relay: Relay) -> bool:
    """At a breakpoint, which takes no answer: the graph goes on whole, or not at all."""
    inner = [call for calls in relay.inner_calls.values() for call in calls]
    for call in inner:
        await relay.calls.report(call)
    if ids := [str(call.provider_id) for call in inner] or list(relay.calls.out):
        return all(await asyncio.gather(*map(relay.calls.approve, ids)))
    relay.seal()
    return bool(await turn.ask(f"Go on with {', '.join(state.next)}?", choices=(True, False)))
