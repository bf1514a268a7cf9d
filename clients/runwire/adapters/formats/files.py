"""Gives a model each file in the best form that it takes: as a file, as text, or as a note about it."""

import base64
from collections.abc import Container
from contextlib import suppress
from urllib.parse import unquote_to_bytes

from msgspec.structs import replace

from runwire.adapters.formats.links import public_url
from runwire_protocol.content.files import content_of
from runwire_protocol.content.parts import File

IMAGE_TYPES = frozenset({"image/gif", "image/jpeg", "image/png", "image/webp"})
"""The media types of the images that every provider with vision accepts."""

PDF_TYPE = "application/pdf"

IMAGES_AND_PDF = IMAGE_TYPES | {PDF_TYPE}


def for_model(file: File, types: Container[str], *, link_types: Container[str] = ()) -> File | str:
    """Return a file with its true media type if that is one of `types`, and otherwise text to send for it.

    That is a text file's name and content, or else a `file_placeholder`. A file that has no bytes is returned
    only if its label is one of `link_types` and its address is on the public web.
    """
    if file.data is None and is_data_url(file.url or ""):
        with suppress(ValueError):
            file = replace(file, data=decode_data_url(str(file.url))[1], url=None)
    media_type, text = content_of(file)
    if text is not None:
        return f"[File: {file.name or media_type}]\n{text}"
    is_taken = media_type in types if file.data else media_type in link_types and public_url(file)
    return replace(file, media_type=media_type) if is_taken else file_placeholder(file)


def file_placeholder(file: File) -> str:
    """Return a note that stands in for a file which a request cannot carry, with its name and media type."""
    description = ", ".join(filter(None, (file.name, file.media_type, public_url(file))))
    return f"[A file that is not shown: {description}]"


def left_out(file: File) -> File:
    """Return a file with nothing but its name and label, for which every converter sends a note."""
    return replace(file, data=None, url=None, dropped_chars=1)


def to_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def to_url(file: File) -> str:
    """Return a file's bytes as a `data:` URL, or its own address if it has no bytes."""
    return str(file.url) if file.data is None else f"data:{file.media_type};base64,{to_base64(file.data)}"


def is_data_url(text: str) -> bool:
    return text[:5].lower() == "data:"


def decode_data_url(url: str) -> tuple[str, bytes]:
    """Return the media type that a `data:` URL names, if any, and its bytes. Raises `ValueError`."""
    header, comma, payload = url[5:].partition(",")
    if not comma:
        raise ValueError("It has a data URL without a comma before the data")
    data = unquote_to_bytes(payload)
    if not header.lower().endswith(";base64"):
        return header, data
    data = b"".join(data.split())
    try:
        return header[: -len(";base64")], base64.b64decode(data + b"=" * (-len(data) % 4), validate=True)
    except ValueError:
        raise ValueError("It has a file whose data is not base64") from None
