"""Asks a person how a paused graph should go on. A graph pauses at an `interrupt(value)` or a breakpoint."""

import asyncio
from typing import Any

from langgraph.types import Command, StateSnapshot

from runwire.adapters.frameworks import to_plain_json
from runwire.adapters.langgraph.graph_calls import GraphCalls
from runwire.adapters.langgraph.graph_relay import GraphRelay
from runwire.agents.call import Call
from runwire.agents.turn import Turn


async def answer_interrupts(state: StateSnapshot, turn: Turn, relay: GraphRelay) -> Command[Any]:
    """Ask a person about each of the graph's interrupts, and return the command that resumes the graph.

    An interrupt whose value names a tool call, or lists several as `action_requests`, becomes an approval of
    those calls. Any other becomes a question.
    """
    await relay.prepare_to_ask()
    matcher = _CallMatcher(relay.calls)
    values = {interrupt.id: interrupt.value for interrupt in state.interrupts}
    named = {id: await matcher.calls_in(value) for id, value in values.items()}
    answers = await asyncio.gather(*(_answer(turn, value, named[id]) for id, value in values.items()))
    return Command(resume=dict(zip(values, answers, strict=True)))


class _CallMatcher:
    """Finds the calls that interrupts name. Of two equal calls, each matches once."""

    def __init__(self, calls: GraphCalls) -> None:
        self._calls = calls
        self._inner = {str(call.provider_id): call for inner in calls.inner.values() for call in inner}
        self._unmatched: dict[str, Any] = {**self._inner, **calls.open}

    async def calls_in(self, value: Any) -> list[Call]:
        """Return the calls that an interrupt's value names, or none unless all of them are found."""
        requests = value.get("action_requests", [value]) if isinstance(value, dict) else None
        ids = [self._match(request) for request in requests] if isinstance(requests, list) else []
        if not all(ids):
            return []
        for id in ids:
            if id not in self._calls.open:
                await self._calls.report_further(self._inner[id])
        return [self._calls.open[id] for id in ids]

    def _match(self, request: Any) -> str:
        """Return the id of the call that `request` names, which is empty if there is none."""
        if isinstance(request, dict):
            named = request.get("name"), to_plain_json(request.get("args"))
            named_id = request.get("id") or request.get("tool_call_id")
            for id, call in self._unmatched.items():
                own_id = id.partition("/")[2] if id in self._inner else id
                if (call.name, call.arguments) == named and named_id in (None, own_id):
                    del self._unmatched[id]
                    return id
        return ""


async def _answer(turn: Turn, value: Any, calls: list[Call]) -> Any:
    """Get the answer to one interrupt. `HumanInTheLoopMiddleware` takes one decision, or a list."""
    if not calls:
        return await _ask_question(turn, to_plain_json(value))
    approvals = await asyncio.gather(*(call.ask_approval() for call in calls))
    decisions = [
        {"type": "approve"} if approved else {"type": "reject", "message": call.denial}
        for call, approved in zip(calls, approvals, strict=True)
    ]
    if "action_requests" in value:
        return {"decisions": decisions}
    return decisions[0] if value.get("type") == "tool_approval" else approvals[0]


async def _ask_question(turn: Turn, value: Any) -> Any:
    """Ask an interrupt's value as a question: a string itself, or an object's `question` and `choices`."""
    if isinstance(value, str):
        return await turn.ask(value)
    fields = value if isinstance(value, dict) else {}
    prompt = fields.get("question")
    choices = fields.get("choices")
    return await turn.ask(
        prompt if isinstance(prompt, str) else "The agent needs an answer.",
        choices=choices if isinstance(choices, list) and choices else None,
        data=value,
    )


async def may_pass_breakpoint(state: StateSnapshot, turn: Turn, relay: GraphRelay) -> bool:
    """Ask a person whether a graph that has paused at a breakpoint may go on.

    A breakpoint takes no answer, so the graph runs all the calls that it is about to make, or none. It goes
    on only if each is approved. If there are no calls, the person is asked about the next nodes.
    """
    await relay.prepare_to_ask()
    inner_calls = [call for calls in relay.calls.inner.values() for call in calls]
    for call in inner_calls:
        await relay.calls.report_further(call)
    ids = [str(call.provider_id) for call in inner_calls] or list(relay.calls.open)
    if ids:
        return all(await asyncio.gather(*(relay.calls.open[id].ask_approval() for id in ids)))
    return bool(await turn.ask(f"Go on with {', '.join(state.next)}?", choices=(True, False)))
