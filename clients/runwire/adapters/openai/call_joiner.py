"""Joins the fragments of a response's tool calls, in whichever way a server cuts and labels them.

OpenAI gives each call an `index`, and its id and name once. Other servers leave out the index or the id, give
every call the same one, or give every fragment a new one. They repeat the name, or send it in pieces. They
send the arguments so far each time, or the whole again at the end. So no one field says whose a fragment is.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from runwire.adapters.openai.chunks import FunctionDelta, ToolCallDelta
from runwire.adapters.upstream import CallSizeLimit
from runwire_protocol.content.parts import ToolCall
from runwire_protocol.content.values import as_text


class ArgumentsDelta(NamedTuple):
    """The next characters of a call's arguments, for `turn.write_arguments`."""

    provider_id: str
    name: str
    text: str


@dataclass
class _PartialCall:
    """A tool call, as much of it as has arrived."""

    position: int
    index: int | str | None
    id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    """The pieces of its arguments, none of them empty."""
    extra_content: Any = None

    @property
    def is_whole(self) -> bool:
        ends_an_object = bool(self.pieces) and self.pieces[-1].rstrip().endswith("}")
        return ends_an_object and _parsed("".join(self.pieces)) is not None


class CallJoiner:
    """The tool calls of one response. `tools` has each tool's name, by the name that the model sees."""

    def __init__(self, tools: Mapping[str, str]) -> None:
        self._tools = tools
        self._calls: list[_PartialCall] = []
        self._by_index: dict[int | str, _PartialCall] = {}
        self._by_id: dict[str, _PartialCall] = {}
        self._size_limit = CallSizeLimit()

    def add(self, delta: ToolCallDelta) -> ArgumentsDelta | None:
        """Add a fragment to its call, and return what it adds to the arguments."""
        function = delta.function or FunctionDelta()
        id, name = str(delta.id or ""), function.name or ""
        text = "" if function.arguments is None else as_text(function.arguments)
        self._size_limit.count_chars(len(name) + len(text))
        if not (id or name or text or delta.extra_content):
            return None
        call = self._likely_call(delta.index, id, name, text)
        if call is None or self._starts_another(call, id, name, text):
            self._size_limit.count_call()
            call = _PartialCall(len(self._calls), delta.index)
            self._calls.append(call)
        if delta.index is not None:
            self._by_index[delta.index] = call
        if id and not call.id:
            call.id = id
            self._by_id[id] = call
        call.name = _joined_name(call.name, name)
        call.extra_content = delta.extra_content or call.extra_content
        if not text:
            return None
        call.pieces.append(text)
        draft_id = call.id if self._by_id.get(call.id) is call else f"call_{call.position}"
        return ArgumentsDelta(draft_id, self._own_name(call), text)

    def _likely_call(self, index: int | str | None, id: str, name: str, text: str) -> _PartialCall | None:
        """Return the call that a fragment with these labels belongs to, unless it starts another."""
        last = self._calls[-1] if self._calls else None
        at_index = last if index is None else self._by_index.get(index)
        if at_index:
            return at_index if id == at_index.id else self._by_id.get(id, at_index)
        if name:
            return None
        return self._by_id.get(id) if id else (last if last and not (text and last.is_whole) else None)

    def _starts_another(self, call: _PartialCall, id: str, name: str, text: str) -> bool:
        """Whether a fragment that is labelled as `call`'s is the first of another call."""
        if not (name and call.name):
            return False
        may_start = not text or text.lstrip().startswith("{")
        if id and call.id and id != call.id:
            return may_start or name != call.name
        if name != call.name:
            is_piece = any(tool.startswith(_joined_name(call.name, name)) for tool in self._tools)
            return not is_piece and (call.name in self._tools or bool(call.pieces))
        return may_start and bool(text or not id) and call.is_whole

    def _own_name(self, call: _PartialCall) -> str:
        return self._tools.get(call.name) or call.name or "unnamed"

    def calls(self, *, is_cut: bool) -> list[ToolCall]:
        """Return the calls, but none that only repeats another. `is_cut` says that the response was cut."""
        kept: list[tuple[_PartialCall, str | None]] = []
        for call in self._calls:
            arguments = self._cut_arguments(call) if is_cut else _whole_arguments(call.pieces)
            if kept and arguments is not None and _adds_nothing(call, arguments, *kept[-1]):
                continue
            if kept and _adds_nothing(*kept[-1], call, arguments):
                kept.pop()
            kept.append((call, arguments))
        return [self._tool_call(call, arguments) for call, arguments in kept]

    def _tool_call(self, call: _PartialCall, arguments: str | None) -> ToolCall:
        data = {"extra_content": call.extra_content} if call.extra_content else None
        return ToolCall(self._own_name(call), arguments, call.id or None, provider_data=data)

    def _cut_arguments(self, call: _PartialCall) -> str | None:
        """Return a call's arguments in a response that was cut, or None if they had not begun.

        Such a call looks like one with no arguments, and would run with the tool's defaults. For the last
        call, some servers write `{}` where no arguments had begun.
        """
        text = "".join(call.pieces)
        return None if text.strip() in (("", "{}") if call is self._calls[-1] else ("",)) else text


def _adds_nothing(call: _PartialCall, arguments: str | None, other: _PartialCall, others: str | None) -> bool:
    """Whether a call is only its neighbour once more, or the bare name that came before or after that."""
    if call.name != other.name or not others:
        return False
    is_labelled_alike = call.id == other.id and bool(call.id or call.index == other.index)
    if not arguments:
        return is_labelled_alike or call.index == other.index
    return is_labelled_alike and (arguments == others or _parsed(arguments) in ({}, _parsed(others) or {}))


def _joined_name(so_far: str, more: str) -> str:
    """Add a piece to a name. A piece that starts with the name so far is the whole of it again."""
    return more if more.startswith(so_far) else so_far + more


def _whole_arguments(pieces: list[str]) -> str:
    """Join the pieces of a call's arguments. If that gives no object, look for a server's repeats in them."""
    joined = "".join(pieces)
    if joined.strip() == "null":
        return "{}"
    if len(pieces) < 2 or _parsed(joined) is not None:
        return joined
    *earlier, last = pieces
    if pieces[0] == "{}" and _parsed(joined[2:]) is not None:  # a placeholder came first
        return joined[2:]
    before_last = _parsed("".join(earlier))
    if before_last is not None and _parsed(last) in (before_last, {}):
        return "".join(earlier)
    return last if all(map(last.startswith, earlier)) else joined


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None
