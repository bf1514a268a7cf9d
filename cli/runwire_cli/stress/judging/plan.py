"""The plan that a stress user sends as a message's text.

It tells the agent what to do, and so it also tells the judge what answer to expect.
"""

import msgspec

MAX_DIRECT_CHILDREN = 32
BACKGROUND_NAME = "scout"
"""The name of every background sub-agent."""
EDIT_ID = "edit"
"""The id of a message that replaces the first of its conversation."""


class Plan(msgspec.Struct, frozen=True):
    """What an agent is to do in one turn. `str` gives it as JSON, which is the text of the message."""

    seed: int
    paragraphs: int = 1
    """How many paragraphs the answer has."""
    tools: int = 0
    """How many tools to call before the answer, in one round."""
    children: int = 0
    """How many foreground sub-agents to have, counting all levels below."""
    stubborn: bool = False
    """Whether the agent ignores its cancellation and writes on."""
    generation: int = 0
    """For a sub-agent, the generation to put in its stamps. With 0, a turn uses its own."""
    background: int = 0
    """How many levels of background sub-agents are below."""

    def __str__(self) -> str:
        return msgspec.json.encode(self).decode()


def plan_in(text: str) -> Plan | None:
    """Return the plan in a message's text, which may follow a mention. A sub-agent's report has none."""
    return msgspec.json.decode(text[text.index("{") :], type=Plan) if "{" in text else None


def branches(children: int) -> list[int]:
    """Split a tree of `children` sub-agents into branches: for each direct child, how many are below it."""
    width = min(children, MAX_DIRECT_CHILDREN)
    return [len(range(number, children - width, width)) for number in range(width)]
