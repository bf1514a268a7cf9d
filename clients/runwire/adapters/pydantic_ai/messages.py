"""Converts a transcript to pydantic-ai's message history.

A turn that has a record is given as that has it. Any other message is converted from what the transcript
shows: those of stopped and failed turns, of imports, and of other agents.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from pydantic_ai import messages as m

from runwire.adapters.formats.content import (
    NO_TEXT,
    call_id,
    calls_of,
    prompt_text,
    results_of,
    tool_name,
)
from runwire.adapters.formats.files import IMAGES_AND_PDF, file_placeholder, for_model
from runwire.adapters.formats.role_order import with_answers_after_results, with_user_first, with_user_last
from runwire.adapters.pydantic_ai.parts import call_details, kept_fields
from runwire.adapters.pydantic_ai.records import Exchange, from_record, record_in
from runwire_protocol.content.parts import File, Part, Reasoning, Text, ToolCall, ToolResult
from runwire_protocol.messages.history import files_of
from runwire_protocol.state import Message

Prompt = str | list[m.UserContent]


def to_pydantic_ai(messages: Sequence[Message]) -> tuple[list[m.ModelMessage], Prompt | None]:
    """Convert `await turn.history()` to the `message_history` and the prompt that `agent.run` takes.

    The prompt is None if the history ends with a tool's result.
    """
    recorded, recorded_turns = _read_records(messages)
    rest = [message for message in with_user_last(messages) if message.turn_id not in recorded_turns]
    rest = with_answers_after_results(with_user_first(rest))
    prompt = _prompt(rest.pop()) if rest[-1].role != "tool" else None
    history = _History()
    for message in rest:
        if message.id in recorded:
            history.messages += recorded[message.id]
        else:
            history.add(message)
    return m.repair_messages(history.messages), prompt


def _read_records(messages: Sequence[Message]) -> tuple[dict[str, list[m.ModelMessage]], set[str]]:
    """Give the messages of each usable record by the id of its prompt, and the ids of those turns."""
    prompts = {message.id: message for message in messages if message.role in ("user", "context")}
    turns: defaultdict[str, list[Part]] = defaultdict(list)
    for message in messages:
        if message.turn_id and message.id not in prompts:
            turns[message.turn_id] += message.parts
    recorded, recorded_turns = {}, set()
    for turn_id, parts in turns.items():
        record = record_in(parts[-1])
        if not record or record.asked not in prompts or any(part.dropped_chars for part in parts):
            continue
        if restored := from_record(record, Exchange(_prompt(prompts.pop(record.asked)), parts)):
            recorded[record.asked] = restored
            recorded_turns.add(turn_id)
    return recorded, recorded_turns


class _History:
    """Builds a history from messages as the transcript shows them.

    Calls of a provider's own tools are left out with their results, because the provider refuses them in the
    form of ordinary calls.
    """

    def __init__(self) -> None:
        self.messages: list[m.ModelMessage] = []
        self._calls: dict[str, m.ToolCallPart] = {}
        """The calls so far, by their `call_id`."""
        self._used_ids: set[str] = set()

    def add(self, message: Message) -> None:
        time = datetime.fromtimestamp(message.created_at or 0, UTC)
        if message.role == "assistant":
            self._add_response(message, time)
        elif message.role == "tool":
            self._add_result(message, time)
        else:
            self.messages.append(m.ModelRequest([m.UserPromptPart(_prompt(message), timestamp=time)]))

    def _add_response(self, message: Message, time: datetime) -> None:
        """Add an answer. The transcript has a message for each call, and a model must get them as one."""
        parts = [converted for part in message.parts for converted in self._response_parts(part)]
        joins = any(call_details(call).get("joins") for call in calls_of(message))
        response = next((each for each in reversed(self.messages) if isinstance(each, m.ModelResponse)), None)
        if joins and response and response.tool_calls:
            response.parts = [*response.parts, *parts]
        elif parts:
            provider = next(filter(None, (part.provider_name for part in parts)), None)
            self.messages.append(m.ModelResponse(parts, provider_name=provider, timestamp=time))

    def _response_parts(self, part: Part) -> Iterator[m.ModelResponsePart]:
        fields = kept_fields(part)
        match part:
            case Text(text) if text.strip() or fields:
                yield m.TextPart(text, **fields)
            case Reasoning(text):
                yield m.ThinkingPart(text, **fields)
            case ToolCall() if "native" not in fields:
                yield self._call(part)
            case File(media_type, bytes(data)):
                yield m.FilePart(m.BinaryContent(data, media_type=media_type), **fields)
            case File():
                yield m.TextPart(file_placeholder(part))

    def _call(self, call: ToolCall) -> m.ToolCallPart:
        """Convert a call. One that this adapter reported has the provider's name and id, if that is free."""
        details = call_details(call)
        is_as_it_came = details and call.provider_id not in self._used_ids
        id = str(call.provider_id) if is_as_it_came else call_id(call)
        name = call.name if details else tool_name(call.name)
        part = m.ToolCallPart(name, call.arguments, id, **kept_fields(call))
        # pydantic-ai tells by the kinds of calls and results which capabilities and tools are loaded.
        part = self._calls[call_id(call)] = m.ToolCallPart.narrow_type(part, tool_kind=details.get("kind"))
        self._used_ids.add(id)
        return part

    def _add_result(self, message: Message, time: datetime) -> None:
        (result,) = results_of(message)
        if call := self._calls.get(call_id(result)):
            part = m.ToolReturnPart(
                call.tool_name, _returned(result, message), call.tool_call_id, timestamp=time
            )
            part.outcome = "denied" if result.denied else "failed" if result.is_error else "success"
            self.messages.append(
                m.ModelRequest([m.ToolReturnPart.narrow_type(part, tool_kind=call.tool_kind)])
            )


def _returned(result: ToolResult, message: Message) -> m.ToolReturnContent:
    """A result's value, with its files."""
    files = [*map(_file_content, files_of(message))]
    if not files:
        return result.output
    return files if result.output is None else [result.output, *files]


def _prompt(message: Message) -> Prompt:
    """A message's text and files. It is a string if all is text, as some servers take nothing else."""
    text = prompt_text(message)
    items: list[m.UserContent] = [text] if text.strip() else []
    items += map(_file_content, files_of(message))
    texts = [item for item in items if isinstance(item, str)]
    return items if len(texts) < len(items) else "\n\n".join(texts) or NO_TEXT


def _file_content(file: File) -> str | m.BinaryContent:
    """Convert a file. No URL is passed on, as pydantic-ai may fetch it from the worker's network."""
    taken = for_model(file, IMAGES_AND_PDF)
    if isinstance(taken, str):
        return taken
    return m.BinaryContent.narrow_type(m.BinaryContent(taken.data or b"", media_type=taken.media_type))
