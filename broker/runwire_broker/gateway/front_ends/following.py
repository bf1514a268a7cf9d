"""Following the answer to one prompt as a series of updates: each character once, one message after another.

While only deltas arrive, they pass straight through. After any other step, the run's state is compared with
what has been passed on, by the client's `MessageDiff`. So a resync, a restart and a slow reader need no code
of their own, and little is ever queued.
"""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from functools import partial
from typing import NamedTuple

from runwire import (
    CallDraft,
    CallState,
    Message,
    Question,
    RunState,
    RunwireError,
    Step,
    TextAppended,
    ToolCall,
)
from runwire.internal import MessageDiff, MessageUpdate, read_patiently, request, whole_question
from runwire_broker.gateway.auth.identity import has_expired
from runwire_broker.gateway.front_ends.loading import MessageLoader
from runwire_broker.gateway.front_ends.revisions import GivenDrafts, GivenMessages, Revision
from runwire_broker.gateway.front_ends.transcript import BATCH_BYTES, TranscriptRange
from runwire_broker.gateway.request_context import RequestContext
from runwire_protocol.commands import GetOutline
from runwire_protocol.errors import Ending
from runwire_protocol.limits import KIB
from runwire_protocol.state import TERMINAL_STATES, ending_of
from runwire_protocol.topics import run_topic

QUEUED_BYTES = 256 * KIB
"""The most bytes of deltas that are queued for one reader. Past this it catches up from the run's state."""
_STEP_OVERHEAD_BYTES = 64
"""What a queued step is taken to cost beyond its encoded size."""
SUPERSEDED = Ending("superseded", "superseded")
"""The ending of an answer that a later send or an edit has replaced."""


class AnswerUpdate(NamedTuple):
    """What is new in an answer since the last update, with what the answer now waits for or how it ended."""

    messages: list[MessageUpdate]
    state: RunState | None = None
    """The run's state. None if only prose was added, or if another update follows at once."""
    after: str = ""
    """The id of the last message that earlier updates gave in full."""
    retracted: bool = False
    """Whether something that earlier updates gave has been removed from the transcript.

    That is the streaming message. If the update ends the answer as `SUPERSEDED`, it may be all of the answer.
    """
    revisions: Sequence[Revision] = ()
    """Changes to what earlier updates gave. They come before `messages`."""
    drafts: Sequence[CallDraft] = ()
    """The drafts of calls that are new or longer, each with only its new text. They follow `messages`."""
    dropped_drafts: Sequence[str] = ()
    """The ids of drafts that earlier updates gave, and whose calls will never be made."""
    calls: Sequence[CallState] = ()
    """The tool calls that updates have given and that have no result yet, those for a screen among them."""
    approvals: Sequence[Question] = ()
    """The open approvals of the tool calls that updates have given."""
    questions: Sequence[Question] = ()
    """The open questions that are not approvals of the run's own calls."""
    blocked: bool = False
    """Whether some round of tool calls cannot go on, because all its unfinished calls wait for approval."""
    ending: Ending | None = None
    """How the answer ended. Only the last update has one."""


def is_live(state: RunState) -> bool:
    """Return whether the run has a turn that has not ended."""
    return any(turn.state not in TERMINAL_STATES for turn in state.turns)


async def follow(
    context: RequestContext, loader: MessageLoader, prompt_id: str
) -> AsyncGenerator[AnswerUpdate, None]:
    """Yield updates on the answer to a prompt, up to one that has an `ending`.

    An update's `messages` are emptied when the next update is asked for.
    """
    connection = context.backend.connection
    space = context.identity.space
    queue = _DeltaQueue()
    cursor = _AnswerCursor(loader, context, prompt_id)
    follower = connection.follow(space, run_topic(loader.run.id), queue.on_step)
    try:
        first_check = follower.request_sync()  # a shared follower may not show the send yet
        queue.on_step(None, 0)
        while True:
            deltas = await queue.take()
            if follower.failure:
                raise follower.failure.exception()
            if deltas is not None:
                if update := cursor.extend(deltas):
                    yield update
            elif follower.has_synced(first_check):
                async for update in cursor.compare(follower.state):
                    yield update
                    update.messages.clear()  # or every reader would keep a large value until the next update
                    if update.ending:
                        return
    finally:
        connection.unfollow(space, follower, queue.on_step)


class _DeltaQueue:
    """Collects a run's deltas for one reader, for as long as nothing but deltas happens."""

    def __init__(self) -> None:
        self._deltas: list[TextAppended] | None = None
        self._size_bytes = 0
        self._filled = asyncio.Event()

    def on_step(self, step: Step | None, size: int) -> None:
        self._filled.set()
        self._size_bytes += size + _STEP_OVERHEAD_BYTES
        if not step or self._deltas is None or self._size_bytes > QUEUED_BYTES:
            self._deltas = None
            return
        for event in step.events:
            if type(event) is not TextAppended:
                self._deltas = None
                return
            self._deltas.append(event)

    async def take(self) -> list[TextAppended] | None:
        """Wait for a change, and return the deltas since the last call.

        Return None if they were too many or something else happened: the reader must then compare states.
        """
        await self._filled.wait()
        self._filled.clear()
        deltas = self._deltas
        self._deltas = []
        self._size_bytes = 0
        return deltas


