"""What a file really holds. Its label is only what a browser or a caller guessed from its name."""

from typing import NamedTuple

import chardet

from runwire_protocol.content.parts import File

UNKNOWN_TYPE = "application/octet-stream"

_COLOUR_CODE_START = b"\x1b["
"""Starts each colour of a terminal's log. Many of them would make the log pass for a binary file."""


class FileContent(NamedTuple):
    """A file's media type, and its text if it is a text file."""

    media_type: str
    text: str | None = None


def content_of(file: File) -> FileContent:
    """Tell a file's type from its bytes, and decode it if it is text. A link has only its label."""
    label = file.media_type.partition(";")[0].strip().lower()
    if file.data is None:
        return FileContent(label)
    found = chardet.detect(
        file.data.replace(_COLOUR_CODE_START, b""),
        max_bytes=len(file.data) + 1,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        exclude_encodings=["utf-7", "hz"],  # plain ASCII can look like these
        prefer_superset=True,
    )
    if found["encoding"]:
        return FileContent("text/plain", file.data.decode(found["encoding"], "replace"))
    media_type = found["mime_type"] or UNKNOWN_TYPE
    may_lack_a_header = label in ("audio/mpeg", "audio/mp3")
    return FileContent("audio/mpeg" if media_type == UNKNOWN_TYPE and may_lack_a_header else media_type)
