"""Where a step's time goes: t5-small at width 4, for one stream and for 32.

python -m benchmarks.step

It drives the engine's scheduler directly, with a timer around each kernel call.
"""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

from benchmarks.data import MODEL, benchmark_set, parser_for, print_table
from benchmarks.segments import segments_of
from livebeam_server.common.channel import frame
from livebeam_server.engine.loading import LoadedModel, load
from livebeam_server.engine.messages import Submit
from livebeam_server.engine.scheduler import Scheduler
from livebeam_server.native import _kernels
from livebeam_server.service.settings import parse_settings

DENSE, SPARSE = "dense layers", "layers after a ReLU"
OUTPUT, ATTENTION = "output layer, softmax and top-k", "attention and its cache"
PYTHON = "Python: the search, the scheduler and the calls"


def part_and_work(kernel: str, arguments: tuple[Any, ...]) -> tuple[str, int]:
    """The work is in multiply-adds, for the int8 products only."""
    if kernel == "best_tokens":
        _, table, x, *_ = arguments
        return OUTPUT, len(x) * table.size
    if kernel == "linear":
        _, x, out, _ = arguments
        narrows = x.shape[1] > out.shape[1]  # in this model, only after a ReLU
        return (SPARSE, 0) if narrows else (DENSE, x.size * out.shape[1])
    return ATTENTION, 0


def decode(loaded: LoadedModel, sources: list[str], streams: int) -> int:
    """Returns the number of steps."""
    scheduler, steps, running = Scheduler(loaded, 256), 0, 0
    waiting = list(enumerate(segments_of(loaded, sources, "de", {"beam_width": 4})))[::-1]
    while waiting or running:
        while waiting and running < streams:
            index, segment = waiting.pop()
            scheduler.submit(Submit(index, index, segment))
            running += 1
        report = scheduler.step()
        frame(report)
        steps, running = steps + 1, running - len(report.outcomes)
    return steps


def profile(loaded: LoadedModel, sources: list[str], streams: int) -> None:
    seconds: Counter[str] = Counter(dict.fromkeys((DENSE, OUTPUT, ATTENTION, SPARSE), 0))
    work: Counter[str] = Counter()

    def timed(name: str, kernel: Callable[..., None]) -> Callable[..., None]:
        def call(*arguments: Any) -> None:
            part, multiply_adds = part_and_work(name, arguments)
            work[part] += multiply_adds
            seconds[part] -= time.perf_counter()
            kernel(*arguments)
            seconds[part] += time.perf_counter()

        return call

    with ExitStack() as patches:
        for name in ("linear", "best_tokens", "attend", "store"):
            patches.enter_context(
                patch.object(_kernels, name, timed(name, getattr(_kernels, name)))
            )
        start = time.perf_counter()
        steps = decode(loaded, sources, streams)
        total = time.perf_counter() - start
    seconds[PYTHON] = total - seconds.total()
    print(f"{streams} at a time: {len(sources) / total:.1f} sentences a second,", end=" ")
    print(f"{work.total() / len(sources) / 1e9:.1f} G int8 multiply-adds a sentence")
    print_table(
        ["", "ms a step", "share", "G multiply-adds a second"],
        (
            [
                *(part, f"{1000 * taken / steps:.2f}", f"{taken / total:.0%}"),
                f"{work[part] / taken / 1e9:.0f}" if work[part] else "",
            ]
            for part, taken in seconds.items()
        ),
    )


def main() -> None:
    sources = benchmark_set(parser_for(__doc__).parse_args().data)
    loaded = load(parse_settings([]).models[MODEL])
    decode(loaded, sources[:32], 32)
    profile(loaded, sources, 32)
    profile(loaded, sources[::5], 1)


if __name__ == "__main__":
    main()
