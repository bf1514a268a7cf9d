"""The widget that shows the transcript. It paints only the rows that are on screen."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import ClassVar

from rich.text import Text
from textual.geometry import Size
from textual.message import Message as TextualMessage
from textual.scroll_view import ScrollView
from textual.strip import Strip

from runwire import Message, Part
from runwire_cli.output.status import recipient_suffix
from runwire_cli.tui.transcript.rows import MessageRows, TranscriptRow

_SPEAKERS = ("user", "assistant", "context", "sending")
_GUTTERS = dict.fromkeys(_SPEAKERS, "") | {"reasoning": "  ┊ "}
"""What precedes a row, by its look, where that is not two spaces.

Only a speaker's name starts at the edge, so no text can pass for one.
"""
_MARGIN_COLUMNS = 4
_LOOKS = (*_SPEAKERS, "text", "heading", "code", "delimiter", "literal", "reasoning", "marker")


class TranscriptWidget(ScrollView, can_focus=False):
    """A scrolling list of messages, which stays at its end as they grow unless the user has scrolled up."""

    COMPONENT_CLASSES: ClassVar = {
        f"look-{look}" for look in (*_LOOKS, "call", "result", "error", "attachment")
    }

    class Stale(TextualMessage):
        """Posted when `show` must be called again: the width has changed, or the top has come into sight."""

    def __init__(self) -> None:
        super().__init__()
        self.following = True
        """Whether the transcript keeps scrolling to its end as text arrives."""
        self._layouts: list[MessageRows] = []
        self._indexes: dict[str, int] = {}
        """Each message's index in `_layouts`, by its id."""
        self._first_rows = [0]
        """The number of each message's first row, and last the total number of rows."""
        self._wrap_width = 76
        self._hint = ""

    @property
    def in_sight(self) -> list[MessageRows]:
        """The layouts of the messages that are at least partly on screen."""
        top = self.scroll_offset.y
        return self._layouts[self._index_at(top) : self._index_at(top + self.size.height - 1) + 1]

    def show(
        self, messages: Sequence[Message], agents: Sequence[str], unfolded: Iterable[str], hint: str
    ) -> None:
        """Draw these messages, or `hint` if there are none, and keep the user's scroll position.

        A streaming message that is already drawn is not laid out again: `add` keeps it up to date.
        """
        index = self._index_at(self.scroll_offset.y)
        top = self._layouts[index].message.id if index < len(self._layouts) else ""
        rows_into_top = self.scroll_offset.y - self._first_rows[index]
        self._layouts = [
            self._layout_of(each, recipient_suffix(each, agents), each.id not in unfolded)
            for each in messages
        ]
        self._indexes = {message.id: index for index, message in enumerate(messages)}
        self._hint = hint
        self._measure(0)
        if not self.following and top in self._indexes:
            self._jump(self._first_rows[self._indexes[top]] + rows_into_top)

    def add(self, message_id: str, parts: Iterable[Part]) -> None:
        """Append parts to a message that is drawn."""
        if (index := self._indexes.get(message_id)) is not None:
            self._layouts[index].add(parts)
            self._measure(index)

    def forget(self, message_id: str) -> None:
        """Have the next `show` draw this message afresh."""
        self._indexes.pop(message_id, None)

    def follow(self) -> None:
        """Scroll to the end, and stay there as text arrives."""
        self.following = True
        self._jump(self.max_scroll_y)

    def render_line(self, y: int) -> Strip:
        look, text = self._row(self.scroll_offset.y + y)
        style = self.get_component_rich_style(f"look-{look}")
        width = self.scrollable_content_region.width
        body = Text(text.ljust(self._wrap_width) if look in ("code", "delimiter") else text, style)
        if look == "text":
            body.highlight_regex(r"\*\*[^*]+\*\*", "bold")
            body.highlight_regex(r"`[^`]+`", lambda _: self.get_component_rich_style("look-literal"))
        line = Text.assemble((_GUTTERS.get(look, "  "), style if look == "reasoning" else ""), body)
        strip = Strip(line.render(self.app.console)).apply_style(self.rich_style)
        return strip.crop_extend(0, width, self.rich_style)

    def on_resize(self) -> None:
        self._wrap_width = max(10, self.scrollable_content_region.width - _MARGIN_COLUMNS)
        self._measure(len(self._layouts))
        self.post_message(self.Stale())

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self.following = new_value >= self.max_scroll_y or (self.following and new_value >= old_value)
        if not new_value:
            self.post_message(self.Stale())

    def _layout_of(self, message: Message, to: str, folded: bool) -> MessageRows:
        """Return the message's present layout if that is still right, or else a new one."""
        if (index := self._indexes.get(message.id)) is not None:
            layout = self._layouts[index]
            same = layout.message.status == message.status == "streaming" or layout.message == message
            if same and (layout.width, layout.to, layout.folded) == (self._wrap_width, to, folded):
                return layout
        return MessageRows(message, self._wrap_width, to=to, folded=folded)

    def _measure(self, first: int) -> None:
        """Count the rows again, from the message at index `first` on, and repaint."""
        del self._first_rows[first + 1 :]
        for layout in self._layouts[first:]:
            self._first_rows.append(self._first_rows[-1] + len(layout.rows))
        self.virtual_size = Size(0, self._first_rows[-1])
        self._jump(self.max_scroll_y if self.following else self.scroll_y)
        self.refresh()

    def _jump(self, y: float) -> None:
        self.scroll_to(y=y, animate=False, immediate=True, force=True)

    def _index_at(self, y: int) -> int:
        """Return the index of the message that has row `y`."""
        return bisect_right(self._first_rows, y) - 1

    def _row(self, y: int) -> TranscriptRow:
        if (index := self._index_at(y)) < len(self._layouts):
            return self._layouts[index].rows[y - self._first_rows[index]]
        hinting = not self._layouts and y == self.size.height // 2
        return TranscriptRow("result", self._hint.center(self._wrap_width) if hinting else "")
