"""Sums up a recording. A Summary's fields are the keys of the JSON report."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from livebeam.load.recording import Recording
from livebeam.load.workload import Concurrency, Load, Rate

# Each latency's key, and what a table or a plot calls it.
LATENCIES = {
    "first_update_ms": "to first update",
    "first_settled_ms": "to first settled text",
    "between_updates_ms": "between updates",
    "end_ms": "to the end",
}
PERCENTILES = ("p50", "p95", "p99")

# The generator is one Python thread, so one core is all that it can use.
_MAX_CPU_CORES = 0.8
_MAX_LAG_MS = 10.0
# A shorter run is mostly the burst of its start.
_MIN_SECONDS_TO_JUDGE_CPU = 1.0


@dataclass(frozen=True)
class Distribution:
    """In milliseconds. With no samples, all but `count` are None."""

    count: int = 0
    mean: float | None = None
    p50: float | None = None
    p95: float | None = None
    p99: float | None = None
    max: float | None = None

    @classmethod
    def of(cls, seconds: Iterable[float]) -> Self:
        ranked = sorted(seconds)
        if not ranked:
            return cls()

        def percentile(percent: int) -> float:
            # By nearest rank, so that each is a time that really occurred.
            return 1000 * ranked[math.ceil(percent * len(ranked) / 100) - 1]

        mean = 1000 * math.fsum(ranked) / len(ranked)
        return cls(len(ranked), mean, *map(percentile, (50, 95, 99, 100)))


@dataclass(frozen=True)
class Summary:
    concurrency: int | None
    rate: float | None
    seconds: float
    interrupted: bool

    sent: int
    completed: int
    cancelled: int
    failed: int
    failed_share: float
    errors: dict[str, int]

    requests_per_second: float
    segments_per_second: float
    tokens_per_second: float
    updates_per_second: float

    first_update_ms: Distribution
    first_settled_ms: Distribution
    between_updates_ms: Distribution
    end_ms: Distribution

    generator_cpu_cores: float
    generator_lag_ms: Distribution
    generator_limited: bool

    @property
    def load(self) -> Load:
        return Rate(self.rate or 0) if self.concurrency is None else Concurrency(self.concurrency)


def summarize(recording: Recording) -> Summary:
    """`recording` is of a run that has started."""
    load, seconds, failed = recording.load, recording.seconds, recording.errors.total()
    cpu_cores, lag = recording.cpu_seconds / seconds, Distribution.of(recording.lag)
    is_busy = cpu_cores > _MAX_CPU_CORES and seconds >= _MIN_SECONDS_TO_JUDGE_CPU
    return Summary(
        concurrency=load.streams if isinstance(load, Concurrency) else None,
        rate=load.per_second if isinstance(load, Rate) else None,
        seconds=seconds,
        interrupted=recording.interrupted,
        sent=recording.sent,
        completed=recording.completed,
        cancelled=recording.cancelled,
        failed=failed,
        failed_share=failed / (recording.sent or 1),
        errors=dict(recording.errors.most_common()),
        requests_per_second=recording.completed / seconds,
        segments_per_second=recording.segments / seconds,
        tokens_per_second=recording.tokens / seconds,
        updates_per_second=recording.updates / seconds,
        first_update_ms=Distribution.of(recording.first_update),
        first_settled_ms=Distribution.of(recording.first_settled),
        between_updates_ms=Distribution.of(recording.between_updates),
        end_ms=Distribution.of(recording.end),
        generator_cpu_cores=cpu_cores,
        generator_lag_ms=lag,
        generator_limited=is_busy or (lag.p95 or 0) > _MAX_LAG_MS,
    )
