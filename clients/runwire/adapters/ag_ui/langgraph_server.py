"""Reads what `ag-ui-langgraph`, LangGraph's server, does in its own way, and answers it so. No I/O."""

import json
import re
from contextlib import suppress
from typing import Any

from ag_ui import core

from runwire.adapters.formats.content import Json
from runwire_protocol.errors import TurnFailed

INTERRUPT_EVENT = "on_interrupt"
"""The custom event by which it reports each `interrupt(value)`, unless it is set to use AG-UI's outcome."""

_INTERRUPT_ID = re.compile(r"[0-9a-f]{32}")
_ID_IN_REPR = re.compile(r"id='(?P<id>[0-9a-f]{32})'\)$")
_COPIED_FROM_REQUEST = ("messages", "tools", "ag-ui")


def is_graphs_state(state: Any) -> bool:
    match state:
        case {"messages": [{"type": str(), "additional_kwargs": dict()}, *_]}:
            return True
    return False


def without_request(state: Any) -> Any:
    """Take from a graph's state the messages and tools, which each request has anyway.

    Every answer would store the whole chat several times, and a sender's tools would outlive their exchange.
    """
    if not is_graphs_state(state):
        return state
    return {name: value for name, value in state.items() if name not in _COPIED_FROM_REQUEST}


def first_arguments(start: core.ToolCallStartEvent) -> str:
    """Return the arguments that came with a call's name, for which the server sends no event."""
    match start.raw_event:
        case {"data": {"chunk": {"tool_call_chunks": [{"args": str(arguments)}, *_]}}}:
            return arguments
    return ""


def to_interrupt(event: core.CustomEvent) -> core.Interrupt:
    """Convert an `INTERRUPT_EVENT` to what the outcome would have. The id is empty without raw events."""
    raw = _raw_interrupt(event)
    value = raw["value"] if "value" in raw else _decoded(event.value)
    fields = value if isinstance(value, dict) else {}
    call_id = fields.get("toolCallId") or fields.get("tool_call_id")
    schema = fields.get("responseSchema") or fields.get("response_schema")
    return core.Interrupt(
        id=str(raw.get("id") or ""),
        reason=INTERRUPT_EVENT,
        tool_call_id=call_id if isinstance(call_id, str) else None,
        response_schema=schema if isinstance(schema, dict) else None,
        metadata={"langgraph": {"raw": value}},
    )


def _raw_interrupt(event: core.CustomEvent) -> Json:
    """Return the fields of LangGraph's own `Interrupt`, of which earlier versions send only the `repr`."""
    if isinstance(event.raw_event, str) and (found := _ID_IN_REPR.search(event.raw_event)):
        return found.groupdict()
    return event.raw_event if isinstance(event.raw_event, dict) else {}


def _decoded(value: Any) -> Any:
    """The event has a string as it is, and any other value as JSON text."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def is_of_graph(interrupt: core.Interrupt) -> bool:
    origin = (interrupt.metadata or {}).get("langgraph")
    return isinstance(origin, dict) and "raw" in origin


def value_of(interrupt: core.Interrupt) -> Any:
    """Return what a graph gave to `interrupt`."""
    return (interrupt.metadata or {})["langgraph"]["raw"]


def check_answerable(interrupts: list[core.Interrupt]) -> None:
    if len(interrupts) > 1 and _are_events(interrupts) and not _have_graphs_ids(interrupts):
        raise TurnFailed(
            "The AG-UI server asked several questions at once, and gave them no ids to answer by. "
            "Start it with emit_interrupt_outcome=True."
        )


def resume_command(interrupts: list[core.Interrupt], answers: list[Any]) -> Json | None:
    """Return the `command` of `forwardedProps` that gives a graph the answers, or None if `resume` does.

    Answers go by their interrupts' ids, which is the only form that LangGraph takes for several. The server
    makes another form of a `resume` with several, and earlier versions take a bare False for no answer.
    """
    are_events = _are_events(interrupts)
    if _have_graphs_ids(interrupts) and (are_events or len(interrupts) > 1):
        return {"resume": {each.id: answer for each, answer in zip(interrupts, answers, strict=True)}}
    return {"resume": _kept_as_text(answers[0])} if are_events else None


def _are_events(interrupts: list[core.Interrupt]) -> bool:
    return all(each.reason == INTERRUPT_EVENT and is_of_graph(each) for each in interrupts)


def _have_graphs_ids(interrupts: list[core.Interrupt]) -> bool:
    return all(is_of_graph(each) and _INTERRUPT_ID.fullmatch(each.id) for each in interrupts)


def _kept_as_text(answer: Any) -> Any:
    """Quote a string such as `42`, because the server parses a bare answer if it can."""
    if isinstance(answer, str):
        with suppress(ValueError, RecursionError):
            json.loads(answer)
            return json.dumps(answer)
    return answer
