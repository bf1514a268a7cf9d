"""Keeps the messages of an AG-UI *thread*, which is AG-UI's word for a conversation. No I/O.

A client keeps them up to date from the server's events, and sends them back with each request. One turn may
take several requests: a response can end with calls of the client's tools, or with questions for a person.
"""

from uuid import uuid4

from runwire.adapters.ag_ui import snapshots
from runwire.adapters.ag_ui.messages import OWNER_FIELD
from runwire.adapters.formats.content import Json


class AgUiThread:
    """A turn's history as AG-UI's messages, and the messages that the server has added to it since."""

    def __init__(self, history: list[Json], id: str | None = None) -> None:
        self.id = id or str(uuid4())
        self.messages = list(history)
        self.by_id: dict[str, Json] = {}
        """The messages after the history."""
        self.has_whole_snapshots = False
        """Whether the server is known to have removed whatever its snapshots lack."""
        self._history = history
        self._history_end = len(history)
        self._of_earlier_responses: list[Json] = []

    def to_send(self) -> list[Json]:
        """Return the messages for the next request, with the ids by which the server finds its open calls.

        Activities are only for a page to draw, and some servers refuse them.
        """
        self._of_earlier_responses = self.new_messages()
        return [message for message in self.messages if message["role"] != "activity"]

    def message(self, id: str | None, role: str, owner: str | None = None) -> Json:
        """Find the message with this id, or add it for the sub-agent `owner`. No id may mean the last one."""
        last = self.messages[-1] if self.by_id else {}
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

    def replace(self, snapshot: list[Json]) -> None:
        """Take a snapshot's messages in place of all. One that was a sub-agent's stays so.

        A snapshot that lacks the request's messages may replace only those of its own response.
        """
        end = snapshots.end_of_history(snapshot, self._history)
        has_request = end is not None
        end = end or snapshots.start_of_new(snapshot, self._history)
        history, new = snapshot[:end], snapshot[end:]
        if not (has_request or self.has_whole_snapshots):
            history, new = self._history, snapshots.left_out_of(new, self._of_earlier_responses) + new
        earlier = self.by_id
        self.messages, self.by_id, self._history_end = list(history), {}, len(history)
        for message in new:
            self.add(message, message.get(OWNER_FIELD, earlier.get(message["id"], {}).get(OWNER_FIELD)))

    def new_messages(self) -> list[Json]:
        """Return the messages after the history."""
        return self.messages[self._history_end :]


def is_own(message: Json) -> bool:
    """Whether a message belongs to the agent itself, and not to one of its sub-agents."""
    return OWNER_FIELD not in message


def append_text(fields: Json, name: str, delta: str) -> None:
    """Do `fields[name] += delta` without copying the text so far."""
    text = fields.pop(name, "")  # Python appends in place to a string that has no other reference
    text += delta
    fields[name] = text
