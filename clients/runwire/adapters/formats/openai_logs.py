"""Reads a list of chat-completions messages, as programs have logged them, for `Run.append`.

Logs are looser than the API: a field may be null or missing, and a local server may give every call the same
id, or none. Fields that a transcript has no place for are passed over. It needs no `openai` package.
"""

import mimetypes
from collections.abc import Iterable, Mapping
from typing import Any, Literal
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from runwire.adapters.formats.content import Json, provider_data
from runwire.adapters.formats.files import decode_data_url, is_data_url
from runwire.adapters.formats.openai import REASONING_FIELDS
from runwire.importing import NewMessage
from runwire_protocol.content.files import UNKNOWN_TYPE
from runwire_protocol.content.parts import File, Part, Reasoning, Source, Text, ToolCall, ToolResult
from runwire_protocol.content.values import to_json
from runwire_protocol.errors import RunwireError

_ROLES = {
    "system": "context",
    "developer": "context",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}
_ADDRESS_FIELDS = ("role", "name", "tool_call_id")


class _LoggedFields(Struct):
    """The object inside a block, a call or a citation. Each kind has only some of these fields."""

    url: str | None = None
    title: str | None = None
    data: str | None = None
    format: str = "wav"
    transcript: str | None = None
    file_data: str | None = None
    file_id: str | None = None
    filename: str | None = None
    name: str | None = None
    arguments: Any = None
    input: str | None = None


class _LoggedBlock(Struct):
    """One item of a `content` that is a list. Its value is in the field that `type` names."""

    type: Literal["text", "refusal", "image_url", "input_audio", "file"]
    text: str | None = None
    refusal: str | None = None
    image_url: _LoggedFields | str | None = None
    input_audio: _LoggedFields | None = None
    file: _LoggedFields | None = None


class _LoggedCall(Struct):
    id: str | int | None = None
    function: _LoggedFields | None = None
    custom: _LoggedFields | None = None
    extra_content: Any = None


class _LoggedCitation(Struct):
    url_citation: _LoggedFields | None = None


class _LoggedMessage(Struct):
    """A message of any role but a tool's."""

    content: str | list[_LoggedBlock] | None = None
    name: str | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    audio: _LoggedFields | None = None
    annotations: list[_LoggedCitation] | None = None
    tool_calls: list[_LoggedCall] | None = None
    function_call: _LoggedFields | None = None


class _LoggedResult(Struct):
    content: Any = None
    name: str | None = None
    tool_call_id: str | int | None = None


def from_openai(messages: Iterable[Any]) -> list[NewMessage]:
    """Turn a chat-completions list, of dicts or the `openai` package's objects, into what `Run.append` takes.

    `system` and `developer` messages become `context`, and a `name` becomes the `author`. A data URL becomes
    a file, and a link stays a link. Arguments that are not JSON are kept as text. Raises `invalid`, with the
    message's index, for what it cannot read and for a call or a result that lacks the other.
    """
    if isinstance(messages, str | bytes | Mapping) or not isinstance(messages, Iterable):
        raise RunwireError("invalid", "Bad `messages`. Give the list that a request has as its `messages`.")
    converted: list[NewMessage] = []
    open_calls: list[ToolCall] = []
    for number, message in enumerate(messages):
        name = f"`messages[{number}]`"
        try:
            converted.append(_read_message(to_json(message, name), number, open_calls))
        except (ValueError, msgspec.ValidationError) as error:
            raise RunwireError("invalid", f"Bad {name}. {error}.") from None
    if open_calls:
        call = open_calls[0]
        name = f"`messages[{_number_of(call)}]`"
        advice = "Add its result, or leave the call out."
        raise RunwireError("invalid", f"Bad {name}. Its call of {call.name!r} has no result. {advice}")
    return converted


def _read_message(fields: Any, number: int, open_calls: list[ToolCall]) -> NewMessage:
    """Convert one message, and add its calls to `open_calls` or remove the one that it answers."""
    role = _ROLES.get(str(fields.get("role"))) if isinstance(fields, dict) else None
    if not role:
        raise ValueError(f"A message is an object whose `role` is one of {', '.join(_ROLES)}")
    _check_no_text_is_lost(fields)
    if role == "tool":
        return NewMessage(role, [_result(msgspec.convert(fields, _LoggedResult), open_calls)])
    message = msgspec.convert(fields, _LoggedMessage)
    logged_calls = message.tool_calls or []
    if message.function_call and not logged_calls:
        logged_calls = [_LoggedCall(function=message.function_call)]
    calls = [_call(call, f"{number}.{index}") for index, call in enumerate(logged_calls)]
    if calls and role != "assistant":
        raise ValueError("Only an `assistant` message can call tools")
    open_calls += calls
    parts = [*_content(message), *calls]
    if parts and (data := _to_send_back(fields)):
        parts[-1] = replace(parts[-1], provider_data=provider_data(parts[-1]) | data)
    return NewMessage(role, parts or "", author=message.name or None)


def _to_send_back(fields: Json) -> Json:
    """The `provider_data` with which `to_openai` sends a message's reasoning back as it was logged."""
    reasoning_field = next((name for name in REASONING_FIELDS if fields.get(name) is not None), None)
    data = {"reasoning_field": reasoning_field, "reasoning_details": fields.get("reasoning_details")}
    return {name: value for name, value in data.items() if value}


