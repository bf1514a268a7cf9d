"""The transcript as one agent's model may read it."""

from collections.abc import Sequence

from msgspec.structs import replace

from runwire_protocol.content.parts import File, Part, Text, ToolCall, ToolResult
from runwire_protocol.state import Message


def project(transcript: Sequence[Message], agent: str) -> list[Message]:
    """Project a transcript for `agent`, so that any model accepts it.

    Each of the agent's calls is followed at once by its result, and one that has none yet is left out.
    No answer is empty or reasoning alone. Other agents appear as `context`, with their finished text. So
    does what a person sent to a child, or the agent would answer it.
    """
    results = {
        part.call_id: message
        for message in transcript
        for part in message.parts
        if isinstance(part, ToolResult)
    }
    history: list[Message] = []
    for message in transcript:
        if message.status == "streaming" or message.role == "tool":
            continue
        if message.to_run_id:
            note = Text(f"Sent to the sub-agent {message.to}, which answers it: {message.text}")
            history.append(replace(message, role="context", parts=(note,)))
        elif message.role != "assistant":
            history.append(message)
        elif message.agent == agent:
            parts = tuple(_valid(p) for p in message.parts if not isinstance(p, ToolCall) or p.id in results)
            answers = [results[part.id] for part in parts if isinstance(part, ToolCall)]
            if message.text.strip():
                history += [replace(message, parts=parts), *answers]
            elif answers or any(isinstance(part, File) for part in parts):
                # Models put blank lines before their calls, and then refuse to read them.
                parts = tuple(p for p in parts if not isinstance(p, Text) or p.provider_data is not None)
                history += [replace(message, parts=parts), *answers]
        elif message.text.strip():
            history.append(replace(message, role="context", parts=(Text(message.text),)))
    return history


def _valid(part: Part) -> Part:
    if isinstance(part, ToolCall) and not isinstance(part.arguments, dict):
        return replace(part, arguments={})
    return part
