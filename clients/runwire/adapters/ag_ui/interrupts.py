"""Puts AG-UI's interrupts, which are a server's questions, to a person."""

import asyncio
from typing import Any

from ag_ui import core

from runwire.adapters.ag_ui.answer import ShownAnswer
from runwire.adapters.ag_ui.calls import ToolCalls
from runwire.adapters.ag_ui.events import to_json
from runwire.adapters.formats.content import Json
from runwire.agents.call import Call
from runwire.agents.turn import Turn


async def answer_interrupts(
    turn: Turn, interrupts: list[core.Interrupt], calls: ToolCalls, answer: ShownAnswer
) -> list[Json]:
    """Ask a person about all the interrupts at once, and return the answers as a request's `resume`.

    One that wants a yes or no for an open call is shown as an approval, and any other as a question.
    """
    asked = [
        (interrupt, await calls.to_approve(interrupt.tool_call_id) if _wants_yes_or_no(interrupt) else None)
        for interrupt in interrupts
    ]
    if not all(call for _, call in asked):
        answer.finish_message()
    payloads = await asyncio.gather(
        *(_ask_approval(interrupt, call) if call else _ask(turn, interrupt) for interrupt, call in asked)
    )
    return [
        {"interruptId": interrupt.id, "status": "resolved", "payload": payload}
        for interrupt, payload in zip(interrupts, payloads, strict=True)
    ]


def _wants_yes_or_no(interrupt: core.Interrupt) -> bool:
    schema = interrupt.response_schema
    return not schema or "approved" in (schema.get("properties") or ()) or schema.get("type") == "boolean"


async def _ask_approval(interrupt: core.Interrupt, call: Call) -> Any:
    """Return the decision in the form of the interrupt's schema, with a denial's note if that has room."""
    schema = interrupt.response_schema or {}
    approved = await call.ask_approval()
    if schema.get("type") == "boolean":
        return approved
    takes_reason = "reason" in (schema.get("properties") or ())
    return {"approved": approved} | ({"reason": call.denial} if call.denial and takes_reason else {})


async def _ask(turn: Turn, interrupt: core.Interrupt) -> Any:
    schema = interrupt.response_schema or {}
    choices = (True, False) if schema.get("type") == "boolean" else schema.get("enum")
    return await turn.ask(interrupt.message or interrupt.reason, choices=choices, data=to_json(interrupt))
