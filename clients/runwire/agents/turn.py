"""`Turn`, through which an agent reads the conversation and writes its answer."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from runwire.agents.call import Call
from runwire.agents.job import Job
from runwire.agents.job_context import JobContext
from runwire.agents.spans import WorkSpan
from runwire.agents.turn_tools import TurnTools
from runwire.arguments import as_object, checked
from runwire_protocol import operations as ops
from runwire_protocol import worker_commands as w
from runwire_protocol.content.parts import (
    AddablePart,
    Data,
    File,
    Reasoning,
    ToolCall,
    ToolResult,
)
from runwire_protocol.content.values import decode_value
from runwire_protocol.errors import RunwireError
from runwire_protocol.ids import TITLE_CHARS
from runwire_protocol.limits import Count
from runwire_protocol.messages.bounds import HistoryBound, cut_history
from runwire_protocol.messages.history import digest_of, history_for_agent
from runwire_protocol.state import Message, ToolSpec

NAME_CHARS = 256
"""The length to which the name and the id that a model gives a tool call are cut."""


class Turn(JobContext):
    """One agent answering once. An agent's function gets it, to read the conversation and write the answer.

    `text`, `files`, `data`, `metadata` and `silent` are what was sent. `run_metadata` is the root run's.
    A caller can put anything in either kind of metadata, so do not trust it. `author` and `claims` are what
    was verified about the sender. `run_id`, `run_info`, `space`, `agent`, `generation` and `attempt` say
    which turn this is. `allowed_tools` are the tools whose approval was remembered for that author when the
    turn began. `checkpoint` is what this agent last saved in this run, and `resource` is what its `resource=`
    yielded. `id` is the turn's own, `message_id` is that of the message that it answers, and `labels` are the
    run's when the turn began.
    """

    def __init__(self, job: Job, span: WorkSpan, tools: TurnTools, resource: Any) -> None:
        super().__init__(job, span)
        assignment = job.assignment
        self.id = job.offer.job
        self.message_id = assignment.message.id
        self.labels = assignment.labels
        self.text = assignment.message.text
        self.files = tuple(part for part in assignment.message.parts if isinstance(part, File))
        self.data = tuple(part for part in assignment.message.parts if isinstance(part, Data))
        self.allowed_tools = assignment.allowed_tools
        self.silent = assignment.silent
        self.agent = job.offer.name
        self.generation = assignment.generation
        self.attempt = job.offer.attempt
        self._encoded_checkpoint: msgspec.Raw | None = None
        self.checkpoint = assignment.checkpoint
        self.resource = resource
        self._earlier_steering_ids = assignment.steering
        self._unread_ids: tuple[str, ...] = ()
        """The messages that the last `history()` left out, because they were still streaming."""
        self._history_digest: str | None = None
        """Of the last `history()`. Some providers take signed reasoning back only after the same history."""
        self._tools = tools

    @cached_property
    def checkpoint(self) -> Any:
        """The value that this agent last gave to `save_checkpoint` in this run."""
        return decode_value(self._encoded_checkpoint)

    async def history(self, *, last: int | None = None, max_chars: int | None = None) -> list[Message]:
        """Return the conversation up to now, with each tool call followed by its result.

        Waiting `steer` messages are moved into the transcript first. Other agents' answers come with the
        role `context`, and so does this agent's summary, in place of what it has compacted.

        `last` and `max_chars` bound the messages and the characters, counted from the end. The cut is at a
        user's message. The message that this turn answers, and all after it, always stay: if those alone are
        over `max_chars`, their largest values are shortened, with a mark.
        """
        bound = HistoryBound(
            checked("last", last, Count | None), checked("max_chars", max_chars, Count | None)
        )
        history = cut_history(await self._history_end(bound), bound, self.message_id)
        self._history_digest = digest_of(history)
        return history

    async def _history_end(self, bound: HistoryBound) -> list[Message]:
        job = self._job
        transcript = await job.read_steered_transcript(bound)
        self._unread_ids = tuple(message.id for message in transcript if message.status == "streaming")
        if self.silent:  # the message that it answers is not in the transcript
            transcript.append(job.assignment.message)
        return history_for_agent(transcript, self.agent)

    async def compact(self, summary: str, *, through: str) -> None:
        """From now on, give this agent `summary` in place of all its history through the message `through`.

        The transcript does not change. An edit rolls the summary back, as it does a checkpoint. A round
        whose results come after `through` stays in the history, and so does an answer that was still
        streaming when `history()` was read.
        """
        await self._job.operations.execute(ops.Compact(summary, through, self._unread_ids))

    async def take_steering(self) -> list[Message]:
        """Move the waiting `steer` messages into the transcript, and return them.

        The first call of a later attempt also returns what the earlier attempts took.
        """
        taken = await self._job.operations.execute(ops.TakeSteering())
        ids = self._earlier_steering_ids + taken
        self._earlier_steering_ids = ()
        return [await self._job.read_message(id) for id in ids]

    async def write(self, text: str, *, kind: Literal["text", "reasoning"] = "text") -> None:
        """Add a delta to the answer. This waits for the broker only if the agent is far ahead of it."""
        if not isinstance(text, str):
            raise TypeError(f"write takes a str, not {type(text).__name__}")
        if self._job.operations.write(text, kind):
            await self._job.operations.yield_to_loop()

    async def add_part(self, part: AddablePart) -> None:
        """Add a whole part to the answer.

        A `Reasoning` or `Text` with no text gives its `provider_data` to the deltas just before it, which
        is how to sign reasoning that has been streamed. A `Data` with an `id` replaces this turn's earlier
        part that has that id, in place.
        """
        if not isinstance(part, AddablePart):
            raise TypeError(
                f"An answer takes text, reasoning, files, sources and data, not {type(part).__name__}"
            )
        if isinstance(part, Data):
            part = replace(part, value=self._job.encode(part.value, "The data"))
        is_signed = isinstance(part, Reasoning) and part.provider_data is not None
        part = replace(
            part, provider_data=self._job.encode(part.provider_data, "provider_data"), dropped_chars=0
        )
        await self._job.operations.execute(ops.AddPart(part, self._history_digest if is_signed else None))

    async def retract(self) -> None:
        """Take back the message that this turn is streaming. The turn may then write another."""
        await self._job.operations.execute(ops.Retract())

    async def cut_short(self) -> None:
        """Say that the model's token limit has cut the answer, which is then kept as `partial`.

        If that is the turn's last message, the turn completes with the reason `length`, or fails if it has no
        text at all.
        """
        await self._job.operations.execute(ops.CutShort())

    async def annotate(self, values: Mapping[str, Any]) -> None:
        """Annotate the message that this turn is streaming, and those that it writes later.

        Every viewer sees annotations. Keys are merged, and None deletes one. If the turn writes no more, its
        last message gets them.
        """
        await self._job.operations.execute(ops.AnnotateAnswer(as_object(values, "values")))

    async def write_arguments(self, provider_id: str, name: str, text: str) -> None:
        """Add `text` to the arguments of a call that the model is still writing, for views to show.

        They are shown until `call_tools` or `report_call` makes the call, or the turn ends.
        """
        operation = ops.WriteArguments(str(provider_id)[:NAME_CHARS], str(name)[:NAME_CHARS], text)
        await self._job.operations.send_ahead(operation)

    async def tools(self) -> list[ToolSpec]:
        """Return the tools that this agent may call, each with `name`, `description` and `parameters`."""
        return await self._tools.specs()

    async def call_tools(self, calls: Iterable[ToolCall], *, key: str | None = None) -> list[ToolResult]:
        """Run all the calls of one model response, and return one result for each, in their order.

        Whatever goes wrong with a call is its result, with `is_error`. Arguments may be the JSON text that
        the model wrote. A later attempt that uses the same `key` gets the same results, and runs nothing.
        """
        messages = await run_round(self, calls, key)
        return [part for message in messages for part in message.parts if isinstance(part, ToolResult)]

    async def report_call(self, call: ToolCall, *, key: str | None = None) -> Call:
        """Show a tool call that the agent runs itself. End it with `await call.finish(output)`.

        `key` is for a call that needs an approval. A later attempt that reports the same call with the same
        `key` finds it, with its answer. Run the call only if `ask_approval` returns True.
        """
        return await report_call_of(self, call, key=key)

    async def ask(
        self, prompt: str, *, choices: Iterable[Any] | None = None, data: Any = None, key: str | None = None
    ) -> Any:
        """Ask a person, and wait for the answer. `data` is for the UI.

        A later attempt that uses the same `key` finds the same question, or its answer.
        """
        job = self._job
        listed = None if choices is None else tuple(choices)
        encoded: Any = listed and job.encode(listed, "choices")
        return (await job.execute_and_wait(ops.Ask(prompt, encoded, job.encode(data, "data"), key))).value

    async def save_checkpoint(self, value: Any) -> None:
        """Store this agent's own JSON state in this run. An edit rolls it back with the transcript.

        A silent turn's checkpoint is not stored.
        """
        await self._save_checkpoint(value, overwrites=False)

    async def _save_checkpoint(self, value: Any, *, overwrites: bool) -> None:
        encoded = self._job.encode(value, "The checkpoint")
        await self._job.operations.execute(ops.SaveCheckpoint(encoded, overwrites=overwrites))
        self._encoded_checkpoint = encoded
        vars(self).pop("checkpoint", None)  # the cached property decodes the new value if it is read

    async def add_usage(
        self, *, input_tokens: int = 0, output_tokens: int = 0, model: str | None = None
    ) -> None:
        """Count tokens toward this turn, its run and the runs above. It works after a cancellation too."""
        counts = input_tokens, output_tokens, model
        usage = w.AddUsage(
            self.run_id, self.run_info.key, self.id, *counts, self._job.offer.name, self.author
        )
        await self._job.add_usage(usage)
        self._span.add_usage(input_tokens, output_tokens, model)

    async def set_title(self, text: str) -> None:
        """Set the run's title, unless a person has given it one. Only its first 1,000 characters are kept."""
        await self._job.operations.execute(ops.SetTitle(text[:TITLE_CHARS]))


