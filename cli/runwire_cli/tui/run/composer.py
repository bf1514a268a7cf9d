"""The box in which the user types a message, and the reading of a leading `@name` in that message."""

from collections.abc import Callable
from typing import ClassVar, get_args

from textual.binding import Binding

from runwire import RunState, RunwireError
from runwire_cli.output.terminal import escape_controls, one_line
from runwire_cli.tui.basics.editor import Editor
from runwire_protocol.commands import Mode
from runwire_protocol.content.mentions import read_mention

_MODES: tuple[Mode | None, ...] = (None, *get_args(Mode))


def mentioned(text: str, state: RunState, mode: Mode | None) -> str | None:
    """Return the agent or sub-agent that a leading `@name` means, even in a run made without `mentions`.

    An unknown name is ordinary text, unless sub-agents are working and no `mode` was chosen. Then it raises
    `not_found`, because a message with a mistyped name would pass for a re-send and stop the sub-agents.
    """
    children = {child.name.lower() for child in state.children}
    mention = read_mention(
        text, agents=state.agents, children=children, mode=mode, has_live_children=bool(state.live_below)
    )
    if mention and not mention.is_known:
        names = children | {name.lower() for name in state.agents}
        known = one_line(", ".join(sorted(names)), 100)
        advice = "Correct it, or start without the @."
        raise RunwireError("not_found", f"{mention.name!r} is none of {known}. {advice}")
    return mention.name if mention else None


class Composer(Editor):
    """The editor for a new message, or for a queued one that is being changed. Enter calls `submit`."""

    BINDINGS: ClassVar = [Binding("ctrl+s", "next_mode", "Mode")]

    def __init__(self, submit: Callable[[], None]) -> None:
        hint = "Write a message. @name sends it to one agent or sub-agent."
        super().__init__(placeholder=hint, highlight_cursor_line=False)
        self.mode: Mode | None = None
        """The mode with which to send, or None for the run's own."""
        self.editing: str | None = None
        """The id of the queued message that is being edited, or None for a new message."""
        self._submit = submit

    def take(self) -> str:
        """Return the text, and empty the composer."""
        text = self.text
        self.text = ""
        self.editing = None
        self._update_border()
        return text

    def put(self, text: str, *, editing: str | None = None) -> None:
        """Put `text` before whatever has been typed."""
        self.text = "\n".join(filter(None, (escape_controls(text), self.text)))
        self.editing = editing
        self.move_cursor(self.document.end)
        self._update_border()

    def action_submit(self) -> None:
        self._submit()

    def action_next_mode(self) -> None:
        self.mode = _MODES[(_MODES.index(self.mode) + 1) % len(_MODES)]
        self._update_border()

    def _update_border(self) -> None:
        self.border_title = "Editing a queued message: enter saves, esc cancels" if self.editing else None
        self.border_subtitle = f"if busy: {self.mode or 'as the run is set'}"
