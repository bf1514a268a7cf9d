"""Putting an ACP agent's request for permission to a person, and picking the option that they meant."""

from collections import Counter
from collections.abc import Awaitable, Callable
from itertools import takewhile
from typing import Any

from acp import schema

from runwire.adapters.acp.tools import Tool
from runwire.adapters.formats.content import Json
from runwire.agents.turn import Call, Turn
from runwire_protocol.errors import RunwireError

Options = list[schema.PermissionOption]

Grants = set[str | None]
"""The calls, by name, that a process was told to allow always. None is any that runwire did not record."""

_CONTEXT_LINES = 3


class Permission:
    """One request, with its tool as it stood when the request came."""

    def __init__(self, turn: Turn, call: Call, tool: Tool, options: Options, grants: Grants) -> None:
        self._turn, self._call, self._options, self._grants = turn, call, options, grants
        self._arguments, self._diffs = tool.arguments, tool.diffs
        self._switches_mode = tool.fields.get("kind") == "switch_mode"

    async def choose(self) -> schema.PermissionOption | None:
        """It is an approval where yes has one meaning. Otherwise the person picks among the options."""
        once = self._of_kind("allow_once")
        if len(once) == 1 and not self._switches_mode:
            return await self._approve(once[0])
        return await self._pick() if self._options else None

    def _of_kind(self, kind: str) -> Options:
        return [option for option in self._options if option.kind == kind]

    async def _approve(self, once: schema.PermissionOption) -> schema.PermissionOption | None:
        """Of several ways to allow always, nobody knows which the person meant, so none is picked."""
        always = self._of_kind("allow_always")
        told = {"always_allow": always[0].name} if len(always) == 1 else {}
        approved = await self._ask(lambda data: self._call.ask_approval(data=data or None), told, told)
        if not approved:
            return next(iter(self._of_kind("reject_once")), None)
        if self._call.remembered and len(always) == 1:
            self._grants.add(self._call.name)
            return always[0]
        return once

    async def _pick(self) -> schema.PermissionOption:
        uses = Counter(option.name for option in self._options)
        options = {
            option.name if uses[option.name] == 1 else f"{option.name} ({option.kind}, {number})": option
            for number, option in enumerate(self._options, 1)
        }
        label = await self._ask(
            lambda data: self._turn.ask(f"Run {self._call.name}?", choices=options, data=data),
            {"arguments": self._arguments},
            {"arguments": "They are too long for a question. See the call in the transcript."},
        )
        if options[label].kind == "allow_always":
            self._grants.add(None)
        return options[label]

    async def _ask(self, ask: Callable[[Json], Awaitable[Any]], told: Json, least: Json) -> Any:
        """Ask with as much as fits in a question. The call itself has all of it."""
        attempts = [told]
        if self._diffs:
            short = list(map(_around_the_change, self._diffs))
            attempts = [
                told | {"diffs": self._diffs},
                told | {"diffs": short},
                least | {"diffs": short},
                told,
            ]
        for data in attempts:
            try:
                return await ask(data)
            except RunwireError as error:
                if error.code != "too_large":
                    raise
        return await ask(least)


def _around_the_change(diff: Json) -> Json:
    """A diff holds both whole files. Put a count in place of the lines that they start and end with."""
    if diff["old_text"] is None:
        return diff
    old, new = diff["old_text"].splitlines(keepends=True), diff["new_text"].splitlines(keepends=True)
    head = _spare_lines(old, new)
    tail = _spare_lines(old[head + _CONTEXT_LINES :][::-1], new[head + _CONTEXT_LINES :][::-1])
    before, after = (f"… {count:,} unchanged lines\n" if count else "" for count in (head, tail))
    old_text, new_text = (before + "".join(lines[head : len(lines) - tail]) + after for lines in (old, new))
    return diff | {"old_text": old_text, "new_text": new_text}


def _spare_lines(old: list[str], new: list[str]) -> int:
    same = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False)))
    return max(same - _CONTEXT_LINES, 0)
