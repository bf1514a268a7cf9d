"""The transcript, which paints only the rows that are on screen."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import ClassVar

from rich.text import Text
from textual.geometry import Size
from textual.message import Message as Notice
from textual.scroll_view import ScrollView
from textual.strip import Strip

from runwire import Message, Part
from runwire_cli.output.status import recipient
from runwire_cli.tui.rows import Block, Row

_SPEAKERS = ("user", "assistant", "context", "sending")
_GUTTERS = dict.fromkeys(_SPEAKERS, "") | {"reasoning": "  ┊ "}
"""Only a speaker's name starts at the edge, so no text can pass for one."""
_MARGIN = 4
_LOOKS = (*_SPEAKERS, "text", "heading", "code", "fence", "literal", "reasoning", "marker")


class Transcript(ScrollView, can_focus=False):
    COMPONENT_CLASSES: ClassVar = {
        f"look-{look}" for look in (*_LOOKS, "call", "result", "error", "attachment")
    }

    class Stale(Notice):
        """It must be shown its messages again: its width has changed, or its top is in sight."""

    def __init__(self) -> None:
        super().__init__()
        self.following = True
        self._blocks: list[Block] = []
        self._places: dict[str, int] = {}
        self._starts = [0]
        """The first row of each block, and then the number of rows."""
        self._wrap_width = 76
        self._hint = ""

    @property
    def in_sight(self) -> list[Block]:
        top = self.scroll_offset.y
        return self._blocks[self._place_of(top) : self._place_of(top + self.size.height - 1) + 1]

    def show(
        self, messages: Sequence[Message], agents: Sequence[str], unfolded: Iterable[str], hint: str
    ) -> None:
        """Draw these messages, and keep the reader's place. Streaming ones are kept up by `add`."""
        place = self._place_of(self.scroll_offset.y)
        top = self._blocks[place].message.id if place < len(self._blocks) else ""
        rows_into_top = self.scroll_offset.y - self._starts[place]
        self._blocks = [
            self._block(each, recipient(each, agents), each.id not in unfolded) for each in messages
        ]
        self._places = {message.id: place for place, message in enumerate(messages)}
        self._hint = hint
        self._measure(0)
        if not self.following and top in self._places:
            self._jump(self._starts[self._places[top]] + rows_into_top)

    def add(self, message_id: str, parts: Iterable[Part]) -> None:
        if (place := self._places.get(message_id)) is not None:
            self._blocks[place].add(parts)
            self._measure(place)

    def forget(self, message_id: str) -> None:
        """Have the next `show` draw this message afresh."""
        self._places.pop(message_id, None)

    def follow(self) -> None:
        self.following = True
        self._jump(self.max_scroll_y)

    def render_line(self, y: int) -> Strip:
        look, text = self._row(self.scroll_offset.y + y)
        style, width = self.get_component_rich_style(f"look-{look}"), self.scrollable_content_region.width
        body = Text(text.ljust(self._wrap_width) if look in ("code", "fence") else text, style)
        if look == "text":
            body.highlight_regex(r"\*\*[^*]+\*\*", "bold")
            body.highlight_regex(r"`[^`]+`", lambda _: self.get_component_rich_style("look-literal"))
        line = Text.assemble((_GUTTERS.get(look, "  "), style if look == "reasoning" else ""), body)
        strip = Strip(line.render(self.app.console)).apply_style(self.rich_style)
        return strip.crop_extend(0, width, self.rich_style)

    def on_resize(self) -> None:
        self._wrap_width = max(10, self.scrollable_content_region.width - _MARGIN)
        self._measure(len(self._blocks))
        self.post_message(self.Stale())

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self.following = new_value >= self.max_scroll_y or (self.following and new_value >= old_value)
        if not new_value:
            self.post_message(self.Stale())

    def _block(self, message: Message, to: str, folded: bool) -> Block:
        if (place := self._places.get(message.id)) is not None:
            block = self._blocks[place]
            same = block.message.status == message.status == "streaming" or block.message == message
            if same and (block.width, block.to, block.folded) == (self._wrap_width, to, folded):
                return block
        return Block(message, self._wrap_width, to=to, folded=folded)

    def _measure(self, first: int) -> None:
        del self._starts[first + 1 :]
        for block in self._blocks[first:]:
            self._starts.append(self._starts[-1] + len(block.rows))
        self.virtual_size = Size(0, self._starts[-1])
        self._jump(self.max_scroll_y if self.following else self.scroll_y)
        self.refresh()

    def _jump(self, y: float) -> None:
        self.scroll_to(y=y, animate=False, immediate=True, force=True)

    def _place_of(self, y: int) -> int:
        return bisect_right(self._starts, y) - 1

    def _row(self, y: int) -> Row:
        if (place := self._place_of(y)) < len(self._blocks):
            return self._blocks[place].rows[y - self._starts[place]]
        hinting = not self._blocks and y == self.size.height // 2
        return Row("result", self._hint.center(self._wrap_width) if hinting else "")
