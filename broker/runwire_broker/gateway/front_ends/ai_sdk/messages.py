"""A transcript in the AI SDK's terms, stored or streamed. No I/O.

All that follows a user's message is one assistant message, and each of our messages is a step of that.
"""

from collections.abc import Iterable, Sequence

from msgspec.json import encode

from runwire import Data, File, Message, Part, Question, Reasoning, Source, Text, ToolCall, ToolResult
from runwire.sync.message_diff import Piece
from runwire_broker.gateway.front_ends.following import Update, call_id
from runwire_broker.gateway.front_ends.relay import Chunk, present, url_of, why_failed
from runwire_broker.gateway.front_ends.transcript import their_id
from runwire_protocol.content.values import DENIED, as_text
from runwire_protocol.errors import Ending
from runwire_protocol.plain_json import plain

ANSWER = "~answer"
"""An answer's id is that of the user's message, and this."""


def error(code: str, message: str) -> Chunk:
    return {"type": "error", "errorText": message}


class Listing:
    """Writes the JSON array of a transcript's `UIMessage`s in fragments, since an answer can be any size."""

    def __init__(self) -> None:
        self._prompt_id = ""
        self._opening = b"["
        self._is_in_answer = False

    def prompt(self, message: Message) -> bytes:
        self._prompt_id = their_id(message.id)
        return self._next() + encode({"id": self._prompt_id, "role": "user", "parts": _user_parts(message)})

    def answer_part(self, part: Chunk) -> bytes:
        if self._is_in_answer:
            return b"," + encode(part)
        start, self._is_in_answer = self._next(), True
        id = encode(self._prompt_id + ANSWER)
        return b'%b{"id":%b,"role":"assistant","parts":[%b' % (start, id, encode(part))

    def end(self) -> bytes:
        return self._next().removesuffix(b",") + b"]"

    def _next(self) -> bytes:
        """What comes between two messages, or before the first."""
        between = b"]}," if self._is_in_answer else self._opening
        self._opening, self._is_in_answer = b",", False
        return between


def _user_parts(message: Message) -> list[Chunk]:
    files = [
        _attachment(part) | present(filename=part.name) for part in message.parts if isinstance(part, File)
    ]
    return [*files, {"type": "text", "text": message.text}] if message.text or not files else files


def stored_step(message: Message) -> list[Chunk]:
    return [{"type": "step-start"}, *(_stored_part(message, part) for part in message.parts)]


def _stored_part(message: Message, part: Part) -> Chunk:
    if isinstance(part, Text | Reasoning):
        is_open = message.status == "streaming" and part is message.parts[-1]
        return {"type": part.type, "text": part.text, "state": "streaming" if is_open else "done"}
    if isinstance(part, ToolCall):
        return {"type": f"tool-{part.name}", "state": "input-available", **_call(part)}
    return _attachment(part)


def stored_result(call: str, message: Message) -> Chunk:
    result = next(part for part in message.parts if isinstance(part, ToolResult) and part.call_id == call)
    state, fields = _outcome(result)
    denial = {"approval": {"id": result.call_id, "approved": False}} if state == "output-denied" else {}
    return {"state": state, **fields, **denial}


def _outcome(result: ToolResult) -> tuple[str, Chunk]:
    if not result.is_error:
        return "output-available", {"output": result.output}
    text = as_text(result.output)
    return ("output-denied", {}) if text.startswith(DENIED) else ("output-error", {"errorText": text})


def _call(call: ToolCall) -> Chunk:
    """Without `providerExecuted`, the client would take the call as its own to run."""
    return {"toolCallId": call.id, "input": call.arguments, "providerExecuted": True}


def _attachment(part: Part) -> Chunk:
    match part:
        case File():
            return {"type": "file", "mediaType": part.media_type, "url": url_of(part)}
        case Source():
            return present(type="source-url", sourceId=part.url, url=part.url, title=part.title)
        case Data():
            return {"type": f"data-{part.name}", "data": part.value}
    return {"type": f"data-runwire.{part.type}", "data": plain(part)}


def question_part(question: Question, *, is_open: bool) -> Chunk:
    return {"type": "data-runwire.question", "id": question.id, "data": {**plain(question), "open": is_open}}


