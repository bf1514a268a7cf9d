"""Reading a run's records from the store."""

from collections.abc import AsyncIterator, Iterable
from typing import Any

from msgspec.structs import replace

from runwire_actors.rules import asides, transcript
from runwire_actors.rules import notices as n
from runwire_actors.rules import records as r
from runwire_actors.rules.decide import not_found
from runwire_actors.rules.run import Run
from runwire_actors.storage import END, QUEUES, Store
from runwire_protocol import commands as c
from runwire_protocol import work as w
from runwire_protocol.errors import Ending, RunwireError
from runwire_protocol.ids import parent_of, root_of
from runwire_protocol.parts import File, ToolCall
from runwire_protocol.state import Message
from runwire_protocol.topics import run_topic
from runwire_protocol.wire import decoder, pack

FIRST_PAGE = 4
LARGEST_PAGE = 256


class FindQueues(c.ToRun[tuple[str, ...]], frozen=True):
    """The runs of this run's tree that have pending entries and no turn, and so may be out of memory."""


class Reader:
    def __init__(self, store: Store, run: Run) -> None:
        self._store, self._run = store, run

    async def get(self, key: str, kind: Any) -> Any:
        value = await self._store.get(self._run.space, self._run.topic, key)
        return None if value is None else decoder(kind).decode(value)

    async def scan(
        self, prefix: str, kind: Any, *, start: int | None = None, backwards: bool = False
    ) -> AsyncIterator[Any]:
        """The values under `prefix` from the number `start`. Pages grow, so stopping early reads little."""
        first, last = f"{prefix}/", f"{prefix}/{END}"
        limit = FIRST_PAGE
        while start is None or start >= 0:
            if start is not None:
                first, last = (
                    (first, r.numbered(prefix, start)) if backwards else (r.numbered(prefix, start), last)
                )
            rows = await self._store.scan(
                self._run.space, self._run.topic, first, last, limit=limit, backwards=backwards
            )
            for _, value in rows:
                yield decoder(kind).decode(value)
            if len(rows) < limit:
                return
            start = int(rows[-1][0].rpartition("/")[2]) + (-1 if backwards else 1)
            limit = min(4 * limit, LARGEST_PAGE)

    async def state(self) -> tuple[list[r.Record], list[Message], dict[str, list[r.Delta]]]:
        """What waking needs: the records, the recent messages, and the deltas of those that stream."""
        records = [record async for record in self.scan("state", r.AnyRecord)]
        if not records:
            return [], [], {}
        drafting = [record.id for record in records if isinstance(record, r.Turn) and record.draft]
        deltas = {id: [delta async for delta in self.scan(f"delta/{id}", r.Delta)] for id in drafting}
        return records, await self._recent(None, self._run.limits.snapshot_bytes), deltas

    async def _recent(self, last: int | None, most_bytes: int) -> list[Message]:
        messages: list[Message] = []
        size = 0
        async for place in self.scan("place", r.Place, start=last, backwards=True):
            size += len(pack(place.message))
            if len(messages) == self._run.limits.snapshot_messages or (messages and size > most_bytes):
                break
            messages.append(place.message)
        return messages[::-1]

    async def facts(self, request: Any) -> r.Facts:
        run = self._run
        match request:
            case _ if not run.exists:
                return r.Facts()
            case c.SendMessage():
                sent = await self.get(f"sent/{request.id}", r.Sent)
                known = frozenset([e.id for e in request.earlier if await self.get(f"sent/{e.id}", r.Sent)])
                if request.replaces and not sent:
                    return replace(await self._cut(request.replaces, keep_target=False), known=known)
                return r.Facts(sent=sent, known=known)
            case c.Regenerate() if run.head.last_user_message:
                return await self._cut(run.head.last_user_message, keep_target=True)
            case c.EditPending():
                return r.Facts(message=await self.whole(request.id))
            case n.Addressed():
                return r.Facts(sent=await self.get(f"sent/{request.message.id}", r.Sent))
            case n.Retracted():
                return await self._retracted(request)
            case c.Recall() | n.Unsent():
                return await self._alone(request.id)
            case c.Answer():
                key = f"answered/{request.question_id}"
                return r.Facts(answered=await self._store.get(run.space, run.topic, key) is not None)
            case w.Claim(job=id) if turn := run.turns.get(id):
                message = await self.whole(turn.prompt.message)
                checkpoint = await self._checkpoint(turn.agent)
                return r.Facts(message=message, checkpoint=checkpoint, above=await self._above())
            case w.Claim(job=id) if id in run.calls and run.calls[id].part.dropped_chars:
                return r.Facts(message=await self.whole(id), above=await self._above())
            case w.Claim() | w.Operate() | c.Warm():
                return r.Facts(above=await self._above())
        return r.Facts()

    async def _retracted(self, notice: n.Retracted) -> r.Facts:
        id = asides.id_in_parent(notice.id, notice.run, await self.get(f"sent/{notice.id}", r.Sent))
        return await self._alone(id)

    async def _alone(self, id: str) -> r.Facts:
        """What it takes to remove one message, placed or queued."""
        index = await self.get(f"index/{id}", r.Index)
        return r.Facts(index=index, cut=(id,), file_keys=await self._file_keys([id]))

    async def _above(self) -> tuple[r.Head, ...]:
        heads: list[r.Head] = []
        id = self._run.parent
        while id and (head := await self._store.get(self._run.space, run_topic(id), r.HEAD)):
            heads.insert(0, decoder(r.Head).decode(head))
            id = parent_of(id)
        return tuple(heads)

    async def _checkpoint(self, agent: str) -> Any:
        run, prefix = self._run, f"checkpoint/{agent}/"
        if agent not in run.head.checkpointed:
            return None
        rows = await self._store.scan(run.space, run.topic, prefix, prefix + END, limit=1, backwards=True)
        return decoder(Any).decode(rows[0][1]) if rows else None

    async def _cut(self, target: str, *, keep_target: bool) -> r.Facts:
        index = await self.get(f"index/{target}", r.Index)
        if index is None:
            return await self._alone(target)
        first = index.ordinal + keep_target
        place = await self.get(r.numbered("place", index.ordinal), r.Place)
        if place.message.to_run_id:
            return r.Facts(message=place.message, index=index)
        cut, sends, reports = [], [], []
        async for later in self.scan("place", r.Place, start=first):
            cut.append((message := later.message).id)
            if message.role == "user":
                sends.append(replace(message, parts=()))
            elif message.role == "context":
                prompt = (await self.get(f"index/{message.id}", r.Index)).prompt
                if prompt and prompt.spawned_before(index.ordinal):
                    reports.append((await self.whole(message.id) or message, prompt))
        # The same step carries the new message, and whatever was pending.
        kept = await self._recent(first - 1, self._run.window.room_for_kept)
        return r.Facts(
            message=place.message,
            index=index,
            kept=tuple(kept),
            cut=tuple(cut),
            file_keys=await self._file_keys(cut),
            cut_sends=tuple(sends),
            cut_reports=tuple(reports),
        )

    async def _file_keys(self, ids: Iterable[str]) -> tuple[str, ...]:
        """These messages' references to files, and the files that no other message has."""
        run, keys = self._run, []
        users: dict[str, list[str]] = {}
        for id in ids:
            if whole := await self.get(f"whole/{id}", r.Whole):
                for digest in dict.fromkeys(whole.files.values()):
                    users.setdefault(f"file/{digest}", []).append(f"file/{digest}/{id}")
        for file, going in users.items():
            rows = await self._store.scan(run.space, run.topic, f"{file}/", file + END, limit=len(going) + 1)
            keys += [*going, file] if len(rows) == len(going) else going
        return tuple(keys)

    async def whole(self, id: str) -> Message | None:
        """A message with nothing cut: placed, streaming, pending or silent."""
        run = self._run
        for turn in run.turns.values():
            if turn.draft and turn.draft[0] == id:
                return transcript.draft_of(turn, run.buffers[turn.id].parts())
        if stored := await self.get(f"whole/{id}", r.Whole):
            parts = list(stored.message.parts)
            for position, digest in stored.files.items():
                parts[position] = replace(parts[position], data=await self.get(f"file/{digest}", bytes))
            whole: Message = replace(stored.message, parts=tuple(parts))
            return whole
        if id in run.entries:
            return run.entries[id].message
        if id in run.replica.messages:
            return run.replica.messages[id]
        index = await self.get(f"index/{id}", r.Index)
        placed: Message | None = (
            index and (await self.get(r.numbered("place", index.ordinal), r.Place)).message
        )
        return placed

    async def answer(self, query: Any) -> Any:
        """The reply to a query that needs no rule."""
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
        elif stored := await self.get(f"whole/{id}", r.Whole):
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
        run, last = self._run, None
        if query.before:
            if (index := await self.get(f"index/{query.before}", r.Index)) is None:
                raise self._no_message(query.before)
            last = index.ordinal - 1
        messages: list[Message] = []
        size = 0
        async for place in self.scan("place", r.Place, start=last, backwards=True):
            message = place.message
            if message.status == "streaming":
                message = run.replica.message(message.id)
            elif query.for_agent and place.has_whole:
                message = await self.whole(message.id)
            size += len(pack(message))
            if len(messages) == query.limit or (messages and size > run.limits.snapshot_bytes):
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
        async for outcome in self.scan(f"outcome/{query.job}", w.Outcome, start=query.after):
            outcomes.append(outcome)
            size += len(pack(outcome))
            if size > self._run.limits.snapshot_bytes:
                break
        return tuple(outcomes)
