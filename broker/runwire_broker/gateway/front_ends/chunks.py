"""Chunks, the JSON objects that a front end's protocol streams, and helpers for building them."""

import base64
from collections.abc import AsyncGenerator
from typing import Any

from runwire import File
from runwire_protocol.errors import Ending

Chunk = dict[str, Any]
"""One JSON object of a front end's protocol, such as an event or a part of a message."""
Fragments = AsyncGenerator[bytes, None]
"""One JSON value that is too large to hold, as a series of byte strings.

`OutgoingBodies` limits a space's memory, but counts only the bytes that are being written. So a generator
must put all that it has loaded into the fragment that it yields, and nobody may keep a written fragment while
the next is being loaded.
"""
Chunks = AsyncGenerator[list[Chunk] | Fragments, None]
"""A stream's content. Each item is some small chunks, or one large chunk in fragments."""


def without_nulls(**fields: Any) -> Chunk:
    """Return a chunk of the fields that are not None. Both protocols refuse `null` in an optional field."""
    return {name: value for name, value in fields.items() if value is not None}


def url_of(file: File) -> str:
    """Return a file's URL, or else its data as a `data:` URL."""
    return file.url or f"data:{file.media_type};base64,{base64.b64encode(file.data or b'').decode()}"


def failure_message(ending: Ending) -> str:
    """Return the words that tell a user why an exchange failed."""
    return ending.error or ending.exception().message
