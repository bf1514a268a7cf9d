"""Turning the updates of one answer into the chunks of a UI message stream.

An answer is one `UIMessage`, and each of an agent's messages is a *step* of it. But `sendAutomaticallyWhen`
looks only at the last step, and a draft becomes its call only within one. So a call joins the step before
it while that has a call without a result, and anything joins a step that has a draft.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from runwire import CallDraft, CallState, Message, Part, Question, Reasoning, Text, ToolCall, ToolResult
from runwire.adapters.formats.ui_parts import is_transient
from runwire.internal import MessageUpdate
from runwire_broker.gateway.front_ends.ai_sdk import parts as ui
from runwire_broker.gateway.front_ends.ai_sdk.shown import HeldAnswer, is_call
from runwire_broker.gateway.front_ends.ai_sdk.versions import SdkVersion
from runwire_broker.gateway.front_ends.chunks import Chunk, failure_message
from runwire_broker.gateway.front_ends.following import AnswerUpdate, call_id
from runwire_protocol.errors import Ending
from runwire_protocol.messages.front_end_ids import ANSWER_SUFFIX, front_end_id

_NEVER_MADE = "The model did not finish this call."
_NO_RESULT = "The answer ended before this call had a result."
_SET_ASIDE = "This call has no result yet. It goes on once the other has been approved or denied."


def error(code: str, message: str) -> Chunk:
    """Return the chunk that reports an error. The protocol has no place for the code."""
    return {"type": "error", "errorText": message}


def _call_error(id: str, text: str) -> Chunk:
    return {"type": "tool-output-error", "toolCallId": id, "errorText": text, "providerExecuted": True}


class _OpenProse(NamedTuple):
    """A block of text or reasoning that a stream has started and not ended."""

    kind: str
    id: str


@dataclass
class _Step:
    """The last step that the page has."""

    calls: set[str] = field(default_factory=set)
    drafts: set[str] = field(default_factory=set)
    has_content: bool = False
    """Whether it has any part of a message."""
    is_streaming: bool = False
    """Whether its last message has not ended."""


class UiChunkWriter:
    """Writes one stream, for a page that has `shown` of the answer already."""

    def __init__(self, version: SdkVersion, shown: HeldAnswer, *, is_replay: bool) -> None:
        self._version = version
        self._is_replay = is_replay
        """Whether the stream has yet to catch up with an answer that began earlier."""
        self._shown: HeldAnswer | None = shown
        """What the page had at the start. It is None once the stream has caught up with that."""
        self._shown_calls = dict(shown.calls)
        self.open_calls: set[str] = set()
        """The ids of the tool calls for which the page lacks the run's result."""
        self.running_calls: set[str] = set()
        """The ids of those that the page is running itself."""
        self._step = _last_step_of(shown)
        prose = [part for part in shown.parts if part.type in ("text", "reasoning")]
        last = prose[-1] if prose else None
        self._prose = _OpenProse(last.type, last.open_id) if last and last.open_id else None
        self._prose_parts = len(prose)
        self._annotations: dict[str, dict[str, Any]] = {}
        """The annotations of the answer's messages, by their ids."""
        self._streaming_id = ""
        self._started_drafts: set[str] = set()
        """The ids of the drafts that this stream has started. One that the page had starts again."""
        self._metadata: dict[str, Any] = {}
        self._approvals: set[str] = set()
        """The ids of the approvals that were open at the last call of `ask`."""
        self._questions = shown.open_questions()

    def start(self, prompt_id: str) -> list[Chunk]:
        return [{"type": "start", "messageId": front_end_id(prompt_id) + ANSWER_SUFFIX}]

    def write(self, update: AnswerUpdate) -> list[Chunk]:
        """Return the chunks for what an update takes back, changes and adds."""
        chunks = []
        if update.retracted:
            self._annotations.pop(self._streaming_id, None)
            chunks += self._take_back() if self._step and self._step.is_streaming else []
        if not update.ending or update.ending.state == "superseded":  # else `end` shows them as unfinished
            chunks += self._drop_drafts(update.dropped_drafts)
        for message, data in update.revisions:
            self._note_annotations(message)
            chunks += map(ui.attachment, data)
        for message_update in update.messages:
            chunks += self._message_chunks(message_update)
        if not update.state:
            return chunks
        self._is_replay = False
        if self._shown:
            chunks += self._remove_stale(self._shown, update.drafts)
            chunks += [] if self._streaming_id else self._end_prose()
        for draft in update.drafts:
            chunks += self._draft_chunks(draft)
        return chunks + self._metadata_chunks()

    def results(self, parts: Iterable[Part]) -> list[Chunk]:
        """Return the chunks for those of `parts` that are results of the page's open calls.

        A result that the page gave comes back as `providerExecuted`, or the page would post it without end.
        """
        chunks = []
        for part in parts:
            if isinstance(part, ToolResult) and part.call_id in self.open_calls:
                self.open_calls.remove(part.call_id)
                self.running_calls.discard(part.call_id)
                state, fields = ui.outcome(part, self._version)
                as_ours = {"providerExecuted": True} if fields else {}
                chunks.append({"type": f"tool-{state}", "toolCallId": part.call_id, **fields, **as_ours})
        return chunks

    def hand_over(self, call: CallState, arguments: Any) -> list[Chunk]:
        """Return the chunk that makes the page run a call."""
        self.running_calls.add(call.id)
        fields = {"toolCallId": call.id, "toolName": call.name, "input": arguments}
        return [{"type": "tool-input-available", **fields, "providerExecuted": False}]

    def ask(self, approvals: Sequence[Question], questions: Sequence[Question]) -> list[Chunk]:
        """Return the chunks for new approvals, and for the questions that have opened or closed."""
        if not self._version.has_approvals:
            approvals, questions = (), [*approvals, *questions]
        before = self._questions
        self._questions = {each.id: before.get(each.id) or ui.question_part(each) for each in questions}
        closed = [part for id, part in before.items() if id not in self._questions]
        new = [a for a in approvals if a.id not in self._approvals and call_id(a) in self.open_calls]
        self._approvals = {approval.id for approval in approvals}
        return [
            *({"type": "tool-approval-request", "approvalId": a.id, "toolCallId": call_id(a)} for a in new),
            *({**part, "data": {**part["data"], "open": False}} for part in closed),
            *(part for id, part in self._questions.items() if id not in before),
        ]

    def unasked(self, approvals: Sequence[Question]) -> set[str]:
        """Return the calls and drafts of the last step that have no result and wait for no approval."""
        step = self._step or _Step()
        return (step.calls & self.open_calls | step.drafts) - set(map(call_id, approvals))

    def pause(self, set_aside: Iterable[str] = ()) -> list[Chunk]:
        """Return the chunks that end the stream while the answer waits for the page.

        A page posts no approval until all the step's calls have results, so `set_aside` get one for now.
        """
        errors = [_call_error(id, _SET_ASIDE) for id in sorted(set_aside)]
        return [*errors, *self._end_step(), {"type": "finish", "finishReason": "tool-calls"}]

    def end(self, ending: Ending) -> list[Chunk]:
        """Return the chunks that end the stream and the answer."""
        chunks = [_call_error(id, _NEVER_MADE) for id in sorted(self._step.drafts if self._step else ())]
        chunks += [_call_error(id, _NO_RESULT) for id in sorted(self.open_calls)]
        chunks += self._end_step() + ui.ending_parts(ending)
        if ending.state == "completed":
            reason = "length" if ending.reason == "length" else "stop"
            return [*chunks, {"type": "finish", "finishReason": reason}]
        if ending.state == "failed":
            return [*chunks, error(str(ending.reason), failure_message(ending))]
        return [*chunks, {"type": "abort"}]

    def _message_chunks(self, message_update: MessageUpdate) -> list[Chunk]:
        message, parts, status = message_update
        if message.role != "assistant":
            files = [part for part in parts if message.role == "tool" and not isinstance(part, ToolResult)]
            return self.results(parts) + ui.file_parts(
                self._shown.subtract(files)[0] if self._shown else files
            )
        self._note_annotations(message)
        chunks = []
        if self._shown and not self._shown.matches(parts):
            chunks = self._remove_stale(self._shown, ())
        lacking, has_some = self._shown.subtract(parts) if self._shown else (parts, False)
        if has_some and self._step:
            self._step.is_streaming = True
        for part in lacking:
            if is_transient(part):
                chunks += [] if self._is_replay else [ui.attachment(part)]
            elif self._shown and self._shown.has_data(part):
                chunks.append(ui.attachment(part))
            else:
                chunks += self._part(part)
        self._streaming_id = message.id if status == "streaming" else ""
        if status != "streaming" and self._step:
            self._step.is_streaming = False
            chunks += [] if self._shown else self._end_prose()  # prose that was open may be a later message's
        return chunks

    def _part(self, part: Part) -> list[Chunk]:
        if isinstance(part, ToolCall) and self._resume_call(str(part.id)):
            return []
        step, chunks = self._enter_step(for_call=isinstance(part, ToolCall))
        step.has_content = step.is_streaming = True
        if isinstance(part, Text | Reasoning):
            kind = part.type
            if not self._prose or self._prose.kind != kind:
                chunks += self._end_prose()
                self._prose_parts += 1
                self._prose = _OpenProse(kind, str(self._prose_parts))
                chunks.append({"type": f"{kind}-start", "id": self._prose.id})
            return [*chunks, {"type": f"{kind}-delta", "id": self._prose.id, "delta": part.text}]
        chunks += self._end_prose()
        if not isinstance(part, ToolCall):
            return [*chunks, ui.attachment(part)]
        id = str(part.id)
        self.open_calls.add(id)
        step.calls.add(id)
        step.drafts.discard(id)
        return [*chunks, {"type": "tool-input-available", "toolName": part.name, **ui.call_fields(part)}]

    def _resume_call(self, id: str) -> bool:
        """Take up a call that the page had at the start. Return False if it must be sent, or sent again."""
        shown = self._shown_calls.pop(id, None)
        if not shown:
            return False
        may_be_set_aside = shown.state == "output-error" and self._step and id in self._step.calls
        if shown.provider_executed and may_be_set_aside:
            return False
        if not (shown.provider_executed and shown.state.startswith("output-")):
            self.open_calls.add(id)
        if not shown.provider_executed and shown.state == "input-available":
            self.running_calls.add(id)
        return True

    def _draft_chunks(self, draft: CallDraft) -> list[Chunk]:
        step, chunks = self._enter_step(for_call=True)
        call = {"toolCallId": draft.id}
        step.drafts.add(draft.id)
        if draft.id not in self._started_drafts:
            self._started_drafts.add(draft.id)
            chunks.append(
                {"type": "tool-input-start", **call, "toolName": draft.name, "providerExecuted": True}
            )
        return [*chunks, {"type": "tool-input-delta", **call, "inputTextDelta": draft.text}]

    def _drop_drafts(self, ids: Sequence[str]) -> list[Chunk]:
        step = self._step
        dropped = step.drafts & set(ids) if step else set()
        if not step or not dropped:
            return []
        if dropped == step.drafts and not step.has_content:
            return self._take_back()
        step.drafts -= dropped
        return [_call_error(id, _NEVER_MADE) for id in sorted(dropped)]

    def _remove_stale(self, shown: HeldAnswer, drafts: Sequence[CallDraft]) -> list[Chunk]:
        """Return the chunks that remove what the page had at the start and the answer no longer has."""
        self._shown = None
        chunks = self._take_back() if shown.has_more() else []
        if self._step:
            chunks += self._drop_drafts(sorted(self._step.drafts - {draft.id for draft in drafts}))
        left = [str(id) for id, part in self._shown_calls.items() if not part.state.startswith("output-")]
        own = [str(id) for id, part in self._shown_calls.items() if not part.provider_executed]
        self._shown_calls = {}
        return chunks + [_call_error(id, _NO_RESULT) for id in sorted({*left, *own})]

    def _take_back(self) -> list[Chunk]:
        """Return the chunks that remove the last step's unfinished parts, or else mark them as void."""
        step = self._step
        if not step:
            return []
        drafts = sorted(step.drafts)
        self._step = _Step(step.calls, has_content=bool(step.calls))
        if self._version.can_reset and not step.calls:
            self._prose = None
            return [{"type": "reset-step"}]
        errors = [_call_error(id, _NEVER_MADE) for id in drafts]
        return [*self._end_prose(), *errors, {"type": ui.RETRACTED, "data": drafts}]

    def _enter_step(self, *, for_call: bool) -> tuple[_Step, list[Chunk]]:
        """Return the step that takes the next part, and the chunks that start it if it is a new one."""
        step = self._step
        if step and (step.is_streaming or step.drafts or not step.has_content):
            return step, []
        if step and for_call and step.calls & self.open_calls:
            return step, []
        chunks = self._end_step()
        self._step = _Step()
        return self._step, [*chunks, {"type": "start-step"}]

    def _note_annotations(self, message: Message) -> None:
        if message.annotations or message.id in self._annotations:
            self._annotations[message.id] = message.annotations

    def _metadata_chunks(self) -> list[Chunk]:
        """Return the chunk for what has changed in the annotations. A key that has gone gets null."""
        old = self._metadata
        self._metadata = {key: value for each in self._annotations.values() for key, value in each.items()}
        changes = {key: self._metadata.get(key) for key in old | self._metadata}
        return [{"type": "message-metadata", "messageMetadata": changes}] if self._metadata != old else []

    def _end_prose(self) -> list[Chunk]:
        prose, self._prose = self._prose, None
        return [{"type": f"{prose.kind}-end", "id": prose.id}] if prose else []

    def _end_step(self) -> list[Chunk]:
        return [*self._end_prose(), {"type": "finish-step"}] if self._step else []


def _last_step_of(shown: HeldAnswer) -> _Step | None:
    if not shown.has_step:
        return None
    calls = {str(part.tool_call_id) for part in shown.last_step if is_call(part)}
    drafts = {part.tool_call_id for part in shown.last_step if part.tool_call_id} - calls
    empty_prose = [part for part in shown.last_step if part.open_id and not part.text]
    return _Step(calls, drafts, has_content=len(shown.last_step) > len(drafts) + len(empty_prose))
