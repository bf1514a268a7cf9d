"""Asks a person how a paused graph should go on. A graph pauses at an `interrupt(value)` or a breakpoint."""

import asyncio
from typing import Any
from uuid import uuid4

from langgraph.types import StateSnapshot
from msgspec import Struct

from runwire.adapters.frameworks import to_plain_json
from runwire.adapters.langgraph.graph_calls import GraphCalls
from runwire.agents.halting import await_approval
from runwire.agents.turn import Turn


class InterruptRequest(Struct, frozen=True):
    """One thing that a paused graph asks: the approval of some calls, or else a question."""

    interrupt_id: str | None
    """None for a breakpoint."""
    value: Any
    call_ids: list[str]
    key: str
    """The question's effect key. A node that asks twice gives both interrupts one id."""

    @property
    def takes_decisions(self) -> bool:
        """Whether it has a form of `HumanInTheLoopMiddleware`, which takes one decision, or a list."""
        is_of_calls = self.interrupt_id is not None and bool(self.call_ids)
        return is_of_calls and ("action_requests" in self.value or self.value.get("type") == "tool_approval")


async def requests_of(state: StateSnapshot, calls: GraphCalls) -> list[InterruptRequest]:
    """Find what a paused graph asks, and report the calls that it names.

    An interrupt whose value names a tool call, or lists several as `action_requests`, becomes an approval of
    those calls. Any other becomes a question.
    """
    if not state.interrupts:
        return [await _request_at_breakpoint(state, calls)]
    matcher = _CallMatcher(calls)
    values = {interrupt.id: interrupt.value for interrupt in state.interrupts}
    return [
        InterruptRequest(id, to_plain_json(value), await matcher.calls_in(value), uuid4().hex)
        for id, value in values.items()
    ]


async def _request_at_breakpoint(state: StateSnapshot, calls: GraphCalls) -> InterruptRequest:
    """A breakpoint takes no answer, so the graph runs all the calls that it is about to make, or none.

    If there are no calls, the person is asked about the next nodes.
    """
    inner_calls = [call for inner in calls.inner.values() for call in inner]
    for call in inner_calls:
        await calls.report_further(call)
    ids = [str(call.provider_id) for call in inner_calls] or list(calls.open)
    return InterruptRequest(None, f"Go on with {', '.join(state.next)}?", ids, uuid4().hex)


class _CallMatcher:
    """Finds the calls that interrupts name. Of two equal calls, each matches once."""

    def __init__(self, calls: GraphCalls) -> None:
        self._calls = calls
        self._inner = {str(call.provider_id): call for inner in calls.inner.values() for call in inner}
        self._unmatched: dict[str, Any] = {**self._inner, **calls.open}

    async def calls_in(self, value: Any) -> list[str]:
        """Return the ids of the calls that an interrupt's value names, or none unless all are found."""
        requests = value.get("action_requests", [value]) if isinstance(value, dict) else None
        ids = [self._match(request) for request in requests] if isinstance(requests, list) else []
        if not all(ids):
            return []
        for id in ids:
            if id not in self._calls.open:
                await self._calls.report_further(self._inner[id])
        return ids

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


async def answer_to(request: InterruptRequest, turn: Turn, calls: GraphCalls) -> Any:
    """Get what an `interrupt` is to return, or whether a breakpoint may be passed. The calls must be held."""
    if not request.call_ids:
        return await _ask_question(request, turn)
    asked = [calls.open[id] for id in request.call_ids]
    approvals = await asyncio.gather(*map(await_approval, asked))
    if not request.takes_decisions:
        return all(approvals)
    decisions = [
        {"type": "approve"} if approved else {"type": "reject", "message": call.denial}
        for call, approved in zip(asked, approvals, strict=True)
    ]
    return {"decisions": decisions} if "action_requests" in request.value else decisions[0]


async def _ask_question(request: InterruptRequest, turn: Turn) -> Any:
    """Ask a request's value as a question: a string itself, or an object's `question` and `choices`."""
    value = request.value
    if isinstance(value, str):
        return await turn.ask(value, choices=None if request.interrupt_id else (True, False), key=request.key)
    fields = value if isinstance(value, dict) else {}
    prompt = fields.get("question")
    choices = fields.get("choices")
    return await turn.ask(
        prompt if isinstance(prompt, str) else "The agent needs an answer.",
        choices=choices if isinstance(choices, list) and choices else None,
        data=value,
        key=request.key,
    )
