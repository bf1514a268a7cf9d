"""What the adapter keeps in a run's checkpoint: the shared state, and a thread that the next turn may use.

A server never forgets what a thread has had. So a thread is stored only by a turn that ends well, and the
next takes it out of that checkpoint, so that the run holds one copy. It goes on with the thread only if
nothing but new messages have come since, which the run's generation tells, as nothing rolls that back.

A server that merges messages by id must get its own messages back, with their ids. So the checkpoint has
them, with a digest in place of each long string that the transcript has too.
"""

import hashlib
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import msgspec
from msgspec import Struct

from runwire.adapters.ag_ui.messages import to_ag_ui
from runwire.adapters.ag_ui.thread import AgUiThread
from runwire.adapters.fitting.omissions import EARLIER_MESSAGES_NOTE
from runwire.adapters.formats.content import Json
from runwire.agents.turn import Turn, overwrite_checkpoint
from runwire_protocol.errors import RunwireError
from runwire_protocol.logs import log
from runwire_protocol.state import Message

_FIELD = "runwire.ag-ui"
_DIGEST_PREFIX = "\0digest "
_SHORTEST_DIGESTED_CHARS = 64


class _StoredThread(Struct):
    id: str
    messages: list[Json]
    run_key: str
    generation: int
    turn_id: str
    seen_ids: list[str]
    """The messages of the history that the server was sent, from the one that the turn answered."""


class _AgUiCheckpoint(Struct, omit_defaults=True):
    state: Any
    thread: _StoredThread | None = None


class AgUiMemory:
    """One turn's view of the checkpoint."""

    def __init__(self, turn: Turn, *, keep_thread: bool) -> None:
        self._turn = turn
        self._keeps_thread = keep_thread and not turn.silent
        self._saved = _read(turn.checkpoint)

    @property
    def state(self) -> Any:
        return {} if self._saved.state is None else self._saved.state

    async def save_state(self, state: Any) -> None:
        """Store the state, with no thread."""
        await self._save(_AgUiCheckpoint(state))

    async def take_thread(self, history: list[Message]) -> AgUiThread:
        """Return the stored thread with the history's new messages if it is still true, or else a new one."""
        stored = self._saved.thread
        if stored:
            self._saved = _AgUiCheckpoint(self.state)
            await overwrite_checkpoint(self._turn, {_FIELD: msgspec.to_builtins(self._saved)})
        if stored and self._keeps_thread and (unseen := self._unseen(stored, history)):
            return AgUiThread(_unpacked(stored.messages, to_ag_ui(history)) + to_ag_ui(unseen), stored.id)
        return AgUiThread(to_ag_ui(history))

    async def keep_thread(self, thread: AgUiThread, history: list[Message]) -> None:
        """Store the thread of a turn that has ended well, and that began with `history`."""
        if not self._keeps_thread:
            return
        turn = self._turn
        messages = _packed(thread.to_send(), to_ag_ui(history))
        seen_ids = [message.id for message in _from(turn.message_id, history)]
        stored = _StoredThread(thread.id, messages, turn.run_info.key, turn.generation, turn.id, seen_ids)
        try:
            await self._save(_AgUiCheckpoint(self.state, stored))
        except RunwireError as error:
            if error.code not in ("too_large", "invalid"):
                raise
            log.warning("thread_not_kept", run=turn.run_id, agent=turn.agent, code=error.code)

    async def _save(self, checkpoint: _AgUiCheckpoint) -> None:
        if checkpoint != self._saved:
            await self._turn.save_checkpoint({_FIELD: msgspec.to_builtins(checkpoint)})
            self._saved = checkpoint

    def _unseen(self, stored: _StoredThread, history: list[Message]) -> list[Message]:
        """Return the messages that a thread lacks, or none if it may have what the transcript does not."""
        turn = self._turn
        since = _from(stored.seen_ids[0], history) if stored.seen_ids else []
        if not since or stored.run_key != turn.run_info.key or turn.attempt > 1:
            return []
        unseen = [each for each in since if each.id not in stored.seen_ids and each.turn_id != stored.turn_id]
        if turn.generation == stored.generation:  # agents that take turns do so within one exchange
            return unseen
        has_completed = since[0].ending is not None and since[0].ending.state == "completed"
        is_next = turn.generation == stored.generation + 1 + _count_others_exchanges(unseen, turn.agent)
        return unseen if has_completed and is_next else []


def _read(checkpoint: Any) -> _AgUiCheckpoint:
    """Read a checkpoint. One that release 1 stored is the state alone."""
    if isinstance(checkpoint, dict) and checkpoint.keys() == {_FIELD}:
        return msgspec.convert(checkpoint[_FIELD], _AgUiCheckpoint)
    return _AgUiCheckpoint({} if checkpoint is None else checkpoint)


def _from(id: str, history: list[Message]) -> list[Message]:
    """Return the history from the message with this id, or nothing if it has none."""
    ids = [message.id for message in history]
    return history[ids.index(id) :] if id in ids else []


def _count_others_exchanges(messages: list[Message], agent: str) -> int:
    """Count the ended exchanges that were for another agent, and have its answer."""
    return sum(
        bool(sent.ending) and sent.to not in (None, agent) and following.agent == sent.to
        for sent, following in pairwise(messages)
    )


# Digests


def _packed(messages: list[Json], history: list[Json]) -> list[Json]:
    known = set(_long_strings(history))
    return [_map_strings(lambda text: _digest(text) if text in known else text, each) for each in messages]


def _unpacked(messages: list[Json], history: list[Json]) -> list[Json]:
    """Undo `_packed`, and leave out the start that `history` no longer has."""
    known = {_digest(text): text for text in _long_strings(history)}
    messages = [_map_strings(lambda text: known.get(text, text), each) for each in messages]
    lacking = [at + 1 for at, message in enumerate(messages) if any(map(_is_digest, _strings(message)))]
    ids = [message["id"] for message in messages]
    is_cut = history[0]["id"] == EARLIER_MESSAGES_NOTE.id and history[1]["id"] in ids[2:]
    start = max([ids.index(history[1]["id"]) if is_cut else 0, *lacking])
    while 0 < start < len(messages) and messages[start]["role"] != "user":
        start += 1
    return messages[start:]


def _digest(text: str) -> str:
    return _DIGEST_PREFIX + hashlib.blake2b(text.encode(errors="replace"), digest_size=12).hexdigest()


def _is_digest(text: str) -> bool:
    return text.startswith(_DIGEST_PREFIX)


def _long_strings(value: Any) -> Iterator[str]:
    return (text for text in _strings(value) if len(text) >= _SHORTEST_DIGESTED_CHARS)


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _map_strings(convert: Callable[[str], str], value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _map_strings(convert, item) for name, item in value.items()}
    if isinstance(value, list):
        return [_map_strings(convert, item) for item in value]
    return convert(value) if isinstance(value, str) else value
