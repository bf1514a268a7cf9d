"""Prints the answer of `runwire send` on standard output: its messages' text, one message after another."""

import io
from dataclasses import dataclass

from runwire import Message
from runwire_cli.output.terminal import Cursor, escape_controls, say


@dataclass
class _UnprintedMessage:
    """A message of the answer that has not been printed to its end, with the text that is waiting."""

    message: Message
    unprinted: str = ""
    status: str = "streaming"


class AnswerPrinter:
    """Prints an answer's messages one at a time, holding back the text of those that stream meanwhile.

    Printed text cannot be taken back. So when a turn is retried, the new attempt is printed only from where
    it goes further than the lost one did. If it says something else, it is printed from its start on a new
    line. With `named`, each message starts with its agent's name.
    """

    def __init__(self, *, named: bool) -> None:
        self._with_names = named
        self._received_chars: dict[str, int] = {}
        self._queue: dict[str, _UnprintedMessage] = {}
        self._printed = io.StringIO()
        """What has been printed so far of the current message."""
        self._removed: Message | None = None
        """The message that was removed after some of it had been printed, until another follows it."""

    def add(self, message: Message, text: str, status: str) -> None:
        """Take more text of a message, and print all that is next in order."""
        queued = self._queue.setdefault(message.id, _UnprintedMessage(message))
        queued.unprinted += text
        queued.status = status
        self._received_chars[message.id] = self._received_chars.get(message.id, 0) + len(text)
        for first in list(self._queue.values()):
            if not self._print(first):
                break
            del self._queue[first.message.id]

    def finish(self, whole: Message) -> None:
        """Take a message in its final form, and print whatever `add` was not given."""
        self.add(whole, whole.text[self._received_chars.get(whole.id, 0) :], whole.status)

    def close(self) -> None:
        """End the current message, and its line if that is unfinished."""
        if Cursor.mid_line:
            print(flush=True)
        self._printed = io.StringIO()
        Cursor.mid_line = False

    def _print(self, queued: _UnprintedMessage) -> bool:
        """Print what can be printed of `queued`, and return whether that was the last of it."""
        if queued.status == "removed":
            if self._printed.tell():
                self._removed = self._removed or queued.message
            return True
        if self._removed:
            before = self._printed.getvalue()
            retried = queued.message.turn_id == self._removed.turn_id
            if retried and queued.unprinted.startswith(before):
                queued.unprinted = queued.unprinted.removeprefix(before)
            elif retried and before.startswith(queued.unprinted) and queued.status == "streaming":
                return False
            else:
                self.close()
                say("The text above was taken back. The answer starts again.")
            self._removed = None
        if text := queued.unprinted:
            name = f"{queued.message.agent}: " if self._with_names and not self._printed.tell() else ""
            print(name + escape_controls(text), end="", flush=True)
            self._printed.write(text)
            queued.unprinted = ""
            Cursor.mid_line = not text.endswith("\n")
        if queued.status != "streaming":
            self.close()
        return queued.status != "streaming"
