"""Translating a run's messages into the AI SDK's: as a list of `UIMessage`s, or as stream chunks. No I/O.

To the AI SDK, all that follows a prompt is one assistant message. Each of an agent's messages in runwire is
one *step* of that message, in the AI SDK's sense of the word, and a tool's result is a state of its call. The
files that a round's tools gave are file parts after its calls.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.json import encode

from runwire import Data, File, Message, Part, Question, Reasoning, Source, Text, ToolCall, ToolResult
from runwire.internal import MessageUpdate
from runwire_broker.gateway.front_ends.chunks import Chunk, failure_message, url_of, without_nulls
from runwire_broker.gateway.front_ends.following import AnswerUpdate, call_id
from runwire_broker.gateway.front_ends.transcript import front_end_id
from runwire_protocol.content.values import as_text
from runwire_protocol.errors import Ending
from runwire_protocol.plain_json import plain

ANSWER_SUFFIX = "~answer"
"""Appended to a prompt's id to make the id of the assistant message that answers it."""


def error(code: str, message: str) -> Chunk:
    """Return the chunk that reports an error. The protocol has no place for the code."""
    return {"type": "error", "errorText": message}


class UiMessageListing:
    """Writes the JSON array of a transcript's `UIMessage`s in fragments, since an answer can be any size.

    If the array starts with an answer, `prompt_id` is the front end's id for the prompt before it.
    """

    def __init__(self, prompt_id: str) -> None:
        self._prompt_id = prompt_id
        self._opening = b"["
        self._is_in_answer = False

    def prompt(self, message: Message) -> bytes:
        """Return the fragment for a user's message, after closing any assistant message before it."""
        self._prompt_id = front_end_id(message.id)
        return self._separator() + encode(
            {"id": self._prompt_id, "role": "user", "parts": _user_parts(message)}
        )

    def answer_part(self, part: Chunk) -> bytes:
        """Return the fragment for one part of the last prompt's answer. The first opens that message."""
        if self._is_in_answer:
            return b"," + encode(part)
        start = self._separator()
        self._is_in_answer = True
        id = encode(self._prompt_id + ANSWER_SUFFIX)
        return b'%b{"id":%b,"role":"assistant","parts":[%b' % (start, id, encode(part))

    def end(self) -> bytes:
        """Return the fragment that closes the array."""
        return self._separator().removesuffix(b",") + b"]"

    def _separator(self) -> bytes:
        """Return the JSON that comes before a new message, which closes an open assistant message."""
        between = b"]}," if self._is_in_answer else self._opening
        self._opening = b","
        self._is_in_answer = False
        return between


def _user_parts(message: Message) -> list[Chunk]:
    files = [
        _attachment(part) | without_nulls(filename=part.name)
        for part in message.parts
        if isinstance(part, File)
    ]
    return [*files, {"type": "text", "text": message.text}] if message.text or not files else files


def listed_step(message: Message) -> list[Chunk]:
    """Return the `UIMessage` parts for one of an agent's messages. Its calls have no results yet."""
    return [{"type": "step-start"}, *(_listed_part(message, part) for part in message.parts)]


def _listed_part(message: Message, part: Part) -> Chunk:
    if isinstance(part, Text | Reasoning):
        is_open = message.status == "streaming" and part is message.parts[-1]
        return {"type": part.type, "text": part.text, "state": "streaming" if is_open else "done"}
    if isinstance(part, ToolCall):
        return {"type": f"tool-{part.name}", "state": "input-available", **_call(part)}
    return _attachment(part)


def listed_result(call: str, message: Message) -> Chunk:
    """Return the fields that a call's `UIMessage` part gets from its result, which is in `message`."""
    result = next(part for part in message.parts if isinstance(part, ToolResult) and part.call_id == call)
    state, fields = _outcome(result)
    denial = {"approval": {"id": result.call_id, "approved": False}} if state == "output-denied" else {}
    return {"state": state, **fields, **denial}


def file_parts(parts: Iterable[Part]) -> list[Chunk]:
    """Return the `UIMessage` parts, which are also the chunks, for the files among a message's parts."""
    return [_attachment(part) for part in parts if isinstance(part, File)]


def _outcome(result: ToolResult) -> tuple[str, Chunk]:
    """Return the AI SDK's state for a call that has this result, and the fields that go with that state."""
    if not result.is_error:
        return "output-available", {"output": result.output}
    if result.denied:
        return "output-denied", {}
    return "output-error", {"errorText": as_text(result.output)}


def _call(call: ToolCall) -> Chunk:
    """Return the fields of a tool call. Without `providerExecuted`, the client would run the call itself."""
    return {"toolCallId": call.id, "input": call.arguments, "providerExecuted": True}


def _attachment(part: Part) -> Chunk:
    """Translate a file, a source or a data part. Any other part becomes the data part `runwire.<type>`."""
    match part:
        case File():
            return {"type": "file", "mediaType": part.media_type, "url": url_of(part)}
        case Source():
            return without_nulls(type="source-url", sourceId=part.url, url=part.url, title=part.title)
        case Data():
            return {"type": f"data-{part.name}", "data": part.value}
    return {"type": f"data-runwire.{part.type}", "data": plain(part)}


def question_part(question: Question, *, is_open: bool) -> Chunk:
    """Return the data part that shows a question, for which the AI SDK has no part of its own."""
    return {"type": "data-runwire.question", "id": question.id, "data": {**plain(question), "open": is_open}}


class _OpenProse(NamedTuple):
    """A block of text or reasoning that a stream has started and not ended."""

    kind: str
    id: str


