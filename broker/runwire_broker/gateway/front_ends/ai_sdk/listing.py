"""Listing a transcript as `UIMessage`s. It is written in fragments, since an answer can be any size."""

from collections import deque
from collections.abc import AsyncIterator
from typing import Any, NamedTuple

from msgspec.json import encode

from runwire import Message, Part, Question, Reasoning, RunState, Text, ToolCall, ToolResult
from runwire.adapters.formats.ui_parts import is_transient
from runwire.internal import whole_question
from runwire_broker.gateway.front_ends.ai_sdk import parts as ui
from runwire_broker.gateway.front_ends.ai_sdk.paging import TranscriptPage
from runwire_broker.gateway.front_ends.ai_sdk.recent_loads import LoadedAnswer
from runwire_broker.gateway.front_ends.ai_sdk.versions import SdkVersion
from runwire_broker.gateway.front_ends.chunks import Chunk, Fragments
from runwire_broker.gateway.front_ends.following import call_id, split_questions
from runwire_broker.gateway.front_ends.loading import MessageLoader
from runwire_broker.gateway.front_ends.transcript import TranscriptRange, early_results
from runwire_protocol.messages.front_end_ids import ANSWER_SUFFIX, front_end_id


class _Listed(NamedTuple):
    """A user's or an agent's message, held back until the results of its tool calls have been read."""

    message: Message
    starts_step: bool
    """False for calls that were made while others had no result. A page acts only on its last step's."""
    results: dict[str, Message | None]
    """The messages that hold the results of its calls, by the calls' ids."""


async def _with_results(messages: TranscriptRange, early: dict[str, Message]) -> AsyncIterator[_Listed]:
    """Yield each user's or agent's message with the results of its calls, which it reads ahead to find.

    `early` has the results that are not in the transcript yet.
    """
    held: deque[_Listed] = deque()
    waiting: dict[str, _Listed] = {}
    open_in_step: set[str] = set()
    async for message in messages:
        for id in (str(part.call_id) for part in message.parts if isinstance(part, ToolResult)):
            open_in_step.discard(id)
            if id in waiting:
                waiting.pop(id).results[id] = message
        if message.role in ("user", "assistant"):
            calls = [str(part.id) for part in message.parts if isinstance(part, ToolCall)]
            joins = bool(open_in_step and calls and isinstance(message.parts[0], ToolCall))
            open_in_step = {*calls, *(open_in_step if joins else ())}
            held.append(_Listed(message, not joins, {id: early.get(id) for id in calls}))
            waiting |= {id: held[-1] for id in calls if id not in early}
        while held and all(held[0].results.values()):
            yield held.popleft()
    while held:
        yield held.popleft()


async def list_page(
    loader: MessageLoader,
    state: RunState,
    page: TranscriptPage,
    version: SdkVersion,
    load: LoadedAnswer | None,
) -> Fragments:
    """Yield a page of a transcript as a JSON array of `UIMessage`s, with the open approvals and questions.

    `load` is given the parts of the last answer.
    """
    array = _UiMessageArray(page.prompt, load)
    approvals, questions = split_questions(state)
    asked = {call_id(approval): approval for approval in approvals}

    async def through_next_result(parts: deque[Chunk], results: dict[str, Message | None]) -> bytes:
        """Take parts up to the next call that has a result, so that only one result is held at a time."""
        fragment = bytearray()
        result = None
        while parts and not result:
            part = parts.popleft()
            id = part.get("toolCallId", "")
            if result := results.get(id):
                result = await loader.load_whole(result)
                part |= _result_fields(id, result, version)
                parts += ui.file_parts(result.parts)
            elif id in asked:
                part |= _approval_fields(asked[id])
            fragment += array.answer_part(part)
        return bytes(fragment)

    async for message, starts_step, results in _with_results(page.messages, early_results(state)):
        if message.role == "user":
            yield array.prompt(await loader.load_whole(message))
            continue
        array.annotations |= message.annotations
        parts = deque(_step_parts(await loader.load_whole(message), starts_step=starts_step))
        while parts:
            yield await through_next_result(parts, results)
    for question in questions if page.is_last else ():
        yield array.answer_part(ui.question_part(await whole_question(loader.run, question)))
    yield array.end(with_ending=not page.omits_last_answer)


def _step_parts(message: Message, *, starts_step: bool) -> list[Chunk]:
    """Return the `UIMessage` parts for one of an agent's messages. Its calls have no results yet."""
    start = [{"type": "step-start"}] if starts_step else []
    return [*start, *(_listed_part(message, part) for part in message.parts if not is_transient(part))]


def _listed_part(message: Message, part: Part) -> Chunk:
    if isinstance(part, Text | Reasoning):
        is_open = message.status == "streaming" and part is message.parts[-1]
        return {"type": part.type, "text": part.text, "state": "streaming" if is_open else "done"}
    if isinstance(part, ToolCall):
        return {"type": f"tool-{part.name}", "state": "input-available", **ui.call_fields(part)}
    return ui.attachment(part)


def _result_fields(call: str, message: Message, version: SdkVersion) -> Chunk:
    """Return the fields that a call's `UIMessage` part gets from its result, which is in `message`."""
    result = next(part for part in message.parts if isinstance(part, ToolResult) and part.call_id == call)
    state, fields = ui.outcome(result, version)
    denial = {"approval": {"id": result.call_id, "approved": False}} if state == "output-denied" else {}
    return {"state": state, **fields, **denial}


def _approval_fields(approval: Question) -> Chunk:
    return {"state": "approval-requested", "approval": {"id": approval.id}}


class _UiMessageArray:
    """Writes a JSON array of `UIMessage`s in fragments. It may start with the answer to `prompt`."""

    def __init__(self, prompt: Message | None, load: LoadedAnswer | None) -> None:
        self.annotations: dict[str, Any] = {}
        """Those of all the messages of the answer that is being written. They are its `metadata`."""
        self._prompt_id = front_end_id(prompt.id) if prompt else ""
        self._ending = prompt.ending if prompt else None
        self._load = load
        if load:
            load.start(self._prompt_id)
        self._separator = b"["
        self._is_in_answer = False

    def prompt(self, message: Message) -> bytes:
        """Return the fragment for a user's message, after the end of the answer before it."""
        before = self._end_answer(with_ending=True) + self._next_item()
        self._prompt_id = front_end_id(message.id)
        self._ending = message.ending
        if self._load:
            self._load.start(self._prompt_id)
        return before + encode(ui.user_message(message))

    def answer_part(self, part: Chunk) -> bytes:
        """Return the fragment for one part of the last prompt's answer. The first opens that message."""
        if self._load:
            self._load.add(part)
        if self._is_in_answer:
            return b"," + encode(part)
        self._is_in_answer = True
        id = encode(self._prompt_id + ANSWER_SUFFIX)
        return b'%b{"id":%b,"role":"assistant","parts":[%b' % (self._next_item(), id, encode(part))

    def end(self, *, with_ending: bool) -> bytes:
        """Return the fragment that closes the array."""
        return self._end_answer(with_ending=with_ending) + self._next_item().removesuffix(b",") + b"]"

    def _next_item(self) -> bytes:
        separator, self._separator = self._separator, b","
        return separator

    def _end_answer(self, *, with_ending: bool) -> bytes:
        ending = b"".join(map(self.answer_part, ui.ending_parts(self._ending if with_ending else None)))
        metadata = b',"metadata":%b' % encode(self.annotations) if self.annotations else b""
        closing = b"]%b}" % metadata if self._is_in_answer else b""
        self.annotations = {}
        self._is_in_answer = False
        return ending + closing