def _check_no_text_is_lost(fields: dict[str, Any]) -> None:
    """Refuse a message of another format, such as Gemini's or the AI SDK's, which would come out empty."""
    filled = [name for name, value in fields.items() if value and name not in _ADDRESS_FIELDS]
    is_read = any(name in _LoggedMessage.__struct_fields__ for name in filled)
    if filled and not is_read and ("content" not in fields or "parts" in filled):
        names = ", ".join(repr(name[:30]) for name in filled[:5])
        raise ValueError(f"It has {names} but no `content`, so it is not a chat-completions message")


# Text and files


def _content(message: _LoggedMessage) -> list[Part]:
    """A message's parts, apart from its calls. A blank line separates its texts, as `to_openai` has it."""
    content = message.content
    items = map(_block, content) if isinstance(content, list) else [content]
    reasoning = message.reasoning_content or message.reasoning
    parts: list[Part] = [Reasoning(reasoning)] if reasoning else []
    separator = ""
    for item in (*items, message.refusal, message.audio and message.audio.transcript):
        if isinstance(item, File):
            parts.append(item)
        elif item:
            parts.append(Text(separator + item))
            separator = "\n\n"
    cited = (annotation.url_citation for annotation in message.annotations or ())
    return parts + [Source(page.url, page.title) for page in cited if page and page.url]


def _block(block: _LoggedBlock) -> str | File:
    match block.type, getattr(block, block.type):
        case "text" | "refusal", str(text):
            return text
        case "image_url", (str(url) | _LoggedFields(url=str(url))) if url:
            if is_data_url(url):
                return _decoded_file(url, UNKNOWN_TYPE)
            # A link does not say which kind of image it is. With any of them, it goes back to a model as one.
            guess = _guess_type(urlsplit(url).path)
            return File(guess if guess.startswith("image/") else "image/jpeg", url=url)
        case "input_audio", _LoggedFields(data=str(data), format=format):
            return _decoded_file(data, "audio/mpeg" if format == "mp3" else f"audio/{format}")
        case "file", _LoggedFields(file_data=str(data), filename=name):
            if data.startswith(("http://", "https://")):
                return File(_guess_type(name or urlsplit(data).path), url=data, name=name)
            return _decoded_file(data, _guess_type(name), name)
        case "file", _LoggedFields(file_id=str(id), filename=name):  # the provider alone has its bytes
            return File(_guess_type(name), url=f"openai-file:{id}", name=name or id)
    raise ValueError(f"Its content has a block of the type `{block.type}` that is empty")


def _guess_type(name: str | None) -> str:
    return mimetypes.guess_type(name or "", strict=False)[0] or UNKNOWN_TYPE


def _decoded_file(text: str, media_type: str, name: str | None = None) -> File:
    """Make a file of a data URL, or of bare base64. `media_type` is for one that does not give its own."""
    header, data = decode_data_url(text if is_data_url(text) else f"data:;base64,{text}")
    return File(header if "/" in header else media_type, data, name=name)


# Calls and results


def _call(call: _LoggedCall, id: str) -> ToolCall:
    """Convert a call. `id` only ties it to its result, and `Run.append` replaces it."""
    tool = call.function or call.custom
    if not (tool and tool.name):
        raise ValueError("It has a tool call without a `function` that has a `name`")
    arguments = _arguments(tool.arguments) if call.function else {"input": tool.input}
    data = {"extra_content": call.extra_content} if call.extra_content else None
    return ToolCall(tool.name, arguments, _provider_id(call.id), id, provider_data=data)


def _provider_id(id: str | int | None) -> str | None:
    return None if id in (None, "") else str(id)


def _arguments(logged: Any) -> Any:
    if not isinstance(logged, str):
        return {} if logged is None else logged
    try:
        return to_json(msgspec.json.decode(logged.strip() or "{}"), "arguments")
    except (msgspec.DecodeError, RecursionError, RunwireError):
        return logged


def _result(result: _LoggedResult, open_calls: list[ToolCall]) -> ToolResult:
    """Convert a result, and take its call from `open_calls`.

    Where the ids leave a choice, that is a call with the result's `name`, of the latest message that has one.
    Among the calls of one message it is the first.
    """
    id = _provider_id(result.tool_call_id)
    calls = [call for call in open_calls if id in (None, call.provider_id)]
    calls = calls or [call for call in open_calls if call.provider_id is None]
    if not calls:
        raise ValueError("It is a tool's result, and no call before it is waiting for that result")
    calls = [call for call in calls if call.name == result.name] or calls
    call = next(call for call in calls if _number_of(call) == _number_of(calls[-1]))
    open_calls.remove(call)
    return ToolResult(call.name, call.provider_id, _output(result.content), call_id=call.id)


def _number_of(call: ToolCall) -> str:
    """The index in the log of the message that has a call."""
    return str(call.id).partition(".")[0]


def _output(content: Any) -> Any:
    """Join a result's blocks of text. Any other value is kept as it is."""
    if isinstance(content, list) and content and all(map(_is_text_block, content)):
        return "\n\n".join(block["text"] for block in content)
    return content


def _is_text_block(block: Any) -> bool:
    return isinstance(block, dict) and block.get("type") == "text" and isinstance(block.get("text"), str)
