"""Converts a transcript to LangChain's messages."""

from collections.abc import Iterator, Sequence

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from runwire.adapters.formats.content import (
    Json,
    call_id,
    calls_of,
    prompt_text,
    results_of,
    string_if_only_text,
    text_blocks,
    tool_name,
)
from runwire.adapters.formats.files import IMAGES_AND_PDF, PDF_TYPE, file_placeholder, for_model, to_base64
from runwire.adapters.formats.role_order import with_answers_after_results
from runwire.adapters.langgraph.originals import (
    DEFAULT_SERIALIZER,
    Serializer,
    has_originals,
    original_id,
    originals_of,
    response_id_of,
)
from runwire.adapters.langgraph.parts import FILE_PLACE
from runwire.agents.turn import NAME_CHARS
from runwire_protocol.content.parts import File
from runwire_protocol.content.values import as_text
from runwire_protocol.messages.history import files_of
from runwire_protocol.state import Message


def to_langchain(
    history: Sequence[Message], serializer: Serializer = DEFAULT_SERIALIZER
) -> list[BaseMessage]:
    """Convert `await turn.history()`. What the graph wrote comes back as it was, with the same ids."""
    converted: list[BaseMessage] = []
    restored: dict[str | None, AIMessage] = {}
    call_ids: dict[str, str] = {}
    for message in _with_cut_rounds_answered(history):
        if message.role == "tool":
            converted.append(_tool_message(message, call_ids, serializer))
        elif message.role != "assistant":
            converted.append(_human_message(message))
        elif originals := originals_of(message, serializer):
            converted += originals
            restored[originals[-1].id] = originals[-1]
            call_ids |= _original_call_ids(message, originals[-1])
        elif response := restored.get(response_id_of(message)):
            call_ids |= _original_call_ids(message, response)
        else:
            converted.append(_ai_message(message))
    return converted


def _with_cut_rounds_answered(history: Sequence[Message]) -> Iterator[Message]:
    """Put an answer between a result and a user's message, unless the graph itself ended with that result.

    Once a server has refused that, the result comes without its original, and gets an answer too.
    """
    real = {message.id for message in history}
    is_completed = is_graphs_end = False
    for message in with_answers_after_results(history):
        if message.id in real or not is_graphs_end:
            yield message
        if message.role == "user" or message.ending:
            is_completed = bool(message.ending and message.ending.state == "completed")
        is_graphs_end = is_completed and has_originals(message)


def _original_call_ids(message: Message, response: AIMessage) -> dict[str, str]:
    """A response's ids of a message's calls, by their `call_id`. The transcript cuts long ones."""
    whole = {str(call["id"])[:NAME_CHARS]: str(call["id"]) for call in response.tool_calls}
    return {call_id(call): whole.get(str(call.provider_id), call_id(call)) for call in calls_of(message)}


def _human_message(message: Message) -> BaseMessage:
    blocks = text_blocks(prompt_text(message)) + _file_blocks(message)
    return HumanMessage(string_if_only_text(blocks), id=message.id)


def _ai_message(message: Message) -> BaseMessage:
    paragraphs = filter(None, [message.text, *map(file_placeholder, files_of(message))])
    calls = [
        {"name": tool_name(call.name), "args": call.arguments, "id": call_id(call)}
        for call in calls_of(message)
    ]
    return AIMessage("\n\n".join(paragraphs), tool_calls=calls, id=original_id(message) or message.id)


def _tool_message(message: Message, call_ids: dict[str, str], serializer: Serializer) -> BaseMessage:
    """Convert a result. Its original has content only to say where its files stand among the rest."""
    (result,) = results_of(message)
    originals = originals_of(message, serializer)
    fields: Json = dict(originals[0]) if originals else {"name": result.name}
    content = result.output if originals and isinstance(result.output, list) else as_text(result.output)
    if layout := fields.get("content"):
        places = map(_blocks_of_file, files_of(message))
        blocks = [block for each in layout for block in (next(places) if each == FILE_PLACE else [each])]
        content = string_if_only_text(blocks)
    elif files := _file_blocks(message):
        content = (
            string_if_only_text(text_blocks(content) + files) if isinstance(content, str) else content + files
        )
    fields |= {
        "id": original_id(message) or result.call_id or message.id,
        "tool_call_id": call_ids.get(call_id(result), call_id(result)),
        "status": "error" if result.is_error else "success",
        "content": content,
    }
    return ToolMessage(**fields)


def _file_blocks(message: Message) -> list[Json]:
    return [block for file in files_of(message) for block in _blocks_of_file(file)]


def _blocks_of_file(file: File) -> list[Json]:
    """Convert a file. No URL is passed on, as LangChain may fetch it from the worker's network."""
    taken = for_model(file, IMAGES_AND_PDF)
    if isinstance(taken, str):
        return text_blocks(taken)
    block = {"type": "image", "base64": to_base64(taken.data or b""), "mime_type": taken.media_type}
    if taken.media_type == PDF_TYPE:
        block |= {"type": "file", "filename": file.name or "file.pdf"}
    return [block]
