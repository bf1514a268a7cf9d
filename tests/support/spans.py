"""Collecting the OpenTelemetry spans of a test."""

import asyncio

from opentelemetry.sdk.trace import SpanProcessor, TracerProvider
from opentelemetry.trace import StatusCode

SECRET = "hunter2"
TRACE_ID, SPAN_ID = "ab" * 16, "cd" * 8
TRACEPARENT = f"00-{TRACE_ID}-{SPAN_ID}-01"
SEND = "POST /v1/runs/{run}/messages"


class Spans(SpanProcessor):
    """The spans that have ended. `with spans.open(name)` is a span of the user's own."""

    def __init__(self):
        self.provider = TracerProvider(shutdown_on_exit=False)
        self.provider.add_span_processor(self)
        self.open = self.provider.get_tracer("user").start_as_current_span
        self.ended = []
        self._changed = asyncio.Event()
        self._loop = asyncio.get_running_loop()

    def on_end(self, span):
        self.ended.append(span)
        self._loop.call_soon_threadsafe(self._changed.set)

    async def all(self, name, count):
        """Wait for `count` spans of a name, and give them in the order of their starts."""
        while len(found := [span for span in self.ended if span.name == name]) < count:
            self._changed.clear()
            await self._changed.wait()
        assert len(found) == count
        return sorted(found, key=lambda span: span.start_time)

    async def one(self, name):
        return (await self.all(name, 1))[0]

    def path(self, span):
        """The names from the span's root down to it."""
        if not span.parent:
            return span.name
        (parent,) = [each for each in self.ended if each.context.span_id == span.parent.span_id]
        assert parent.context.trace_id == span.context.trace_id
        return f"{self.path(parent)} > {span.name}"


def verdict(span):
    error_type = span.attributes.get("error.type")
    assert (span.status.status_code is StatusCode.ERROR) == bool(error_type)
    return span.attributes["runwire.outcome"], error_type
