"""What the generator notes during one run. All times are in seconds."""

import asyncio
from array import array
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from time import perf_counter, process_time
from typing import NamedTuple

from livebeam.load_testing.workload import Load
from livebeam.sdk.errors import LivebeamError

_LAG_PROBE_SECONDS = 0.05
# The event loop's timers count whole milliseconds, and a shorter sleep would spin.
_TICK_SECONDS = 0.001


class Failure(NamedTuple):
    """A gRPC status, and the server's reason. Where the server gave none, that is the status."""

    status: str
    reason: str

    def __str__(self) -> str:
        return self.status if self.reason == self.status else f"{self.status} ({self.reason})"


def _samples() -> "array[float]":
    """Eight bytes a sample, and nothing for the garbage collector to walk."""
    return array("d")


@dataclass(slots=True)
class Recording:
    load: Load
    seconds: float = 0.0
    interrupted: bool = False

    sent: int = 0
    completed: int = 0
    cancelled: int = 0
    # Of each kind: how many, and the first one's message.
    errors: Counter[Failure] = field(default_factory=Counter)
    error_messages: dict[Failure, str] = field(default_factory=dict)

    updates: int = 0
    # Of completed requests.
    segments: int = 0
    tokens: int = 0

    first_update: "array[float]" = field(default_factory=_samples)
    first_settled: "array[float]" = field(default_factory=_samples)
    between_updates: "array[float]" = field(default_factory=_samples)
    end: "array[float]" = field(default_factory=_samples)

    # Of sessions: the words of their input, and the delays from each one's end.
    words: int = 0
    transcript_shown: "array[float]" = field(default_factory=_samples)
    transcript_settled: "array[float]" = field(default_factory=_samples)
    translation_shown: "array[float]" = field(default_factory=_samples)
    translation_settled: "array[float]" = field(default_factory=_samples)

    # The generator's own: the CPU time that it used, and how late it woke for its timers.
    cpu_seconds: float = 0.0
    lag: "array[float]" = field(default_factory=_samples)

    def add_error(self, error: LivebeamError) -> None:
        status = error.code or "UNKNOWN"
        failure = Failure(status, error.reason or status)
        self.errors[failure] += 1
        self.error_messages.setdefault(failure, error.message)


@asynccontextmanager
async def timed_run(recording: Recording) -> AsyncIterator[None]:
    start, cpu_before = perf_counter(), process_time()
    probe = asyncio.create_task(_probe_lag(recording))
    try:
        yield
    except asyncio.CancelledError:
        recording.interrupted = True
        raise
    finally:
        probe.cancel()
        recording.seconds = perf_counter() - start
        recording.cpu_seconds = process_time() - cpu_before


async def sleep_until(due: float) -> float:
    """Returns how late it woke."""
    while (early := due - perf_counter()) > 0:
        await asyncio.sleep(max(early, _TICK_SECONDS))
    return -early


async def _probe_lag(recording: Recording) -> None:
    """An update waits about as long to be read as this timer does to be served."""
    while True:
        recording.lag.append(await sleep_until(perf_counter() + _LAG_PROBE_SECONDS))
