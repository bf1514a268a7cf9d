"""Keeps a graph's state as the agent's checkpoint, so that an edit rolls it back with the transcript.

In place of `messages`, the state has the graph's edits of the transcript: see `message_edits.py`.

The state is saved after each step, because a turn that is stopped can save nothing more. But a send that
supersedes the turn removes its streaming message, and the steps since its last call or question must go with
that. So a checkpoint has these fields, from which the next turn chooses:

- `state` is the latest state, and `earlier` is the one that stands if the streaming message is removed.
- `after` is the id of the message that the turn answers, or None if `state` stands whatever happens.
- `is_live` says that the graph had not ended. If it had, `ending` has the last characters of its answer.

While the graph waits for a person, the checkpoint has more: see `pauses.py`.
"""

import hashlib
from collections.abc import Container, Mapping, Sequence
from typing import Any

from langchain_core.messages import BaseMessage, convert_to_messages
from langchain_core.runnables import RunnableConfig
from langgraph.channels import EphemeralValue, UntrackedValue
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.pregel import Pregel
from msgspec import Struct

from runwire.adapters.langgraph.copies import copies_in, filled
from runwire.adapters.langgraph.message_edits import Addition, Edit, EditedTranscript
from runwire.adapters.langgraph.messages import to_langchain
from runwire.adapters.langgraph.originals import Serializer
from runwire.adapters.langgraph.saved_checkpoints import config_of, copy_in, copy_out
from runwire.agents.turn import Turn
from runwire_protocol.content.surrogates import mend
from runwire_protocol.state import Message

_ENDING_CHARS = 200
_SUBGRAPHS = "__subgraphs__"
"""The key under which the state has those of the subgraphs that remember, with `checkpointer=True`."""
_NO_STATE = {"state": None, "earlier": None, "after": None, "ending": ""}


class PausedState(Struct, frozen=True):
    """What a `GraphStateKeeper` has of a paused graph, beyond the state that it saves after each step."""

    read: list[str]
    """The ids of the history's messages."""
    edits: list[str]
    """The edits that the graph was given that history with."""
    additions: list[Addition]
    checkpoints: list[str]


