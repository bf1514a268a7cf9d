"""The ids by which other projects' front ends know messages, where those differ from the messages' own."""

import re

ANSWER_SUFFIX = "~answer"
"""Appended to a front end's id for a user's message, this names all that agents answered to that message."""
VERSION_MARK = ":v:"
"""Joins a front end's id for a message and 16 hex digits, to make the id of an edit of that message.

Front ends keep a message's id through an edit, and runwire needs a new one.
"""
_VERSION_SUFFIX = re.compile(VERSION_MARK + "[0-9a-f]{16}$")


def front_end_id(id: str) -> str:
    """Return the id by which a front end knows a message: runwire's id without any version suffix."""
    return _VERSION_SUFFIX.sub("", id)
