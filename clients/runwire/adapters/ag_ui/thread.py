"""Keeps the messages of an AG-UI *thread*, which is AG-UI's word for a conversation. No I/O.

A client keeps them up to date from the server's events, and sends them back with each request. One turn may
take several requests: a response can end with calls of the client's tools, or with questions for a person.
"""

from uuid import uuid4

from runwire.adapters.ag_ui.messages import OWNER_FIELD
from runwire.adapters.formats.content import Json


class AgUiThread:
    """A turn's history as AG-UI's messages, and the messages that the server has added to it since."""

    def __init__(self, history: list[Json]) -> None:
        self.id = str(uuid4())
        self.messages = history
        """The messages for the next request, with the ids by which the server finds its open calls."""
        self.by_id = {message["id"]: message for message in history}
        self._history_ids = set(self.by_id)

    def message(self, id: str | None, role: str, owner: str | None = None) -> Json:
        """Find the message with this id, or add it for the sub-agent `owner`. No id may mean the last one."""
        last = self.messages[-1] if self.messages else {}
        if id is None and (last.get("role"), last.get(OWNER_FIELD)) == (role, owner):
            return last
        id = id or str(uuid4())
        # Some servers give a message and its reasoning one id, in either order.
        if role == "reasoning" and self.by_id.get(id, {}).get("role", role) != role:
            id += ".reasoning"
        message = self.by_id.get(id)
        if message is None or (message["role"] == "reasoning" and role == "assistant"):
            message = self.add({"id": id, "role": role, "content": ""}, owner)
        return message

    def add(self, message: Json, owner: str | None) -> Json:
        if owner is not None:
            message[OWNER_FIELD] = owner
        self.by_id[message["id"]] = message
        self.messages.append(message)
        return message

    def replace(self, messages: list[Json]) -> None:
        """Take these messages in place of all. One that was a sub-agent's stays so."""
        earlier = self.by_id
        self.messages, self.by_id = [], {}
        for message in messages:
            self.add(message, message.get(OWNER_FIELD, earlier.get(message["id"], {}).get(OWNER_FIELD)))

    def new_messages(self) -> list[Json]:
        """Return the messages after the history, or after the user's last if a snapshot changed its ids."""
        old = [at for at, message in enumerate(self.messages) if message["id"] in self._history_ids] or [
            at for at, message in enumerate(self.messages) if message["role"] == "user" and is_own(message)
        ]
        return self.messages[old[-1] + 1 :] if old else self.messages


def is_own(message: Json) -> bool:
    """Whether a message belongs to the agent itself, and not to one of its sub-agents."""
    return OWNER_FIELD not in message


def append_text(fields: Json, name: str, delta: str) -> None:
    """Do `fields[name] += delta` without copying the text so far."""
    text = fields.pop(name, "")  # Python appends in place to a string that has no other reference
    text += delta
    fields[name] = text
