import logging

import pytest
from opentelemetry import trace

from tests.support.spans import SECRET, Spans


@pytest.fixture
async def spans(monkeypatch, caplog):
    """Turns tracing on for one test. No span may hold `SECRET`, and OpenTelemetry may log nothing."""
    spans = Spans()
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", spans.provider)
    yield spans
    assert not [span.name for span in spans.ended if SECRET in span.to_json()]
    logged = [record for record in caplog.get_records("call") if record.levelno >= logging.WARNING]
    assert not [record.getMessage() for record in logged if record.name.startswith("opentelemetry")]
