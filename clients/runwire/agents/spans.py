"""The spans of turns and tool calls, named as OpenTelemetry's conventions for GenAI say.

A job's span lasts for one attempt, under the span that the broker names in the assignment. Spans hold ids,
names and counts, and of an exception only its class.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal

from runwire import tracing
from runwire.agents.job import Job
from runwire_protocol.content.parts import ToolCall
from runwire_protocol.content.surrogates import mend

if TYPE_CHECKING:
    from opentelemetry.trace import Span

Attributes = dict[str, str | int]
SpanOutcome = Literal["completed", "failed", "cancelled", "denied"]


class WorkSpan:
    """The span of a turn or a tool call. This base is for when tracing is off, and does nothing."""

    def trace(self) -> str:
        """Return the trace for a round or a child that starts now."""
        return ""

    def add_usage(self, input_tokens: int, output_tokens: int, model: str | None) -> None:
        """Add to the tokens that the span shows."""

    def report_call(self, id: str, call: ToolCall) -> "WorkSpan":
        """Start the span of a call that the agent runs itself. It ends with this span at the latest."""
        return self

    def note_approval_request(self, tool: str) -> None:
        """Note that a call's job only asks for an approval, so that it does not count as an execution."""

    def settle(self, outcome: SpanOutcome, error_type: str = "") -> None:
        """Note how the work has ended, and the type of the error in case it has failed.

        The first failure stays. Nothing counts once the job is cancelled: what raises then is not at fault.
        """

    def end_if_reported(self) -> None:
        """End the span of a reported call. A job's own span ends with its block."""


UNTRACED = WorkSpan()


class _TracedWork(WorkSpan):
    def __init__(self, job: Job, span: "Span", reporter: "_TracedWork | None" = None) -> None:
        self._job = job
        self._span = span
        self._reporter = reporter
        """For a reported call, the span of its turn."""
        self._open_calls: set[_TracedWork] = set()
        self._outcome: SpanOutcome = "cancelled"
        self._error_type = ""
        self._input_tokens = 0
        self._output_tokens = 0
        self._has_ended = False

    def trace(self) -> str:
        return tracing.trace_of(self._innermost())

    def _innermost(self) -> "Span":
        """The span that the user's code has open, or else this one.

        A task that outlives a turn, as a pooled connection's does, may still have a span of an earlier trace.
        """
        current = None if self._reporter else tracing.current_span()
        if current and current.get_span_context().trace_id == self._span.get_span_context().trace_id:
            return current
        return self._span

    def add_usage(self, input_tokens: int, output_tokens: int, model: str | None) -> None:
        if self._has_ended:
            return
        self._input_tokens += input_tokens
        self._output_tokens += output_tokens
        self._span.set_attribute("gen_ai.usage.input_tokens", self._input_tokens)
        self._span.set_attribute("gen_ai.usage.output_tokens", self._output_tokens)
        if model:
            self._span.set_attribute("gen_ai.response.model", mend(model))

    def report_call(self, id: str, call: ToolCall) -> WorkSpan:
        if self._has_ended:
            return UNTRACED
        span = _start(self._job, self.trace(), "execute_tool", call.name, _call_attributes(id, call))
        self._open_calls.add(reported := _TracedWork(self._job, span, self))
        return reported

    def note_approval_request(self, tool: str) -> None:
        self._span.update_name(f"request_approval {tool}")
        self._span.set_attribute("gen_ai.operation.name", "request_approval")
        self.settle("completed")

    def settle(self, outcome: SpanOutcome, error_type: str = "") -> None:
        if self._outcome != "failed" and not self._job.cancelled:
            self._outcome = outcome
            self._error_type = error_type

    def end_if_reported(self) -> None:
        if self._reporter and not self._has_ended:
            self._reporter._open_calls.remove(self)
            self._end()

    def end_job(self) -> None:
        """End a job's span. The broker has the last word: it may have failed the job, or refused its end."""
        for call in list(self._open_calls):
            call.end_if_reported()
        if self._job.failed_by_broker:
            if self._outcome != "failed":
                self._outcome = "failed"
                self._error_type = "timeout" if self._job.offer.kind == "tool" else "failed_by_broker"
        elif self._job.operations.refusal:
            self._outcome = "cancelled"
        self._end()

    def _end(self) -> None:
        self._has_ended = True
        self._span.set_attribute("runwire.outcome", self._outcome)
        if self._outcome == "failed":
            tracing.mark_failed(self._span, self._error_type)
        self._span.end()


@contextmanager
def job_span(job: Job) -> Iterator[WorkSpan]:
    """Run the block in the span of a claimed job, so that the spans of the user's code nest in that."""
    if not tracing.get_tracer():
        yield UNTRACED
        return
    offer, trace = job.offer, job.assignment.trace
    if offer.kind == "agent":
        span = _start(job, trace, "invoke_agent", offer.name, _turn_attributes(job))
    else:
        (call,) = job.assignment.message.parts
        assert isinstance(call, ToolCall)
        span = _start(job, trace, "execute_tool", offer.name, _call_attributes(offer.job, call))
    work = _TracedWork(job, span)
    try:
        with tracing.activated(span, tracing.context_of("")):
            yield work
    finally:
        work.end_job()


def _start(job: Job, trace: str, operation: str, name: str, attributes: Attributes) -> "Span":
    tracer = tracing.get_tracer()
    assert tracer
    common = {
        "gen_ai.operation.name": operation,
        "gen_ai.conversation.id": job.offer.run,
        "runwire.space": job.offer.space,
    }
    return tracer.start_span(
        f"{operation} {mend(name)}", tracing.context_of(trace), attributes=common | attributes
    )


def _turn_attributes(job: Job) -> Attributes:
    return {
        "gen_ai.agent.name": job.offer.name,
        "runwire.turn.id": job.offer.job,
        "runwire.turn.attempt": job.offer.attempt,
        "runwire.turn.silent": job.assignment.silent,
        "runwire.message.id": job.assignment.message.id,
    }


def _call_attributes(id: str, call: ToolCall) -> Attributes:
    """A model chose these strings, and half a surrogate pair would cost an exporter its whole batch."""
    return {
        "gen_ai.tool.name": mend(call.name),
        "gen_ai.tool.call.id": mend(call.provider_id or id),
        "runwire.call.id": id,
    }
