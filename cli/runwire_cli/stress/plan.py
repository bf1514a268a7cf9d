"""The text of every message that is sent: what the agent is to do."""

import msgspec

WIDEST = 32
BACKGROUND = "scout"
"""The name of every background sub-agent."""
EDIT = "edit"
"""The id of a message that replaces the first of its conversation."""


class Plan(msgspec.Struct, frozen=True):
    seed: int
    paragraphs: int = 1
    tools: int = 0
    children: int = 0
    """At all levels below."""
    stubborn: bool = False
    generation: int = 0
    """The root's, for a sub-agent."""
    background: int = 0
    """How many levels of background sub-agents are below."""

    def __str__(self) -> str:
        return msgspec.json.encode(self).decode()


def plan_in(text: str) -> Plan | None:
    """A mention may come first. A sub-agent's report has no plan."""
    return msgspec.json.decode(text[text.index("{") :], type=Plan) if "{" in text else None


def branches(children: int) -> list[int]:
    """Share a tree out: for each direct child, how many are below it."""
    width = min(children, WIDEST)
    return [len(range(number, children - width, width)) for number in range(width)]