class UiChunkWriter:
    """Turns the updates of one answer into the chunks of a UI message stream.

    When a stream goes on after an approval, the client already has a number of `steps`, which are skipped,
    and some `calls` without results. With `redo_last`, the last of those steps is emptied and sent again.
    """

    def __init__(self, steps: int = 0, calls: Iterable[str] = (), *, redo_last: bool = False) -> None:
        self._steps_to_skip = steps - 1 if redo_last else steps
        self._redo_last = redo_last
        self.open_calls = set(calls)
        """The ids of the tool calls that the client has without a result."""
        self._calls_owed_files: set[str | None] = set()
        """The ids of the calls whose rounds the client has not seen end. Files come only at that end."""
        self._step: str | None = None
        """The id of the message whose step is open, "" for an open step that was emptied, or None."""
        self._prose: _OpenProse | None = None
        self._prose_parts = 0
        self._approvals: set[str] = set()
        """The ids of the approvals that were open at the last call of `ask`."""
        self._questions: dict[str, Question] = {}
        """The open questions that the client has been shown, by id."""

    def start(self, prompt_id: str) -> list[Chunk]:
        """Return the chunks with which the answer to a prompt starts."""
        start = {"type": "start", "messageId": front_end_id(prompt_id) + ANSWER_SUFFIX}
        return [start, *self._reset()] if self._redo_last else [start]

    def write(self, update: AnswerUpdate) -> list[Chunk]:
        """Return the chunks for an update's messages, after emptying the open step if it was retracted."""
        chunks = self._reset() if update.retracted and self._step else []
        for message_update in update.messages:
            chunks += self._message_chunks(message_update)
        return chunks

    def results(self, parts: Iterable[Part]) -> list[Chunk]:
        """Return the chunks for those of `parts` that are results of the client's open calls."""
        chunks = []
        for part in parts:
            if isinstance(part, ToolResult) and part.call_id in self.open_calls:
                self.open_calls.remove(part.call_id)
                state, fields = _outcome(part)
                chunks.append({"type": f"tool-{state}", "toolCallId": part.call_id, **fields})
        return chunks

    def ask(self, approvals: Sequence[Question], questions: Sequence[Question]) -> list[Chunk]:
        """Return the chunks for new approvals, and for the questions that have opened or closed."""
        before = self._questions
        self._questions = {question.id: question for question in questions}
        new = [a for a in approvals if a.id not in self._approvals and call_id(a) in self.open_calls]
        self._approvals = {approval.id for approval in approvals}
        return [
            *({"type": "tool-approval-request", "approvalId": a.id, "toolCallId": call_id(a)} for a in new),
            *(question_part(q, is_open=False) for id, q in before.items() if id not in self._questions),
            *(question_part(q, is_open=True) for q in questions if q.id not in before),
        ]

    def end(self, ending: Ending | None) -> list[Chunk]:
        """Return the chunks that end the stream. With no `ending`, the answer is waiting for approvals."""
        chunks = self._end_step()
        if not ending:
            return [*chunks, {"type": "finish", "finishReason": "tool-calls"}]
        left = {"type": "tool-output-error", "errorText": "The answer ended before this call had a result."}
        chunks += [{**left, "toolCallId": id} for id in sorted(self.open_calls)]
        if ending.state == "completed":
            return [
                *chunks,
                {"type": "finish", "finishReason": "length" if ending.reason == "length" else "stop"},
            ]
        if ending.state == "failed":
            return [*chunks, error(str(ending.reason), failure_message(ending))]
        return [*chunks, without_nulls(type="abort", reason=ending.reason)]

    def _message_chunks(self, message_update: MessageUpdate) -> list[Chunk]:
        message, parts, status = message_update
        if message.role != "assistant":
            return self.results(parts) + self._files_of_result(parts)
        calls = {part.id for part in parts if isinstance(part, ToolCall)}
        if not self._steps_to_skip or calls & self.open_calls:
            self._calls_owed_files |= calls
        if self._steps_to_skip:
            if status != "streaming":
                self._steps_to_skip -= 1
            return []
        chunks: list[Chunk] = [{"type": "start-step"}] if self._step is None else []
        self._step = message.id
        for part in parts:
            chunks += self._part(part)
        return chunks if status == "streaming" else chunks + self._end_step()

    def _files_of_result(self, parts: Sequence[Part]) -> list[Chunk]:
        """Return the chunks for the files of a tool's message, unless an earlier stream has sent them."""
        calls = {part.call_id for part in parts if isinstance(part, ToolResult)} & self._calls_owed_files
        self._calls_owed_files -= calls
        return file_parts(parts) if calls else []

    def _part(self, part: Part) -> list[Chunk]:
        if isinstance(part, Text | Reasoning):
            kind = part.type
            chunks = []
            if not self._prose or self._prose.kind != kind:
                chunks = self._end_prose()
                self._prose_parts += 1
                self._prose = _OpenProse(kind, str(self._prose_parts))
                chunks.append({"type": f"{kind}-start", "id": self._prose.id})
            return [*chunks, {"type": f"{kind}-delta", "id": self._prose.id, "delta": part.text}]
        if isinstance(part, ToolCall):
            self.open_calls.add(str(part.id))
            return [
                *self._end_prose(),
                {"type": "tool-input-available", "toolName": part.name, **_call(part)},
            ]
        return [*self._end_prose(), _attachment(part)]

    def _end_prose(self) -> list[Chunk]:
        prose, self._prose = self._prose, None
        return [{"type": f"{prose.kind}-end", "id": prose.id}] if prose else []

    def _end_step(self) -> list[Chunk]:
        step, self._step = self._step, None
        return [] if step is None else [*self._end_prose(), {"type": "finish-step"}]

    def _reset(self) -> list[Chunk]:
        """Return the chunk that makes the client empty its last step."""
        self._step = ""
        self._prose = None
        return [{"type": "reset-step"}]
