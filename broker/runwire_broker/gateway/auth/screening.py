"""Putting all that starts a turn, or carries a person's words, through the `before_send` hook.

The hook is told the command's workload, which the broker works out first. The command then carries that
workload as its limit, so the run refuses it if it has meanwhile come to mean more. Only what the hook leaves
of the words is stored.

A retry of an accepted command should get its first reply, even if the hook would now refuse it. The broker
knows a repeat by its content, so a refused command is still sent, marked as good for nothing but a repeat.
That cannot work for one that the hook rewrote, and a stored hash of the original would betray what was
removed. So each gateway remembers the replies to those, in memory.
"""

import hashlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar, cast

from msgspec.structs import replace

from runwire import File, Message, NewMessage, Part, RunwireError, Text
from runwire.internal import SharedConnection, checked, request
from runwire_broker.gateway.auth.hooks import BeforeSend, Send, SendKind, call_hook, checking_result
from runwire_broker.gateway.auth.identity import Identity, caller_of
from runwire_protocol import commands as c
from runwire_protocol.callers import Workload
from runwire_protocol.content.values import to_json
from runwire_protocol.wire import encode

R = TypeVar("R")

MAX_TEXTS = 1000
"""The most different strings, keys and numbers in one JSON value, as the hook is called for each."""
ATTEMPTS = 3
"""How often a command is screened, if each time it turns out to start more than the hook was told."""
KEPT_REPLIES = 10_000
"""How many replies to rewritten commands a gateway remembers."""
_MENTION_CHARS = 400
"""How much of the start of a message decides whom it is for."""
_WORDS_OF_PART = {
    "text": ("text",),
    "reasoning": ("text",),
    "source": ("url", "title"),
    "data": ("value",),
    "tool_call": ("arguments",),
    "tool_result": ("output",),
}
"""For each type of part but a file, the fields that can hold words."""


class FirstSend(NamedTuple):
    """The run that a send is to create, once the hook has let the send pass."""

    agents: tuple[str, ...]
    create: Callable[[c.SendMessage], Awaitable[object]]


