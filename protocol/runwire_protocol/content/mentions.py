"""Mentions: whom a message addresses by a leading `@name`. The rules and the terminal UI both use this."""

import re
from collections.abc import Collection, Container
from typing import NamedTuple

_NAME = re.compile(r"\s{0,100}@([\w.:-]{1,131})(?=[\s,;!?\uff0c\uff1a\uff1b\uff01\uff1f\u3001]|\Z)")
_WORD = re.compile(r"\s{0,100}@(\S{1,200}?)(?:[\s,;!?]|\Z)")


class Mention(NamedTuple):
    """The word after a message's leading `@`, as it was typed."""

    name: str
    is_known: bool
    """True if an agent or a child has the name. If False, the message must be refused."""


def read_mention(
    text: str, *, agents: Collection[str], children: Container[str], mode: str | None, has_live_children: bool
) -> Mention | None:
    """Find whom `text` addresses. None means that it is an ordinary message, for all the agents.

    Names ignore letter case, and `children` holds the children's names in lower case. An `@word` that names
    nobody is ordinary text, unless children are live and the sender chose no `mode`. Then it is an unknown
    mention, because a message with a mistyped name would otherwise supersede the run's work and stop the
    children.
    """
    for name in _possible_names(text):
        lowered = name.lower()
        if lowered in children or any(agent.lower() == lowered for agent in agents):
            return Mention(name, is_known=True)
    word = _leading_word(text)
    if word and has_live_children and not mode:
        return Mention(word, is_known=False)
    return None


def _possible_names(text: str) -> tuple[str, ...]:
    """The names that a leading `@name` may mean, best first.

    A final `.`, `:` or `-` may belong to the name or to the sentence, so both readings are given.
    """
    found = _NAME.match(text)
    return (found[1], found[1].rstrip(".:-")) if found else ()


def _leading_word(text: str) -> str | None:
    """The word after a leading `@`, even if no name could be spelled so. It may be a mistyped name."""
    found = _WORD.match(text)
    return found[1] if found else None
