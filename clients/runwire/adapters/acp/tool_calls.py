"""Collects what an ACP program says about one of its tool calls, and converts that to a `ToolCall`."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

import msgspec

from runwire.adapters.acp.files import without_files
from runwire.adapters.formats.content import Json
from runwire.agents.call import Call
from runwire.agents.turn import NAME_CHARS
from runwire_protocol.content.parts import File, ToolCall

_TITLE_CHARS = NAME_CHARS - 32
"""The longest title that leaves room for a digest after it in a call's name."""

_DETAIL_FIELDS = ("rawInput", "locations", "content")


@dataclass
class AcpToolCall:
    """One tool call of an ACP program. The program describes it in updates, each replacing some fields."""

    fields: Json = field(default_factory=dict)
    """The latest value of each field, under its name in ACP."""
    reported: Call | None = None
    """The call as the turn shows it, once it has been reported."""

    @property
    def tool(self) -> str:
        """The tool's name or else its kind, for a span. A title may be a whole command, with its secrets."""
        return self.fields.get("name") or self.fields.get("kind") or "other"

    @property
    def arguments(self) -> Json:
        """The call's raw input as an object or, if the program gave none, the fields that describe it."""
        raw_input = self.fields.get("rawInput")
        if raw_input is not None:
            return raw_input if isinstance(raw_input, dict) else {"input": raw_input}
        described = (name for name in ("title", "locations", "content") if name in self.fields)
        return {name: without_files(self.fields[name], []) for name in described}

    @property
    def diffs(self) -> list[Json]:
        """The changes that the call makes to files, each with the path and the whole old and new text."""
        return [
            {"path": item["path"], "old_text": item.get("oldText"), "new_text": item["newText"]}
            for item in self.fields.get("content", [])
            if item["type"] == "diff"
        ]

    def output(self) -> tuple[Any, list[File]]:
        """Return the call's output, and apart from it the files that it had.

        The output is the call's content, as a string if all of that is text, or else its raw output.
        """
        files: list[File] = []
        content = without_files(self.fields.get("content", []), files)
        texts = [item.get("content", {}).get("text") for item in content]
        if texts and None not in texts:
            return "\n".join(texts), files
        return content or without_files(self.fields.get("rawOutput", ""), files), files

    def for_display(self) -> ToolCall:
        """Convert a call that needs no approval to a `ToolCall`, named by its tool or else by its title."""
        return ToolCall(self.fields.get("name") or self._title, self.arguments, self.fields["toolCallId"])

    def for_approval(self) -> ToolCall:
        """Convert a call that a person must approve to a `ToolCall`.

        Its diffs go among its arguments, which a UI can load whole even if they do not fit in a question.
        """
        arguments = self.arguments
        if self.diffs and "rawInput" in self.fields:
            arguments = {"input": self.fields["rawInput"], "diffs": self.diffs}
        return ToolCall(self._name_for_approval(), arguments, self.fields["toolCallId"])

    def _name_for_approval(self) -> str:
        """Return a name for the call under which it is safe to remember a person's approval.

        The broker remembers an approval by the call's name, and then approves later calls of that name. A
        tool's name comes from the program, and is safe. A title is often the model's own words, which it
        could use again for any other call, so a digest of this call's details is added to it.
        """
        name: str = self.fields.get("name", "")
        if 0 < len(name) <= _TITLE_CHARS:
            return name
        title = self._title
        details = [self.fields.get(detail) for detail in _DETAIL_FIELDS]
        title_says_everything = not name and not any(details) and len(title) <= _TITLE_CHARS
        if title_says_everything:
            return title
        encoded = msgspec.json.encode([name, title, self.fields.get("kind"), *details], order="sorted")
        return f"{title[:_TITLE_CHARS]} #{hashlib.sha256(encoded).hexdigest()[:16]}"

    @property
    def _title(self) -> str:
        return self.fields.get("title") or f"tool {self.fields['toolCallId']}"
