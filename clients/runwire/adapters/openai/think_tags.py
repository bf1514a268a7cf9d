"""Takes out of an answer's text the reasoning that a model writes between `<think>` and `</think>`.

Servers that run a model without a parser for its reasoning pass these tags on. They count only at the start
of the answer, so an answer can speak of them. Some chat templates write the opening tag into the prompt. Then
only the closing tag comes, and what was shown as text must be taken back.
"""

from collections.abc import Iterator
from typing import Literal

from runwire_protocol.content.parts import Reasoning, Text

OPENING = "<think>"
CLOSING = "</think>"
_TAGS = {OPENING: CLOSING, "<thought>": "</thought>", "[THINK]": "[/THINK]"}


class Retraction:
    """Says that all which has been shown of the response is taken back."""


class ThinkTagSplitter:
    """Takes the deltas of a response's text, and gives them back as text and reasoning."""

    def __init__(self) -> None:
        self.found_reasoning = False
        self._state: Literal["start", "inside", "maybe_inside", "after", "text"] = "start"
        self._closing = CLOSING
        self._held = ""
        """What may be the start of a tag."""
        self._shown: list[str] = []
        """The text so far, while a closing tag may yet make it reasoning."""

    def feed(self, delta: str, *, may_be_open: bool) -> Iterator[Text | Reasoning | Retraction]:
        """Take the next delta. `may_be_open` is false if the server is known to send reasoning apart."""
        text, self._held = self._held + delta, ""
        if self._state == "start":
            if any(tag.startswith(text.lstrip()) for tag in _TAGS):
                self._held = text
                return
            self._state = "maybe_inside" if may_be_open else "text"
            if opening := next(filter(text.lstrip().startswith, _TAGS), None):
                self._state, self._closing = "inside", _TAGS[opening]
                text = text.lstrip().removeprefix(opening)
        if self._state in ("inside", "maybe_inside"):
            before, closing, text = text.partition(self._closing)
            if not closing:
                before, self._held = _split_off_start_of(self._closing, before)
            yield from self._before_closing(before)
            if closing:
                yield from self._close()
        if self._state == "after":
            text = text.lstrip()
            self._state = "text" if text else "after"
        if text:
            yield Text(text)

    def end(self) -> Iterator[Text | Reasoning]:
        """Give what was held back, now that no tag can follow."""
        held, self._held = self._held, ""
        if held.strip() not in _TAGS:
            yield from self._before_closing(held)

    def _before_closing(self, text: str) -> Iterator[Text | Reasoning]:
        if self._state != "inside" and text:
            self._shown.append(text)
            yield Text(text)
        elif text.strip() or (text and self.found_reasoning):
            self.found_reasoning = True
            yield Reasoning(text)

    def _close(self) -> Iterator[Text | Reasoning | Retraction]:
        shown = "".join(self._shown)
        if self._state == "maybe_inside" and _speaks_of_the_tag(shown):
            self._state = "text"
            yield Text(CLOSING)
            return
        self._state = "after"
        if shown:
            self.found_reasoning = True
            yield from (Retraction(), Reasoning(shown))


def _split_off_start_of(tag: str, text: str) -> tuple[str, str]:
    at = text.rfind(tag[0], -len(tag))
    return (text[:at], text[at:]) if at >= 0 and tag.startswith(text[at:]) else (text, "")


def _speaks_of_the_tag(before: str) -> bool:
    """Whether a closing tag after this text is part of a sentence, a quotation or some code."""
    return OPENING in before or before.endswith(tuple(" `'\"\u201c\u2018(*")) or before.count("```") % 2 == 1
