"""The leading `@name` of a message, as the rules and the terminal UI both read it."""

import re

_NAME = re.compile(r"\s{0,100}@([\w.:-]{1,131})(?=[\s,;!?\uff0c\uff1a\uff1b\uff01\uff1f\u3001]|\Z)")
_WORD = re.compile(r"\s{0,100}@(\S{1,200}?)(?:[\s,;!?]|\Z)")


def mentioned_names(text: str) -> tuple[str, ...]:
    """The names that it may mean, best first. A last `.`, `:` or `-` may be the name's or the sentence's."""
    found = _NAME.match(text)
    return (found[1], found[1].rstrip(".:-")) if found else ()


def mention_like_word(text: str) -> str | None:
    """The word after a leading `@`, whether or not it could be a name. It may be a slip for one."""
    found = _WORD.match(text)
    return found[1] if found else None
