"""What an agent and a tool are given: `Turn`, `Call` and `Child`."""

import asyncio
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from runwire.agents.job import Job
from runwire.transport.connection import TICK_S
from runwire_protocol import worker_commands as w
from runwire_protocol.commands import GetMessage
from runwire_protocol.content.parts import Data, File, Reasoning, Source, Text, ToolCall, ToolResult
from runwire_protocol.content.values import decode_value
from runwire_protocol.errors import RunwireError
from runwire_protocol.ids import TITLE_CHARS
from runwire_protocol.messages import history
from runwire_protocol.state import Message

NAME_CHARS = 256


class Child:
    """A sub-agent: a run of its own, with the id `run_id`. `name` is what `to=` and `@name` call it."""

    def __init__(self, job: Job, run_id: str, name: str) -> None:
        self._job, self.run_id, self.name = job, run_id, name

    async def result(self) -> str:
        """Wait for the text of the last message of its task, which is empty if that ends in tool calls.

        Raises `TurnEnded` if the task failed, or was stopped or replaced.
        """
        outcome = await self._job.outcome(self.run_id)
        if outcome.ending and outcome.ending.state != "completed":
            raise outcome.ending.exception()
        return str(outcome.value)

    async def stop(self) -> None:
        """Stop it, and everything below it."""
        await self._job.operations.do(w.StopChild(self.run_id))


class Work:
    """Where a turn or a call is, and for whom."""

    def __init__(self, job: Job, call_id: str | None = None) -> None:
        self._job, self._call_id = job, call_id
        self.run_id, self.space = job.offer.run, job.offer.space
        self.run_info = job.assignment.run
        self.run_metadata: Any = self.run_info.metadata
        self.metadata: Any = job.assignment.metadata
        self.author: str | None = job.assignment.origin.author
        self.claims: Any = job.assignment.origin.claims

    async def spawn(
        self,
        agent: str,
        text: str,
        *,
        name: str | None = None,
        background: bool = False,
        metadata: Any = None,
        key: str | None = None,
    ) -> Child:
        """Start a sub-agent. A `name` that is in use, in any letter case, gets a number: see `Child.name`.

        A foreground child ends with this turn or call. A `background` one outlives it, and its answer wakes
        this run as a `context` message. A later attempt that uses the same `key` gets the same child.
        """
        encoded = self._job.encode(metadata, "metadata")
        operation = w.Spawn(agent, text, name, background, encoded, key, self._call_id)
        return Child(self._job, *await self._job.operations.do(operation))


class Call(Work):
    """A tool call in progress, with its `id`, `name` and `arguments`.

    A tool gets one by having a parameter of this type. `run_id`, `run_info`, `run_metadata`, `metadata`,
    `space`, `author` and `claims` are those of the turn that called.
    """

    def __init__(self, job: Job, id: str, call: ToolCall) -> None:
        super().__init__(job, id)
        self.id, self.name = id, call.name
        self.remembered = False
        self.arguments: Any = call.arguments

    async def progress(self, text: str) -> None:
        """Show how the call is going. The text is not kept."""
        await self._job.operations.do(w.ShowProgress(self.id, text))

    async def ask_approval(self, *, data: Any = None) -> bool:
        """Ask a person whether a reported call may run. A denial is its result, so `finish` is not needed.

        `data` is for the UI. Nobody is asked about a tool that is allowed. Afterwards `remembered` says
        whether this answer was the one that allowed it.
        """
        outcome = await self._job.perform(w.AskApproval(self.id, self._job.encode(data, "data")))
        self.remembered = outcome.remembered
        return bool(outcome.value)

    async def finish(self, output: Any, *, is_error: bool = False) -> None:
        """Give the call its result. An output that cannot be encoded, or is too large, becomes an error."""
        operations = self._job.operations
        try:
            await operations.do(
                w.FinishCall(self.id, self._job.encode(_output(output), "The tool's result"), is_error)
            )
        except RunwireError as error:
            if error.code not in ("invalid", "too_large"):
                raise
            await operations.do(w.FinishCall(self.id, error.message, is_error=True))


def _output(output: Any) -> Any:
    if not isinstance(output, bytes):
        return output
    try:
        return output.decode()
    except UnicodeDecodeError:
        raise RunwireError("invalid", "The tool's result is bytes that are not UTF-8.") from None


