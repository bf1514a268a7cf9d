"""The agent that answers each turn by running a LangGraph graph on the transcript."""

from contextlib import aclosing
from typing import Any

from langchain_core.exceptions import IncompleteStreamError, ModelConnectionError, ModelTimeoutError
from langchain_core.runnables.config import merge_configs
from langgraph.errors import GraphRecursionError
from langgraph.pregel import Pregel

from runwire.adapters.frameworks import PerTurn, model_failed, per_turn_arguments
from runwire.adapters.langgraph.graph_relay import GraphRelay
from runwire.adapters.langgraph.graph_state import GraphStateKeeper
from runwire.adapters.langgraph.interrupts import answer_interrupts, may_pass_breakpoint
from runwire.adapters.langgraph.messages import to_langchain
from runwire.adapters.langgraph.model_callbacks import ModelCallbacks
from runwire.agents.turn import Turn
from runwire.agents.worker import Worker
from runwire_protocol.errors import TurnFailed
from runwire_protocol.logs import log

_CONNECTION_ERRORS = IncompleteStreamError, ModelConnectionError, ModelTimeoutError, ConnectionError


def offer(
    worker: Worker,
    graph: Pregel[Any, Any, Any, Any],
    *,
    name: str = "assistant",
    per_turn: PerTurn | None = None,
    **options: Any,
) -> None:
    """Offer a compiled graph whose state has `messages`. Each turn runs the graph on the run's transcript.

    The rest of the graph's state is kept in the run, in place of the graph's own checkpointer. `per_turn`
    takes the `Turn` and gives more arguments for `graph.astream`: `config`, `context`, or an `input` with
    other fields of the state. It may be async. `options` go to `worker.agent`.
    """
    if not isinstance(graph, Pregel):
        raise TypeError(f"offer takes what a graph's compile() returns, not {type(graph).__name__}")
    if "messages" not in graph.channels:
        raise TypeError("The graph's state needs the key `messages`, as MessagesState has.")

    async def answer(turn: Turn) -> None:
        await _answer(turn, graph, await per_turn_arguments(turn, per_turn))

    worker.agent(answer, name=name, **options)


async def _answer(turn: Turn, graph: Pregel[Any, Any, Any, Any], arguments: dict[str, Any]) -> None:
    """Run the graph to its end, asking a person whenever it pauses, and then save its state."""
    history = await turn.history()
    messages = to_langchain(history)
    keeper = GraphStateKeeper(graph, turn, history)
    relay = GraphRelay(turn, messages)
    models = ModelCallbacks()
    config = merge_configs(arguments.pop("config", None), keeper.config, {"callbacks": [models]})
    graph_input: Any = {**arguments.pop("input", {}), "messages": messages}
    restored = await keeper.restore()
    try:
        while True:
            stream: Any = restored.astream(
                graph_input,
                config,
                stream_mode=["messages", "values", "checkpoints"],
                subgraphs=True,
                **arguments,
            )
            async with aclosing(stream):
                await relay.show(stream)
            state = await restored.aget_state(keeper.config)
            if state.interrupts:
                graph_input = await answer_interrupts(state, turn, relay)
            elif state.next and await may_pass_breakpoint(state, turn, relay):
                graph_input = None
            else:
                break
    except GraphRecursionError:
        raise TurnFailed("The graph reached its recursion_limit. Send again to go on.") from None
    except Exception as error:
        if error not in models.errors:
            raise
        raise model_failed(
            turn,
            error,
            is_connection_error=isinstance(error, _CONNECTION_ERRORS),
            mid_answer=relay.mid_answer,
        ) from None
    finally:
        for model, (input_tokens, output_tokens) in list(models.tokens.items()):
            await turn.add_usage(input_tokens=input_tokens, output_tokens=output_tokens, model=model)
    if relay.draft.all_retracted:
        log.warning("no_answer_in_messages", run=turn.run_id, agent=turn.agent)
    await keeper.save(state.values, relay.draft.text)
