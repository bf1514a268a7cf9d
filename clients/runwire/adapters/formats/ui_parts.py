"""The forms in a run of the AI SDK's data parts and sources, some of which runwire has no part for.

The adapter for a route writes them, and the gateway gives them back to a page as they came.
"""

from urllib.parse import parse_qsl, urlencode

from runwire.adapters.formats.content import Json
from runwire_protocol.content.parts import Data, Part, Source

TRANSIENT_PREFIX = "transient:"
"""Starts the id of a `Data` that is for the moment only. Each replaces the last one of its name."""

_DOCUMENT_PREFIX = "document:?"
_DOCUMENT_FIELDS = ("sourceId", "mediaType", "filename")


def is_transient(part: Part) -> bool:
    """Return whether a part is data for a page's `onData` alone, which is in no `UIMessage`."""
    return isinstance(part, Data) and (part.id or "").startswith(TRANSIENT_PREFIX)


def data_part(data: Data) -> Json:
    return {"type": f"data-{data.name}", "data": data.value} | ({} if data.id is None else {"id": data.id})


def document_url(part: Json) -> str:
    """Return the `url` for a `source-document`, which has no address. It holds the document's fields."""
    return _DOCUMENT_PREFIX + urlencode({name: part[name] for name in _DOCUMENT_FIELDS if name in part})


def source_part(source: Source) -> Json:
    """Convert a source to a `source-document` or a `source-url`, which is both a part and a chunk."""
    if source.url.startswith(_DOCUMENT_PREFIX):
        fields = dict(parse_qsl(source.url.removeprefix(_DOCUMENT_PREFIX)))
        known = {name: fields[name] for name in _DOCUMENT_FIELDS if name in fields}
        return {
            "type": "source-document",
            "sourceId": "",
            "mediaType": "",
            "title": source.title or "",
        } | known
    title = {} if source.title is None else {"title": source.title}
    return {"type": "source-url", "sourceId": source.url, "url": source.url, **title}
