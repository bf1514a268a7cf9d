"""Where the user types."""

from collections.abc import Iterable
from typing import ClassVar, get_args

from textual.binding import Binding
from textual.message import Message
from textual.widgets import TextArea

from runwire_cli.terminal import inert
from runwire_protocol.commands import Mode

_MODES: tuple[Mode | None, ...] = (None, *get_args(Mode))


def mentioned(text: str, names: Iterable[str]) -> str | None:
    """The name that a leading `@` is wholly followed by."""
    word = "".join(text.split(maxsplit=1)[:1]).rstrip(",;!?")
    return next((name for name in names if f"@{name}" in (word, word.rstrip(".:-"))), None)


class Composer(TextArea):
    BINDINGS: ClassVar = [
        Binding("enter", "submit", "Send", show=False, priority=True),
        Binding("ctrl+j,shift+enter", "new_line", "New line", show=False),
        Binding("ctrl+s", "next_mode", "Mode"),
    ]

    class Submitted(Message):
        pass

    mode: Mode | None = None
    editing: str | None = None
    """The pending entry whose text this is."""

    def on_mount(self) -> None:
        self.highlight_cursor_line = False
        self.placeholder = "Write a message. @name sends it to one agent or sub-agent."
        self._label()

    def take(self) -> str:
        text, self.text, self.editing = self.text, "", None
        self._label()
        return text

    def put(self, text: str, *, editing: str | None = None) -> None:
        """Put `text` before whatever has been typed."""
        self.text, self.editing = "\n".join(filter(None, (inert(text), self.text))), editing
        self.move_cursor(self.document.end)
        self._label()

    def action_submit(self) -> None:
        self.post_message(self.Submitted())

    def action_new_line(self) -> None:
        self.insert("\n")

    def action_next_mode(self) -> None:
        self.mode = _MODES[(_MODES.index(self.mode) + 1) % len(_MODES)]
        self._label()

    def _label(self) -> None:
        self.border_title = "Editing a queued message: enter saves, esc cancels" if self.editing else None
        self.border_subtitle = f"if busy: {self.mode or 'as the run is set'}"
