"""Converts a turn's history to `UIMessage`s, in forms that versions 5, 6 and 7 of the AI SDK all accept.

To the AI SDK, all that an agent writes between two prompts is one message. That has a *step* for each
response of the model, and a tool's result is a state of its call.
"""

from collections.abc import Iterable, Sequence
from itertools import groupby

from runwire.adapters.ai_sdk import parts
from runwire.adapters.ai_sdk.answer import STEP_START
from runwire.adapters.formats.content import NO_TEXT, Json, calls_of, prompt_text, results_of, text_blocks
from runwire.adapters.formats.role_order import with_user_last
from runwire.adapters.formats.ui_parts import data_part
from runwire_protocol.content.parts import Data, ToolCall
from runwire_protocol.messages.calls import id_of_call
from runwire_protocol.messages.history import files_of
from runwire_protocol.state import Message


def to_ui_messages(history: Sequence[Message]) -> list[Json]:
    """Convert `await turn.history()`. `context` messages go in the role `user`."""
    converted: list[Json] = []
    for is_answer, group in groupby(with_user_last(history), lambda each: each.role in ("assistant", "tool")):
        messages = list(group)
        converted += [_answer(messages)] if is_answer else map(_prompt, messages)
    return converted


def _prompt(message: Message) -> Json:
    text = prompt_text(message)
    content = [*map(parts.file_to_ui, files_of(message)), *text_blocks(text if text.strip() else "")]
    data = [data_part(part) for part in message.parts if isinstance(part, Data)]
    return _message([message], "user", (content or text_blocks(NO_TEXT)) + data)


def _answer(messages: list[Message]) -> Json:
    results = {id_of_call(result): (result, each) for each in messages for result in results_of(each)}
    own = [message for message in messages if message.role == "assistant"]
    steps: list[list[Json]] = []
    for message in own:
        if not (steps and any(map(parts.joins_step, calls_of(message)))):
            steps.append([{"type": STEP_START}])
        for part in message.parts:
            if isinstance(part, ToolCall):
                result, holder = results[id_of_call(part)]
                steps[-1] += [parts.call_to_ui(part, result), *map(parts.file_to_ui, files_of(holder))]
            else:
                for converted in parts.to_ui(part):
                    _add(steps[-1], converted)
    return _message(own, "assistant", [part for step in steps for part in step])


def _add(step: list[Json], part: Json) -> None:
    """Add a part to a step. Prose that another part has split is joined, as a signature is for all of it."""
    if part["type"] == "reasoning" or (part["type"] == "text" and not part["text"]):
        earlier = next((each for each in reversed(step) if each["type"] == part["type"]), None)
        if earlier and "providerMetadata" not in earlier:
            earlier |= part | {"text": earlier["text"] + part["text"]}
            return
    step.append(part)


def _message(messages: Sequence[Message], role: str, content: Iterable[Json]) -> Json:
    metadata = {name: value for message in messages for name, value in message.annotations.items()}
    fields = {"id": messages[0].id, "role": role, "parts": list(content)}
    return fields | ({"metadata": metadata} if metadata else {})