class GraphStateKeeper:
    """Gives a graph its own checkpointer for one turn, loaded from and saved to the agent's checkpoint."""

    transcript: EditedTranscript

    def __init__(self, graph: Pregel[Any, Any, Any, Any], turn: Turn) -> None:
        self._turn = turn
        self._saver = InMemorySaver(serde=getattr(graph.checkpointer, "serde", None))
        self.serializer = Serializer(self._saver.serde)
        self.graph = graph.copy({"checkpointer": self._saver})
        self.config: RunnableConfig = {"configurable": {"thread_id": turn.run_info.key}}
        self._state: dict[str, Any] = {}
        self._latest: list[str] | None = None
        self._earlier: list[str] | None = None
        self.streamed: dict[str, dict[str, Any]] = {}
        """The values of each namespace's latest checkpoint, as the graph's stream gave them."""

    def restore(self, history: Sequence[Message]) -> None:
        """Load the state that this turn starts from. Its `messages` are those of `transcript`.

        The rest goes straight into the checkpointer. As input, it would go through the reducers again.
        """
        self._latest = self._earlier = _state_that_stands(self._turn.checkpoint, history)
        values = self.serializer.load(self._latest) if self._latest else {}
        self._begin_with(history, values.pop("messages", []))
        for namespace, (own, copies) in values.pop(_SUBGRAPHS, {}).items():
            self._put(namespace, own | filled(copies, self.transcript.messages))
        if values:
            self._put("", values)

    def _begin_with(self, history: Sequence[Message], edits: Sequence[Edit]) -> None:
        self._read_ids = [message.id for message in history]
        self._first_edits = self.serializer.dump(edits)
        self.transcript = EditedTranscript(to_langchain(history, self.serializer), edits)

    def paused(self) -> PausedState:
        """Give what another worker needs to `resume` a paused graph, whose state is sealed."""
        checkpoints = copy_out(self._saver, self._turn.run_info.key, self.transcript, self.streamed)
        additions = self.transcript.additions()
        return PausedState(self._read_ids, self._first_edits, additions, self.serializer.dump(checkpoints))

    def resume(self, history: Sequence[Message], paused: PausedState) -> None:
        """Load the graph as an earlier attempt left it. The history has grown by that attempt's messages."""
        self._latest = self._earlier = self._turn.checkpoint["state"]
        self._state = self.serializer.load(self._latest) if self._latest else {}
        read = set(paused.read)
        self._begin_with([each for each in history if each.id in read], self.serializer.load(paused.edits))
        self.transcript.add_again(paused.additions)
        copy_in(
            self._saver, self._turn.run_info.key, self.transcript, self.serializer.load(paused.checkpoints)
        )

    async def replace_history(self, history: Sequence[Message]) -> None:
        """Make the graph's `messages` anew from another history, for the step that failed to run again."""
        state = (await self.graph.aget_state(self.config)).values
        refused = self.messages_in(state)
        self._begin_with(history, self.transcript.edits_for(refused))
        messages = self.transcript.messages
        for namespace, values in self._subgraphs_states().items():
            self._put(namespace, filled(copies_in(values, refused), messages))
        self._put("", filled(copies_in(state, refused), messages) | {"messages": messages})

    def _put(self, namespace: str, values: Mapping[str, Any]) -> None:
        """Set some values in the checkpointer, for the graph or the subgraph that has this namespace."""
        saved = self._saver.get_tuple(self._config_of(namespace))
        checkpoint = saved.checkpoint if saved else empty_checkpoint()
        checkpoint["id"] = empty_checkpoint()["id"]  # or a subgraph would go on with the messages that it has
        versions: Any = checkpoint["channel_versions"]
        newer: Any = {name: self._saver.get_next_version(versions.get(name), None) for name in values}
        versions.update(newer)
        checkpoint["channel_values"].update(values)
        self._saver.put(
            self._config_of(namespace), checkpoint, saved.metadata if saved else {"step": -1}, newer
        )

    def _config_of(self, namespace: str) -> RunnableConfig:
        return config_of(self._turn.run_info.key, namespace)

    def _subgraphs_states(self) -> dict[str, dict[str, Any]]:
        """The states of the subgraphs that remember. Any other's namespace has a task's id after a colon."""
        namespaces = [name for name in list(self._saver.storage[self._turn.run_info.key]) if name]
        saved = {name: self._saver.get_tuple(self._config_of(name)) for name in namespaces if ":" not in name}
        return {
            namespace: {
                name: value
                for name, value in latest.checkpoint["channel_values"].items()
                if ":" not in name and not name.startswith("__")  # LangGraph's own say which nodes are next
            }
            for namespace, latest in saved.items()
            if latest
        }

    def messages_in(self, values: Any) -> list[BaseMessage]:
        """Return the `messages` of a graph's or a subgraph's state, each with an id."""
        listed = values.get("messages") if isinstance(values, dict) else None
        messages = convert_to_messages(listed) if isinstance(listed, list) else []
        return [
            message if message.id else message.model_copy(update={"id": self._id_for(message, position)})
            for position, message in enumerate(messages)
        ]

    def _id_for(self, message: BaseMessage, position: int) -> str:
        """Find an id that is the same in each step and worker, where the graph's reducer keeps none."""
        given = self.transcript.messages[position : position + 1]
        if given and (given[0].type, given[0].text) == (message.type, message.text):
            return str(given[0].id)
        digest = hashlib.blake2b(repr((position, str(message.text))).encode(), digest_size=8)
        return f"{self._turn.id}-{digest.hexdigest()}"

    def update(self, values: Mapping[str, Any], unsealed: Container[str | None]) -> None:
        """Take the graph's state. The responses that are `unsealed` are left to the streaming message."""
        state = {name: value for name, value in values.items() if self._lasts(name)}
        messages = self.messages_in(values)
        if edits := self.transcript.edits_for([each for each in messages if each.id not in unsealed]):
            state["messages"] = edits
        for namespace, inner in self._subgraphs_states().items():
            copies = copies_in(inner, messages)
            own = {name: value for name, value in inner.items() if name not in copies}
            state.setdefault(_SUBGRAPHS, {})[namespace] = own, copies
        self._take(state)

    def update_from_subgraph(self, namespace: Sequence[str], values: Mapping[str, Any]) -> None:
        """Take the keys that the graph shares with a subgraph which is its node, in case that never ends."""
        node = self.graph.nodes.get(namespace[0].partition(":")[0])
        if len(namespace) == 1 and node and isinstance(node.bound, Pregel):
            shared = values.keys() & self.graph.channels.keys() & set(node.bound.output_channels)
            self._take(self._state | {name: values[name] for name in sorted(shared) if self._lasts(name)})

    def _take(self, state: dict[str, Any]) -> None:
        self._state = state
        self._latest = self.serializer.dump(state) if state else None

    def _lasts(self, name: str) -> bool:
        is_fleeting = isinstance(self.graph.channels[name], EphemeralValue | UntrackedValue)
        return name != "messages" and not is_fleeting

    def seal(self) -> None:
        """Let the latest state stand whatever happens, as the transcript keeps what has led to it."""
        self._earlier = self._latest

    async def save(self, answer: str | None = None) -> None:
        """Save the state if it has changed. `answer` is the streaming message's text, once the graph ends."""
        checkpoint = self.checkpoint(answer)
        if checkpoint != (self._turn.checkpoint or _NO_STATE):
            await self._turn.save_checkpoint(checkpoint)

    def checkpoint(self, answer: str | None = None) -> dict[str, Any]:
        checkpoint: dict[str, Any] = _NO_STATE | {"state": self._latest}
        ending = mend(answer or "").rstrip()[-_ENDING_CHARS:]
        if self._latest != self._earlier and (ending or answer is None):
            after = self._turn.message_id
            checkpoint |= {"earlier": self._earlier, "after": after, "ending": ending, "is_live": not ending}
        return checkpoint


def _state_that_stands(saved: Any, history: Sequence[Message]) -> Any:
    """Return a checkpoint's `state`, or `earlier` if the streaming message that went with it was removed."""
    if not (isinstance(saved, dict) and "earlier" in saved):
        return None
    ids = [message.id for message in history]
    if saved["after"] not in ids:
        return saved["state"]
    answered, *later = history[ids.index(saved["after"]) :]
    answers = [message for message in later if message.role == "assistant"]
    if saved.get("is_live"):
        stands = _keeps_text(answered) or any(answer.status == "partial" for answer in answers)
    else:
        stands = not saved["ending"] or any(_may_end_with(answer, saved["ending"]) for answer in answers)
    return saved["state" if stands else "earlier"]


def _keeps_text(answered: Message) -> bool:
    """Whether a message's exchange has ended in a way that never removes a streaming message."""
    ending = answered.ending
    return ending is not None and ending.state != "superseded" and ending.reason != "worker_lost"


def _may_end_with(answer: Message, ending: str) -> bool:
    return answer.text.rstrip().endswith(ending) or any(part.dropped_chars for part in answer.parts)
