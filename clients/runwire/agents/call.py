"""`Call`, through which a tool, or an agent that runs its own tools, acts on one call."""

from collections.abc import Iterable
from typing import Any

from runwire.agents.job import Job
from runwire.agents.job_context import JobContext
from runwire.agents.spans import WorkSpan
from runwire.agents.tool_results import plain_result
from runwire_protocol import operations as ops
from runwire_protocol.content.parts import File, ToolCall, ToolResult
from runwire_protocol.errors import RunwireError, TurnFailed
from runwire_protocol.state import Message

ENDED_EARLIER = "The call had already ended, and was not run now. It may or may not have taken effect."


class Call(JobContext):
    """A tool call in progress, with its `id`, `name` and `arguments`.

    A tool gets one by having a parameter of this type. `run_id`, `run_info`, `run_metadata`, `metadata`,
    `space`, `author` and `claims` are those of the turn that called.
    """

    def __init__(self, job: Job, span: WorkSpan, id: str, call: ToolCall) -> None:
        super().__init__(job, span, id)
        self.id = id
        self.name = call.name
        self.remembered = False
        self.denial: str | None = None
        self.arguments: Any = call.arguments

    async def progress(self, text: str) -> None:
        """Show `text` in views as the call's progress. It is not kept in the transcript."""
        await self._job.operations.execute(ops.ShowProgress(self.id, text))

    async def ask_approval(self, *, data: Any = None, rememberable: bool = True) -> bool:
        """Ask a person whether a call from `turn.report_call` may run, and return whether they approved it.

        A denial becomes the call's result, so `finish` is not needed then. `data` is for the UI. Nobody is
        asked if an earlier approval of the tool was remembered. Afterwards `remembered` says whether the
        person asked, with this answer, that the approval be remembered, and `denial` is the text of a denied
        call's result, with the person's note. Give `rememberable=False` where the need for an approval is
        decided call by call. The person is then always asked, and cannot have the answer remembered.

        It also returns False for a call that has its result by then, as one does that an earlier attempt may
        have started.
        """
        if await self._await_approval(data, rememberable) and await self._start():
            return True
        self._job.note_call_ended(self.id)
        return False

    async def _await_approval(self, data: Any, rememberable: bool) -> bool:
        operation = ops.AskApproval(self.id, self._job.encode(data, "data"), rememberable)
        self._job.running_calls.discard(self.id)
        outcome = await self._job.execute_and_wait(operation)
        self.remembered = outcome.remembered
        self.denial = None if outcome.value else outcome.denial or ENDED_EARLIER
        if not outcome.value:
            self._span.settle("denied" if outcome.denial else "cancelled")
            self._span.end_if_reported()
        return bool(outcome.value)

    async def _start(self) -> bool:
        """Have the broker record that the call starts. It agrees once, whichever attempt asks."""
        self._job.running_calls.add(self.id)
        may_start = bool(await self._job.operations.execute(ops.StartCall(self.id)))
        if not may_start:
            self._job.running_calls.discard(self.id)
            self.denial = ENDED_EARLIER
            self._span.end_if_reported()
        return may_start

    async def finish(
        self, output: Any, *, is_error: bool = False, files: Iterable[File] = (), provider_data: Any = None
    ) -> None:
        """Give the call its result, and any `files`, which a model is shown as files and not as text.

        `output` may be whatever a tool may return. One that is too large, or of which nothing can be JSON,
        becomes an error. `provider_data` is kept on the `ToolResult`, for `history()` alone.
        """
        operations = self._job.operations
        try:
            result = plain_result(output)
            files = (*result.files, *files)
            encoded = self._job.encode(result.output, "The tool's result")
            kept = self._job.encode(provider_data, "provider_data")
            self._span.settle("failed" if is_error else "completed", "tool_error")
            await operations.execute(ops.FinishCall(self.id, encoded, is_error, tuple(files), kept))
        except RunwireError as error:
            if error.code not in ("invalid", "too_large"):
                raise
            self._span.settle("failed", error.code)
            await operations.execute(ops.FinishCall(self.id, error.message, is_error=True))
        self._span.end_if_reported()
        self._job.note_call_ended(self.id)


async def hand_to_screen(call: Call) -> Message:
    """Have a screen run a reported call that has not started, and return the message with its result.

    It is for runwire's adapters, and so no method of `Call`, whose names are public.
    """
    job = call._job
    rounds = await job.operations.execute(ops.HandToScreen(call.id))
    job.note_call_ended(call.id)
    if not rounds:
        raise TurnFailed(f"The call of {call.name} ended before a screen could be asked to run it.")
    (message,) = await job.whole_results(await job.outcome(rounds[0]))
    has_failed = any(isinstance(part, ToolResult) and part.is_error for part in message.parts)
    call._span.settle("failed" if has_failed else "completed", "tool_error")
    call._span.end_if_reported()
    return message
