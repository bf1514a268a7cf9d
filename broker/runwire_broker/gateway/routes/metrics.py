"""Rendering metrics in Prometheus's format.

A gateway shows only the metrics of its own process, so that nothing is counted twice.
"""

from collections.abc import Iterator, Mapping
from itertools import accumulate

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from runwire_protocol.nodes.status import Histogram, Status

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
COUNTS = {
    "gaps": "Times that a view or a gateway missed steps, and asked for them.",
    "refused_writes": "Batches of a worker's writes that the fence refused.",
    "store_failures": "Times that the store failed, or a lease ran out.",
    "reassignments": "Times that the node reloaded its runs, to serve other partitions.",
    "actor_errors": "Times that an actor raised, and was reloaded.",
    "bad_frames": "Frames that were malformed or too large.",
    "bad_requests": "Requests that were malformed.",
    "overloaded": "Requests refused because their connection had too many unanswered.",
    "dropped_frames": "Frames dropped unread, from a connection that was flooding.",
    "dropped_replies": "Replies dropped because their connection had gone, or read too little.",
}
"""The broker's counters, each with its help text."""


class _StatusCollector(Collector):
    """Gives Prometheus's library the metrics of one scrape."""

    def __init__(self, status: Status | None, topics: int) -> None:
        self._status, self._topics = status, topics

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("runwire_gateway_topics", "Topics that the gateway follows.", self._topics)
        if self._status:
            yield from _of_broker(self._status)


def render(status: Status | None, topics: int) -> bytes:
    """Return the body of /metrics. `status` is that of the broker in this process, if there is one."""
    registry = CollectorRegistry()
    registry.register(_StatusCollector(status, topics))
    ProcessCollector(registry=registry)
    return generate_latest(registry)


def _of_broker(status: Status) -> Iterator[Metric]:
    """Yield the metrics in a broker's status."""
    load = status.load
    for name, value, about in (
        ("ready", not status.refusal, "1 while the broker can serve commands, else 0."),
        ("partitions", status.partitions, "Partitions that the node holds. 0 on SQLite."),
        ("runs", load.runs, "Runs in memory."),
        ("live_turns", load.live_turns, "Turns that have not ended."),
        ("pending_entries", load.pending_entries, "Pending entries of the runs in memory."),
        ("workers", load.workers, "Workers that offer something. Each is known to every node."),
    ):
        yield GaugeMetricFamily(f"runwire_{name}", about, value)
    yield _labelled(GaugeMetricFamily, "queue_depth", "What waits, in each queue.", "queue", load.queues)
    yield _labelled(CounterMetricFamily, "turns", "Turns that have ended.", "state", status.turns)
    yield _histogram(
        "first_delta", "From a turn's start until its first output is stored.", status.first_delta
    )
    yield _histogram("commit", "How long each group commit took.", status.commit)
    lags = status.consumers.items()
    about = "The age of the oldest change that a consumer has not acknowledged."
    yield _labelled(
        GaugeMetricFamily, "consumer_lag_seconds", about, "consumer", {n: lag.seconds for n, lag in lags}
    )
    about = "Spaces that have changes which a consumer has not acknowledged."
    yield _labelled(
        GaugeMetricFamily, "consumer_lag_spaces", about, "consumer", {n: lag.spaces for n, lag in lags}
    )
    for name, about in COUNTS.items():
        yield CounterMetricFamily(f"runwire_{name}", about, status.counts.get(name, 0))


def _labelled(
    kind: type[GaugeMetricFamily | CounterMetricFamily],
    name: str,
    about: str,
    label: str,
    values: Mapping[str, float],
) -> Metric:
    """Return a metric that has one sample for each of `values`, told apart by one label."""
    family = kind(f"runwire_{name}", about, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def _histogram(name: str, about: str, histogram: Histogram) -> Metric:
    buckets = zip([*map(str, histogram.bounds_s), "+Inf"], accumulate(histogram.counts), strict=True)
    return HistogramMetricFamily(f"runwire_{name}_seconds", about, list(buckets), histogram.sum_s)
