"""Watches a graph's tools through LangChain's callbacks, and keeps each answer for the call that asked.

To answer an `interrupt`, LangGraph runs the whole task again, and gives the answer to whoever calls
`interrupt` first. One `ToolNode` runs all its calls at once in one task, so that may be another call. So in
that second run, the other calls wait until the one that asked has ended.

If a second call asks too, the task would have to run a third time, and the approved call with it. The turn
fails instead. So it does if a node's `wrap_tool_call` function asks while there are several calls, since
nothing can put those functions in order.
"""

import asyncio
from collections import defaultdict
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from langchain_core.callbacks import AsyncCallbackHandler
from langgraph.errors import GraphInterrupt
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel
from langgraph.types import Interrupt, PregelTask, StateSnapshot
from msgspec import Struct

from runwire.adapters.frameworks import CHANGED, to_plain_json
from runwire.adapters.langgraph.signals import ToolStarted, signal
from runwire.agents.call import Call
from runwire_protocol.errors import TurnFailed

_TWO_ASKERS = (
    "Two tool calls of one node could ask for an answer, and LangGraph cannot keep the answers apart. Ask "
    "for one thing at a time, or have the graph run each call as a task of its own, with Send."
)
_BY_AN_EDGE = "__pregel_pull"
"""Starts the path of a task that no `Send` made."""


@dataclass
class _Task:
    """The calls that one task of a graph has made, by their ids."""

    ended: list[str] = field(default_factory=list)
    askers: set[str] = field(default_factory=set)
    need_not_wait: set[str] = field(default_factory=set)
    """The call that asked, and those that ended before it began. In a loop they would wait for ever."""
    asker_ended: Future[None] | None = None
    """Done when the call that is being answered has ended. Tools may run on threads, with other loops."""


class ToolsProgress(Struct, frozen=True):
    """What a `ToolCallbacks` knows of a paused graph."""

    interrupts: set[str]
    askers: dict[str, tuple[set[str], set[str]]]
    """For each task in which a call has asked: its `askers` and `need_not_wait`."""


class ToolCallbacks(AsyncCallbackHandler):
    """Tells the relay of each tool that starts, and orders the tools of a task that is being answered."""

    run_inline = True  # or LangChain makes a task for each token, though this ignores them
    raise_error = True
    ignore_llm = ignore_chat_model = ignore_chain = True

    def __init__(self) -> None:
        self.outputs: dict[str, Any] = {}
        """What tools have returned, by their calls' ids, until the relay takes it."""
        self._tools_interrupts: set[str] = set()
        """The ids of the interrupts that have come out of tools."""
        self._tasks: defaultdict[str, _Task] = defaultdict(_Task)
        self._running: dict[UUID, tuple[str, str, int]] = {}
        """For each tool that runs: its task, its call's id, and how many of the task's calls had ended."""
        self._rejected: dict[str, Call] = {}

    def progress(self) -> ToolsProgress:
        askers = {
            name: (task.askers, task.need_not_wait) for name, task in self._tasks.items() if task.askers
        }
        return ToolsProgress(self._tools_interrupts, askers)

    def resume(self, progress: ToolsProgress) -> None:
        self._tools_interrupts = progress.interrupts
        for name, (askers, need_not_wait) in progress.askers.items():
            self._tasks[name] = _Task(askers=askers, need_not_wait=need_not_wait)

    async def on_tool_start(
        self, serialized: Any, input_str: str, *, run_id: UUID, metadata: Any = None, **more: Any
    ) -> None:
        call_id = more.get("tool_call_id")
        signal(ToolStarted(call_id))
        if call_id is None:
            return
        name = (metadata or {}).get("langgraph_checkpoint_ns", "")
        task = self._tasks[name]
        if call_id not in task.askers and self._is_rejected(call_id, serialized["name"], more.get("inputs")):
            raise TurnFailed(CHANGED)
        self._running[run_id] = name, call_id, len(task.ended)
        if task.asker_ended and call_id not in task.need_not_wait:
            await asyncio.shield(asyncio.wrap_future(task.asker_ended))

    def _is_rejected(self, call_id: str, name: str, arguments: Any) -> bool:
        """The id of a call of a graph inside a tool has a prefix."""
        return any(
            call_id in (id, id.partition("/")[2])
            and (call.name, call.arguments) == (name, to_plain_json(arguments))
            for id, call in self._rejected.items()
        )

    async def on_tool_end(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        if run_id in self._running:
            name, call_id, _count = self._running.pop(run_id)
            self.outputs[call_id] = output
            self._end(self._tasks[name], call_id)

    async def on_tool_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        if run_id in self._running:
            name, call_id, ended_count = self._running.pop(run_id)
            task = self._tasks[name]
            if isinstance(error, GraphInterrupt):
                self._tools_interrupts.update(interrupt.id for interrupt in error.args[0])
                if task.askers or _is_first_of_task(error, name):
                    task.askers.add(call_id)
                    task.need_not_wait = {call_id, *task.ended[:ended_count]}
            self._end(task, call_id)

    def _end(self, task: _Task, call_id: str) -> None:
        task.ended.append(call_id)
        if call_id in task.askers and task.asker_ended and not task.asker_ended.done():
            task.asker_ended.set_result(None)

    def check_askers(self) -> None:
        """Raise `TurnFailed` if two calls of one task have asked for an answer."""
        if any(len(task.askers) > 1 for task in self._tasks.values()):
            raise TurnFailed(_TWO_ASKERS)

    def check_wrappers(self, graph: Pregel[Any, Any, Any, Any], state: StateSnapshot) -> None:
        """Raise `TurnFailed` if a `ToolNode` that runs a whole round has asked, and not from inside a tool.

        `state` has those of the subgraphs.
        """
        for task in state.tasks:
            if isinstance(task.state, StateSnapshot):
                subgraph: Any = dict(graph.get_subgraphs())[task.name]
                self.check_wrappers(subgraph, task.state)
            elif (
                _runs_a_round(graph, task) and {each.id for each in task.interrupts} - self._tools_interrupts
            ):
                raise TurnFailed(_TWO_ASKERS)

    def prepare_to_resume(self, rejected: dict[str, Call]) -> None:
        """Have each call that has asked run first. Tasks run again, so what they returned is forgotten.

        The `rejected` calls must not start. They would if a deploy has told the middleware to ask no more.
        """
        self._rejected = rejected
        self.check_askers()
        self.outputs.clear()
        for task in self._tasks.values():
            task.ended.clear()
            task.asker_ended = Future() if task.askers else None

    def close(self) -> None:
        """Cancel the tools that still wait, as their turn is over."""
        for task in self._tasks.values():
            if task.asker_ended:
                task.asker_ended.cancel()


def _runs_a_round(graph: Pregel[Any, Any, Any, Any], task: PregelTask) -> bool:
    return task.path[0] == _BY_AN_EDGE and isinstance(graph.nodes[task.name].bound, ToolNode)


def _is_first_of_task(error: GraphInterrupt, task: str) -> bool:
    """Whether this is a task's first interrupt, and not one of a graph inside the tool, which has its own."""
    return any(interrupt.id == Interrupt.from_ns(None, task).id for interrupt in error.args[0])
