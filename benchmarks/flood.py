"""Measures a server at ten times its capacity against one at its peak, for endurance.py."""

import asyncio
import itertools
import os
import random
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import psutil

import livebeam
from tests.production.operating import Operated, operated
from tests.production.traffic import Tally, health_checks

FULL_BATCH = 64  # streams of width 5: more than the 256 rows of a step
_SETTLING_SECONDS = 5
_TURN_SECONDS = 2
_MOST_FILLING_TURNS = 60


class Rates(NamedTuple):
    peak: float  # sentences a second, as are the next two
    offered: float
    completed: float
    client_cores: float  # that sending the flood took


async def in_turns(
    busy: Operated,
    flooded: Operated,
    solo: dict[str, object],
    calm: Tally,
    flood: Tally,
    turns: int,
) -> Rates:
    """Keeps one server busy and floods the other.

    A shared machine's speed drifts by more than the loss that is measured. So the servers run in
    short turns, each with the other's engine stopped, and both meet the same machine.
    """
    calm_texts, flood_texts, chance = itertools.cycle(solo), itertools.cycle(solo), random.Random(1)

    async def keep_busy() -> None:
        while True:
            await calm.send(busy_client, next(calm_texts), solo, detail="settled")

    async def calm_turn(seconds: float) -> float:
        with flooded.frozen():
            start = time.monotonic()
            await asyncio.sleep(seconds)
            return calm.per_second(start, time.monotonic())

    async def flood_turn(seconds: float, rate: float) -> tuple[float, float, float]:
        with busy.frozen():
            start = due = time.monotonic()
            sent, used = 0, time.process_time()
            while (due := due + chance.expovariate(rate)) < start + seconds:
                await asyncio.sleep(due - time.monotonic())
                calls.create_task(flood.send(client, next(flood_texts), solo, detail="settled"))
                sent += 1
            await asyncio.sleep(start + seconds - time.monotonic())
            end = time.monotonic()
            cores = (time.process_time() - used) / (end - start)
            return sent / (end - start), flood.per_second(start, end), cores

    async with (
        livebeam.AsyncClient(busy.address, retries=0) as busy_client,
        livebeam.AsyncClient(flooded.address, retries=0) as client,
        health_checks(flooded.address, flood),
        asyncio.TaskGroup() as calls,
    ):
        streams = [calls.create_task(keep_busy()) for _ in range(FULL_BATCH)]
        await calm_turn(_SETTLING_SECONDS)
        peaks, floods = [await calm_turn(_SETTLING_SECONDS)], []
        refused = flood.outcomes["refused"]
        for _ in range(_MOST_FILLING_TURNS):
            await flood_turn(_TURN_SECONDS, 10 * peaks[0])
            if flood.outcomes["refused"] > refused:  # the queue is full
                break
        else:
            raise RuntimeError("the flooded server refused no request")
        for _ in range(turns):
            floods.append(await flood_turn(_TURN_SECONDS, 10 * statistics.mean(peaks)))
            peaks.append(await calm_turn(_TURN_SECONDS))
        for stream in streams:
            stream.cancel()
    return Rates(statistics.mean(peaks[1:]), *map(statistics.mean, zip(*floods, strict=True)))


@contextmanager
def on_cores_of_their_own(*arguments: str) -> Iterator[list[Operated]]:
    """Two servers on half of the cores and this client on the rest, as if on two machines."""

    def move_to(cores: list[int]) -> None:
        for thread in psutil.Process().threads():
            with suppress(ProcessLookupError):
                os.sched_setaffinity(thread.id, cores)

    cores = sorted(os.sched_getaffinity(0))
    half = len(cores) // 2
    try:
        move_to(cores[half:])
        with operated(*arguments) as one, operated(*arguments) as other:
            move_to(cores[:half] or cores)
            yield [one, other]
    finally:
        move_to(cores)
