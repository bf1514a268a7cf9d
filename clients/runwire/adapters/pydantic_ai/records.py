"""A turn's record: the messages that pydantic-ai made in it, stored with the turn's last message.

pydantic-ai's history has much that a transcript does not show: rejected answers and the feedback on them,
calls of the output tool, loaded capabilities, providers' ids. With the records, a model is sent all that as
it would be without runwire.

A record holds a digest in place of each value that the transcript has, so nothing large is stored twice. It
is used only while the transcript still has all those values. So what is deleted, or left out for a model,
does not come back through it.
"""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from pydantic_ai import messages as m

from runwire.adapters.formats.content import Json, provider_data
from runwire.adapters.frameworks import to_plain_json
from runwire.adapters.pydantic_ai.parts import call_details
from runwire_protocol.content.parts import File, Part, Reasoning, Text, ToolCall, ToolResult

_RECORD = "pydantic_ai_turn"
"""The key of a part's `provider_data` that has the record."""
_REFERENCE = "runwire_value"
"""The one key of the object that stands in for a value."""
_LISTED_ITEMS = 20
"""The items of a result count as values if it has no more than this. They may have stood among files."""


class MessagesRecord(msgspec.Struct, frozen=True):
    asked: str
    """The id of the message that was the prompt."""
    needs: list[str]
    """The digests of the values in the prompt and in the turn's messages."""
    messages: list[Json]


class Exchange(NamedTuple):
    """What the transcript has of one turn: its prompt as the model got it, and the parts that it wrote."""

    prompt: str | Sequence[m.UserContent]
    parts: Iterable[Part]


def to_record(messages: list[m.ModelMessage], asked: str, exchange: Exchange) -> Text:
    """Make the empty part that stores a turn's `messages`."""
    values = _by_digest(exchange)

    def to_reference(value: Any) -> Any:
        return {_REFERENCE: digest} if (digest := digest_of(value)) in values else value

    record = MessagesRecord(asked, list(values), _with_values(dump(messages), to_reference))
    return Text("", provider_data={_RECORD: msgspec.to_builtins(record)})


def record_in(part: Part) -> MessagesRecord | None:
    stored = provider_data(part).get(_RECORD)
    return msgspec.convert(stored, MessagesRecord) if stored else None


def from_record(record: MessagesRecord, exchange: Exchange) -> list[m.ModelMessage] | None:
    """Give a record's messages, or None if the transcript has changed or pydantic-ai cannot read them."""
    values = _by_digest(exchange)

    def from_reference(value: Any) -> Any:
        return (
            values[value[_REFERENCE]] if isinstance(value, dict) and value.keys() == {_REFERENCE} else value
        )

    if values.keys() >= set(record.needs):
        with suppress(KeyError, TypeError, ValueError):
            return load(_with_values(record.messages, from_reference))
    return None


def dump(messages: Sequence[m.ModelMessage]) -> list[Json]:
    """Convert messages to plain JSON. An object in a tool's metadata that has no such form becomes text."""
    return list(json.loads(m.ModelMessagesTypeAdapter.dump_json(list(messages), fallback=str)))


def load(messages: list[Json]) -> list[m.ModelMessage]:
    return m.ModelMessagesTypeAdapter.validate_json(json.dumps(messages))


def digest_of(value: Any) -> str:
    return hashlib.blake2b(json.dumps(value).encode(), digest_size=12).hexdigest()


def _by_digest(exchange: Exchange) -> dict[str, Any]:
    items = [exchange.prompt] if isinstance(exchange.prompt, str) else exchange.prompt
    values = [to_plain_json(item.data) if isinstance(item, m.BinaryContent) else item for item in items]
    values += (value for part in exchange.parts for value in _values_in(part))
    return {digest_of(value): value for value in values}


def _values_in(part: Part) -> Iterator[Any]:
    match part:
        case Text(text) | Reasoning(text) if text.strip():
            yield text
        case File(data=bytes(data)):
            yield to_plain_json(data)
        case ToolCall():
            yield part.provider_id
            yield call_details(part).get("text") or to_plain_json(part.arguments)
        case ToolResult(output=output):
            yield output
            yield from output if isinstance(output, list) and len(output) <= _LISTED_ITEMS else ()


def _with_values(messages: list[Json], change: Callable[[Any], Any]) -> list[Json]:
    """Copy dumped messages, with the content or the arguments of each part passed through `change`."""
    return [
        {**message, "parts": [_with_fields(part, change) for part in message["parts"]]}
        for message in messages
    ]


def _with_fields(item: Json, change: Callable[[Any], Any]) -> Json:
    return item | {name: _changed(item[name], change) for name in ("content", "args", "data") if name in item}


def _changed(value: Any, change: Callable[[Any], Any]) -> Any:
    """Change a value as a whole, or else the items of a list and the bytes of a file."""
    if (changed := change(value)) is not value:
        return changed
    if isinstance(value, list):
        return [_changed(item, change) for item in value]
    return _with_fields(value, change) if isinstance(value, dict) and value.get("kind") == "binary" else value