class Turn(Work):
    """One agent answering once.

    `text`, `files`, `metadata` and `silent` are what was sent, and `run_metadata` is the root run's. Both
    kinds of metadata are a caller's word, not to be trusted. `run_id`, `run_info`, `space`, `author`,
    `claims`, `agent`, `generation` and `attempt` say where, and verified for whom. `allowed_tools` are those
    whose approval was remembered for that author when the turn began. `checkpoint` is what this agent last
    saved in this run, and `resource` is what its `resource=` yielded.
    """

    def __init__(self, job: Job, tools: Mapping[str, w.ToolSpec | None], resource: Any) -> None:
        super().__init__(job)
        offer, assignment = job.offer, job.assignment
        self.text = assignment.message.text
        self.files = tuple(part for part in assignment.message.parts if isinstance(part, File))
        self.allowed_tools = assignment.allowed_tools
        self.silent = assignment.silent
        self.agent, self.generation, self.attempt = offer.name, assignment.generation, offer.attempt
        self._saved: msgspec.Raw | None = None
        self.checkpoint = assignment.checkpoint
        self.resource = resource
        self._steered_before = assignment.steering
        self._tools = {} if self.silent else tools

    @cached_property
    def checkpoint(self) -> Any:
        """What this agent last saved in this run."""
        return decode_value(self._saved)

    async def history(self) -> list[Message]:
        """The conversation up to now, whole, in a form that any model accepts.

        It takes waiting `steer` messages first. Other agents' answers come with the role `context`.
        """
        job = self._job
        await job.operations.do(w.TakeSteering())
        transcript = await job.transcript()
        return history.project(
            [*transcript, job.assignment.message] if self.silent else transcript, self.agent
        )

    async def take_steering(self) -> list[Message]:
        """Move the waiting `steer` messages into the transcript, and return them.

        The first call of a later attempt also returns what the earlier attempts took.
        """
        taken = await self._job.operations.do(w.TakeSteering())
        ids, self._steered_before = self._steered_before + taken, ()
        return [await self._job.ask(GetMessage(self.run_id, id, True)) for id in ids]

    async def write(self, text: str, *, kind: Literal["text", "reasoning"] = "text") -> None:
        """Add a delta to the answer. It does not wait for the broker, unless it is far ahead of it."""
        if not isinstance(text, str):
            raise TypeError(f"write takes a str, not {type(text).__name__}")
        if self._job.operations.write(text, kind):
            await self._job.operations.breathe()

    async def add_part(self, part: Text | Reasoning | File | Source | Data) -> None:
        """Add a whole part to the answer.

        A `Reasoning` or `Text` with no text gives its `provider_data` to the deltas just before it, which
        is how to sign reasoning that has been streamed.
        """
        if not isinstance(part, Text | Reasoning | File | Source | Data):
            raise TypeError(
                f"An answer takes text, reasoning, files, sources and data, not {type(part).__name__}"
            )
        if isinstance(part, Data):
            part = replace(part, value=self._job.encode(part.value, "The data"))
        part = replace(
            part, provider_data=self._job.encode(part.provider_data, "provider_data"), dropped_chars=0
        )
        await self._job.operations.do(w.AddPart(part))

    async def retract(self) -> None:
        """Take back the message that this turn is streaming. It may then write another."""
        await self._job.operations.do(w.Retract())

    async def tools(self) -> list[w.ToolSpec]:
        """The tools that this agent is offered, each with `name`, `description` and `parameters`."""
        specs = dict(self._tools)
        while None in specs.values():
            offers = await self._job.ask(w.ListOffers())
            offered = {spec.name: spec for spec in offers.tools}
            specs = {name: spec or offered.get(name) for name, spec in specs.items()}
            if not offers.partial:
                break
            if None in specs.values():
                await asyncio.sleep(TICK_S)
        return [spec for spec in specs.values() if spec]

    async def call_tools(self, calls: Iterable[ToolCall], *, key: str | None = None) -> list[ToolResult]:
        """Run all the calls of one model response, and return one result for each, in their order.

        Whatever goes wrong with a call is its result, with `is_error`. Arguments may be the JSON text that
        the model wrote. A later attempt that uses the same `key` gets the same results, and runs nothing.
        """
        if not (sealed := tuple(sendable(call, self._job) for call in calls)):
            return []
        outcome = await self._job.perform(w.SealRound(sealed, key))
        messages = [await self._job.whole(message) for message in outcome.messages]
        return [part for message in messages for part in message.parts if isinstance(part, ToolResult)]

    async def report_call(self, call: ToolCall) -> Call:
        """Show a call that the agent runs itself. End it with `await finish(output)`."""
        call = sendable(call, self._job)
        (id,) = await self._job.operations.do(w.ReportCall(call))
        return Call(self._job, id, replace(call, arguments=decode_value(call.arguments)))

    async def ask(
        self, prompt: str, *, choices: Iterable[Any] | None = None, data: Any = None, key: str | None = None
    ) -> Any:
        """Ask a person, and wait for the answer. `data` is for the UI.

        A later attempt that uses the same `key` finds the same question, or its answer.
        """
        job = self._job
        listed = None if choices is None else tuple(choices)
        encoded: Any = listed and job.encode(listed, "choices")
        return (await job.perform(w.Ask(prompt, encoded, job.encode(data, "data"), key))).value

    async def save_checkpoint(self, value: Any) -> None:
        """Store this agent's own JSON state in this run. An edit rolls it back with the transcript.

        A silent turn's is not stored.
        """
        encoded = self._job.encode(value, "The checkpoint")
        await self._job.operations.do(w.SaveCheckpoint(encoded))
        self._saved = encoded
        vars(self).pop("checkpoint", None)  # it is decoded only if it is read

    async def add_usage(
        self, *, input_tokens: int = 0, output_tokens: int = 0, model: str | None = None
    ) -> None:
        """Count tokens toward this turn, its run and the runs above. It works after a cancellation too."""
        where = self.run_id, self.run_info.key, self._job.offer.job
        await self._job.ask(w.AddUsage(*where, input_tokens, output_tokens, model))

    async def set_title(self, text: str) -> None:
        """Set the run's title, unless a person has given it one. Only its first 1,000 characters are kept."""
        await self._job.operations.do(w.SetTitle(text[:TITLE_CHARS]))


def sendable(call: ToolCall, job: Job) -> ToolCall:
    """What a model wrote must never fail the turn. What cannot be a call's arguments gets an error result."""
    arguments = call.arguments
    if isinstance(arguments, str):
        with suppress(msgspec.DecodeError, RecursionError, UnicodeError):
            arguments = msgspec.json.decode(arguments.strip() or "{}")
    try:
        arguments = job.encode(arguments, "The arguments")
    except RunwireError as error:
        arguments = job.encode(error.message, "The arguments")
    return ToolCall(
        str(call.name or "")[:NAME_CHARS],
        arguments,
        None if call.provider_id is None else str(call.provider_id)[:NAME_CHARS],
        provider_data=job.encode(call.provider_data, "provider_data"),
    )
