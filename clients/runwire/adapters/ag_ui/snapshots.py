"""Makes sense of a `MESSAGES_SNAPSHOT`: which of its messages are new, and which calls they hold. No I/O.

A snapshot should be the request's messages and then the answer. Servers also give messages other ids or none,
rewrite the user's text, send only the answer, or send what they had stored before the request.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from runwire.adapters.ag_ui.messages import OWNER_FIELD
from runwire.adapters.ag_ui.older_versions import newer_part
from runwire.adapters.formats.content import Json
from runwire_protocol.content.values import as_text


def repaired(messages: list[Json]) -> Iterator[Json]:
    """Give each message an id of its own, and its content the form that AG-UI has for its role."""
    taken: set[tuple[str, str]] = set()
    for message in messages:
        id, role = message.get("id"), message["role"]
        id = str(uuid4() if id in (None, "") or (str(id), role) in taken else id)
        taken.add((id, role))
        yield message | {"id": id, "content": _repaired_content(message.get("content"), role)}


def _repaired_content(content: Any, role: str) -> Any:
    if role == "activity" or isinstance(content, str):
        return content
    if not isinstance(content, list):
        return "" if content is None else as_text(content)
    if role in ("user", "tool"):
        return [newer_part(part) for part in content]
    parts = [{"type": "text", "text": part} if isinstance(part, str) else part for part in content]
    return "".join(part["text"] for part in parts if part["type"] in ("text", "output_text"))


def end_of_history(snapshot: list[Json], history: list[Json]) -> int | None:
    """Return the position in `snapshot` after the history's last message, or None if it lacks that."""
    last = history[-1]
    found = [
        at for at, each in enumerate(snapshot) if (each["id"], each["role"]) == (last["id"], last["role"])
    ]
    earlier_ids = {message["id"] for message in history[:-1]}
    found = found or [
        at for at, each in enumerate(snapshot) if _gist(each) == _gist(last) and each["id"] not in earlier_ids
    ]
    if found:
        return found[-1] + 1
    users = _users_positions(snapshot)
    if users and _gist(snapshot[users[-1]]) not in map(_gist, history):  # the server has reworded it
        return users[-1] + 1
    return None


def start_of_new(snapshot: list[Json], history: list[Json]) -> int:
    """Return the position of the first new message in a snapshot that lacks the history's last message."""
    gists = {message["id"]: _gist(message) for message in history}
    users = _users_positions(snapshot)
    old = [at for at, message in enumerate(snapshot[:-1]) if gists.get(message["id"]) == _gist(message)]
    start = max([-1, *users, *old]) + 1
    while users and start < len(snapshot) and _gist(snapshot[start]) in gists.values():
        start += 1
    return start


def left_out_of(snapshot: list[Json], earlier: list[Json]) -> list[Json]:
    """Return the messages of a turn's earlier responses, as far as a snapshot does not repeat them."""
    ids = {message["id"] for message in snapshot}
    results = [_gist(message) for message in snapshot if message["role"] == "tool"]
    if any(_gist(message) in results for message in earlier):
        return []
    return [message for message in earlier if message["id"] not in ids]


def _users_positions(messages: list[Json]) -> list[int]:
    return [at for at, each in enumerate(messages) if each["role"] == "user" and OWNER_FIELD not in each]


def _gist(message: Json) -> tuple[Any, ...]:
    """What a message says, whatever its ids."""
    names = [call["function"]["name"] for call in message.get("toolCalls") or ()]
    return message["role"], message.get(OWNER_FIELD), message.get("content") or "", names


@dataclass(eq=False)
class ListedCall:
    """A call in a snapshot: its `fields`, the `message` that has them, and any tool's message for it."""

    fields: Json
    message: Json
    result: Json | None = None


def calls_in(messages: list[Json]) -> list[ListedCall]:
    """List the calls. A result belongs to the latest call with its id, because servers use ids again."""
    calls: list[ListedCall] = []
    latest: dict[str, ListedCall] = {}
    for message in messages:
        for fields in message.get("toolCalls") or ():
            calls.append(ListedCall(fields, message))
            latest[fields["id"]] = calls[-1]
        if message["role"] == "tool" and (call := latest.get(message["toolCallId"])):
            call.result = message
    return calls
