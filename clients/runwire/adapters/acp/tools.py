"""What an ACP agent has told of one of its tool calls, and how that is shown."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

import msgspec

from runwire.adapters.formats.content import Json
from runwire.agents.turn import NAME_CHARS, Call
from runwire_protocol.content.parts import ToolCall

_TITLE_CHARS = NAME_CHARS - 32
_DETAILS = ("rawInput", "locations", "content")


@dataclass
class Tool:
    """A call is told in pieces, each of which replaces the fields that it has. `call` is it as reported."""

    fields: Json = field(default_factory=dict)
    call: Call | None = None

    @property
    def arguments(self) -> Json:
        if (given := self.fields.get("rawInput")) is not None:
            return given if isinstance(given, dict) else {"input": given}
        return {key: self.fields[key] for key in ("title", "locations", "content") if key in self.fields}

    @property
    def diffs(self) -> list[Json]:
        return [
            {"path": item["path"], "old_text": item.get("oldText"), "new_text": item["newText"]}
            for item in self.fields.get("content", [])
            if item["type"] == "diff"
        ]

    @property
    def output(self) -> Any:
        content = self.fields.get("content", [])
        texts = [item.get("content", {}).get("text") for item in content]
        return (
            "\n".join(texts) if texts and None not in texts else content or self.fields.get("rawOutput", "")
        )

    def as_told(self) -> ToolCall:
        return ToolCall(self.fields.get("name") or self._title, self.arguments, self.fields["toolCallId"])

    def to_approve(self) -> ToolCall:
        """The call with its diffs among its arguments, which a UI can load whole at any size."""
        arguments = self.arguments
        if self.diffs and "rawInput" in self.fields:
            arguments = {"input": self.fields["rawInput"], "diffs": self.diffs}
        return ToolCall(self._name_to_remember(), arguments, self.fields["toolCallId"])

    def _name_to_remember(self) -> str:
        """runwire remembers an approval by its call's name, so a name must not stand for more than it says.

        A tool's name comes from the program. A title is often the model's own words, which it can use again
        for any other call, so a digest ties it to this one.
        """
        name: str = self.fields.get("name", "")
        if 0 < len(name) <= _TITLE_CHARS:
            return name
        title, details = self._title, [self.fields.get(key) for key in _DETAILS]
        if not (name or any(details) or len(title) > _TITLE_CHARS):
            return title
        whole = msgspec.json.encode([name, title, self.fields.get("kind"), *details], order="sorted")
        return f"{title[:_TITLE_CHARS]} #{hashlib.sha256(whole).hexdigest()[:16]}"

    @property
    def _title(self) -> str:
        return self.fields.get("title") or f"tool {self.fields['toolCallId']}"