class _AnswerCursor:
    """How far a reader has come in an answer: past one message, and perhaps some way into the next."""

    def __init__(self, loader: MessageLoader, context: RequestContext, prompt_id: str) -> None:
        self._loader = loader
        self._context = context
        self._prompt_id = prompt_id
        self._after = prompt_id
        """The id of the last message that the reader has been given in full."""
        self._open: MessageDiff | None = None
        """The streaming message that the reader has been given a part of, if any."""
        self._given = GivenMessages(loader.run)
        self._drafts = GivenDrafts()
        self._rounds: dict[str, set[str]] = {}
        """For each tool call that has no result yet, by id, the ids of all calls in its round."""
        self._answered = False
        """Whether the last message that was given is a finished answer: an agent's, with no tool calls."""
        self._generation: int | None = None
        """The latest generation whose turns began while the caller's token was valid."""

    def extend(self, deltas: list[TextAppended]) -> AnswerUpdate | None:
        """Return an update with the text that `deltas` add to the open message, if they add any."""
        update = self._open and self._open.append(deltas)
        return AnswerUpdate([update]) if update else None

    async def compare(self, state: RunState) -> AsyncIterator[AnswerUpdate]:
        """Yield updates with all that `state` has and the reader has not been given, a batch at a time."""
        after = self._after
        if any(entry.id == after for entry in state.pending):
            if state.held:
                yield AnswerUpdate([], state, after, ending=Ending("stopped", "held"))
            return
        outlived = self._has_outlived_token(state)
        until = ("user", "context") if outlived else ("user",)
        later = await read_patiently(partial(TranscriptRange.after, self._loader, state, after, until))
        if later is None or (outlived and not later.is_closed):
            yield AnswerUpdate([], state, after, retracted=True, ending=SUPERSEDED)
            return
        retracted = bool(self._open and self._open.message.id != later.first_id)
        if retracted:
            self._open = None
        update = AnswerUpdate([], None, after, retracted, await self._given.revisions(state))
        batch_bytes = 0
        try:
            async for message in later:
                update.messages.append(await self._advance(message))
                if message.status == "streaming":
                    break
                batch_bytes += self._loader.sizes.of(message) + message.dropped_chars
                if batch_bytes > BATCH_BYTES:
                    yield update
                    update = AnswerUpdate([], None, self._after)
                    self._given.keep_only({each.id for each in state.messages})
                    batch_bytes = 0
        except RunwireError as error:
            if error.code != "not_found":
                raise
            yield update  # something was removed just now, which the next state shows
            return
        if later.is_closed and not self._open:
            update = update._replace(state=state, ending=await self._ending_before_next_prompt())
        else:
            update = await self._with_waits_and_ending(update._replace(state=state), state)
        while update.ending and (revision := await self._given.revision_out_of_view()):
            yield AnswerUpdate([], None, update.after, revisions=[revision])
        yield update

    async def _ending_before_next_prompt(self) -> Ending:
        """Return how an answer ended that another prompt follows, so that its turns have left the state.

        One that looks unfinished may have failed, been stopped or been cut short, which its prompt then says.
        """
        if self._answered:
            return Ending("completed")
        run = self._loader.run
        outline = await read_patiently(partial(request, run, GetOutline(run.id, self._prompt_id)))
        ending = outline and outline.message.ending
        return ending if ending and ending.state != "superseded" else SUPERSEDED

    def _has_outlived_token(self, state: RunState) -> bool:
        """Return whether turns have begun since the caller's token expired.

        An expired token may see the rest of its own answer, and not those turns. Nor may it see a version
        that was selected since, which starts a generation with no turns.
        """
        generation = max((turn.generation for turn in state.turns), default=state.generation)
        if self._generation is None or not has_expired(self._context.identity):
            self._generation = generation
        return generation > self._generation

    async def _advance(self, message: Message) -> MessageUpdate:
        """Return what is new in the answer's next message, and move past that message if it has ended."""
        diff = self._open or MessageDiff(message, self._loader.load_whole, needs_whole_values=True)
        update = await diff.compare(message)
        self._given.add(diff)
        calls = {str(part.id) for part in message.parts if isinstance(part, ToolCall)}
        self._drafts.sealed(calls)
        self._rounds |= dict.fromkeys(calls, calls)
        if message.status == "streaming":
            self._open = diff
        else:
            self._after = message.id
            self._open = None
            self._answered = message.role == "assistant" and message.status == "complete" and not calls
        return update

    async def _with_waits_and_ending(self, update: AnswerUpdate, state: RunState) -> AnswerUpdate:
        """Return `update` with the drafts, with all that the answer waits for, and with any ending."""
        open_calls = {call.id for call in state.calls}
        self._rounds = {id: calls for id, calls in self._rounds.items() if id in open_calls}
        approvals, questions = split_questions(state)
        questions = [await whole_question(self._loader.run, question) for question in questions]
        approvals = [question for question in approvals if call_id(question) in self._rounds]
        asked = set(map(call_id, approvals))
        blocked = any(self._rounds[id] & open_calls <= asked for id in asked)
        ending = None if self._open or is_live(state) else ending_of(state.turns)
        drafts, dropped = self._drafts.compare(state, self._open.message.turn_id if self._open else None)
        return update._replace(
            drafts=drafts,
            dropped_drafts=dropped,
            calls=[call for call in state.calls if call.id in self._rounds],
            approvals=approvals,
            questions=questions,
            blocked=blocked,
            ending=ending,
        )


def call_id(approval: Question) -> str:
    """Return the id of the tool call that an approval is about."""
    assert approval.call
    return str(approval.call.id)


def split_questions(state: RunState) -> tuple[list[Question], list[Question]]:
    """Split the open questions into the approvals of the run's own tool calls, and the rest.

    The approval of a child's call is among the rest, because that call is not in this run's transcript.
    """
    own = {question.id for question in state.questions if question.call and question.run_id == state.id}
    return [q for q in state.questions if q.id in own], [q for q in state.questions if q.id not in own]
