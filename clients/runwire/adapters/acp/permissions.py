"""Puts an ACP program's request for permission to a person, and picks the option that the person meant.

The program lists its own options, each of a kind such as `allow_once`, `allow_always` or `reject_once`. Where
they amount to yes or no, the person sees an ordinary approval. Otherwise they see a question with the options
as its choices.
"""

from collections import Counter
from collections.abc import Awaitable, Callable
from itertools import takewhile
from typing import Any

from acp import schema

from runwire.adapters.acp.tool_calls import AcpToolCall
from runwire.adapters.formats.content import Json
from runwire.agents.call import Call
from runwire.agents.turn import Turn
from runwire_protocol.errors import RunwireError

PermissionOptions = list[schema.PermissionOption]

Grants = set[str | None]
"""The names of the tools that a process was told always to allow.

None stands for an "always allow" that was chosen in a question, which the broker does not remember. It is in
no turn's `allowed_tools`, so the next turn gets a new process and does not inherit the permission.
"""

_CONTEXT_LINES = 3
"""How many unchanged lines a shortened diff keeps before and after the change."""


def permission_response(option: schema.PermissionOption | None) -> schema.RequestPermissionResponse:
    """Make the reply to a request for permission: the option that was chosen, or "cancelled" for None."""
    if option is None:
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))
    return schema.RequestPermissionResponse(
        outcome=schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
    )


class PermissionQuestion:
    """Asks a person about one request for permission, showing the call as it was when the request came."""

    def __init__(
        self, turn: Turn, reported: Call, tool_call: AcpToolCall, options: PermissionOptions, grants: Grants
    ) -> None:
        self._turn = turn
        self._reported = reported
        self._options = options
        self._grants = grants
        self._arguments = tool_call.arguments
        self._diffs = tool_call.diffs
        self._switches_mode = tool_call.fields.get("kind") == "switch_mode"

    async def ask(self) -> schema.PermissionOption | None:
        """Ask the person, and return the option to give the program, or None if no option fits the answer."""
        allow_once = self._options_of_kind("allow_once")
        yes_has_one_meaning = len(allow_once) == 1 and not self._switches_mode
        if yes_has_one_meaning:
            return await self._ask_approval(allow_once[0])
        return await self._ask_to_choose() if self._options else None

    def _options_of_kind(self, kind: str) -> PermissionOptions:
        return [option for option in self._options if option.kind == kind]

    async def _ask_approval(self, allow_once: schema.PermissionOption) -> schema.PermissionOption | None:
        """Ask for a yes or no, and return the option that matches the answer.

        If the person approves and asks for that to be remembered, the option is the program's `allow_always`,
        if it has exactly one. Among several, nobody knows which the person meant.
        """
        always_options = self._options_of_kind("allow_always")
        allow_always = always_options[0] if len(always_options) == 1 else None
        details = {"always_allow": allow_always.name} if allow_always else {}
        approved = await self._ask_with_what_fits(
            lambda data: self._reported.ask_approval(data=data or None), details, details
        )
        if not approved:
            return next(iter(self._options_of_kind("reject_once")), None)
        if self._reported.remembered and allow_always:
            self._grants.add(self._reported.name)
            return allow_always
        return allow_once

    async def _ask_to_choose(self) -> schema.PermissionOption:
        """Ask the person to choose among the options. Options that share a name get a kind and a number."""
        name_counts = Counter(option.name for option in self._options)
        by_label = {
            option.name
            if name_counts[option.name] == 1
            else f"{option.name} ({option.kind}, {number})": option
            for number, option in enumerate(self._options, 1)
        }
        label = await self._ask_with_what_fits(
            lambda data: self._turn.ask(f"Run {self._reported.name}?", choices=by_label, data=data),
            {"arguments": self._arguments},
            {"arguments": "They are too long for a question. See the call in the transcript."},
        )
        if by_label[label].kind == "allow_always":
            self._grants.add(None)
        return by_label[label]

    async def _ask_with_what_fits(
        self, ask: Callable[[Json], Awaitable[Any]], details: Json, short_details: Json
    ) -> Any:
        """Call `ask` with the details and diffs, and with less each time that it is refused as too large.

        What is left out is still in the reported call itself.
        """
        candidates = [details]
        if self._diffs:
            short_diffs = list(map(_shorten_diff, self._diffs))
            candidates = [
                details | {"diffs": self._diffs},
                details | {"diffs": short_diffs},
                short_details | {"diffs": short_diffs},
                details,
            ]
        for data in candidates:
            try:
                return await ask(data)
            except RunwireError as error:
                if error.code != "too_large":
                    raise
        return await ask(short_details)


def _shorten_diff(diff: Json) -> Json:
    """Replace the unchanged lines at the start and end of a diff's two whole files by a count of them."""
    if diff["old_text"] is None:
        return diff
    old = diff["old_text"].splitlines(keepends=True)
    new = diff["new_text"].splitlines(keepends=True)
    head = _omittable_lines(old, new)
    tail = _omittable_lines(old[head + _CONTEXT_LINES :][::-1], new[head + _CONTEXT_LINES :][::-1])

    def shorten(lines: list[str]) -> str:
        return _omission_mark(head) + "".join(lines[head : len(lines) - tail]) + _omission_mark(tail)

    return diff | {"old_text": shorten(old), "new_text": shorten(new)}


def _omittable_lines(old: list[str], new: list[str]) -> int:
    """Count the lines that both lists start with, less the few that are kept as context."""
    same = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False)))
    return max(same - _CONTEXT_LINES, 0)


def _omission_mark(line_count: int) -> str:
    return f"… {line_count:,} unchanged lines\n" if line_count else ""
