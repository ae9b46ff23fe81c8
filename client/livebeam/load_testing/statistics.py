"""Sums up a recording. A summary's fields are the keys of the JSON report."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from livebeam.load_testing.recording import Recording
from livebeam.load_testing.workload import Concurrency, Load, Rate, Sessions

PERCENTILES = ("p50", "p95", "p99")
# Enough for five samples to lie above each.
SAMPLES_NEEDED = {"p50": 10, "p95": 100, "p99": 500}

# The generator is one Python thread, so one core is all that it can use.
_MAX_CPU_CORES = 0.8
_MAX_LAG_MS = 10.0
_MAX_SESSION_LAG_MS = 50.0  # its delays are tenths of a second at the least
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
class BaseSummary(ABC):
    """What runs of requests and runs of sessions both have."""

    # The keys that the tables show, with what they call them. A plot draws the first rate.
    COUNTS: ClassVar[tuple[str, ...]]
    RATES: ClassVar[dict[str, str]]
    LATENCIES: ClassVar[dict[str, str]]

    seconds: float
    interrupted: bool

    sent: int
    completed: int
    failed: int
    failed_share: float
    errors: dict[str, int]
    errors_by_reason: dict[str, int]
    updates_per_second: float

    generator_cpu_cores: float
    generator_lag_ms: Distribution
    generator_limited: bool

    @property
    @abstractmethod
    def load(self) -> Load: ...

    def too_few_samples(self) -> list[str]:
        """The figures, such as end_ms.p99, that another run could give quite differently."""
        return [
            f"{key}.{percentile}"
            for key in self.LATENCIES
            for percentile, needed in SAMPLES_NEEDED.items()
            if 0 < getattr(self, key).count < needed
        ]


@dataclass(frozen=True)
class Summary(BaseSummary):
    """Of a run of requests."""

    COUNTS = ("sent", "completed", "cancelled", "failed")
    RATES: ClassVar = {
        "requests_per_second": "requests/s",
        "tokens_per_second": "tokens/s",
        "updates_per_second": "updates/s",
    }
    LATENCIES: ClassVar = {
        "first_update_ms": "to first update",
        "first_settled_ms": "to first settled text",
        "between_updates_ms": "between updates",
        "end_ms": "to the end",
    }

    concurrency: int | None
    rate: float | None
    cancelled: int

    requests_per_second: float
    segments_per_second: float
    tokens_per_second: float

    first_update_ms: Distribution
    first_settled_ms: Distribution
    between_updates_ms: Distribution
    end_ms: Distribution

    @property
    def load(self) -> Load:
        return Rate(self.rate or 0) if self.concurrency is None else Concurrency(self.concurrency)


@dataclass(frozen=True)
class SessionSummary(BaseSummary):
    """Of a run of live sessions. Each delay counts from the end of a word of the input."""

    COUNTS = ("sent", "completed", "failed", "words")
    RATES: ClassVar = {"words_per_second": "words/s", "updates_per_second": "updates/s"}
    LATENCIES: ClassVar = {
        "transcript_shown_ms": "to shown transcript",
        "transcript_settled_ms": "to settled transcript",
        "translation_shown_ms": "to shown translation",
        "translation_settled_ms": "to settled translation",
    }

    sessions: int
    words: int
    words_per_second: float

    transcript_shown_ms: Distribution
    transcript_settled_ms: Distribution
    translation_shown_ms: Distribution
    translation_settled_ms: Distribution

    @property
    def load(self) -> Load:
        return Sessions(self.sessions)


def summarize(recording: Recording) -> BaseSummary:
    """`recording` is of a run that has started."""
    load, seconds = recording.load, recording.seconds
    kind = SessionSummary if isinstance(load, Sessions) else Summary
    figures = _shared_figures(recording)
    for key in kind.LATENCIES:
        figures[key] = Distribution.of(getattr(recording, key.removesuffix("_ms")))
    if isinstance(load, Sessions):
        words = recording.words
        return SessionSummary(
            sessions=load.count, words=words, words_per_second=words / seconds, **figures
        )
    return Summary(
        concurrency=load.streams if isinstance(load, Concurrency) else None,
        rate=load.per_second if isinstance(load, Rate) else None,
        cancelled=recording.cancelled,
        requests_per_second=recording.completed / seconds,
        segments_per_second=recording.segments / seconds,
        tokens_per_second=recording.tokens / seconds,
        **figures,
    )


def _shared_figures(recording: Recording) -> dict[str, Any]:
    seconds, failed = recording.seconds, recording.errors.total()
    cpu_cores, lag = recording.cpu_seconds / seconds, Distribution.of(recording.lag)
    is_busy = cpu_cores > _MAX_CPU_CORES and seconds >= _MIN_SECONDS_TO_JUDGE_CPU
    max_lag_ms = _MAX_SESSION_LAG_MS if isinstance(recording.load, Sessions) else _MAX_LAG_MS
    statuses = Counter(failure.status for failure in recording.errors.elements())
    reasons = Counter(failure.reason for failure in recording.errors.elements())
    return {
        "seconds": seconds,
        "interrupted": recording.interrupted,
        "sent": recording.sent,
        "completed": recording.completed,
        "failed": failed,
        "failed_share": failed / (recording.sent or 1),
        "errors": dict(statuses.most_common()),
        "errors_by_reason": dict(reasons.most_common()),
        "updates_per_second": recording.updates / seconds,
        "generator_cpu_cores": cpu_cores,
        "generator_lag_ms": lag,
        "generator_limited": is_busy or (lag.p95 or 0) > max_lag_ms,
    }
