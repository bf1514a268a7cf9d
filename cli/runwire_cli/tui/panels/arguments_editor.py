"""The editor in which the user changes a call's arguments before approving it."""

import json
from dataclasses import dataclass
from typing import Any, ClassVar

from textual.binding import Binding
from textual.message import Message

from runwire_cli.tui.basics.editor import Editor


def editable_json(arguments: Any) -> str:
    """Return a call's arguments as indented JSON, for editing.

    A character that a terminal would not show is written as an escape, which reads back as the same
    character.
    """
    text = json.dumps(arguments, indent=2, ensure_ascii=False)
    return "".join(char if char.isprintable() or char == "\n" else json.dumps(char)[1:-1] for char in text)


class ArgumentsEditor(Editor):
    """Edits the arguments of one approval at a time, as JSON. It is hidden while it is closed."""

    BINDINGS: ClassVar = [Binding("escape", "leave", "Back")]

    @dataclass
    class Submitted(Message):
        """Posted when the user approves the call with the arguments in `text`."""

        question_id: str
        text: str

    class EditingLeft(Message):
        """Posted when the user leaves the editor without approving."""

    def __init__(self) -> None:
        super().__init__(compact=True, highlight_cursor_line=False)
        self._question_id = ""
        self._drafts: dict[str, str] = {}
        """The text that was typed for each question, kept so that it outlasts a look at another tab."""

    def open(self, question_id: str, arguments: Any) -> None:
        self._question_id = question_id
        self.display = True
        self.text = self._drafts.get(question_id) or editable_json(arguments)
        self.screen.set_focus(self)

    def close(self) -> None:
        if self._question_id:
            self._drafts[self._question_id] = self.text
        self._question_id = ""
        self.display = False

    def action_submit(self) -> None:
        self.post_message(self.Submitted(self._question_id, self.text))

    def action_leave(self) -> None:
        self.post_message(self.EditingLeft())
