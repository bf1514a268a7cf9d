"""What changes in an answer beside its new parts: data that is replaced, annotations, and drafts of calls.

Like the rest of an answer, these are found by comparing the run's state with what a reader has been given.
"""

from collections.abc import Container
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from runwire import CallDraft, Data, Message, Run, RunState
from runwire.internal import MessageDiff, read_patiently


class Revision(NamedTuple):
    """A message that a reader has been given, and whose annotations or data parts have changed since."""

    message: Message
    """The message as a view has it now."""
    data: tuple[Data, ...]
    """The parts that were replaced, whole."""


class GivenMessages:
    """The agents' messages that one reader has been given, wholly or in part."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._diffs: dict[str, MessageDiff] = {}
        self._out_of_view: list[str] = []
        """The ids of messages that have data which can be replaced, and that the view no longer holds."""

    def add(self, diff: MessageDiff) -> None:
        if diff.message.role == "assistant":
            self._diffs[diff.message.id] = diff

    async def revisions(self, state: RunState) -> list[Revision]:
        """Return what has changed since the last call, in the messages that `state` holds."""
        in_view = {message.id: message for message in state.messages if message.id in self._diffs}
        self.keep_only(in_view)
        found = []
        for id, message in in_view.items():
            diff = self._diffs[id]
            if message is not diff.message:
                is_annotated = message.annotations != diff.message.annotations
                data = await read_patiently(partial(diff.revise, message))
                if data or is_annotated:
                    found.append(Revision(message, data or ()))
        return found

    def keep_only(self, ids: Container[str]) -> None:
        """Let go of all other messages, so that a reader holds no more than the view does."""
        for id in [id for id in self._diffs if id not in ids]:
            if _replaceable(self._diffs.pop(id).message):
                self._out_of_view.append(id)

    async def revision_out_of_view(self) -> Revision | None:
        """Fetch the data of one message whose changes the view could not show. None if no more are left."""
        while self._out_of_view:
            if message := await read_patiently(partial(self._run.message, self._out_of_view.pop())):
                return Revision(message, _replaceable(message))
        return None


def _replaceable(message: Message) -> tuple[Data, ...]:
    return tuple(part for part in message.parts if isinstance(part, Data) and part.id is not None)


class GivenDrafts:
    """The drafts of tool calls that one reader has been given, and has not yet seen sealed or dropped."""

    def __init__(self) -> None:
        self._drafts: dict[str, CallDraft] = {}

    def sealed(self, call_ids: set[str]) -> None:
        """Note that the reader has been given these calls. A call has the id of its draft."""
        for id in call_ids:
            self._drafts.pop(id, None)

    def compare(self, state: RunState, turn_id: str | None) -> tuple[list[CallDraft], list[str]]:
        """Return the drafts that are new or longer, with only their new text, and the ids of dropped ones.

        While the reader is in a streaming message, `turn_id` is its turn's. Other turns' drafts then wait.
        """
        now = {draft.id: draft for draft in state.call_drafts if turn_id in (None, draft.turn_id)}
        dropped = [id for id, old in self._drafts.items() if id not in now and turn_id in (None, old.turn_id)]
        grown = []
        for id, draft in now.items():
            old = self._drafts.get(id)
            if not old or len(draft.text) > len(old.text):
                grown.append(replace(draft, text=draft.text[len(old.text) if old else 0 :]))
        self._drafts = {id: draft for id, draft in (self._drafts | now).items() if id not in dropped}
        return grown, dropped