class Writer:
    """Turns updates into chunks. After an approval, the client has some `steps` and open `calls` already."""

    def __init__(self, steps: int = 0, calls: Iterable[str] = (), *, redo_last: bool = False) -> None:
        self._skip, self._redo_last = steps - redo_last, redo_last
        self.open_calls = set(calls)
        self._step: str | None = None
        """The message whose step is open, or "" for a step that was emptied."""
        self._prose: tuple[str, str] | None = None
        self._prose_parts = 0
        self._approvals: set[str] = set()
        self._questions: dict[str, Question] = {}

    def start(self, prompt_id: str) -> list[Chunk]:
        start = {"type": "start", "messageId": their_id(prompt_id) + ANSWER}
        return [start, *self._reset()] if self._redo_last else [start]

    def write(self, update: Update) -> list[Chunk]:
        chunks = self._reset() if update.retracted and self._step else []
        for piece in update.pieces:
            chunks += self._piece(piece)
        return chunks

    def results(self, parts: Iterable[Part]) -> list[Chunk]:
        chunks = []
        for part in parts:
            if isinstance(part, ToolResult) and part.call_id in self.open_calls:
                self.open_calls.remove(part.call_id)
                state, fields = _outcome(part)
                chunks.append({"type": f"tool-{state}", "toolCallId": part.call_id, **fields})
        return chunks

    def ask(self, approvals: Sequence[Question], questions: Sequence[Question]) -> list[Chunk]:
        before, self._questions = self._questions, {question.id: question for question in questions}
        new = [a for a in approvals if a.id not in self._approvals and call_id(a) in self.open_calls]
        self._approvals = {approval.id for approval in approvals}
        return [
            *({"type": "tool-approval-request", "approvalId": a.id, "toolCallId": call_id(a)} for a in new),
            *(question_part(q, is_open=False) for id, q in before.items() if id not in self._questions),
            *(question_part(q, is_open=True) for q in questions if q.id not in before),
        ]

    def end(self, ending: Ending | None) -> list[Chunk]:
        """With no `ending`, the answer goes on after its approvals."""
        chunks = self._end_step()
        if not ending:
            return [*chunks, {"type": "finish", "finishReason": "tool-calls"}]
        left = {"type": "tool-output-error", "errorText": "The answer ended before this call had a result."}
        chunks += [{**left, "toolCallId": id} for id in sorted(self.open_calls)]
        if ending.state == "completed":
            return [*chunks, {"type": "finish", "finishReason": "stop"}]
        if ending.state == "failed":
            return [*chunks, error(str(ending.reason), why_failed(ending))]
        return [*chunks, present(type="abort", reason=ending.reason)]

    def _piece(self, piece: Piece) -> list[Chunk]:
        message, parts, status = piece
        if message.role != "assistant":
            return self.results(parts)
        if self._skip:
            self._skip -= status != "streaming"
            return []
        chunks: list[Chunk] = [{"type": "start-step"}] if self._step is None else []
        self._step = message.id
        for part in parts:
            chunks += self._part(part)
        return chunks if status == "streaming" else chunks + self._end_step()

    def _part(self, part: Part) -> list[Chunk]:
        if isinstance(part, Text | Reasoning):
            kind, chunks = part.type, []
            if not self._prose or self._prose[0] != kind:
                chunks = self._end_prose()
                self._prose_parts += 1
                self._prose = kind, str(self._prose_parts)
                chunks.append({"type": f"{kind}-start", "id": self._prose[1]})
            return [*chunks, {"type": f"{kind}-delta", "id": self._prose[1], "delta": part.text}]
        if isinstance(part, ToolCall):
            self.open_calls.add(str(part.id))
            return [
                *self._end_prose(),
                {"type": "tool-input-available", "toolName": part.name, **_call(part)},
            ]
        return [*self._end_prose(), _attachment(part)]

    def _end_prose(self) -> list[Chunk]:
        prose, self._prose = self._prose, None
        return [{"type": f"{prose[0]}-end", "id": prose[1]}] if prose else []

    def _end_step(self) -> list[Chunk]:
        step, self._step = self._step, None
        return [] if step is None else [*self._end_prose(), {"type": "finish-step"}]

    def _reset(self) -> list[Chunk]:
        self._step, self._prose = "", None
        return [{"type": "reset-step"}]
