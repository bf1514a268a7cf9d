"""Following the answer to one message: each character once, one message after another.

Deltas pass straight through. Anything else makes it compare the state with what it has given, so a
resync, a restart and a slow reader are all the usual case, and little is ever queued.
"""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from functools import partial
from itertools import groupby, takewhile
from operator import attrgetter
from typing import NamedTuple

from runwire import Message, Part, Question, Reasoning, Run, RunState, Step, Text, TextAppended, ToolCall
from runwire.pieces import Piece, Progress, fetch, lacking_prose
from runwire_broker.gateway.front_ends.transcript import backwards
from runwire_broker.gateway.tokens import expired
from runwire_broker.gateway.visits import Visit
from runwire_protocol.errors import Ending
from runwire_protocol.limits import KIB
from runwire_protocol.parts import PROSE
from runwire_protocol.state import TERMINAL, ending_of
from runwire_protocol.topics import run_topic

QUEUED_CHARS = 256 * KIB
_DELTA_CHARS = 64
"""What a queued delta costs beyond its text."""
SUPERSEDED = Ending("superseded", "superseded")


class Update(NamedTuple):
    pieces: list[Piece]
    state: RunState | None = None
    """None where only prose was added."""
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


async def follow(visit: Visit, run: Run, prompt_id: str) -> AsyncGenerator[Update, None]:
    """Updates on all that follows a user's message, up to one with an `ending`."""
    subscriptions, space = visit.backend.subscriptions, visit.identity.space
    inbox, cursor = _Inbox(), _Cursor(run, prompt_id)
    follower = subscriptions.follow(space, run_topic(run.id), inbox.on_step)
    try:
        opening = follower.doubt()  # a shared view may not show the send yet
        inbox.on_step(None, 0)
        generation = None
        while True:
            deltas = await inbox.take()
            if follower.error:
                raise follower.error
            if deltas is not None:
                update = cursor.extend(deltas)
            else:
                update = await cursor.compare(follower.state) if follower.has_cleared(opening) else None
            if update and update.state and cursor.has_begun:
                if generation is None or not visit.identity.has_expired:
                    generation = update.state.generation
                elif generation != update.state.generation and (update.retracted or not update.ending):
                    raise expired()  # the answer that it was good for has been replaced
            if update:
                yield update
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

    def __init__(self, run: Run, prompt_id: str) -> None:
        self._run, self._after = run, prompt_id
        self._open: Progress | None = None
        self._view_chars = 0
        """The view's length of the open message. What was fetched whole can be ahead of it."""
        self._rounds: dict[str, set[str]] = {}
        """For each call that is out, the calls of its round."""
        self._answered = False
        self.has_begun = False
        """Whether the user's message has left the queue."""

    def extend(self, deltas: list[TextAppended]) -> Update | None:
        if not (progress := self._open):
            return None
        parts: list[Part] = []
        for (id, kind), group in groupby(deltas, attrgetter("message_id", "kind")):
            if id == progress.message.id:
                text = "".join([delta.text for delta in group])
                parts += progress.take([PROSE[kind](text)], self._view_chars)
                self._view_chars += len(text)
        return Update([Piece(progress.message, tuple(parts), "streaming")]) if parts else None

    async def compare(self, state: RunState) -> Update | None:
        after = self._after
        if any(entry.id == after for entry in state.pending):
            return Update([], state, after, ending=Ending("stopped", "held")) if state.held else None
        self.has_begun = True
        later = await fetch(partial(self._later, state))
        if later is None:
            return Update([], state, after, retracted=True, ending=SUPERSEDED)
        retracted = bool(self._open and self._open.message.id not in [message.id for message in later[:1]])
        if retracted:
            self._open = None
        own = list(takewhile(lambda message: message.role != "user", later))
        pieces = await self._advance(own)
        if len(own) < len(later) and not self._open:
            ending = Ending("completed") if self._answered else SUPERSEDED
            return Update(pieces, state, after, retracted, ending=ending)
        return await self._situate(Update(pieces, state, after, retracted), state)

    async def _later(self, state: RunState) -> list[Message] | None:
        later: list[Message] = []
        async for message in backwards(self._run, state):
            if message.id == self._after:
                return later[::-1]
            later.append(message)
        return None

    async def _advance(self, messages: list[Message]) -> list[Piece]:
        pieces = []
        for message in messages:
            progress = self._open = self._open or Progress(message)
            if (parts := await self._news(progress, message)) is None:
                break  # it was removed just now, which the next state shows
            pieces.append(Piece(message, parts, message.status))
            calls = {str(part.id) for part in message.parts if isinstance(part, ToolCall)}
            self._rounds |= dict.fromkeys(calls, calls)
            if message.status == "streaming":
                break
            self._after, self._open = message.id, None
            self._answered = message.role == "assistant" and message.status == "complete" and not calls
        return pieces

    async def _news(self, progress: Progress, message: Message) -> tuple[Part, ...] | None:
        lacking = lacking_prose(message)
        prose = [part for part in message.parts if isinstance(part, Text | Reasoning)]
        others = [part for part in message.parts if not isinstance(part, Text | Reasoning)]
        self._view_chars = lacking + sum(len(part.text) for part in prose)
        if lacking <= progress.prose_chars and not any(
            p.dropped_chars for p in others[progress.other_parts :]
        ):
            return progress.take(message.parts, lacking)
        whole = await fetch(partial(self._run.message, message.id))
        return progress.take(whole.parts, 0) if whole else None

    async def _situate(self, update: Update, state: RunState) -> Update:
        """Add what the answer waits for, or how it ended."""
        out = {call.id for call in state.calls}
        rounds = self._rounds = {id: calls for id, calls in self._rounds.items() if id in out}
        approvals, questions = split_questions(state)
        questions = [await self._run._whole(question) for question in questions]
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
