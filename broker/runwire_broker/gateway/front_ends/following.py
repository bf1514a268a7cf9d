"""Following the answer to one message: each character once, one message after another.

Deltas pass straight through. Anything else makes it compare the state with what it has given, so a
resync, a restart and a slow reader are all the usual case, and little is ever queued.
"""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from functools import partial
from typing import NamedTuple

from runwire import (
    Message,
    Question,
    RunState,
    RunwireError,
    Step,
    TextAppended,
    ToolCall,
)
from runwire.sync.message_diff import MessageDiff, Piece, fetch
from runwire_broker.gateway.auth.tokens import Identity
from runwire_broker.gateway.front_ends.loading import Loader
from runwire_broker.gateway.front_ends.transcript import BATCH_BYTES, Transcript
from runwire_broker.gateway.request_context import Visit
from runwire_protocol.errors import Ending
from runwire_protocol.limits import KIB
from runwire_protocol.state import TERMINAL, ending_of
from runwire_protocol.topics import run_topic
from runwire_protocol.wire import pack

QUEUED_CHARS = 256 * KIB
_DELTA_CHARS = 64
"""What a queued delta costs beyond its text."""
SUPERSEDED = Ending("superseded", "superseded")


class Update(NamedTuple):
    pieces: list[Piece]
    state: RunState | None = None
    """None where only prose was added, or where more pieces follow at once."""
    after: str = ""
    """The last message that earlier updates gave in full."""
    retracted: bool = False
    """Whether something that earlier updates gave is gone."""
    approvals: Sequence[Question] = ()
    """The open questions about calls that were given."""
    questions: Sequence[Question] = ()
    """All other open questions."""
    blocked: bool = False
    """Whether a round has nothing left to wait for but its approvals."""
    ending: Ending | None = None


def is_live(state: RunState) -> bool:
    return any(turn.state not in TERMINAL for turn in state.turns)


async def follow(visit: Visit, loader: Loader, prompt_id: str) -> AsyncGenerator[Update, None]:
    """Updates on all that follows a user's message, up to one with an `ending`. Each lasts until the next."""
    subscriptions, space = visit.backend.subscriptions, visit.identity.space
    inbox, cursor = _Inbox(), _Cursor(loader, visit.identity, prompt_id)
    follower = subscriptions.follow(space, run_topic(loader.run.id), inbox.on_step)
    try:
        opening = follower.doubt()  # a shared view may not show the send yet
        inbox.on_step(None, 0)
        while True:
            deltas = await inbox.take()
            if follower.error:
                raise follower.error
            if deltas is not None:
                if update := cursor.extend(deltas):
                    yield update
            elif follower.has_cleared(opening):
                async for update in cursor.compare(follower.state):
                    yield update
                    update.pieces.clear()  # or every reader would keep a large value until the next update
                    if update.ending:
                        return
    finally:
        subscriptions.unfollow(space, follower, inbox.on_step)


class _Inbox:
    """The deltas since the last `take`, or None if they are too many or are not all that happened."""

    def __init__(self) -> None:
        self._deltas: list[TextAppended] | None = None
        self._chars = 0
        self._filled = asyncio.Event()

    def on_step(self, step: Step | None, size: int) -> None:
        self._filled.set()
        self._chars += size + _DELTA_CHARS
        if not step or self._deltas is None or self._chars > QUEUED_CHARS:
            self._deltas = None
            return
        for event in step.events:
            if type(event) is not TextAppended:
                self._deltas = None
                return
            self._deltas.append(event)

    async def take(self) -> list[TextAppended] | None:
        await self._filled.wait()
        self._filled.clear()
        deltas, self._deltas, self._chars = self._deltas, [], 0
        return deltas


class _Cursor:
    """A place in the transcript: after one message, and some way into the next."""

    def __init__(self, loader: Loader, identity: Identity, prompt_id: str) -> None:
        self._loader, self._identity, self._after = loader, identity, prompt_id
        self._open: MessageDiff | None = None
        self._rounds: dict[str, set[str]] = {}
        """For each call that is out, the calls of its round."""
        self._answered = False
        self._generation: int | None = None
        """That of the latest turns which the token was good for."""

    def extend(self, deltas: list[TextAppended]) -> Update | None:
        update = self._open and self._open.append(deltas)
        return Update([update]) if update else None

    async def compare(self, state: RunState) -> AsyncIterator[Update]:
        """What `state` has that was not given yet, a batch at a time."""
        after = self._after
        if any(entry.id == after for entry in state.pending):
            if state.held:
                yield Update([], state, after, ending=Ending("stopped", "held"))
            return
        outlived = self._has_outlived_token(state)
        until = ("user", "context") if outlived else ("user",)
        later = await fetch(partial(Transcript.after, self._loader, state, after, until))
        if later is None or (outlived and not later.is_closed):
            yield Update([], state, after, retracted=True, ending=SUPERSEDED)
            return
        retracted = bool(self._open and self._open.message.id != later.first_id)
        if retracted:
            self._open = None
        update, size = Update([], None, after, retracted), 0
        try:
            async for message in later:
                update.pieces.append(await self._advance(message))
                if message.status == "streaming":
                    break
                if (size := size + len(pack(message)) + message.dropped_chars) > BATCH_BYTES:
                    yield update
                    update, size = Update([], None, self._after), 0
        except RunwireError as error:
            if error.code != "not_found":
                raise
            yield update  # something was removed just now, which the next state shows
            return
        if later.is_closed and not self._open:
            yield update._replace(state=state, ending=Ending("completed") if self._answered else SUPERSEDED)
        else:
            yield await self._situate(update._replace(state=state), state)

    def _has_outlived_token(self, state: RunState) -> bool:
        """Whether turns have begun since the token expired. It was good for one answer, and not for those."""
        generation = max((turn.generation for turn in state.turns), default=0)
        if self._generation is None or not self._identity.has_expired:
            self._generation = generation
        return generation > self._generation

    async def _advance(self, message: Message) -> Piece:
        progress = self._open or MessageDiff(message, self._loader.whole, needs_whole_values=True)
        update = await progress.compare(message)
        calls = {str(part.id) for part in message.parts if isinstance(part, ToolCall)}
        self._rounds |= dict.fromkeys(calls, calls)
        if message.status == "streaming":
            self._open = progress
        else:
            self._after, self._open = message.id, None
            self._answered = message.role == "assistant" and message.status == "complete" and not calls
        return update

    async def _situate(self, update: Update, state: RunState) -> Update:
        """Add what the answer waits for, or how it ended."""
        out = {call.id for call in state.calls}
        rounds = self._rounds = {id: calls for id, calls in self._rounds.items() if id in out}
        approvals, questions = split_questions(state)
        questions = [await self._loader.run._whole(question) for question in questions]
        approvals = [question for question in approvals if call_id(question) in rounds]
        asked = set(map(call_id, approvals))
        blocked = any(rounds[id] & out <= asked for id in asked)
        ending = None if self._open or is_live(state) else ending_of(state.turns)
        return update._replace(approvals=approvals, questions=questions, blocked=blocked, ending=ending)


def call_id(approval: Question) -> str:
    assert approval.call
    return str(approval.call.id)


def split_questions(state: RunState) -> tuple[list[Question], list[Question]]:
    """The approvals of the run's own calls, and the rest. A child's call is not in this transcript."""
    own = {question.id for question in state.questions if question.call and question.run_id == state.id}
    return [q for q in state.questions if q.id in own], [q for q in state.questions if q.id not in own]
