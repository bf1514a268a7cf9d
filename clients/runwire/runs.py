"""`Run`, whose methods send a UI's commands to one conversation, and `Sent`, which waits for an answer."""

import asyncio
import math
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from msgspec import UNSET

from runwire.arguments import as_id, as_names, as_object, as_tuple, checked
from runwire.exporting import without_open_calls
from runwire.importing import Importable, requests_for
from runwire.sending import new_message
from runwire.sync.subscriptions import Subscriptions
from runwire.views import View
from runwire_protocol import commands as c
from runwire_protocol import conversation_commands as cc
from runwire_protocol import wire
from runwire_protocol.callers import NOBODY, Caller
from runwire_protocol.content.parts import Data, File
from runwire_protocol.content.values import to_json
from runwire_protocol.errors import RunwireError, TurnEnded
from runwire_protocol.ids import Id, new_id
from runwire_protocol.state import Message, RunState, ToolSpec, Wait
from runwire_protocol.topics import run_topic
from runwire_protocol.worker_commands import ResultReady

R = TypeVar("R")

RESULT_POLL_S = 2.0
"""How often `Sent.result` asks for its result, in case the broker's push was lost or the broker restarted."""


class Handle:
    """The base of `Client`, `Run`, `Sent`, `Workspace` and `Tab`: it sends requests in one space."""

    def __init__(
        self, subscriptions: Subscriptions, space: str, command_id: str | None = None, caller: Caller = NOBODY
    ) -> None:
        self._subscriptions = subscriptions
        self._space = space
        self._command_id = command_id
        """The id of every command that it sends, or None for a new id each time."""
        self._caller = caller

    async def _ask(self, request: c.Request[R], *, patient: bool = False) -> R:
        """Send a request and return its reply. A `patient` request has no timeout."""
        connection = self._subscriptions.connection
        return await connection.request(
            self._space, request, patient=patient, command_id=self._command_id, caller=self._caller
        )


class Sent(Handle):
    """A message that the broker has stored.

    `generation` is the generation of the exchange that answers the message, or None if it was queued.
    `run_id` is the id of the run that took the message, which is a child if it was sent `to=` one.
    """

    def __init__(self, run: Handle, accepted: c.Accepted) -> None:
        super().__init__(run._subscriptions, run._space, run._command_id, run._caller)
        self.id = accepted.id
        self.generation = accepted.generation
        self.run_id = accepted.run

    def __repr__(self) -> str:
        return f"Sent(id={self.id!r}, generation={self.generation!r}, run_id={self.run_id!r})"

    async def result(self) -> list[Message]:
        """Wait for the answer, and return the agents' messages as `Run.message` does. There is no timeout.

        Raises `TurnEnded` if the exchange was stopped or superseded, if all its turns failed, or if the
        message was recalled or is held.
        """
        try:
            result = await self._wait_for_result()
        except RunwireError as error:
            raise TurnEnded("stopped", "deleted") if error.code == "not_found" else error from None
        if result.ending.state != "completed":
            raise result.ending.exception()
        try:
            return [await self._ask(c.GetMessage(self.run_id, id), patient=True) for id in result.message_ids]
        except RunwireError as error:  # an edit has removed the answer since
            raise TurnEnded("superseded", "superseded") if error.code == "not_found" else error from None

    async def _wait_for_result(self) -> c.Result:
        with self._subscriptions.on_result_ready(ResultReady(self._space, self.run_id, self.id)) as ready:
            while not (result := await self._ask(c.GetResult(self.run_id, self.id), patient=True)):
                with suppress(TimeoutError):
                    async with asyncio.timeout(RESULT_POLL_S):
                        await ready.wait()
                ready.clear()
            return result


