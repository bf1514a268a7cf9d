"""Runs a graph for one turn, from its input to its end."""

import asyncio
from contextlib import aclosing
from typing import Any

from langchain_core.exceptions import IncompleteStreamError, ModelConnectionError, ModelTimeoutError
from langchain_core.runnables.config import merge_configs
from langgraph.errors import GraphRecursionError
from langgraph.pregel import Pregel
from langgraph.types import Command, StateSnapshot

from runwire.adapters.fitting.refusals import RequestRefused
from runwire.adapters.frameworks import CHANGED, model_failed
from runwire.adapters.langgraph.graph_relay import STREAM_MODES, GraphRelay
from runwire.adapters.langgraph.graph_state import GraphStateKeeper
from runwire.adapters.langgraph.interrupts import InterruptRequest, answer_to, requests_of
from runwire.adapters.langgraph.model_callbacks import ModelCallbacks
from runwire.adapters.langgraph.pauses import GraphPause, adopt_pause, save_pause
from runwire.adapters.langgraph.tool_callbacks import ToolCallbacks
from runwire.agents import halting
from runwire.agents.turn import Turn
from runwire_protocol.errors import TurnFailed
from runwire_protocol.logs import log
from runwire_protocol.state import Message

_CONNECTION_ERRORS = IncompleteStreamError, ModelConnectionError, ModelTimeoutError, ConnectionError
_TIMED_OUT = "A call timed out before the graph could go on, so it was not run. Send again."
_STOP = object()
"""Stands for the input of a graph that a person has stopped at a breakpoint."""


class GraphRun:
    """One turn's run of a graph. `arguments` are for `graph.astream`."""

    def __init__(self, turn: Turn, graph: Pregel[Any, Any, Any, Any], arguments: dict[str, Any]) -> None:
        self._turn = turn
        self._keeper = GraphStateKeeper(graph, turn)
        self._models = ModelCallbacks(turn)
        self._tools = ToolCallbacks()
        self._relay = GraphRelay(turn, self._keeper, self._tools.outputs)
        self._input = arguments.pop("input", {})
        self._config = merge_configs(
            arguments.pop("config", None), self._keeper.config, {"callbacks": [self._models, self._tools]}
        )
        self._arguments = arguments
        self._has_started = False
        self._earlier_pause = adopt_pause(turn)

    async def answer(self, history: list[Message]) -> None:
        """Run the graph on a history. After a `RequestRefused`, another call goes on at the failed step."""
        graph_input = await self._load(history)
        try:
            values = await self._run_to_end(graph_input)
        except GraphRecursionError:
            raise TurnFailed("The graph reached its recursion_limit. Send again to go on.") from None
        except Exception as error:
            if isinstance(error, TurnFailed) or error not in self._models.errors:
                raise
            raise self._model_failed(error) from None
        await self._finish(values)

    async def close(self) -> None:
        """Report the tokens that were used, however the turn has ended."""
        self._tools.close()
        await self._models.report_all()

    async def _load(self, history: list[Message]) -> Any:
        """Give the graph its state, and return its input."""
        keeper = self._keeper
        is_retry, self._has_started = self._has_started, True
        if is_retry:
            await keeper.replace_history(history)
        elif self._earlier_pause:
            return await self._resume(history, self._earlier_pause)
        else:
            keeper.restore(history)
        self._relay.responses.start_with(keeper.transcript.messages, self._turn.message_id)
        return None if is_retry else {**self._input, "messages": keeper.transcript.messages}

    async def _resume(self, history: list[Message], pause: GraphPause) -> Any:
        """Load the graph as an earlier attempt left it, and return its input, which has the answers."""
        keeper = self._keeper
        keeper.resume(history, pause.graph)
        state = await keeper.graph.aget_state(keeper.config)
        asked = {request.interrupt_id for request in pause.requests} - {None}
        if {each.id for each in state.interrupts} != asked or set(state.next) != set(pause.next_nodes):
            raise TurnFailed(CHANGED)
        self._relay.responses.start_with(keeper.transcript.messages, self._turn.message_id)
        await self._relay.resume(pause.relay)
        self._tools.resume(pause.tools)
        await halting.hold(self._relay.calls.open.values())
        return await self._wait_for_answers(pause.requests)

    async def _run_to_end(self, graph_input: Any) -> dict[str, Any]:
        """Run the graph, asking a person whenever it pauses, and return its last state."""
        graph: Any = self._keeper.graph
        while graph_input is not _STOP:
            stream = graph.astream(
                graph_input, self._config, stream_mode=STREAM_MODES, subgraphs=True, **self._arguments
            )
            async with aclosing(stream):
                await self._relay.show(stream, after_step=self._models.report_ended)
            state = await graph.aget_state(self._keeper.config)
            await self._relay.show_rest(state)
            self._tools.check_askers()
            if state.interrupts and len(self._relay.calls.open) > 1:
                self._tools.check_wrappers(graph, await graph.aget_state(self._keeper.config, subgraphs=True))
            if not (state.interrupts or state.next):
                return dict(state.values)
            graph_input = await self._pause(state)
        return dict((await graph.aget_state(self._keeper.config)).values)

    async def _pause(self, state: StateSnapshot) -> Any:
        """Store a paused graph and ask what it asks. Return its next input."""
        keeper, relay = self._keeper, self._relay
        await relay.prepare_to_ask()
        requests = await requests_of(state, relay.calls)
        await halting.hold(relay.calls.open.values())
        await self._models.report_all()
        pause = GraphPause(requests, state.next, keeper.paused(), relay.progress(), self._tools.progress())
        await save_pause(self._turn, keeper.checkpoint(), pause)
        return await self._wait_for_answers(requests)

    async def _wait_for_answers(self, requests: list[InterruptRequest]) -> Any:
        """End the pause once all its answers are in, and return the graph's next input."""
        calls = self._relay.calls
        given = await asyncio.gather(*(answer_to(request, self._turn, calls) for request in requests))
        answers = {request.interrupt_id: answer for request, answer in zip(requests, given, strict=True)}
        goes_on = answers.get(None, True)
        allowed = [call for call in calls.open.values() if call.denial is None]
        await halting.end_pause(self._turn, self._keeper.checkpoint(), calls.open.values() if goes_on else ())
        if any(call.denial for call in allowed):
            raise TurnFailed(_TIMED_OUT)
        decided = [id for request in requests if request.takes_decisions for id in request.call_ids]
        self._tools.prepare_to_resume({id: calls.open[id] for id in decided if calls.open[id].denial})
        if None in answers:
            return None if goes_on else _STOP
        return Command(resume=answers)

    async def _finish(self, values: dict[str, Any]) -> None:
        responses = list(self._relay.responses.unsealed.values())
        if responses and self._models.is_cut_short(responses[-1].message):
            await self._turn.cut_short()
        if self._relay.draft.all_retracted:
            log.warning("no_answer_in_messages", run=self._turn.run_id, agent=self._turn.agent)
        await self._relay.finish(values)

    def _model_failed(self, error: Exception) -> TurnFailed:
        failure = model_failed(
            self._turn,
            error,
            is_connection_error=isinstance(error, _CONNECTION_ERRORS),
            mid_answer=self._relay.was_mid_answer or isinstance(error, IncompleteStreamError),
        )
        if isinstance(failure, RequestRefused):
            failure.may_repeat = not self._relay.step.has_effects
        return failure
