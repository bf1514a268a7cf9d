"""Follows the responses in a graph's `messages` that its turn's streaming message should show."""

from collections.abc import Iterable
from typing import NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from msgspec import Struct

from runwire.adapters.langgraph.graph_calls import Namespace


class Response(NamedTuple):
    message: AIMessage
    namespace: Namespace
    question_id: str | None
    """The id of the last user's message before it."""
    is_private: bool
    """Whether it is from a subgraph with messages of its own. Only its calls are shown."""


class SeenMessages(Struct, frozen=True):
    """The ids that a `NewResponses` knows, at a time when it has no unsealed response."""

    sealed: set[str | None]
    earlier: set[str | None]
    reused: set[str | None]
    subgraph_inputs: list[tuple[Namespace, set[str | None]]]


class NewResponses:
    """Tells a turn's new messages from those that the transcript has, and holds the new responses."""

    def __init__(self) -> None:
        self.unsealed: dict[str | None, Response] = {}
        self._sealed: set[str | None] = set()
        self._earlier: set[str | None] = set()
        """The messages that the graph was started with."""
        self._reused: set[str | None] = set()
        """Those of them whose id a model has used again. The graph puts the new response in the old place."""
        self._prompt: BaseMessage | None = None
        self._subgraph_inputs: dict[Namespace, set[str | None]] = {}

    def start_with(self, messages: list[BaseMessage], prompt_id: str) -> None:
        self._earlier = {message.id for message in messages} - self.unsealed.keys()
        self._sealed |= self._earlier
        self._prompt = next((message for message in messages if message.id == prompt_id), None)

    def seen(self) -> SeenMessages:
        return SeenMessages(self._sealed, self._earlier, self._reused, list(self._subgraph_inputs.items()))

    def resume(self, seen: SeenMessages) -> None:
        self._sealed, self._earlier, self._reused = seen.sealed, seen.earlier, seen.reused
        self._subgraph_inputs = dict(seen.subgraph_inputs)

    def note_streamed(self, id: str | None) -> None:
        if id in self._earlier:
            self._earlier.remove(id)
            self._reused.add(id)

    def seal(self, messages: Iterable[BaseMessage]) -> None:
        for message in messages:
            self._sealed.add(message.id)
            self._reused.discard(message.id)
            self.unsealed.pop(message.id, None)

    def new_among(self, namespace: Namespace, messages: list[BaseMessage]) -> list[BaseMessage]:
        """Return the messages of a state that are new and not sealed. None before the prompt is an answer."""
        ids = [message.id for message in messages]
        inputs = self._subgraph_inputs.setdefault(namespace, set(ids)) if namespace else set()
        start = self._place_of_prompt(messages)
        return [
            message
            for position, message in enumerate(messages)
            if message.id in self._reused
            or (position >= start and message.id not in self._sealed and message.id not in inputs)
        ]

    def _place_of_prompt(self, messages: list[BaseMessage]) -> int:
        """Find the prompt, or the copy of it that a graph has put after its summary. With neither, 0."""
        prompt, users = self._prompt, [(at, each) for at, each in enumerate(messages) if each.type == "human"]
        same = [at for at, each in users if prompt and each.id == prompt.id]
        copies = [at for at, each in users if prompt and each.text == prompt.text]
        return (same or copies or [0])[-1]

    def add(self, namespace: Namespace, response: AIMessage, messages: list[BaseMessage]) -> None:
        """Hold a response among the `messages` of a graph or subgraph, in place of any with its id."""
        before = messages[: [message.id for message in messages].index(response.id)]
        question_id = next((each.id for each in reversed(before) if isinstance(each, HumanMessage)), None)
        is_private = bool(namespace) and self._sealed.isdisjoint(self._subgraph_inputs[namespace])
        self.unsealed[response.id] = Response(response, namespace, question_id, is_private)

    def drop_taken_back(self, namespace: Namespace, messages: list[BaseMessage]) -> None:
        """Forget the responses that a graph has removed from its `messages`.

        One that has gone together with its question was only trimmed or summed up, and is still an answer,
        unless the graph now ends with a new response in its place.
        """
        ids = {message.id for message in messages}
        known = self._sealed | self.unsealed.keys()
        is_replaced = any(each.type == "ai" and each.id not in known for each in messages[-1:])
        for id, response in list(self.unsealed.items()):
            if (
                response.namespace == namespace
                and id not in ids
                and (is_replaced or response.question_id in ids)
            ):
                del self.unsealed[id]

    def drop_subgraphs(self) -> None:
        """Forget subgraphs' responses. When the outer step ends, only those in the outer `messages` count."""
        self.unsealed = {id: response for id, response in self.unsealed.items() if not response.namespace}

    def through_first_calls(self) -> list[Response]:
        """Return the responses up to the first that has tool calls, or none if none has."""
        responses = list(self.unsealed.values())
        return next((responses[: at + 1] for at, each in enumerate(responses) if each.message.tool_calls), [])
