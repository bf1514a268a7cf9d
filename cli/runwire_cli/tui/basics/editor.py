"""A box for text of several lines, in which enter submits."""

from typing import ClassVar

from textual.binding import Binding
from textual.events import Key
from textual.widgets import TextArea


class Editor(TextArea):
    """A text area in which enter submits and ctrl+j starts a new line. A subclass defines `action_submit`."""

    BINDINGS: ClassVar = [
        Binding("enter", "submit", "Send", show=False),
        Binding("ctrl+j,shift+enter", "new_line", "New line", show=False),
    ]

    async def on_key(self, event: Key) -> None:
        """Run this widget's own key bindings at once.

        Textual acts on a binding later than on a letter, which would reorder keys that come in a burst.
        """
        bound = None if event.is_printable else self.screen.active_bindings.get(event.key)
        if bound and bound.node is self:
            event.stop().prevent_default()
            await self.run_action(bound.binding.action)

    def action_new_line(self) -> None:
        self.insert("\n")
