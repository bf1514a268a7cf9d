"""Converts between the SDK's items, which are those of the Responses API, and a transcript's parts."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from pydantic import BaseModel

from runwire.adapters.formats.content import Json, provider_data
from runwire.adapters.formats.files import (
    IMAGE_TYPES,
    IMAGES_AND_PDF,
    PDF_TYPE,
    decode_data_url,
    for_model,
    is_data_url,
    to_url,
)
from runwire.adapters.frameworks import to_plain_json
from runwire_protocol.content.parts import File, Part, Source, ToolCall
from runwire_protocol.messages.history import files_of
from runwire_protocol.state import Message

_FIELD = "openai_agents"
_NOT_ARGUMENTS = {"call_id", "error", "id", "output", "outputs", "result", "results", "status", "type"}


def to_json(item: Any) -> Json:
    """Convert an item, which the SDK gives as a model or as a dict, to the JSON that it would send."""
    if isinstance(item, BaseModel):
        return item.model_dump(
            mode="json", exclude_unset=True, by_alias=True, exclude={"created_by"}, warnings=False
        )
    return dict(to_plain_json(item))


def to_provider_data(**fields: Any) -> Json | None:
    """Make a part's `provider_data` of the fields that are set. `history.py` says what they mean."""
    kept = {name: value for name, value in fields.items() if value}
    return {_FIELD: kept} if kept else None


def kept_fields(part: Part) -> Json:
    return dict(provider_data(part).get(_FIELD, {}))


def text_of(items: Iterable[Json]) -> str:
    """The text of a response, with an empty line between its messages."""
    messages = (item.get("content") or () for item in items if item["type"] == "message")
    texts = ("".join(block.get("text") or "" for block in content) for content in messages)
    return "\n\n".join(filter(None, texts))


def sources_of(items: Iterable[Json]) -> list[Source]:
    blocks = (block for item in items if item["type"] == "message" for block in item.get("content") or ())
    notes = (note for block in blocks for note in block.get("annotations") or ())
    return list(dict.fromkeys(Source(note["url"], note.get("title")) for note in notes if note.get("url")))


def calls_to_run(items: list[Json]) -> list[Json]:
    """The calls of a response that the SDK is to run. The provider has run any others."""
    answered = {item.get("call_id") for item in items if item["type"].endswith("_output")}
    calls = (item for item in items if item["type"].endswith("_call") and item.get("call_id"))
    return [call for call in calls if call["call_id"] not in answered]


def id_of(call: Json) -> str:
    return str(call.get("call_id") or call.get("id"))


def to_tool_call(call: Json, **kept: Any) -> ToolCall:
    """Convert a call of any kind. One that has no `arguments` is shown with all else that describes it."""
    described = {name: value for name, value in call.items() if name not in _NOT_ARGUMENTS}
    name = call.get("name") or call["type"].removesuffix("_call")
    return ToolCall(
        name, call.get("arguments", described), id_of(call), provider_data=to_provider_data(**kept)
    )


class StoredResult(NamedTuple):
    """A call's result as it is stored."""

    output: Any
    files: tuple[File, ...] = ()
    provider_data: Json | None = None


def to_result(item: Json) -> StoredResult:
    """Convert the item with a call's output.

    A function's result is shown as the text that the model reads. Other tools' items are shown whole.
    """
    if item["type"] not in ("function_call_output", "computer_call_output"):
        return StoredResult(item)
    if isinstance(item["output"], str):
        return StoredResult(item["output"])
    blocks = item["output"] if isinstance(item["output"], list) else [item["output"]]
    parts = [_from_block(block) for block in blocks]
    kept = [
        {"file": {"detail": block["detail"]} if "detail" in block else {}}
        if isinstance(part, File)
        else block
        for block, part in zip(blocks, parts, strict=True)
    ]
    return StoredResult(
        "\n".join(part for part in parts if isinstance(part, str)),
        tuple(part for part in parts if isinstance(part, File)),
        to_provider_data(blocks=kept),
    )


def to_output(message: Message) -> str | list[Json]:
    """Convert a function's result back. Its blocks keep their order, unless something of it is left out."""
    blocks = kept_fields(message.parts[0]).get("blocks")
    if not blocks or any(part.dropped_chars for part in message.parts):
        return to_content(message.text, files_of(message))
    files = (_to_block(_for_model(file)) for file in files_of(message))
    return [_with_options(next(files), block["file"]) if "file" in block else block for block in blocks]


def _with_options(block: Json, options: Json) -> Json:
    return block | options if block["type"] == "input_image" else block


def _from_block(block: Json) -> str | File:
    if "text" in block:
        return str(block["text"])
    name = block.get("filename")
    guessed_type = "image/png" if "image_url" in block else "application/octet-stream"
    url = block.get("image_url") or block.get("file_url") or block.get("file_data")
    if not url:
        return f"[The provider's file {block.get('file_id')}]"
    if not is_data_url(url) and "file_data" not in block:
        return File(guessed_type, url=url, name=name)
    try:
        media_type, data = decode_data_url(url if is_data_url(url) else f"data:;base64,{url}")
    except ValueError:
        return "[A file that could not be read]"
    return File(media_type or guessed_type, data, name=name)


def to_content(text: str, files: list[File]) -> str | list[Json]:
    """Make the content of a user's message or a tool's result. It is a string if all of it is text."""
    parts = [part for part in (text, *map(_for_model, files)) if part]
    texts = [part for part in parts if isinstance(part, str)]
    return "\n\n".join(texts) if len(texts) == len(parts) else [_to_block(part) for part in parts]


def _for_model(file: File) -> str | File:
    return for_model(file, IMAGES_AND_PDF, link_types=IMAGE_TYPES)


def _to_block(part: str | File) -> Json:
    if isinstance(part, str):
        return {"type": "input_text", "text": part}
    if part.media_type == PDF_TYPE:
        return {"type": "input_file", "file_data": to_url(part), "filename": part.name or "file.pdf"}
    return {"type": "input_image", "image_url": to_url(part)}