# For runwire's own modules. These are functions because each method of `Turn` is a public name.


async def run_round(turn: Turn, calls: Iterable[ToolCall], key: str | None = None) -> list[Message]:
    """Do what `turn.call_tools` does, but return each result's whole message, with its files."""
    job = turn._job
    sendable = tuple(_make_sendable(call, job) for call in calls)
    if not sendable:
        return []
    seal = ops.SealRound(sendable, key, turn._span.trace(), tuple(turn._tools.on_screen(sendable)))
    return await job.whole_results(await job.execute_and_wait(seal))


async def report_call_of(turn: Turn, call: ToolCall, *, key: str | None = None, tool: str = "") -> Call:
    """Do what `turn.report_call` does. `tool` names the span of a call whose own name is free text."""
    job = turn._job
    call = _make_sendable(call, job)
    (id,) = await job.operations.execute(ops.ReportCall(call, key))
    job.running_calls.add(id)
    span = turn._span.report_call(id, replace(call, name=tool[:NAME_CHARS]) if tool else call)
    return Call(job, span, id, replace(call, arguments=decode_value(call.arguments)))


async def overwrite_checkpoint(turn: Turn, value: Any) -> None:
    """Do what `turn.save_checkpoint` does, and do not keep the last checkpoint for an edit to bring back."""
    await turn._save_checkpoint(value, overwrites=True)


async def history_end(turn: Turn, bound: HistoryBound) -> list[Message]:
    """Return the turn's whole history if it is within `bound`, and else an end of it that is over `bound`."""
    return await turn._history_end(bound)


def as_reported(call: ToolCall, turn: Turn) -> ToolCall:
    """Return `call` with the name and arguments that it would have after `turn.report_call`."""
    sendable = _make_sendable(call, turn._job)
    return replace(sendable, arguments=decode_value(sendable.arguments))


def _make_sendable(call: ToolCall, job: Job) -> ToolCall:
    """Copy a model's tool call in a form that can always be sent, so that no model's output fails the turn.

    Its name and id are cut to length, and arguments in JSON text are parsed. Arguments that cannot be
    encoded are replaced by the error's text, for which the broker gives the call an error result.
    """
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
