"""A run's clock, and what it shows of the generator itself."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from time import perf_counter, process_time

from livebeam.load.recording import Recording

_LAG_PROBE_SECONDS = 0.05
# The event loop's timers count whole milliseconds, and a shorter sleep would spin.
_TICK_SECONDS = 0.001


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
