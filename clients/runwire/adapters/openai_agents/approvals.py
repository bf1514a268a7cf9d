"""Puts a run's requests for approval to a person, so that another worker can go on with the answers.

The SDK stops a run that needs approvals, and nothing of it is running then. Its state is stored in the
checkpoint for just as long as that is so. An attempt that finds the state there goes on from it. Any other
goes on from the history, in which the broker has ended each call that may have started.
"""

from typing import Any

import agents

from runwire.adapters.frameworks import CHANGED
from runwire.adapters.openai_agents import items
from runwire.adapters.openai_agents.history import to_input
from runwire.adapters.openai_agents.memory import AgentsMemory, Pause
from runwire.adapters.openai_agents.run_relay import RunRelay
from runwire.agents.turn import Turn
from runwire_protocol.errors import TurnFailed
from runwire_protocol.logs import log
from runwire_protocol.state import Message

_INNER = "inner:"
"""Begins the id of a call that the run's own model did not make, as that model may use the same id."""


class Pauses:
    """The pauses for approvals of a run that `agent` began from `history`."""

    def __init__(
        self,
        turn: Turn,
        memory: AgentsMemory,
        relay: RunRelay,
        agent: agents.Agent[Any],
        history: list[Message],
    ) -> None:
        self._turn = turn
        self._memory = memory
        self._relay = relay
        self._agent = agent
        self._history = history

    async def wait(self, result: agents.RunResultStreaming) -> agents.RunState[Any]:
        """Ask about a run's interruptions, and return its state with the answers."""
        await self._relay.response.release()
        await self._relay.show_results()
        state = result.to_state()
        asked = [
            (await self._show(number, item, result.last_agent), await _always_asks(item, result))
            for number, item in enumerate(state.get_interruptions())
        ]
        stored = _without_contexts(state.to_json(context_serializer=lambda _: {}))
        if stored["original_input"] == to_input(self._history):
            stored["original_input"] = None
        self._memory.pause = Pause(
            self._memory.turn_key,
            self._agent.name,
            self._history[-1].id,
            stored,
            self._relay.calls.by_key(),
            asked,
        )
        await self._memory.save()
        return await self._with_answers(state, dict(asked))

    async def _show(self, number: int, item: agents.ToolApprovalItem, speaker: agents.Agent[Any]) -> str:
        """Make sure that the call to be approved is shown as it would run, and give its id."""
        raw = items.to_json(item.raw_item)
        if item.agent is speaker and self._relay.calls.has(items.to_tool_call(raw)):
            return items.id_of(raw)
        id = f"{_INNER}{number}"
        await self._relay.calls.add(
            items.to_tool_call({**raw, "call_id": id}, is_inner=item.agent is not speaker)
        )
        return id

    async def resume(self, pause: Pause, context: Any) -> agents.RunState[Any]:
        """Return the state in which an earlier attempt waited, with the answers to what it asked."""
        end = [message.id for message in self._history].index(pause.last_read) + 1
        self._history, later = self._history[:end], self._history[end:]
        stored = {**pause.state, "original_input": pause.state["original_input"] or to_input(self._history)}
        try:
            state = await agents.RunState.from_json(self._agent, stored, context_override=context)
        except agents.UserError as error:
            log.warning("state_not_restored", run=self._turn.run_id, agent=self._turn.agent, exc_info=error)
            raise TurnFailed(CHANGED) from None
        if len(state.get_interruptions()) != len(pause.asked):
            raise TurnFailed(CHANGED)
        for key, call in pause.calls.items():
            await self._relay.calls.add(call, key)
        if steering := [message for message in later if message.role == "user"]:
            state.add_input(to_input(steering))
        return await self._with_answers(state, dict(pause.asked))

    async def _with_answers(
        self, state: agents.RunState[Any], asked: dict[str, bool]
    ) -> agents.RunState[Any]:
        denials = await self._relay.calls.halt_for_approvals(asked)
        for id, item in zip(asked, state.get_interruptions(), strict=True):
            if id in denials:
                state.reject(item, rejection_message=denials[id])
            else:
                state.approve(item)
        self._relay.passed_on = [id for id in asked if id.startswith(_INNER)]
        self._memory.pause = None
        await self._memory.save()
        return state


async def _always_asks(item: agents.ToolApprovalItem, result: agents.RunResultStreaming) -> bool:
    """Whether a call's tool is known to need an approval each time, and not when a function says so."""
    if items.to_json(item.raw_item)["type"] == "mcp_approval_request":
        return True
    tools = [tool for tool in item.agent.tools if tool.name == item.tool_name]
    tools = tools or await item.agent.get_mcp_tools(result.context_wrapper)
    settings = [getattr(tool, "needs_approval", False) for tool in tools if tool.name == item.tool_name]
    return True in settings and not any(map(callable, settings))


def _without_contexts(value: Any) -> Any:
    """Copy a stored state without the user's context, which may hold secrets. Inner runs have it too."""
    if isinstance(value, list):
        return [_without_contexts(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "context_meta" in value and value.get("context"):
        value = {**value, "context": {}}
    return {name: _without_contexts(item) for name, item in value.items()}
