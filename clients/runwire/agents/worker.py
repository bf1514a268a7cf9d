"""`Worker`, with which a user registers agents and tools, and then serves them to a broker."""

import asyncio
import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar, overload

from runwire.agents.call import Call
from runwire.agents.capacity.memory import HistoryBudget
from runwire.agents.capacity.slots import Slots
from runwire.agents.offered_agent import OfferedAgent
from runwire.agents.offered_tool import NeedsApproval, OfferedTool, ScreenTool
from runwire.agents.resources import ResourceOpener, Resources
from runwire.agents.session import Lifespan, WorkerSession
from runwire.agents.tool_parameters.given_schema import NO_PARAMETERS, SchemaParameters
from runwire.agents.tool_parameters.signature import SignatureParameters
from runwire.config.addresses import DEFAULT_URL
from runwire.config.data_folder import url_or_folder
from runwire_protocol import wire
from runwire_protocol import worker_commands as w
from runwire_protocol.errors import RunwireError
from runwire_protocol.limits import MIB
from runwire_protocol.request_sizes import LIST_BYTES

F = TypeVar("F", bound=Callable[..., Any])
L = TypeVar("L", bound=Lifespan)

DRAIN_S = 30
"""How long a drain waits for turns to finish, unless it is told another time."""


class Worker:
    """Offers agents and tools to every space of a broker.

    At most `slots` turns run at once; one that waits for tools, a person or a child takes none. Beyond
    those, `spare_slots` (a tenth of `slots`) go one each to spaces that have no turn running here.
    `max_history_bytes` bounds the histories that running turns have read: `history()` waits for room, and
    one space gets at most half. An agent's `resource=` is closed after `resource_idle_s` without a turn, or
    when a cancelled turn has not let go of it within `resource_release_s`. Once `max_resources` are open, an
    idle one is closed to make room for the next.
    """

    def __init__(
        self,
        *,
        slots: int = 100,
        spare_slots: int | None = None,
        max_history_bytes: int = 512 * MIB,
        max_resources: int = 100,
        resource_idle_s: float = 300,
        resource_release_s: float = 5,
    ) -> None:
        self._slots = wire.checked(w.AgentOffer("worker", slots)).slots
        if spare_slots is None:
            spare_slots = slots // 10
        self._spare_slots = _checked_count("spare_slots", spare_slots, least=0)
        self._max_history_bytes = _checked_count("max_history_bytes", max_history_bytes)
        self._max_resources = _checked_count("max_resources", max_resources)
        self._resource_idle_s = resource_idle_s
        self._resource_release_s = resource_release_s
        self._agents: dict[str, OfferedAgent] = {}
        self._tools: dict[str, OfferedTool] = {}
        self._lifespans: list[Lifespan] = []
        self._sessions: list[WorkerSession] = []

    @overload
    def agent(
        self,
        function: F,
        /,
        *,
        name: str | None = None,
        tools: Iterable[str | Callable[..., Any]] | None = None,
        slots: int | None = None,
        resumable: bool = False,
        silence_s: float | None = None,
        resource: ResourceOpener | None = None,
        client_tools: bool = False,
    ) -> F: ...
    @overload
    def agent(
        self,
        /,
        *,
        name: str | None = None,
        tools: Iterable[str | Callable[..., Any]] | None = None,
        slots: int | None = None,
        resumable: bool = False,
        silence_s: float | None = None,
        resource: ResourceOpener | None = None,
        client_tools: bool = False,
    ) -> Callable[[F], F]: ...
    def agent(
        self,
        function: Any = None,
        /,
        *,
        name: str | None = None,
        tools: Iterable[str | Callable[..., Any]] | None = None,
        slots: int | None = None,
        resumable: bool = False,
        silence_s: float | None = None,
        resource: ResourceOpener | None = None,
        client_tools: bool = False,
    ) -> Any:
        """Offer an agent: an async generator of text and parts, or a coroutine that calls `turn.write`.

        `tools` names the tools that it may call, on any worker; by default, this worker's own. A
        `resumable` agent continues from `history()`, so its turn is tried again even after it has had
        effects. A running turn fails if it writes nothing for `silence_s`, which defaults to the broker's
        setting. `resource` takes a `RunInfo` and gives an async context manager, which stays open between
        that run's turns. What it yields is `turn.resource`. With `client_tools`, it may also call the tools
        that come with a send, which the sender's screen runs.
        """

        def register(function: F) -> F:
            if inspect.isfunction(function) and inspect.isgeneratorfunction(function):
                raise TypeError(f"The agent {function.__name__} must be an `async def`")
            own_slots = self._slots + self._spare_slots if slots is None else slots
            offer = wire.checked(w.AgentOffer(name or function.__name__, own_slots, resource is not None))
            listed = [tools] if isinstance(tools, str) else tools or ()
            tool_names = tuple(tool if isinstance(tool, str) else self._tool_name(tool) for tool in listed)
            traits = wire.checked(w.Traits(silence_s, resumable, tool_names))
            own_tools = None if tools is None else tool_names
            agent = OfferedAgent(function, offer, traits, own_tools, resource, client_tools)
            _add_offer(self._agents, offer.name, agent)
            return function

        return register(function) if function else register

    def _tool_name(self, function: Callable[..., Any]) -> str:
        """Return the name under which this worker offers `function` as a tool, or else its own name."""
        names = [name for name, tool in self._tools.items() if tool.function == function]
        return names[0] if names else function.__name__

    @overload
    def tool(
        self,
        function: F,
        /,
        *,
        name: str | None = None,
        approval: NeedsApproval = False,
        timeout_s: float | None = None,
    ) -> F: ...
    @overload
    def tool(
        self, /, *, name: str | None = None, approval: NeedsApproval = False, timeout_s: float | None = None
    ) -> Callable[[F], F]: ...
    def tool(
        self,
        function: Any = None,
        /,
        *,
        name: str | None = None,
        approval: NeedsApproval = False,
        timeout_s: float | None = None,
    ) -> Any:
        """Offer a tool. Its signature is its schema and its docstring its description.

        A plain `def` runs on a thread. A person must approve a call first if `approval` is true, or is a
        function that returns true for the `Call`. An exception, unless it is runwire's own, gives an error
        result that names only its type: raise `TurnFailed` to tell the model more.
        """

        def register(function: F) -> F:
            tool_name = name or function.__name__
            parameters = SignatureParameters(function, tool_name)
            description = inspect.getdoc(function) or ""
            self._offer_tool(OfferedTool(function, tool_name, description, parameters, approval, timeout_s))
            return function

        return register(function) if function else register

    def add_tool(
        self,
        name: str,
        handler: Callable[[Call], Any],
        *,
        parameters: Mapping[str, Any] | None = None,
        description: str = "",
        approval: NeedsApproval = False,
        timeout_s: float | None = None,
    ) -> None:
        """Offer a tool whose `parameters` are a JSON Schema. `handler`, plain or async, takes the `Call`.

        It runs only for `call.arguments` that fit the schema. A schema that is not valid, or that refers to
        another document, is refused here. All else is as for `tool`.
        """
        if not callable(handler):
            raise TypeError(f"The handler of the tool {name} must be a function that takes the `Call`")
        checked = SchemaParameters(NO_PARAMETERS if parameters is None else parameters, name)
        self._offer_tool(OfferedTool(handler, name, description, checked, approval, timeout_s))

    def client_tool(
        self,
        name: str,
        *,
        parameters: Mapping[str, Any] | None = None,
        description: str = "",
        timeout_s: float | None = None,
    ) -> None:
        """Offer a tool that a screen runs. Its `parameters` are a JSON Schema, as for `add_tool`.

        A call waits for `timeout_s` until a screen claims it, and then as long again for its result.
        """
        checked = SchemaParameters(NO_PARAMETERS if parameters is None else parameters, name)
        self._offer_tool(ScreenTool(name, description, checked, timeout_s))

    def _offer_tool(self, tool: OfferedTool) -> None:
        name = tool.spec.name
        if sum(each.spec_bytes for each in (*self._tools.values(), tool)) >= LIST_BYTES:
            raise RunwireError(
                "too_large", f"With {name!r}, this worker's tools are over {LIST_BYTES:,} bytes."
            )
        _add_offer(self._tools, name, tool)

    def lifespan(self, function: L, /) -> L:
        """Keep something open, such as a pool of connections, for as long as this worker serves.

        `function` takes nothing and gives an async context manager. `serve` enters it before the worker
        offers anything, and leaves it after the last turn and call. If entering raises, so does `serve`.
        """
        if (
            not callable(function)
            or inspect.isasyncgenfunction(function)
            or inspect.iscoroutinefunction(function)
        ):
            raise TypeError(
                "A lifespan must be a function that gives an async context manager, "
                "such as an async generator under `@contextlib.asynccontextmanager`"
            )
        self._lifespans.append(function)
        return function

    async def serve(self, url: str = DEFAULT_URL, *, data: str | os.PathLike[str] | None = None) -> None:
        """Serve until cancelled or drained. It waits for a broker that is away, for as long as it takes.

        It raises `MemoryError` if the process has run out of memory. Let that end the process.
        """
        broker = url_or_folder(url, data)
        slots = Slots(self._slots, self._spare_slots, lambda agent: self._agents[agent].offer.slots)
        resources = Resources(
            limit=self._max_resources,
            turns_per_space=max(self._max_resources, self._slots),
            idle_s=self._resource_idle_s,
            release_s=self._resource_release_s,
        )
        history_budget = HistoryBudget(self._max_history_bytes)
        session = WorkerSession(broker, self._agents, self._tools, slots, resources, history_budget)
        self._sessions.append(session)
        try:
            await session.serve(self._lifespans)
        finally:
            self._sessions.remove(session)

    async def drain(self, *, timeout_s: float = DRAIN_S) -> None:
        """Take no new turns, finish those that have begun, and make `serve` return.

        Resumable turns that are waiting are handed back at once, for another worker to take. Whatever is
        unfinished after `timeout_s` is handed back too.
        """
        await asyncio.gather(*(session.drain(timeout_s) for session in self._sessions))


