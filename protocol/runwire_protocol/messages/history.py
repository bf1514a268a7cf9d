"""Turns a run's transcript into the history that one agent gives to its model."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from runwire_protocol.content.parts import File, Part, Text, ToolCall, ToolResult
from runwire_protocol.messages.calls import id_of_call
from runwire_protocol.state import Message


def history_for_agent(transcript: Sequence[Message], agent: str) -> list[Message]:
    """Return the transcript as `agent` should see it, in a form that any model accepts.

    Each of the agent's calls is followed at once by its result, and a call that has no result yet is left
    out. So is a message that is still streaming, and an answer with no text, file or call. Other agents' text
    appears as `context`. So does what a person sent to a child, because the agent would otherwise answer it.
    """
    seen: list[Message] = []
    for message in transcript:
        if message.status == "streaming":
            continue
        if message.to_run_id:
            note = Text(f"Sent to the sub-agent {message.to}, which answers it: {message.text}")
            seen.append(replace(message, role="context", parts=(note,)))
        elif message.role != "assistant" or message.agent == agent:
            seen.append(message)
        elif message.text.strip():
            seen.append(replace(message, role="context", parts=(Text(message.text),)))
    return whole_rounds(seen)


def whole_rounds(messages: Sequence[Message]) -> list[Message]:
    """Follow each call at once by its result, and leave out a call or a result that lacks the other.

    This changes nothing in a history, and makes any slice of one valid for a model again.
    """
    results = {
        id_of_call(part): replace(message, parts=(part, *files_of(message)))
        for message in messages
        for part in message.parts
        if isinstance(part, ToolResult)
    }
    history: list[Message] = []
    for message in messages:
        if message.role == "assistant":
            history += _own_answer(message, results)
        elif message.role != "tool":
            history.append(message)
    return history


def files_of(message: Message) -> list[File]:
    return [part for part in message.parts if isinstance(part, File)]


def digest_of(history: Iterable[Message]) -> str:
    """A short text that differs between two histories which a model would read differently."""
    *_, last = digests_before(history)
    return last


def digests_before(history: Iterable[Message]) -> Iterator[str]:
    """Yield the `digest_of` what comes before each message, and then that of the whole history."""
    digest = hashlib.blake2b(digest_size=8)
    for message in history:
        yield digest.hexdigest()
        dropped_chars = sum(part.dropped_chars for part in message.parts)
        note = message.text if message.role == "context" else ""  # a summary changes under one id
        digest.update(repr((message.id, message.role, len(message.parts), dropped_chars, note)).encode())
    yield digest.hexdigest()


def _own_answer(message: Message, results: Mapping[str | None, Message]) -> list[Message]:
    """One of the agent's own messages, followed by its calls' results.

    The list is empty if the message has no text, file or finished call, because a model would refuse it.
    """
    parts = tuple(
        _with_valid_arguments(part)
        for part in message.parts
        if not isinstance(part, ToolCall) or id_of_call(part) in results
    )
    call_results = [results[id_of_call(part)] for part in parts if isinstance(part, ToolCall)]
    if not message.text.strip():
        if not call_results and not any(isinstance(part, File) for part in parts):
            return []
        # Models write blank text before their calls, but refuse a history that has a blank text part.
        parts = tuple(part for part in parts if not isinstance(part, Text) or part.provider_data is not None)
    return [replace(message, parts=parts), *call_results]


def _with_valid_arguments(part: Part) -> Part:
    """Replace a tool call's arguments with `{}` if they are not a JSON object. Models accept nothing else."""
    if isinstance(part, ToolCall) and not isinstance(part.arguments, dict):
        return replace(part, arguments={})
    return part