class Screening:
    """Sends one request's commands, each after the hook has seen it. Without a hook, it only sends them."""

    def __init__(
        self,
        hook: BeforeSend | None,
        connection: SharedConnection,
        replies: dict[bytes, Any],
        identity: Identity,
        command_id: str | None,
    ) -> None:
        self._hook = hook
        self._connection = connection
        self._replies = replies
        """The gateway's latest replies to commands that the hook rewrote, by `_key_of`."""
        self._identity = identity
        self._command_id = command_id

    async def submit(
        self,
        command: c.ToRun[R],
        *,
        first: FirstSend | None = None,
        finish: Callable[[Any], c.ToRun[R]] | None = None,
    ) -> R:
        """Screen a send, a regenerate, a note, an edit of the queue, an answer or a result, and send it.

        `finish` gives a message an id that depends on what the hook has left, so the hook is told none.
        """
        has_id, finish = not finish, finish or (lambda finished: finished)
        if not self._hook:
            return await self._send(finish(command), first, None)
        workload = _first_workload(command, first.agents) if first else await self._workload_of(command)
        # A send that can start turns is no repeat. Its run may have been deleted and made again.
        is_new = isinstance(command, c.SendMessage) and workload.turns
        if not is_new and (key := self._key_of(command)) in self._replies:
            return cast(R, self._replies[key])
        for _ in range(ATTEMPTS):
            try:
                screened = await self._screen(command, workload, has_id=has_id)
            except RunwireError:
                with suppress(RunwireError):
                    return await self._request(finish(command), only_repeat=True)
                raise
            try:
                reply = await self._send(finish(screened), first, workload)
            except RunwireError as error:
                if error.code != "run_busy":
                    raise
                told, workload, first = workload, await self._workload_of(screened), None
                if told.covers(workload):
                    raise
            else:
                if screened != command:
                    self._remember(command, reply)
                return reply
        raise RunwireError("run_busy", "The run kept changing while this was being checked. Try again.")

    async def _send(self, command: c.ToRun[R], first: FirstSend | None, workload: Workload | None) -> R:
        if first:
            await first.create(cast(c.SendMessage, command))
        return await self._request(command, workload=workload)

    def _key_of(self, command: Any) -> bytes | None:
        """Hash all that a retry of a command has in common with it. None if it has no id to be retried by."""
        if not (self._command_id or isinstance(command, c.SendMessage)):
            return None
        lasting = replace(command, claims=None) if hasattr(command, "claims") else command
        return hashlib.sha256(encode((self._identity.space, self._command_id, lasting))).digest()

    def _remember(self, command: Any, reply: Any) -> None:
        if key := self._key_of(command):
            self._replies[key] = reply
        if len(self._replies) > KEPT_REPLIES:
            del self._replies[next(iter(self._replies))]

    async def appended(
        self, run: str, messages: Iterable[NewMessage | Message]
    ) -> AsyncIterator[NewMessage | Message]:
        """Yield the messages of an import, each as the hook leaves it."""
        words = self._hook and self._words_for(run, await self._request(c.GetWorkload(run)))
        for message in messages:
            yield await words.appended(message) if words else message

    async def _workload_of(self, command: c.ToRun[Any]) -> Workload:
        """Ask the run what a command could start. Of a message, only the start is sent along."""
        brief: Any = None
        if isinstance(command, c.SendMessage):
            brief = replace(command, text=command.text[:_MENTION_CHARS], files=(), data=(), earlier=())
        elif isinstance(command, c.EditPending):
            brief = replace(command, text="")
        elif isinstance(command, c.Regenerate):
            brief = command
        return await self._request(c.GetWorkload(command.run, brief))

    async def _request(self, message: c.ToRun[R], **limits: Any) -> R:
        caller = replace(caller_of(self._identity), **limits)
        client = self._connection.client(self._identity.space, command_id=self._command_id, caller=caller)
        return await request(client, message)

    async def _screen(self, command: Any, workload: Workload, *, has_id: bool) -> Any:
        """Return a command as the hook leaves it."""
        words = self._words_for(command.run, workload)
        match command:
            case c.SendMessage():
                earlier = []
                for each in command.earlier:  # they start no turns of their own
                    send = await words.ask("message", each.text, each.files, command.metadata, id=each.id)
                    data = await words.in_each("data", each.data, "value")
                    earlier.append(replace(each, text=send.text, files=tuple(send.files), data=data))
                id = command.id if has_id else None
                send = await words.ask(
                    "message", command.text, command.files, command.metadata, id=id, starts=True
                )
                changes = {"text": send.text, "files": tuple(send.files), "metadata": send.metadata}
                data = await words.in_each("data", command.data, "value")
                tools = await words.in_each("tools", command.tools, "description", "parameters")
                return replace(command, earlier=tuple(earlier), data=data, tools=tools, **changes)
            case c.Regenerate():
                send = await words.ask("regenerate", "", metadata=command.metadata, starts=True)
                return replace(command, metadata=send.metadata)
            case c.EditPending():
                send = await words.ask("message", command.text, id=command.id, starts=True)
                return replace(command, text=send.text)
            case c.AddContext():
                return replace(command, text=(await words.ask("note", command.text)).text)
            case c.GiveResult():
                files = (await words.ask("result", "", command.files)).files if command.files else ()
                return replace(await words.in_fields("result", command, "output"), files=tuple(files))
        assert isinstance(command, c.Answer)
        return await words.in_fields("answer", command, "value", "note", "arguments")

    def _words_for(self, run: str, workload: Workload) -> "WordScreen":
        assert self._hook
        return WordScreen(self._hook, self._identity, run, workload)


