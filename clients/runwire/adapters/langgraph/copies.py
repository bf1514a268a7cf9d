"""Ties the copies that a graph keeps of its `messages`, in a subgraph or under another key, to the originals.

A copy would otherwise still hold what a server has refused, and would be stored again in each turn.
"""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import BaseMessage

from runwire.adapters.fitting.omissions import EARLIER_MESSAGES_NOTE
from runwire.adapters.langgraph.rounds import with_whole_rounds

Copy = list[BaseMessage | str | None]
"""A list of messages, with an id in place of each that is also among the graph's `messages`."""


def copies_in(values: dict[str, Any], messages: Sequence[BaseMessage]) -> dict[str, Copy]:
    """Find the values of a state that list some of `messages`."""
    originals = {message.id: message for message in messages}
    lists: dict[str, Copy] = {
        name: [each.id if originals.get(each.id) == each else each for each in value]
        for name, value in values.items()
        if isinstance(value, list) and all(isinstance(each, BaseMessage) for each in value)
    }
    return {name: copy for name, copy in lists.items() if any(isinstance(each, str) for each in copy)}


def filled(copies: dict[str, Copy], messages: Sequence[BaseMessage]) -> dict[str, list[BaseMessage]]:
    """Make the copies anew from `messages`. One that then lacks a message starts with the note on that."""
    originals = {message.id: message for message in messages}
    values = {}
    for name, copy in copies.items():
        is_whole = all(isinstance(each, BaseMessage) or each in originals for each in copy)
        items = copy if is_whole or EARLIER_MESSAGES_NOTE.id in copy else [EARLIER_MESSAGES_NOTE.id, *copy]
        found = (each if isinstance(each, BaseMessage) else originals.get(each) for each in items)
        values[name] = with_whole_rounds([message for message in found if message])
    return values
