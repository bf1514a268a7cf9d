"""A widget for one line of text that is cheap to update many times a second."""

from textual.content import Content
from textual.widgets import Static


class LiveLine(Static):
    """One line of text, which is repainted only when its text changes, and never lays out the screen anew."""

    def show(self, text: Content) -> None:
        if not (isinstance(self.content, Content) and text.is_same(self.content)):
            self.update(text, layout=False)
