"""Copies the latest checkpoints of a paused graph out of one worker's checkpointer, and into another's.

The graph, each subgraph and each graph inside a tool has a namespace with checkpoints of its own, and any of
them may list the whole conversation. So a message that the transcript has is copied as its id alone.
"""

from collections.abc import Callable, Mapping
from itertools import groupby
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Send

from runwire.adapters.formats.content import Json
from runwire.adapters.langgraph.message_edits import EditedTranscript

_REFERENCE = "__runwire_message__"
_METADATA = ("source", "step", "parents")
"""What LangGraph needs of a checkpoint's metadata. The rest has the user's config, which may hold secrets."""
_LEFT_OUT = object()


def config_of(thread_id: str, namespace: str) -> RunnableConfig:
    return {"configurable": {"thread_id": thread_id, "checkpoint_ns": namespace}}


def copy_out(
    saver: InMemorySaver, thread_id: str, transcript: EditedTranscript, streamed: Mapping[str, Json]
) -> dict[str, Json]:
    """Give each namespace's latest checkpoint. `streamed` has its values, as the graph's stream gave them."""

    def to_reference(value: Any) -> Any:
        is_known = isinstance(value, BaseMessage) and transcript.began_with(value)
        return {_REFERENCE: value.id} if is_known else value

    latest = {name: saver.get_tuple(config_of(thread_id, name)) for name in list(saver.storage[thread_id])}
    return {
        namespace: _mapped(_as_plain(saved, streamed.get(namespace, {})), to_reference)
        for namespace, saved in latest.items()
        if saved
    }


def _as_plain(saved: CheckpointTuple, streamed: Json) -> Json:
    """Give a checkpoint that needs no earlier ones, as a `DeltaChannel` or a `TranscriptChannel` would."""
    metadata: Json = dict(saved.metadata)
    values = saved.checkpoint["channel_values"]
    elsewhere = [
        *metadata.get("counters_since_delta_snapshot", ()),
        *(
            name
            for name, value in values.items()
            if type(value).__module__.startswith("langgraph.checkpoint")
        ),
    ]
    values = values | {name: streamed[name] for name in elsewhere if name in streamed}
    return {
        "checkpoint": {**saved.checkpoint, "channel_values": values},
        "metadata": {name: metadata[name] for name in _METADATA if name in metadata},
        "writes": list(map(list, saved.pending_writes or ())),
    }


def copy_in(saver: InMemorySaver, thread_id: str, transcript: EditedTranscript, copied: Json) -> None:
    """Store what `copy_out` gave. A message that this attempt's history lacks is left out."""

    def from_reference(value: Any) -> Any:
        is_reference = isinstance(value, dict) and value.keys() == {_REFERENCE}
        return transcript.unedited.get(value[_REFERENCE], _LEFT_OUT) if is_reference else value

    for namespace, saved in _mapped(copied, from_reference).items():
        checkpoint = saved["checkpoint"]
        config = saver.put(
            config_of(thread_id, namespace), checkpoint, saved["metadata"], checkpoint["channel_versions"]
        )
        for task_id, writes in groupby(saved["writes"], lambda write: write[0]):
            saver.put_writes(config, [(channel, value) for _, channel, value in writes], task_id)


def _mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    """Copy nested lists, dicts and `Send`s, with each item of a list passed through `change`."""
    if type(value) is list:
        return [_mapped(item, change) for item in map(change, value) if item is not _LEFT_OUT]
    if type(value) is dict:
        return {name: _mapped(item, change) for name, item in value.items()}
    if isinstance(value, Send):
        return Send(value.node, _mapped(value.arg, change), timeout=value.timeout)
    return value
