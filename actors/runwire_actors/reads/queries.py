"""The queries on a run that the store answers, with no rule: messages, files, history and results."""

from typing import Any

from msgspec.structs import replace

from runwire_actors.reads.run_store import LAST_NUMBER, RunStore, WholeAsStored
from runwire_actors.records.store import END, QUEUES
from runwire_actors.rules.run import transcript
from runwire_actors.rules.run.decide import not_found
from runwire_protocol import commands as c
from runwire_protocol import worker_commands as w
from runwire_protocol.content.parts import File, ToolCall
from runwire_protocol.errors import Ending, RunwireError
from runwire_protocol.ids import root_of
from runwire_protocol.state import Message
from runwire_protocol.wire import pack

PAGE_MESSAGES = 500


class FindQueues(c.ToRun[tuple[str, ...]], frozen=True, tag="find_queues"):
    """The runs of this run's tree that have pending entries and no turn, and so may be out of memory."""


class Queries(RunStore):
    WHOLE = WholeAsStored

    async def answer(self, query: Any) -> Any:
        if not self._run.exists:
            raise not_found(self._run)
        match query:
            case c.GetMessage():
                return await self._message(query)
            case c.GetOutline():
                return await self._outline(query.id)
            case c.GetFile():
                return await self._file(query.digest)
            case c.GetHistory():
                return await self._history(query)
            case c.GetResult():
                return await self._result(query.id)
            case w.Collect():
                return await self._outcomes(query)
            case FindQueues():
                stem = f"{root_of(query.run)}~"
                rows = await self._store.scan(self._run.space, QUEUES, stem, stem + END, limit=2**30)
                return tuple(id for id, _ in rows)

    def _no_message(self, id: str) -> RunwireError:
        return RunwireError("not_found", f"Run {self._run.id!r} has no message {id!r}.")

    async def _message(self, query: c.GetMessage) -> Message:
        if (message := await self.whole(query.id) or await self._recent_call(query.id)) is None:
            raise self._no_message(query.id)
        if query.for_agent:
            return message
        return replace(message, parts=tuple(replace(part, provider_data=None) for part in message.parts))

    async def _outline(self, id: str) -> c.Outline:
        run = self._run
        if turn := next((turn for turn in run.turns.values() if turn.draft and turn.draft[0] == id), None):
            buffer = run.buffers[turn.id]
            parts = [replace(part, data=None) if isinstance(part, File) else part for part in buffer.parts()]
            message, digests = transcript.draft_of(turn, tuple(parts)), [digest for digest, _ in buffer.files]
        elif stored := await self.stored_whole(id):
            message, digests = stored.message, [digest for _, digest in sorted(stored.files.items())]
        elif whole := await self.whole(id):
            message, digests = whole, []
        else:
            raise self._no_message(id)
        shown = tuple(replace(part, provider_data=None) for part in message.parts)
        return c.Outline(replace(message, parts=shown), tuple(digests))

    async def _file(self, digest: str) -> bytes:
        streaming = dict(file for buffer in self._run.buffers.values() for file in buffer.files)
        data: bytes | None = streaming.get(digest) or await self.get(f"file/{digest}", bytes)
        if data is None:
            raise RunwireError("not_found", f"No message of run {self._run.id!r} has that file any more.")
        return data

    async def _recent_call(self, id: str) -> Message | None:
        """A call that a view may still show. Only one that is out, and cut, has a record of its own."""
        for shown in self._run.replica.messages.values():
            if any(isinstance(part, ToolCall) and part.id == id for part in shown.parts):
                whole = await self.whole(shown.id) or shown
                call = tuple(part for part in whole.parts if isinstance(part, ToolCall) and part.id == id)
                return replace(whole, id=id, parts=call)
        return None

    async def _history(self, query: c.GetHistory) -> c.Page:
        run, last, limit = self._run, LAST_NUMBER, min(query.limit, PAGE_MESSAGES)
        if query.before:
            if (index := await self.index(query.before)) is None:
                raise self._no_message(query.before)
            last = index.ordinal - 1
        messages: list[Message] = []
        size = 0
        async for place in self.places(last=last, backwards=True):
            message = place.message
            if message.status == "streaming":
                if message.id not in run.replica.messages:
                    continue  # it has been taken back since it was read
                message = replace(run.replica.message(message.id), status="streaming")
            elif query.for_agent and place.has_whole:
                message = await self.whole(message.id) or message
            size += len(pack(message))
            if len(messages) == limit or (messages and size > run.limits.snapshot_bytes):
                return c.Page(tuple(messages[::-1]), more=True)
            messages.append(message)
        return c.Page(tuple(messages[::-1]), more=False)

    async def _result(self, id: str) -> c.Result | None:
        run = self._run
        if id in run.entries:
            last = [turn.state for turn in run.replica.turns.values()]
            return (
                c.Result(Ending("failed" if "failed" in last else "stopped", "held"))
                if run.head.held
                else None
            )
        if (run.exchange and id in run.exchange.sends) or any(
            turn.silent and turn.prompt.message == id for turn in run.turns.values()
        ):
            return None
        result: c.Result | None = await self.get(f"result/{id}", c.Result)
        if result is None:
            raise self._no_message(id)
        return result

    async def _outcomes(self, query: w.Collect) -> tuple[w.Outcome, ...]:
        outcomes, size = [], 0
        async for outcome in self.scan(f"outcome/{query.job}", w.Outcome, query.after):
            outcomes.append(outcome)
            size += len(pack(outcome))
            if size > self._run.limits.snapshot_bytes:
                break
        return tuple(outcomes)