def _first_workload(message: Any, agents: tuple[str, ...]) -> Workload:
    """The workload of a send to a new run, which has no `auto_turns`, no mentions and no queue."""
    named = tuple(agent for agent in agents if agent.lower() == (message.to or "").lower())
    answering = named or (agents[:1] if message.silent else tuple(dict.fromkeys(agents)))
    return Workload(answering, len(answering))


class WordScreen:
    """Asks the hook about the words that one request brings to one run."""

    def __init__(self, hook: BeforeSend, identity: Identity, run: str, workload: Workload) -> None:
        self._hook = hook
        self._identity = identity
        self._run = run
        self._workload = workload

    async def ask(
        self,
        kind: SendKind,
        text: str,
        files: Any = (),
        metadata: Any = None,
        *,
        id: str | None = None,
        starts: bool = False,
    ) -> Send:
        """Call the hook once, and return what it leaves. `starts` says whether the turns are this text's."""
        turns = self._workload.turns if starts else 0
        metadata = to_json(metadata, "metadata")  # a copy, as the hook may change it in place
        send = Send(kind, self._run, text, list(files), metadata, self._workload.agents, turns, id)
        result = await call_hook("before_send", self._hook, self._identity, send)
        with checking_result("before_send"):
            if result is not None and result is not send:  # such as False, meant to refuse, or a new text
                raise RunwireError("invalid", "It must change `send` or raise `Refused`, and return nothing.")
            if send.text is not text:
                send.text = checked("text", send.text, str)
            if send.files != list(files):
                send.files = checked("files", send.files, list[File])
            send.metadata = to_json(send.metadata, "metadata")
        return send

    async def in_fields(self, kind: SendKind, struct: Any, *names: str) -> Any:
        """Return a struct in whose named fields the hook has seen each string, key and number."""
        (left,) = await self.in_each(kind, [struct], *names)
        return left

    async def in_each(self, kind: SendKind, structs: Sequence[Any], *names: str) -> tuple[Any, ...]:
        """Do `in_fields` for several structs. The hook sees a text that they share once."""
        values = [[getattr(struct, name) for name in names] for struct in structs]
        texts = list(dict.fromkeys(_texts_in(values)))
        if len(texts) > MAX_TEXTS:
            raise RunwireError("too_large", f"A JSON value may have {MAX_TEXTS:,} strings, keys and numbers.")
        left = {text: (await self.ask(kind, text)).text for text in texts}
        return tuple(
            replace(struct, **dict(zip(names, each, strict=True)))
            for struct, each in zip(structs, _with_texts(values, left), strict=True)
        )

    async def appended(self, message: NewMessage | Message) -> NewMessage | Message:
        """Return a message of an import as the hook leaves it, whatever its role."""
        if isinstance(message, Message):
            closed = [await self.in_fields("append", q, "prompt", "value", "note") for q in message.questions]
            return replace(message, parts=await self._parts(message.parts), questions=tuple(closed))
        parts = (Text(message.content),) if isinstance(message.content, str) else tuple(message.content)
        return replace(message, content=await self._parts(parts))

    async def _parts(self, parts: tuple[Part, ...]) -> tuple[Part, ...]:
        left: list[Part] = []
        for part in parts:
            if isinstance(part, File):
                left += (await self.ask("append", "", [part])).files
            else:
                left.append(await self.in_fields("append", part, *_WORDS_OF_PART[part.type]))
        return tuple(left)


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        for each in value:
            yield from _texts_in(each)
    elif value is not None and not isinstance(value, bool):
        yield str(value)


def _with_texts(value: Any, left: dict[str, str]) -> Any:
    """Return a JSON value with each text replaced. A number that the hook has changed becomes a string."""
    if isinstance(value, dict):
        return {left[key]: _with_texts(each, left) for key, each in value.items()}
    if isinstance(value, list):
        return [_with_texts(each, left) for each in value]
    if value is None or isinstance(value, bool) or left[str(value)] == str(value):
        return value
    return left[str(value)]
