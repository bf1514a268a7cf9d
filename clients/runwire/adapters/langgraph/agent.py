"""The agent that answers each turn by running a LangGraph graph on the transcript."""

from typing import Any

from langgraph.pregel import Pregel

from runwire.adapters.fitting.fitter import HistoryFitter
from runwire.adapters.frameworks import PerTurn, per_turn_arguments
from runwire.adapters.langgraph import stream_usage
from runwire.adapters.langgraph.graph_run import GraphRun
from runwire.agents.turn import Turn
from runwire.agents.worker import Worker


def offer(
    worker: Worker,
    graph: Pregel[Any, Any, Any, Any],
    *,
    name: str = "assistant",
    per_turn: PerTurn | None = None,
    max_chars: int | None = None,
    **options: Any,
) -> None:
    """Offer a compiled graph whose state has `messages`. Each turn runs the graph on the run's transcript.

    The graph's state, and what it does to `messages`, is kept in the run, in place of the graph's own
    checkpointer. `per_turn` takes the `Turn` and gives more arguments for `graph.astream`: `config`,
    `context`, or an `input` with other fields of the state. It may be async. `max_chars` bounds how much of
    the transcript the graph gets. `options` go to `worker.agent`.
    """
    if not isinstance(graph, Pregel):
        raise TypeError(f"offer takes what a graph's compile() returns, not {type(graph).__name__}")
    if "messages" not in graph.channels:
        raise TypeError("The graph's state needs the key `messages`, as MessagesState has.")
    fitter = HistoryFitter(max_chars)

    async def answer(turn: Turn) -> None:
        stream_usage.apply_to_this_task()
        run = GraphRun(turn, graph, await per_turn_arguments(turn, per_turn))
        try:
            await fitter.ask(turn, run.answer)
        finally:
            await run.close()

    worker.agent(answer, name=name, **options)