class Run(Handle):
    """One conversation. When a call returns, what it changed is on disk."""

    def __init__(self, origin: Handle, id: str) -> None:
        super().__init__(origin._subscriptions, origin._space, origin._command_id, origin._caller)
        self.id = id

    def __repr__(self) -> str:
        return f"Run({self.id!r})"

    def watch(self) -> View[RunState]:
        """A live view of the run, to open with `async with`."""
        return View(self._subscriptions, self._space, run_topic(self.id))

    async def send(
        self,
        text: str,
        *,
        mode: c.Mode | None = None,
        to: str | None = None,
        files: Iterable[File] = (),
        replaces: str | None = None,
        silent: bool = False,
        id: str | int | None = None,
        author: str | None = None,
        claims: Any = None,
        metadata: Any = None,
        annotations: Mapping[str, Any] | None = None,
        data: Iterable[Data] = (),
        tools: Iterable[ToolSpec] = (),
    ) -> Sent:
        """Send a message.

        `mode` says what happens if the run is busy, and defaults to the run's own, or to `queue` in a child
        that is on its task. `to` names one agent or child. `replaces` is the id of an earlier message to
        edit: that message and all that followed from it become an earlier version. A `silent` message and its
        answer stay out of the transcript. Sending the same `id` again changes nothing. The agent takes
        `author` and `claims` as verified by you, and `metadata` as unverified. Only the agent gets those, and
        every viewer sees `annotations`. `data` are further parts of the message. `tools` are for a screen to
        run, and reach only agents that have `client_tools=True`.
        """
        options = mode, to, files, replaces, silent, id, author, claims, metadata, annotations, data, tools
        return await self._send(new_message(self.id, text, *options))

    async def regenerate(
        self, *, author: str | None = None, claims: Any = None, metadata: Any = None
    ) -> Sent:
        """Answer the last user message again. All that followed it becomes an earlier version.

        The new turn runs under `author` and `claims`, or under the message's own if you give neither. Without
        `metadata` it gets the message's metadata, unless another author sent the message.
        """
        claims = to_json(claims, "claims")
        metadata = to_json(metadata, "metadata")
        return await self._send(c.Regenerate(self.id, author, claims, metadata))

    async def stop(self, *, generation: int | None = None) -> bool:
        """End the work of the run and all its children, keep the text so far, and hold the queue.

        With `generation`, nothing is stopped unless that is still the run's generation. Returns whether there
        was anything to stop.
        """
        return await self._ask(c.Stop(self.id, generation))

    async def state(self) -> RunState:
        """Fetch a snapshot of the run's state."""
        synced = await self._ask(c.Sync(run_topic(self.id)))
        state: RunState = wire.decoder(RunState).decode(synced.snapshot)
        return state

    async def history(self, *, before: str | None = None, limit: int = 100) -> list[Message]:
        """Fetch the last `limit` messages before the one with the id `before`, oldest first.

        Long messages are shortened, as in a view.
        """
        return await self._history(before, checked("limit", limit, c.PageSize))

    async def message(self, id: str | int) -> Message:
        """Fetch a message, a pending entry, or a tool call of `state.messages`, as an unshortened message.

        As in a view, its parts have no `provider_data`.
        """
        return await self._ask(c.GetMessage(self.id, as_id(id)))

    async def annotate(self, message_id: str | int, values: Mapping[str, Any]) -> None:
        """Change a message's annotations, which every viewer sees. Keys are merged, and None deletes one."""
        await self._ask(cc.Annotate(self.id, as_id(message_id), as_object(values, "values")))

    async def versions(self, message_id: str | int | None) -> list[Message]:
        """Fetch the messages that have stood at this one's place, oldest first, shortened as in a view.

        With None, fetch those that have stood after the last message. So the earlier answers can be offered
        after a regenerate that failed before its first word.
        """
        return list(await self._ask(cc.GetVersions(self.id, as_id(message_id))))

    async def select_version(self, message_id: str | int) -> None:
        """Make one of a place's `versions`, with all that followed it, the transcript from that place on.

        It supersedes the run's work, as an edit does. What it replaces is kept as a version too.
        """
        await self._ask(cc.SelectVersion(self.id, as_id(message_id)))

    async def delete_message(self, message_id: str | int) -> None:
        """Erase one message of any version for good. Raises `run_busy` while the run is answering.

        Its files and its calls' results go with it, and so do the summaries and checkpoints made after it.
        The messages after it stay, and forks and children keep their copies.
        """
        await self._ask(cc.DeleteMessage(self.id, as_id(message_id)))

    async def fork(self, *, at: str | int | None = None, id: str | int | None = None) -> "Run":
        """Copy the transcript through the message `at`, or all of it, to a new run, and return that.

        The new run also gets the files, checkpoints, summaries, agents, settings and labels. It exists only
        once it is whole, and there is no timeout for that. The same `id` and `at` again return it.
        """
        fork = Run(self, checked("id", new_id() if id is None else as_id(id), Id))
        await self._ask(c.CheckRunExists(self.id))  # this one times out if the broker is away
        await self._ask(cc.Fork(fork.id, self.id, as_id(at)), patient=True)
        return fork

    async def append(self, messages: Importable, *, id: str | int | None = None) -> list[str]:
        """Add messages to the transcript without starting a turn, all or none, and return their ids.

        They are `NewMessage`s, or what `export` yields. The same `id` and messages again change nothing.
        Raises `run_busy` while the run is answering, or if its transcript changes before all are in.
        """
        import_id = checked("id", self._command_id or new_id() if id is None else as_id(id), Id)
        # Every request needs a command id of its own.
        each_anew = Handle(self._subscriptions, self._space, caller=self._caller)
        ids: list[str] = []
        await self._ask(c.CheckRunExists(self.id))  # this one times out if the broker is away
        try:
            async for request in requests_for(self.id, import_id, messages):
                await each_anew._ask(request, patient=not ids)  # the first may wait for erasing
                ids += [message.id for message in request.messages]
        except Exception as error:
            if ids and getattr(error, "code", None) != "unreachable":
                with suppress(RunwireError):
                    await each_anew._ask(cc.DropImport(self.id, import_id))
            raise
        return ids

    def export(self) -> AsyncIterator[Message]:
        """Iterate over the transcript's finished messages, oldest first and whole, as `append` takes them.

        Calls that have no result yet are left out. Raises `not_found` if an edit cuts what it has reached.
        """
        return without_open_calls(self._whole_messages(None))

    async def add_context(self, text: str, *, author: str | None = None) -> str:
        """Add a note that enters the transcript with the next exchange and starts none. Returns its id."""
        return await self._ask(c.AddContext(self.id, text, author))

    async def edit_pending(
        self, id: str | int, text: str, *, author: str | None = None, claims: Any = None
    ) -> None:
        """Change a queued message. Raises `not_found` if it has been promoted or recalled.

        `author` and `claims` replace the message's own. If you give neither, it keeps its own.
        """
        await self._ask(c.EditPending(self.id, as_id(id), text, author, to_json(claims, "claims")))

    async def recall(self, id: str | int) -> None:
        """Take a queued message back. Raises `not_found` if it has been promoted or recalled."""
        await self._ask(c.Recall(self.id, as_id(id)))

    async def answer(
        self,
        question_id: str,
        value: Any,
        *,
        note: str | None = None,
        author: str | None = None,
        arguments: Any = None,
        remember: bool = False,
    ) -> None:
        """Answer a question of this run or of one below it. An approval takes `True` or `False`.

        `arguments` approves a call with these in place of its own, and its result tells the model so. Raises
        `invalid` if they do not fit the tool's schema, or if the agent runs the call itself.

        `remember` also approves the tool's later calls in this run and below it, for turns whose author is
        `author`. Raises `invalid` together with `arguments`, and where the tool's `approval=` is a function.
        """
        value = to_json(value, "The answer")
        arguments = to_json(arguments, "arguments")
        await self._ask(c.Answer(self.id, question_id, value, note, author, arguments, remember))

    async def claim_call(self, id: str) -> bool:
        """Take on a call of `state.calls` that has `client`. Run it only if this returns True.

        It does so once for each call, and only this client may then finish it.
        """
        return await self._ask(c.ClaimCall(self.id, id, self._subscriptions.claimant))

    async def finish_call(
        self, id: str, output: Any, *, is_error: bool = False, files: Iterable[File] = ()
    ) -> None:
        """Give a call that this client has claimed its result. Raises `already_answered` if it has one."""
        output = to_json(output, "The tool's result")
        await self._ask(
            c.GiveResult(self.id, id, self._subscriptions.claimant, output, is_error, as_tuple(files))
        )

    async def forget_approval(self, tool: str) -> None:
        """Undo `answer(remember=True)` for a tool, for every author: its calls need approval again."""
        await self._ask(c.ForgetApproval(self.id, tool))

    async def update(
        self,
        *,
        title: str | None = None,
        metadata: Any = None,
        labels: Mapping[str, str | None] | None = None,
    ) -> None:
        """Replace the title or the metadata, unless given None. `labels` are merged, and None deletes one."""
        new_metadata = UNSET if metadata is None else to_json(metadata, "metadata")
        new_title = UNSET if title is None else title
        await self._ask(c.UpdateRun(self.id, new_title, new_metadata, as_object(labels, "labels")))

    async def set_agents(self, agents: Iterable[str], *, inherit: bool = False) -> None:
        """Replace the run's agents. Raises `run_busy` while it is answering.

        With `inherit`, the new agents see the answers of those that leave as their own, and not as context.
        """
        await self._ask(c.SetAgents(self.id, as_names(agents), inherit))

    async def mute(self, agent: str) -> None:
        """Have an agent answer only what is sent `to=` it."""
        await self._ask(c.Mute(self.id, agent, True))

    async def unmute(self, agent: str) -> None:
        """Undo `mute`."""
        await self._ask(c.Mute(self.id, agent, False))

    async def warm(self) -> None:
        """Ask the run's agents to open their `resource=` now. It does not wait for that."""
        await self._ask(c.Warm(self.id))

    async def why(self) -> list[Wait]:
        """List everything that is unfinished in this run and the runs below it, with what each waits for."""
        return list(await self._ask(c.Why(self.id)))

    async def delete(self) -> None:
        """End all work, and remove the run with its children and files. Its tabs become unbound."""
        await self._ask(c.DeleteRun(self.id))

    async def _history(self, before: str | None, limit: int, enough_bytes: float = math.inf) -> list[Message]:
        """Fetch pages of history, newest first, until `limit` messages or `enough_bytes` have come."""
        messages: list[Message] = []
        connection = self._subscriptions.connection
        place = connection.take_place()
        while enough_bytes > 0:
            request = c.GetHistory(self.id, as_id(before), limit - len(messages))
            page = await connection.request(self._space, request, caller=self._caller, place=place)
            messages[:0] = page.messages
            if not page.more or len(messages) == limit:
                break
            before = messages[0].id
            enough_bytes -= len(wire.pack(page))
        return messages

    async def _whole_messages(self, after: str | None) -> AsyncIterator[Message]:
        while True:
            page = await self._ask(cc.Export(self.id, after))
            for message in page.messages:
                yield message
            if not page.more:
                return
            after = page.messages[-1].id

    async def _send(self, command: c.SendMessage | c.Regenerate) -> Sent:
        return Sent(self, await self._ask(command))
