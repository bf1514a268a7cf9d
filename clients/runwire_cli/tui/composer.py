"""Where the user types."""

from collections.abc import Callable, Iterable
from typing import ClassVar, get_args

from textual.binding import Binding
from textual.events import Key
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
        Binding("enter", "submit", "Send", show=False),
        Binding("ctrl+j,shift+enter", "new_line", "New line", show=False),
        Binding("ctrl+s", "next_mode", "Mode"),
    ]

    def __init__(self, submit: Callable[[], None]) -> None:
        hint = "Write a message. @name sends it to one agent or sub-agent."
        super().__init__(placeholder=hint, highlight_cursor_line=False)
        self.mode: Mode | None = None
        self.editing: str | None = None
        """The pending entry whose text this is."""
        self._submit = submit

    async def on_key(self, event: Key) -> None:
        """Textual acts on a binding later than on a letter, which would reorder keys that come in a burst."""
        bound = None if event.is_printable else self.screen.active_bindings.get(event.key)
        if bound and bound.node is self:
            event.stop().prevent_default()
            await self.run_action(bound.binding.action)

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
        self._submit()

    def action_new_line(self) -> None:
        self.insert("\n")

    def action_next_mode(self) -> None:
        self.mode = _MODES[(_MODES.index(self.mode) + 1) % len(_MODES)]
        self._label()

    def _label(self) -> None:
        self.border_title = "Editing a queued message: enter saves, esc cancels" if self.editing else None
        self.border_subtitle = f"if busy: {self.mode or 'as the run is set'}"
