"""The checks that keep an import from giving a run a transcript that no model would accept."""

from collections.abc import Sequence

from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.transcript.messages import is_malformed, size_of
from runwire_protocol.content.parts import AddablePart, File, ToolCall, ToolResult
from runwire_protocol.conversation_commands import AppendMessages
from runwire_protocol.errors import RunwireError
from runwire_protocol.state import TERMINAL_STATES, Message
from runwire_protocol.wire import pack

ENDING_BYTES = 5000
"""The most that a message's ending may take. Any that a broker has made fits."""


def check(
    run: LoadedRun,
    command: AppendMessages,
    messages: Sequence[Message],
    earlier_open_calls: Sequence[str],
    taken_ids: Sequence[str],
) -> tuple[str, ...]:
    """Refuse one request of an import if anything in it is wrong, and else give the calls still open."""
    open_calls = dict.fromkeys(earlier_open_calls)
    taken = set(taken_ids)
    for number, message in enumerate(messages, command.offset):
        name = f"`messages[{number}]`"
        if message.id in taken:
            raise RunwireError("id_conflict", f"{name} has the id {message.id!r}, which the run has had.")
        taken.add(message.id)
        _check_sizes(run, message, name)
        if problem := _problem_with(message) or _pair_calls(message, open_calls):
            raise RunwireError("invalid", f"{name} {problem}. Nothing was appended.")
        run.limits.check_count("tool calls with no result", len(open_calls), "max_round_calls")
    if open_calls and not command.more:
        raise RunwireError(
            "invalid",
            f"{_describe_call(messages, open_calls, command.offset)} has no result. Nothing was appended.",
        )
    run.check_room("The import", sum(size_of(part) for message in messages for part in message.parts))
    return tuple(open_calls)


def _check_sizes(run: LoadedRun, message: Message, name: str) -> None:
    run.limits.check_count(
        f"parts in {name}", len(message.parts) + len(message.questions), "max_message_parts"
    )
    run.limits.check_size(name, sum(map(size_of, message.parts)) + len(pack(message.questions)))
    if len(pack(message.ending)) > ENDING_BYTES:
        raise RunwireError("too_large", f"The ending of {name} is over {ENDING_BYTES:,} bytes.")


def _problem_with(message: Message) -> str | None:
    parts = message.parts
    if any(isinstance(part, File) and is_malformed(part) for part in parts):
        return "has a file that needs either its data or its url"
    if message.to_run_id and message.role != "user":
        return "has `to_run_id`, which only a user's message can have"
    if message.ending and message.ending.state not in TERMINAL_STATES:
        return f"has an ending whose state is not one of {', '.join(sorted(TERMINAL_STATES))}"
    if message.role == "tool":
        kinds = [type(part) for part in parts]
        is_one_result = kinds == [ToolResult] + [File] * (len(parts) - 1)
        return (
            None
            if is_one_result
            else "has the role tool, and so must have one ToolResult, and then only files"
        )
    allowed = AddablePart | ToolCall if message.role == "assistant" else AddablePart
    wrong = next((part.type for part in parts if not isinstance(part, allowed)), None)
    return wrong and f"has a {wrong} part, which a message with the role {message.role} cannot have"


def _pair_calls(message: Message, open_calls: dict[str, None]) -> str | None:
    """Open a message's calls, or close the one that it answers. Returns what is wrong, if anything is."""
    for part in message.parts:
        if isinstance(part, ToolCall):
            if not part.id or part.id in open_calls:
                return f"has a call of {part.name!r} without an id of its own"
            open_calls[part.id] = None
        elif isinstance(part, ToolResult):
            if part.call_id not in open_calls:
                return f"is a result of {part.name!r} for which no earlier call is waiting"
            del open_calls[part.call_id]
    return None


def _describe_call(messages: Sequence[Message], open_calls: dict[str, None], offset: int) -> str:
    for number, message in enumerate(messages, offset):
        for part in message.parts:
            if isinstance(part, ToolCall) and part.id in open_calls:
                return f"The call of {part.name!r} in `messages[{number}]`"
    return f"A tool call before `messages[{offset}]`"
