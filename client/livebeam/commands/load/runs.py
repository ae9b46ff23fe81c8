"""Makes one run after another: a sweep's, or those that a search asks for."""

import asyncio
import sys
from collections.abc import Iterable, Iterator

from livebeam import AsyncClient
from livebeam.commands.load.verdict import faults
from livebeam.commands.reporting import report
from livebeam.load import generator, speakers
from livebeam.load.capacity import next_size
from livebeam.load.recording import Recording
from livebeam.load.statistics import summarize
from livebeam.load.talk import Talk
from livebeam.load.thresholds import Threshold
from livebeam.load.workload import Load, Rate, Workload, resized, size_of


def search(load: Load, recordings: list[Recording], thresholds: list[Threshold]) -> Iterator[Load]:
    """Each load follows from how the last one's run, at the end of `recordings`, went."""
    passed: list[float] = []
    failed: list[float] = []
    size: float | None = size_of(load)
    while size is not None:
        yield resized(load, size)
        (failed if faults(summarize(recordings[-1]), thresholds) else passed).append(size)
        size = next_size(passed, failed, whole=not isinstance(load, Rate))


def event_loop() -> asyncio.Runner:
    if sys.platform == "win32":
        return asyncio.Runner()
    import uvloop

    return asyncio.Runner(loop_factory=uvloop.new_event_loop)


async def sweep(
    client: AsyncClient,
    workload: Workload | Talk,
    loads: Iterable[Load],
    recordings: list[Recording],
) -> None:
    async with client:
        if isinstance(workload, Talk):
            await speakers.check_options(client, workload)
        else:
            await generator.check_options(client, workload)
        for number, load in enumerate(loads, 1):
            if sys.stderr.isatty():
                report(f"run {number}: {load}")
            recordings.append(recording := Recording(load))
            if isinstance(workload, Talk):
                await speakers.run(client, workload, recording)
            else:
                await generator.run(client, workload, recording)
