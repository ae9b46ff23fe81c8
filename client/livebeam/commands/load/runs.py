"""Makes the runs of a sweep or a search, and says whether each passed and can be trusted."""

import asyncio
import math
import sys
from collections.abc import Collection, Iterable, Iterator

from livebeam import AsyncClient
from livebeam.commands.reporting import report, report_warning
from livebeam.load_testing import generator, speakers
from livebeam.load_testing.recording import Recording
from livebeam.load_testing.statistics import SAMPLES_NEEDED, BaseSummary, SessionSummary, summarize
from livebeam.load_testing.thresholds import Threshold, misses
from livebeam.load_testing.workload import Load, Rate, Talk, Workload, resized, size_of

MAX_SIZE = 100_000
# Runs differ by about this much anyway.
_CLOSE_ENOUGH = 1.1
# A rate can be halved for ever, and a server that fails this often is not short of capacity.
_MAX_FAILURES_AT_FIRST = 6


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


def faults(summary: BaseSummary, thresholds: list[Threshold]) -> list[str]:
    """Why the run did not pass."""
    found = list(map(str, misses(summary, thresholds)))
    if not summary.sent:
        found.append("no request was due before the run ended; allow a longer --duration")
    elif summary.failed == summary.sent:
        found.append(
            f"every {'session' if isinstance(summary, SessionSummary) else 'request'} failed"
        )
    elif isinstance(summary, SessionSummary) and not (summary.words or summary.interrupted):
        found.append("no speech was found in the sound that was played")
    return found


def warn(summary: BaseSummary, recording: Recording) -> None:
    where = f"at {summary.load}"
    for failure, count in recording.errors.most_common():
        first = recording.error_messages[failure]
        report_warning(f"{where}, {count} failed with {failure}, the first: {first}")
    if summary.generator_limited:
        report(
            f"warning: {where}, the load generator may be the bottleneck: it used "
            f"{summary.generator_cpu_cores:.0%} of a core, and ran "
            f"{summary.generator_lag_ms.p95 or 0:.0f} ms late at p95; "
            "give it a core of its own, or share the load among several"
        )
    if summary.interrupted:
        report(f"warning: {where}, the run was interrupted; what was open counts only as sent")


def warn_of_few_samples(summary: BaseSummary, thresholds: list[Threshold]) -> None:
    """With thresholds, only the figures that they name matter."""
    figures = summary.too_few_samples()
    if thresholds:
        figures = [each for each in figures if any(each == one.figure for one in thresholds)]
    if not figures:
        return
    keys, percentiles = zip(*(figure.split(".") for figure in figures), strict=True)
    fewest = min(keys, key=lambda key: getattr(summary, key).count)
    needs = ", ".join(f"{each} needs {SAMPLES_NEEDED[each]}" for each in sorted({*percentiles}))
    report(
        f"warning: at {summary.load}, too few samples: {fewest} has "
        f"{getattr(summary, fewest).count}, and {needs}; make the run longer"
    )


def next_size(passed: Collection[float], failed: Collection[float], *, whole: bool) -> float | None:
    """The size of load to try after these, of which there is at least one, or None at the end.

    It doubles until one fails, and then halves the gap. `whole` sizes count streams or sessions,
    and the others are rates.
    """
    if not failed:
        return min(2 * max(passed), MAX_SIZE) if max(passed) < MAX_SIZE else None
    too_much = min(failed)
    if not passed:
        if whole:
            return too_much // 2 or None
        return too_much / 2 if len(failed) < _MAX_FAILURES_AT_FIRST else None
    best = max(passed)
    if too_much <= best * _CLOSE_ENOUGH or (whole and too_much - best <= 1):
        return None
    middle = math.sqrt(best * too_much)
    return round(middle) if whole else float(f"{middle:.3g}")
