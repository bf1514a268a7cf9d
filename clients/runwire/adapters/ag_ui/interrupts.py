"""Puts AG-UI's interrupts, which are a server's questions, to a person."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from ag_ui import core

from runwire.adapters.ag_ui import langgraph_server
from runwire.adapters.ag_ui.answer import ShownAnswer
from runwire.adapters.ag_ui.calls import CallDecision, ToolCalls
from runwire.adapters.ag_ui.events import to_json
from runwire.adapters.formats.content import Json
from runwire.agents.turn import Turn


class _Approval(NamedTuple):
    """The calls that an interrupt is about, and the function that makes its answer from their decisions."""

    call_ids: list[str]
    to_answer: Callable[[list[CallDecision]], Any]


class OpenInterrupts:
    """The interrupts that ended one response.

    One that wants a yes or no for open calls is shown as their approvals, and any other as a question.
    """

    def __init__(self, interrupts: list[core.Interrupt], calls: ToolCalls) -> None:
        langgraph_server.check_answerable(interrupts)
        self._interrupts = interrupts
        self._calls = calls
        self._unmatched = list(calls.open)
        self._approvals = [self._approval_in(interrupt) for interrupt in interrupts]

    @property
    def waiting_call_ids(self) -> list[str]:
        """The calls that no worker may run yet. A graph that resumes reads no messages, and so no results."""
        if any(map(langgraph_server.is_of_graph, self._interrupts)):
            return list(self._calls.open)
        return self._approved_ids

    @property
    def _approved_ids(self) -> list[str]:
        return [id for approval in self._approvals if approval for id in approval.call_ids]

    async def ask(self, turn: Turn, answer: ShownAnswer, forwarded_props: Any) -> Json:
        """Ask a person about all at once, and return the fields that give the next request the answers."""
        if not self._interrupts:
            return {}
        async with self._calls.halted(self._approved_ids):
            if not all(self._approvals):
                answer.finish_message()
            answers = await asyncio.gather(*map(partial(self._ask, turn), self._interrupts, self._approvals))
        if command := langgraph_server.resume_command(self._interrupts, answers):
            others = forwarded_props if isinstance(forwarded_props, dict) else {}
            return {"forwardedProps": others | {"command": command}}
        resume = [
            {"interruptId": interrupt.id, "status": "resolved", "payload": payload}
            for interrupt, payload in zip(self._interrupts, answers, strict=True)
        ]
        return {"resume": resume}

    async def _ask(self, turn: Turn, interrupt: core.Interrupt, approval: _Approval | None) -> Any:
        if approval:
            return approval.to_answer(await asyncio.gather(*map(self._calls.approve, approval.call_ids)))
        if not langgraph_server.is_of_graph(interrupt):
            prompt, data = interrupt.message or interrupt.reason, to_json(interrupt)
        elif isinstance(value := langgraph_server.value_of(interrupt), str):
            prompt, data = value, None
        else:
            prompt, data = interrupt.message or _prompt_in(value), value
        return await turn.ask(prompt, choices=_choices_of(interrupt), data=data)

    def _approval_in(self, interrupt: core.Interrupt) -> _Approval | None:
        fields, schema = _fields_of(interrupt), interrupt.response_schema or {}
        if not schema and (ids := self._match(fields.get("action_requests", [fields]))):
            return _Approval(ids, partial(_answer_for_graph, fields))
        if interrupt.tool_call_id in self._unmatched and _wants_yes_or_no(interrupt):
            self._unmatched.remove(interrupt.tool_call_id)
            return _Approval([interrupt.tool_call_id], partial(_answer_for_schema, schema))
        return None

    def _match(self, requests: Any) -> list[str]:
        """Return the ids of the calls that a graph names by `name` and `args`, if all are open."""
        ids: list[str] = []
        for request in requests if isinstance(requests, list) else ():
            named = (id for id in self._unmatched if id not in ids and self._names(request, id))
            if not (id := next(named, None)):
                return []
            ids.append(id)
        self._unmatched = [id for id in self._unmatched if id not in ids]
        return ids

    def _names(self, request: Any, id: str) -> bool:
        match request:
            case {"name": name, "args": arguments} if (name, arguments) == self._calls.open[id].invocation:
                return (request.get("id") or request.get("tool_call_id")) in (None, id)
        return False


def _fields_of(interrupt: core.Interrupt) -> Json:
    """Return the object that a graph gave to `interrupt`, or else an empty one."""
    value = langgraph_server.is_of_graph(interrupt) and langgraph_server.value_of(interrupt)
    return value if isinstance(value, dict) else {}


def _prompt_in(value: Any) -> str:
    match value:
        case {"question": str(prompt)} | {"message": str(prompt)} | {"prompt": str(prompt)}:
            return prompt
    return "The agent needs an answer."


def _choices_of(interrupt: core.Interrupt) -> list[Any] | None:
    schema = interrupt.response_schema or {}
    if schema.get("type") == "boolean":
        return [True, False]
    choices = schema.get("enum") or _fields_of(interrupt).get("choices")
    return choices if isinstance(choices, list) and choices else None


def _wants_yes_or_no(interrupt: core.Interrupt) -> bool:
    schema = interrupt.response_schema
    if not schema:
        return _choices_of(interrupt) is None
    return "approved" in (schema.get("properties") or ()) or schema.get("type") == "boolean"


def _answer_for_schema(schema: Json, decisions: list[CallDecision]) -> Any:
    """Give a decision the form of an interrupt's schema, with a denial's note if that has room."""
    ((is_approved, denial),) = decisions
    if schema.get("type") == "boolean":
        return is_approved
    takes_reason = "reason" in (schema.get("properties") or ())
    return {"approved": is_approved} | ({"reason": denial} if denial and takes_reason else {})


def _answer_for_graph(fields: Json, decisions: list[CallDecision]) -> Any:
    """Give decisions the form that LangChain's `HumanInTheLoopMiddleware` takes, if it asked. Else a bool."""
    entries = [
        {"type": "approve"} if each.is_approved else {"type": "reject", "message": each.denial}
        for each in decisions
    ]
    if "action_requests" in fields:
        return {"decisions": entries}
    return entries[0] if fields.get("type") == "tool_approval" else decisions[0].is_approved
