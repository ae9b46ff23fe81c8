"""Sends a workload to a server, and records what comes back. No request is sent twice."""

from __future__ import annotations

import asyncio
import math
from time import perf_counter
from typing import TYPE_CHECKING

from livebeam.load_testing.recording import Recording, sleep_until, timed_run
from livebeam.load_testing.workload import Concurrency, Rate, Reader, Request, Workload
from livebeam.sdk.blank import refuses_blank
from livebeam.sdk.errors import BusyError, DeadlineExceededError, LivebeamError

if TYPE_CHECKING:
    from livebeam import AsyncClient

# How long after the run's duration a generator that is behind may still catch up.
_CATCH_UP_SECONDS = 1.0
# Overdue arrivals that it starts in one go, before it lets the open streams be read.
_BURST = 32


async def check_options(client: AsyncClient, workload: Workload) -> None:
    """Opens the connection, and raises what would fail every request. Blank text costs no step."""
    for options in workload.option_sets():
        try:
            async with client.stream("", **options) as updates:
                async for _ in updates:
                    pass
        except (BusyError, DeadlineExceededError):
            pass  # these are for the run to count
        except LivebeamError as error:
            if not refuses_blank(error):
                raise


async def run(client: AsyncClient, workload: Workload, recording: Recording) -> None:
    """Warms up, then fills the recording, which holds the part that ran if this is cancelled."""
    if workload.warmup_requests:
        await _Run(client, workload.warmup(), Recording(recording.load)).measure()
    await _Run(client, workload, recording).measure()


class _Run:
    def __init__(self, client: AsyncClient, workload: Workload, recording: Recording) -> None:
        self._client = client
        self._workload = workload
        self._recording = recording
        self._script = workload.script()
        self._start = perf_counter()
        self._stop = self._start + (workload.duration or math.inf)

    async def measure(self) -> None:
        async with timed_run(self._recording), asyncio.TaskGroup() as tasks:
            match self._recording.load:
                case Concurrency(streams):
                    for _ in range(min(streams, self._workload.requests or streams)):
                        tasks.create_task(self._send_in_turn())
                case Rate() as rate:
                    await self._send_on_schedule(rate, tasks)

    async def _send_in_turn(self) -> None:
        while (now := perf_counter()) < self._stop and (request := next(self._script, None)):
            await self._send(request, now)

    async def _send_on_schedule(self, rate: Rate, tasks: asyncio.TaskGroup) -> None:
        schedule = zip(self._script, rate.arrivals(self._workload.seed), strict=False)
        for number, (request, offset) in enumerate(schedule, 1):
            if number % _BURST == 0:
                await asyncio.sleep(0)
            due = self._start + offset
            # The quiet time after the last arrival is part of the run.
            self._recording.lag.append(await sleep_until(min(due, self._stop)))
            if due >= self._stop or perf_counter() > self._stop + _CATCH_UP_SECONDS:
                return
            # Timed from when it was due, so that sending late cannot hide a wait.
            tasks.create_task(self._send(request, due))

    async def _send(self, request: Request, start: float) -> None:
        recording, workload = self._recording, self._workload
        pause = workload.slow_pause_ms / 1000 if request.reader is Reader.SLOW else 0
        limit = workload.cancel_after_updates if request.reader is Reader.CANCELLING else None
        times: list[float] = []
        first_settled = None
        segments = tokens = 0

        recording.sent += 1
        try:
            async with self._client.stream(request.source, **request.options) as updates:
                # This loop runs for every step of every stream, on cores that the server may need.
                async for update in updates:
                    times.append(perf_counter())
                    if first_settled is None and update.settled:
                        first_settled = times[-1]
                    if update.message.HasField("result"):
                        segments += 1
                        tokens += update.message.result.output_token_count
                    if len(times) == limit:
                        break
                    if pause:
                        await asyncio.sleep(pause)
        except LivebeamError as error:
            recording.add_error(error)
            return
        finally:
            recording.updates += len(times)

        completed = len(times) != limit
        if completed:
            recording.completed += 1
            recording.segments += segments
            recording.tokens += tokens
        else:
            recording.cancelled += 1
        if times and not pause:  # a slow reader's times would measure its own pauses
            recording.first_update.append(times[0] - start)
            recording.between_updates.extend(map(float.__sub__, times[1:], times))
            if first_settled is not None:
                recording.first_settled.append(first_settled - start)
            if completed:
                recording.end.append(times[-1] - start)