# For runwire's own packages. These are functions because each method of `Worker` is a public name.


def agent_names(worker: Worker) -> list[str]:
    """Return the names of the agents that `worker` offers, in the order in which they were added."""
    return list(worker._agents)


def tools_of(worker: Worker) -> dict[str, OfferedTool]:
    """Return the tools that `worker` offers, by name. A change holds from the next turn and heartbeat on."""
    return worker._tools


async def wait_until_accepted(worker: Worker) -> None:
    """Wait until every node has heard what `worker` offers. Its `serve` must have started."""
    await worker._sessions[-1].wait_until_accepted()


def on_blocked_too_long(worker: Worker, callback: Callable[[], object]) -> None:
    """Have another thread call `callback` if the event loop of `worker` is blocked for `MAX_BLOCKED_S`.

    The worker's `serve` must have started.
    """
    worker._sessions[-1].blocked_loop_watch.on_given_up = callback


def _checked_count(name: str, value: int, *, least: int = 1) -> int:
    if type(value) is not int or value < least:
        raise RunwireError("invalid", f"{name} must be a whole number of at least {least}, not {value!r}.")
    return value


def _add_offer(offers: dict[str, Any], name: str, offer: Any) -> None:
    if name in offers:
        raise RunwireError("invalid", f"This worker already offers {name!r}. Give one of them another name=.")
    offers[name] = offer
