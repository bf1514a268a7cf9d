"""What a run's rules need from the store: its state when it wakes, and the facts for each request."""

from typing import Any

from msgspec.structs import replace

from runwire_actors.reads.run_store import LAST_NUMBER, RunStore
from runwire_actors.records import notices as n
from runwire_actors.records import types as r
from runwire_actors.rules.run import asides
from runwire_protocol import commands as c
from runwire_protocol import worker_commands as w
from runwire_protocol.ids import parent_of
from runwire_protocol.state import Message
from runwire_protocol.topics import run_topic
from runwire_protocol.wire import decoder, pack


class FactReader(RunStore):
    async def state(self) -> tuple[list[r.Record], list[Message], dict[str, list[r.Delta]]]:
        """What waking needs: the records, the recent messages, and the deltas of those that stream."""
        records = [record async for record in self.scan("state", r.AnyRecord)]
        if not records:
            return [], [], {}
        self._cuts = records[0].cuts
        drafting = [record.id for record in records if isinstance(record, r.TurnRecord) and record.draft]
        deltas = {id: [delta async for delta in self.scan(f"delta/{id}", r.Delta)] for id in drafting}
        return records, await self._recent(LAST_NUMBER, self._run.limits.snapshot_bytes), deltas

    async def _recent(self, last: int, most_bytes: int) -> list[Message]:
        messages: list[Message] = []
        size = 0
        async for place in self.places(last=last, backwards=True):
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
                sent = await self.get(f"sent/{request.id}", r.SendReceipt)
                known = frozenset(
                    [e.id for e in request.earlier if await self.get(f"sent/{e.id}", r.SendReceipt)]
                )
                if request.replaces and not sent:
                    return replace(await self._cut(request.replaces, keep_target=False), known=known)
                return r.Facts(sent=sent, known=known)
            case c.Regenerate() if run.head.last_user_message:
                return await self._cut(run.head.last_user_message, keep_target=True)
            case c.EditPending():
                return r.Facts(message=await self.whole(request.id))
            case n.Addressed():
                return r.Facts(sent=await self.get(f"sent/{request.message.id}", r.SendReceipt))
            case n.Retracted():
                return await self._retracted(request)
            case c.Recall() | n.Unsent():
                return await self._alone(request.id)
            case c.Answer():
                key = f"answered/{request.question_id}"
                return r.Facts(answered=await self._store.get(run.space, run.topic, key) is not None)
            case w.Claim(job=id) if turn := run.turns.get(id):
                message = await self.whole(turn.prompt.message)
                checkpoint = await self.checkpoint(turn.agent)
                return r.Facts(message=message, checkpoint=checkpoint, above=await self._above())
            case w.Claim(job=id) if id in run.calls and run.calls[id].part.dropped_chars:
                return r.Facts(message=await self.whole(id), above=await self._above())
            case w.Claim() | w.Operate() | c.Warm():
                return r.Facts(above=await self._above())
        return r.Facts()

    async def _retracted(self, notice: n.Retracted) -> r.Facts:
        id = asides.id_in_parent(notice.id, notice.run, await self.get(f"sent/{notice.id}", r.SendReceipt))
        return await self._alone(id)

    async def _alone(self, id: str) -> r.Facts:
        """What it takes to remove one message, placed or queued."""
        return r.Facts(index=await self.index(id), first_cut=id, file_keys=await self.file_keys(id))

    async def _above(self) -> tuple[r.RunHead, ...]:
        heads: list[r.RunHead] = []
        id = self._run.parent
        while id and (head := await self._store.get(self._run.space, run_topic(id), r.HEAD)):
            heads.insert(0, decoder(r.RunHead).decode(head))
            id = parent_of(id)
        return tuple(heads)

    async def _cut(self, target: str, *, keep_target: bool) -> r.Facts:
        """Only in a tree can anything have come of a message, so only there are all that go looked at."""
        run, index = self._run, await self.index(target)
        if index is None:
            return await self._alone(target)
        first = index.ordinal + keep_target
        place = await self.get(r.numbered("place", index.ordinal), r.Place)
        if place.message.to_run_id:
            return r.Facts(message=place.message, index=index)
        first_cut, sends, reports = None, [], []
        async for later in self.places(first):
            message = later.message
            first_cut = first_cut or message.id
            if not (run.parent or run.head.spawned):
                break
            if message.role == "user":
                sends.append(replace(message, parts=()))
            elif message.role == "context":
                prompt = (await self.get(f"index/{message.id}", r.Index)).prompt
                if prompt and prompt.spawned_before(index.ordinal):
                    reports.append((await self.whole(message.id) or message, prompt))
        return r.Facts(
            message=place.message,
            index=index,
            # The same step carries the new message, and whatever was pending.
            kept=tuple(await self._recent(first - 1, run.window.room_for_kept)),
            first_cut=first_cut,
            file_keys=() if keep_target else await self.file_keys(target),
            cut_sends=tuple(sends),
            cut_reports=tuple(reports),
        )
