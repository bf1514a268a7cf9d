"""A span for each request to a route, while OpenTelemetry is on.

The client puts the current span into every command, so the turns that a request starts come under this span.
It names the route and never the URL, whose query may hold a search's text.
"""

from contextvars import ContextVar
from typing import TYPE_CHECKING

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from runwire import RunwireError, tracing
from runwire_broker.gateway.http.replies import refusal

if TYPE_CHECKING:
    from opentelemetry.trace import Span, Tracer

_request_span: "ContextVar[Span | None]" = ContextVar("request_span", default=None)


class TracedEndpoint:
    """Wraps the ASGI app of the route `path`."""

    def __init__(self, endpoint: ASGIApp, path: str) -> None:
        self._endpoint = endpoint
        self._path = path

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        tracer = tracing.get_tracer()
        if not tracer:
            return await self._endpoint(scope, receive, send)
        span = self._start_span(tracer, scope)

        async def send_noting_status(message: Message) -> None:
            if message["type"] == "http.response.start":
                _set_status(span, message["status"])
            await send(message)

        token = _request_span.set(span)
        try:
            with tracing.activated(span):
                await self._endpoint(scope, receive, send_noting_status)
        except RunwireError as error:
            span.set_attribute("runwire.error.code", error.code)
            _set_status(span, refusal(error).status_code)
            raise
        except Exception as error:
            tracing.mark_failed(span, type(error).__qualname__)
            raise
        finally:
            _request_span.reset(token)
            span.end()

    def _start_span(self, tracer: "Tracer", scope: Scope) -> "Span":
        """Start the request's span: under that of a host app, or else under the caller's `traceparent`."""
        from opentelemetry.trace import SpanKind

        name = f"{scope['method']} {self._path}"
        attributes = {
            "http.request.method": scope["method"],
            "http.route": self._path,
            "url.scheme": scope.get("scheme", "http"),
        }
        if _is_in_span_of_host(scope):
            return tracer.start_span(name, attributes=attributes)
        headers = Headers(scope=scope)
        trace = f"{headers.get('traceparent', '')} {','.join(headers.getlist('tracestate'))}"
        return tracer.start_span(name, tracing.context_of(trace), SpanKind.SERVER, attributes)


def _is_in_span_of_host(scope: Scope) -> bool:
    """Whether the current span is one that an app around the gateway has made for this request.

    A request's task can also inherit the span in which the server was started, or one of an earlier request
    on its connection, which behind a proxy is another user's. That is ours, or else it has ended.
    """
    span = tracing.current_span()
    if span is None or span in (scope["runwire"].startup_span, _request_span.get()):
        return False
    has_ended = span.get_span_context().trace_flags.sampled and not span.is_recording()
    return not has_ended


def _set_status(span: "Span", status: int) -> None:
    span.set_attribute("http.response.status_code", status)
    if status >= 500:
        tracing.mark_failed(span, str(status))
