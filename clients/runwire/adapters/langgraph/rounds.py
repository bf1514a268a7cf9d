"""Makes the tool calls in a list of LangChain's messages valid for a model."""

from collections.abc import Iterator, Sequence

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from runwire.adapters.formats.content import NO_TEXT


def with_whole_rounds(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """Follow each response at once by its calls' results, and drop a call or result that lacks the other.

    A deleted message, or a graph that trims in the middle of a round, would otherwise break every later turn.
    """
    results: list[dict[str, ToolMessage]] = [{} for _ in messages]
    callers: dict[str | None, int] = {}
    for position, message in enumerate(messages):
        if isinstance(message, AIMessage):
            callers |= dict.fromkeys(_call_ids(message), position)
        elif isinstance(message, ToolMessage) and message.tool_call_id in callers:
            results[callers[message.tool_call_id]][message.tool_call_id] = message
    return [whole for pair in zip(messages, results, strict=True) for whole in _whole_round(*pair)]


def _whole_round(message: BaseMessage, results: dict[str, ToolMessage]) -> Iterator[BaseMessage]:
    if isinstance(message, AIMessage) and len(results) < len(_call_ids(message)):
        # It is made anew, because providers also keep the calls among its content and its other fields.
        calls = [call for call in message.tool_calls if call["id"] in results]
        results = {str(call["id"]): results[str(call["id"])] for call in calls}
        message = AIMessage(message.text or ("" if calls else NO_TEXT), tool_calls=calls, id=message.id)
    if not isinstance(message, ToolMessage):
        yield message
        yield from results.values()


def _call_ids(response: AIMessage) -> set[str | None]:
    return {call["id"] for call in (*response.tool_calls, *response.invalid_tool_calls)}
