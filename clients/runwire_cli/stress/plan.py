"""The text of every message that is sent: what the agent is to do."""

import msgspec

WIDEST = 32


class Plan(msgspec.Struct, frozen=True):
    seed: int
    paragraphs: int = 1
    tools: int = 0
    children: int = 0
    """At all levels below."""
    stubborn: bool = False
    generation: int = 0
    """The root's, for a sub-agent."""

    def __str__(self) -> str:
        return msgspec.json.encode(self).decode()


def branches(children: int) -> list[int]:
    """Share a tree out: for each direct child, how many are below it."""
    width = min(children, WIDEST)
    return [len(range(number, children - width, width)) for number in range(width)]
