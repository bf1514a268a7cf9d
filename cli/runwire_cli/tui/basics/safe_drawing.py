"""Draws other people's content so that it can neither control the terminal nor crash the UI."""

from collections.abc import Callable
from typing import TypeVar

from textual.content import Content

from runwire_cli.output.terminal import escape_controls

T = TypeVar("T")

BROKEN = "This could not be drawn."


def printable(text: str) -> str:
    """Return `text` with its control characters escaped and its tabs as spaces, so its width is known."""
    return escape_controls(text).replace("\t", "    ")


def draw_or_placeholder(draw: Callable[[T], Content], item: T) -> Content:
    """Return `draw(item)`, or a placeholder if that raises, so that a bad item harms only its own row."""
    try:
        return draw(item)
    except Exception:
        return Content.styled(BROKEN, "$text-error")
