"""`NewMessage`, and turning the messages of `Run.append` into the requests that carry them.

The broker wants an id on every message and call, and each result to name its call. Those that are missing are
made from the import's id, so the same import gives the same requests each time, and a repeat is known.
"""

import hashlib
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Sequence
from typing import Any, get_args

from msgspec import UNSET
from msgspec.structs import replace

from runwire.arguments import as_id, checked
from runwire_protocol import wire
from runwire_protocol.content.parts import Data, Part, Text, ToolCall, ToolResult
from runwire_protocol.content.values import to_json
from runwire_protocol.conversation_commands import MAX_APPENDED, AppendedMessage, AppendMessages, Role
from runwire_protocol.errors import RunwireError
from runwire_protocol.limits import KIB
from runwire_protocol.state import Message, Value

REQUEST_BYTES = 48 * KIB
"""The size at which a request is full. The broker stores and indexes one request's messages in one step."""

_JSON_FIELDS: dict[type, str] = {Data: "value", ToolCall: "arguments", ToolResult: "output"}


class NewMessage(Value, frozen=True):
    """A message for `Run.append`. `role` is `user`, `assistant`, `tool` or `context`.

    `content` is text, or parts. A `tool` message has one `ToolResult`, with the `provider_id` of its call,
    and then any files that the tool gave.
    `agent` defaults to the run's first, and `created_at`, in Unix seconds, to now.
    """

    role: str
    content: str | Sequence[Part]
    agent: str | None = None
    author: str | None = None
    created_at: float | None = None
    id: str | int | None = None


Importable = Iterable[NewMessage | Message] | AsyncIterable[NewMessage | Message]


async def requests_for(run: str, id: str, messages: Importable) -> AsyncIterator[AppendMessages]:
    """Check the messages of the import `id`, and pack them into requests. Only the last has no `more`."""
    linker = _CallLinker(id)
    batch: list[AppendedMessage] = []
    offset = batch_bytes = 0
    async for given in _each(messages):
        number = offset + len(batch)
        message = _as_appended(given, _made_id(id, "message", number), f"messages[{number}]")
        message = linker.link(message, is_exported=isinstance(given, Message))
        size = len(wire.pack(message))
        if batch and (len(batch) == MAX_APPENDED or batch_bytes + size > REQUEST_BYTES):
            yield AppendMessages(run, id, tuple(batch), offset, more=True)
            batch, offset, batch_bytes = [], number, 0
        batch.append(message)
        batch_bytes += size
    yield AppendMessages(run, id, tuple(batch), offset)


async def _each(messages: Importable) -> AsyncIterator[Any]:
    if isinstance(messages, AsyncIterable):
        async for message in messages:
            yield message
    elif isinstance(messages, Iterable):
        for message in messages:
            yield message
    else:
        raise RunwireError("invalid", "Bad `messages`. Give a list of messages, also if there is only one.")


def _made_id(import_id: str, kind: str, number: int) -> str:
    return hashlib.sha256(f"{import_id} {kind} {number}".encode()).hexdigest()[:20]


def _as_appended(given: Any, default_id: str, name: str) -> AppendedMessage:
    """Check one message, and give it in the broker's form. `name` is what errors call it."""
    if isinstance(given, Message):
        if given.dropped_chars or any(part.dropped_chars for part in given.parts):
            raise RunwireError("invalid", f"`{name}` is a shortened copy. Take it from `Run.export`.")
        fields = {field: getattr(given, field) for field in AppendedMessage.__struct_fields__}
    elif isinstance(given, NewMessage):
        if not isinstance(given.content, Sequence):
            raise RunwireError("invalid", f"The `content` of `{name}` must be text, or a list of parts.")
        fields = {
            "id": default_id if given.id is None else as_id(given.id),
            "role": given.role,
            "parts": [Text(given.content)] if isinstance(given.content, str) else given.content,
            "agent": given.agent,
            "author": given.author,
            "created_at": UNSET if given.created_at is None else given.created_at,
        }
    else:
        raise RunwireError(
            "invalid", f"`{name}` is a {type(given).__name__}. Give a NewMessage, or use `from_openai`."
        )
    if fields["role"] not in get_args(Role):
        role = str(fields["role"])[:50]
        raise RunwireError(
            "invalid", f"`{name}` has the role {role!r}. The roles are user, assistant, tool and context."
        )
    fields["parts"] = [_with_plain_json(part, name) for part in fields["parts"]]
    message: AppendedMessage = checked(name, AppendedMessage(**fields), AppendedMessage)
    return message


def _with_plain_json(part: Any, name: str) -> Any:
    field = _JSON_FIELDS.get(type(part))
    return replace(part, **{field: to_json(getattr(part, field), f"`{name}`")}) if field else part


class _CallLinker:
    """Gives each call of an import an id that no other has, and each result the id of its call."""

    def __init__(self, import_id: str) -> None:
        self._import_id = import_id
        self._used_ids: set[str] = set()
        self._open: list[tuple[str | None, ToolCall]] = []
        """The calls that have no result yet, each with the id that it came with."""

    def link(self, message: AppendedMessage, *, is_exported: bool) -> AppendedMessage:
        return replace(message, parts=tuple(self._link_part(part, is_exported) for part in message.parts))

    def _link_part(self, part: Part, is_exported: bool) -> Part:
        if isinstance(part, ToolCall):
            # An id with a `~` is unique, as a broker or an import made it. If the run has that call already,
            # it has the exported message too, and refuses it. A new message might copy the call unnoticed.
            keeps_id = is_exported and part.id and "~" in part.id and part.id not in self._used_ids
            id = str(part.id) if keeps_id else "c~" + _made_id(self._import_id, "call", len(self._used_ids))
            self._used_ids.add(id)
            self._open.append((part.id, replace(part, id=id)))
            return self._open[-1][1]
        if isinstance(part, ToolResult):
            for position, (given_id, call) in enumerate(self._open):
                if part.call_id == given_id if part.call_id else part.provider_id == call.provider_id:
                    del self._open[position]
                    return replace(part, call_id=call.id)
        return part
