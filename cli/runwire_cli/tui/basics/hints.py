"""The Textual message by which any widget shows the user a hint."""

from dataclasses import dataclass

from textual.message import Message


@dataclass
class ShowHint(Message):
    """Asks for `text` to be shown on the line above the composer."""

    text: str
