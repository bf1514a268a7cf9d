"""Asks a person how a paused graph should go on. A graph pauses at an `interrupt(value)` or a breakpoint."""

import asyncio
from typing import Any

from langgraph.types import Command, Interrupt, StateSnapshot

from runwire.adapters.frameworks import to_plain_json
from runwire.adapters.langgraph.graph_relay import GraphRelay
from runwire.agents.turn import Turn


async def answer_interrupts(state: StateSnapshot, turn: Turn, relay: GraphRelay) -> Command[Any]:
    """Ask a person about each of the graph's interrupts, and return the command that resumes the graph.

    An interrupt whose value names an open tool call, or lists several as `action_requests`, becomes an
    approval of those calls. Any other becomes a question.
    """
    unmatched = dict(relay.calls.open)

    def match_call(request: Any) -> str | None:
        """Return the id of the open call that `request` names. Of two equal calls, each matches once."""
        if isinstance(request, dict):
            named = request.get("name"), to_plain_json(request.get("args"))
            for id, call in unmatched.items():
                if (call.name, call.arguments) == named and request.get("id") in (None, id):
                    del unmatched[id]
                    return id
        return None

    async def answer(interrupt: "Interrupt[Any]") -> Any:
        value = interrupt.value
        if id := match_call(value):
            return await relay.calls.ask_approval(id)
        requests = value.get("action_requests") if isinstance(value, dict) else None
        ids = [match_call(request) for request in requests] if isinstance(requests, list) else []
        if ids and all(ids):
            approvals = await asyncio.gather(*(relay.calls.ask_approval(str(id)) for id in ids))
            return {"decisions": [{"type": "approve" if approved else "reject"} for approved in approvals]}
        relay.seal()
        return await _ask_question(turn, to_plain_json(value))

    answers = await asyncio.gather(*map(answer, state.interrupts))
    interrupt_ids = [interrupt.id for interrupt in state.interrupts]
    return Command(resume=dict(zip(interrupt_ids, answers, strict=True)))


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
    inner_calls = [call for calls in relay.inner_calls.values() for call in calls]
    for call in inner_calls:
        await relay.calls.report(call)
    ids = [str(call.provider_id) for call in inner_calls] or list(relay.calls.open)
    if ids:
        return all(await asyncio.gather(*map(relay.calls.ask_approval, ids)))
    relay.seal()
    return bool(await turn.ask(f"Go on with {', '.join(state.next)}?", choices=(True, False)))
