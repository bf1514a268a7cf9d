"""What the client, the worker and the gateway share of OpenTelemetry: whether it is on, and a trace as text.

Tracing is on once the program has given OpenTelemetry's API a tracer provider. To do that it must have
imported the API, so runwire never imports it first, and costs nothing where it is merely installed.

Between processes, and in the store, a *trace* is a string that names the span under which work belongs: W3C's
`traceparent`, and then a space and the `tracestate` if there is one. The empty string names none.
"""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from opentelemetry.context import Context
    from opentelemetry.trace import Span, Tracer, TracerProvider

TRACEPARENT_CHARS = 256
TRACESTATE_CHARS = 512
"""As much as W3C asks every system to pass on. A longer `tracestate` is dropped."""
TRACESTATE_MEMBERS = 32

_KEY = r"[a-z][a-z0-9_*/-]{0,255}|[a-z0-9][a-z0-9_*/-]{0,240}@[a-z][a-z0-9_*/-]{0,13}"
_MEMBER = re.compile(rf"(?:{_KEY})=(?:(?![,=])[ -~]){{1,256}}")

_provider: "TracerProvider | None" = None
_tracer: "Tracer | None" = None


def get_tracer() -> "Tracer | None":
    """Return runwire's tracer, or None while tracing is off."""
    global _provider, _tracer
    api = sys.modules.get("opentelemetry.trace")
    if not (api and hasattr(api, "get_tracer_provider")):  # another thread may be importing it just now
        return None
    provider = api.get_tracer_provider()
    if provider is not _provider:
        tracer = provider.get_tracer("runwire")
        _tracer = None if isinstance(tracer, api.ProxyTracer | api.NoOpTracer) else tracer
        _provider = provider
    return _tracer


def current_span() -> "Span | None":
    """Return the span that the calling code runs in, or None if there is none or tracing is off."""
    if not get_tracer():
        return None
    from opentelemetry.trace import get_current_span

    span = get_current_span()
    return span if span.get_span_context().is_valid else None


def trace_of(span: "Span | None") -> str:
    """Return the trace with which another process can put its spans under `span`."""
    if span is None:
        return ""
    ids = span.get_span_context()
    traceparent = f"00-{ids.trace_id:032x}-{ids.span_id:016x}-{ids.trace_flags:02x}"
    tracestate = ids.trace_state.to_header() if ids.trace_state else ""
    return f"{traceparent} {tracestate}" if 0 < len(tracestate) <= TRACESTATE_CHARS else traceparent


def context_of(trace: str) -> "Context":
    """Return a context that has only the span which `trace` names, or none if `trace` is malformed.

    OpenTelemetry logs what it cannot parse, which would let any caller write to the log. So it gets none.
    """
    from opentelemetry.context import Context
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    traceparent, _, tracestate = trace.partition(" ")
    headers = {"traceparent": traceparent[:TRACEPARENT_CHARS]}
    if _is_valid_tracestate(tracestate):
        headers["tracestate"] = tracestate
    return TraceContextTextMapPropagator().extract(headers, Context())


def _is_valid_tracestate(tracestate: str) -> bool:
    if len(tracestate) > TRACESTATE_CHARS:
        return False
    members = [member.strip(" ") for member in tracestate.split(",")]
    keys = {member.partition("=")[0] for member in members if _MEMBER.fullmatch(member)}
    return len(keys) == len(members) <= TRACESTATE_MEMBERS and tracestate == tracestate.strip()


@contextmanager
def activated(span: "Span | None", context: "Context | None" = None) -> Iterator[None]:
    """Make `span`, or no span, the current one in the block, within `context` or else the current context.

    OpenTelemetry's own `use_span` would by default record the text of an exception.
    """
    if not get_tracer():
        yield
        return
    from opentelemetry.context import attach, detach
    from opentelemetry.trace import INVALID_SPAN, set_span_in_context

    token = attach(set_span_in_context(span or INVALID_SPAN, context))
    try:
        yield
    finally:
        detach(token)


def mark_failed(span: "Span", error_type: str) -> None:
    """Mark a span as an error of some type. It gets no description, which could hold a user's text."""
    from opentelemetry.trace import StatusCode

    span.set_attribute("error.type", error_type)
    span.set_status(StatusCode.ERROR)
