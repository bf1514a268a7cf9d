"""An answer on standard output: its messages' text, one message after another."""

import io
from dataclasses import dataclass

from runwire import Message
from runwire_cli.output.terminal import Cursor, inert, say


@dataclass
class _Draft:
    message: Message
    unprinted: str = ""
    status: str = "streaming"


class Answer:
    """Printed text cannot be taken back. So a retried turn is printed only from where it goes further
    than the lost attempt did, or, if it says something else, again from its start on a new line.
    """

    def __init__(self, *, named: bool) -> None:
        self._named = named
        self._received: dict[str, int] = {}
        self._drafts: dict[str, _Draft] = {}
        self._printed = io.StringIO()
        """The text of the message that is being printed."""
        self._lost: Message | None = None

    def add(self, message: Message, text: str, status: str) -> None:
        draft = self._drafts.setdefault(message.id, _Draft(message))
        draft.unprinted, draft.status = draft.unprinted + text, status
        self._received[message.id] = self._received.get(message.id, 0) + len(text)
        while self._drafts and self._print(first := next(iter(self._drafts.values()))):
            del self._drafts[first.message.id]

    def finish(self, whole: Message) -> None:
        self.add(whole, whole.text[self._received.get(whole.id, 0) :], whole.status)

    def close(self) -> None:
        if Cursor.mid_line:
            print(flush=True)
        self._printed, Cursor.mid_line = io.StringIO(), False

    def _print(self, draft: _Draft) -> bool:
        """Print what can be printed of `draft`, and return whether that was the last of it."""
        if draft.status == "removed":
            if self._printed.tell():
                self._lost = self._lost or draft.message
            return True
        if self._lost:
            before = self._printed.getvalue()
            retried = draft.message.turn_id == self._lost.turn_id
            if retried and draft.unprinted.startswith(before):
                draft.unprinted = draft.unprinted.removeprefix(before)
            elif retried and before.startswith(draft.unprinted) and draft.status == "streaming":
                return False
            else:
                self.close()
                say("The text above was taken back, because its worker was lost. The answer starts again.")
            self._lost = None
        if text := draft.unprinted:
            name = f"{draft.message.agent}: " if self._named and not self._printed.tell() else ""
            print(name + inert(text), end="", flush=True)
            self._printed.write(text)
            draft.unprinted, Cursor.mid_line = "", not text.endswith("\n")
        if draft.status != "streaming":
            self.close()
        return draft.status != "streaming"
