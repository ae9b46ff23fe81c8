"""Prometheus metrics. A call is counted once, as it ends, and an engine only when it is scraped."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    Metric,
    SummaryMetricFamily,
)
from prometheus_client.registry import Collector

from livebeam_server.planning.pool import ModelPool
from livebeam_server.service.calls import Call, Calls

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)
# Each is a field of the engine's Activity.
_GAUGES = {
    "queued_segments": ("queued_segments", "Segments that wait for a place in a step."),
    "running_segments": ("running_segments", "Segments that are being searched."),
    "reserved_rows": ("rows", "Rows of a step that are set aside for running segments."),
    "reserved_cache_bytes": ("reserved_cache_bytes", "Cache set aside for running segments."),
}
_SUMMARIES = {
    "step_rows": ("step_rows", "Rows in a model step."),
    "step_duration_seconds": ("step_seconds", "Time of a step, encoding and search included."),
}


class Metrics(Collector):
    def __init__(self, pool: ModelPool, calls: Calls) -> None:
        self._pool = pool
        self._calls = calls
        self._registry = registry = CollectorRegistry()
        self._requests = Counter(
            "livebeam_requests", "Calls that have ended.", ["method", "outcome"], registry=registry
        )
        self._failed_items = Counter(
            "livebeam_failed_items",
            "Texts or pairs that failed in a call that went on.",
            ["method"],
            registry=registry,
        )
        self._duration = Histogram(
            "livebeam_request_duration_seconds",
            "Time of a call that succeeded.",
            ["method"],
            buckets=_SECONDS,
            registry=registry,
        )
        self._first_update = Histogram(
            "livebeam_first_update_seconds",
            "Time from a Decode call's arrival to its first update.",
            ["model"],
            buckets=_SECONDS,
            registry=registry,
        )
        registry.register(self)

    def observe(self, call: Call) -> None:
        self._requests.labels(call.method, call.outcome).inc()
        if call.failed_items:
            self._failed_items.labels(call.method).inc(call.failed_items)
        if call.outcome == "OK":  # quick refusals would make an overloaded server look fast
            self._duration.labels(call.method).observe(call.seconds)
        if call.first_update_seconds is not None:
            self._first_update.labels(call.model).observe(call.first_update_seconds)

    def exposition(self) -> bytes:
        self._calls.account_for_refusals()
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily(
            "livebeam_requests_in_progress", "Calls running or waiting.", len(self._calls.active)
        )
        sessions = sum(call.method == "Live" for call in self._calls.active)
        yield GaugeMetricFamily("livebeam_live_sessions", "Live sessions that are open.", sessions)
        yield from self._residence()
        for name, (field, meaning) in _GAUGES.items():
            gauge = GaugeMetricFamily(f"livebeam_{name}", meaning, labels=["model"])
            for model in self._pool.loaded:
                gauge.add_metric([model.name], getattr(model.engine.activity, field))
            yield gauge
        capacity = GaugeMetricFamily(
            "livebeam_cache_capacity_bytes",
            "The most cache that can be set aside.",
            labels=["model"],
        )
        for model in self._pool.loaded:
            capacity.add_metric([model.name], model.engine.settings.cache_bytes)
        yield capacity
        for name, (field, meaning) in _SUMMARIES.items():
            summary = SummaryMetricFamily(f"livebeam_{name}", meaning, labels=["model"])
            for model in self._pool.loaded:
                activity = model.engine.activity
                summary.add_metric([model.name], activity.steps, getattr(activity, field))
            yield summary

    def _residence(self) -> Iterator[Metric]:
        loaded = GaugeMetricFamily(
            "livebeam_model_loaded", "1 for a model that is loaded, or else 0.", labels=["model"]
        )
        for model in self._pool.registry.models:
            loaded.add_metric([model.name], int(bool(model.running)))
        yield loaded
        yield GaugeMetricFamily(
            "livebeam_model_memory_bytes",
            "What the loaded models count against --model-memory-mb.",
            sum(model.memory_bytes for model in self._pool.loaded),
        )
        events = CounterMetricFamily(
            "livebeam_model_events",
            "Times that a model was loaded or dropped, failed to load, or died.",
            labels=["model", "event"],
        )
        for labels, count in self._pool.events.items():
            events.add_metric(labels, count)
        yield events
