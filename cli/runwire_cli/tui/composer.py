"""Where the user types."""

from collections.abc import Callable
from typing import ClassVar, get_args

from textual.binding import Binding

from runwire import RunState, RunwireError
from runwire_cli.output.terminal import inert, one_line
from runwire_cli.tui.editor import Editor
from runwire_protocol.commands import Mode
from runwire_protocol.content.mentions import mention_like_word, mentioned_names

_MODES: tuple[Mode | None, ...] = (None, *get_args(Mode))


def mentioned(text: str, state: RunState, mode: Mode | None) -> str | None:
    """Whom a leading `@name` means, also in a run that was made without `mentions`.

    A mistyped name must not pass for a re-send and stop the sub-agents. So it is refused.
    """
    names = {name.lower() for name in (*state.agents, *(child.name for child in state.children))}
    for word in mentioned_names(text):
        if word.lower() in names:
            return word
    if state.live_below and not mode and (slip := mention_like_word(text)):
        known = one_line(", ".join(sorted(names)), 100)
        raise RunwireError("not_found", f"{slip!r} is none of {known}. Correct it, or start without the @.")
    return None


class Composer(Editor):
    BINDINGS: ClassVar = [Binding("ctrl+s", "next_mode", "Mode")]

    def __init__(self, submit: Callable[[], None]) -> None:
        hint = "Write a message. @name sends it to one agent or sub-agent."
        super().__init__(placeholder=hint, highlight_cursor_line=False)
        self.mode: Mode | None = None
        self.editing: str | None = None
        """The pending entry whose text this is."""
        self._submit = submit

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

    def action_next_mode(self) -> None:
        self.mode = _MODES[(_MODES.index(self.mode) + 1) % len(_MODES)]
        self._label()

    def _label(self) -> None:
        self.border_title = "Editing a queued message: enter saves, esc cancels" if self.editing else None
        self.border_subtitle = f"if busy: {self.mode or 'as the run is set'}"
