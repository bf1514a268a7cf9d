"""Where a call's arguments are changed before it is approved."""

import json
from dataclasses import dataclass
from typing import Any, ClassVar

from textual.binding import Binding
from textual.message import Message

from runwire_cli.tui.editor import Editor


def editable_json(arguments: Any) -> str:
    """What a terminal would not show is written as an escape, which reads back as the same character."""
    text = json.dumps(arguments, indent=2, ensure_ascii=False)
    return "".join(char if char.isprintable() or char == "\n" else json.dumps(char)[1:-1] for char in text)


class ArgumentsEditor(Editor):
    BINDINGS: ClassVar = [Binding("escape", "leave", "Back")]

    @dataclass
    class Submitted(Message):
        question_id: str
        text: str

    class Left(Message):
        pass

    def __init__(self) -> None:
        super().__init__(compact=True, highlight_cursor_line=False)
        self._question_id = ""
        self._drafts: dict[str, str] = {}
        """What was typed for each question, so that it outlasts a look at another tab."""

    def open(self, question_id: str, arguments: Any) -> None:
        self._question_id, self.display = question_id, True
        self.text = self._drafts.get(question_id) or editable_json(arguments)
        self.screen.set_focus(self)

    def close(self) -> None:
        if self._question_id:
            self._drafts[self._question_id] = self.text
        self._question_id, self.display = "", False

    def action_submit(self) -> None:
        self.post_message(self.Submitted(self._question_id, self.text))

    def action_leave(self) -> None:
        self.post_message(self.Left())
