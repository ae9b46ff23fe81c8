"""Where a step's time goes: t5-small at width 4, for one stream and for 32.

python -m benchmarks.step [--sentences N] [--width N] [--streams N ...] [the server's flags]

It drives the engine's scheduler directly, and has the kernels tally their time.
"""

import time
from collections import Counter
from dataclasses import replace
from unittest.mock import patch

from benchmarks.data import benchmark_set, parser_for, print_table
from benchmarks.segments import segments_of
from livebeam_server.backends.int8.program import Kind
from livebeam_server.common.channel import frame
from livebeam_server.engine.loading import LoadedModel, load
from livebeam_server.engine.scheduler import Scheduler
from livebeam_server.native import _kernels
from livebeam_server.service.settings import parse_settings

PARTS = {
    Kind.SELECT: "output layer, softmax and top-k",
    Kind.ATTEND: "attention and its cache",
    Kind.STORE: "attention and its cache",
}


def decode(loaded: LoadedModel, sources: list[str], streams: int, width: int) -> int:
    """Returns the number of steps."""
    scheduler, steps, running = Scheduler(loaded, 256), 0, 0
    waiting = list(enumerate(segments_of(loaded, sources, "de", {"beam_width": width})))[::-1]
    while waiting or running:
        while waiting and running < streams:
            index, segment = waiting.pop()
            scheduler.submit(replace(segment, id=index, call=index))
            running += 1
        report = scheduler.step()
        frame(report)
        steps, running = steps + 1, running - len(report.outcomes)
    return steps


def profile(loaded: LoadedModel, sources: list[str], streams: int, width: int) -> None:
    """Each part's time is the processor's, over all threads. Waiting is not in it."""
    programs = {"encoder": loaded.model.encoder, "decoder": loaded.model.decoder}
    seconds: Counter[str] = Counter()
    native, run = [], _kernels.run

    def timed(*arguments: object, **arrays: object) -> None:
        start = time.thread_time()
        run(*arguments, **arrays)
        native.append(time.thread_time() - start)

    for program in programs.values():
        program.start_tally()
    with patch.object(_kernels, "run", timed):
        clock, thread = time.perf_counter(), time.thread_time()
        steps = decode(loaded, sources, streams, width)
        clock, thread = time.perf_counter() - clock, time.thread_time() - thread
    for side, program in programs.items():
        for instruction, taken, work in program.end_tally():
            part = PARTS.get(instruction.kind, "layers after a ReLU" if work else "dense layers")
            seconds[f"{side}: {part}"] += taken
    seconds["Python: the search and the scheduler"] = thread - sum(native)
    print(f"{streams} at a time: {len(sources) / clock:.1f} sentences a second,", end=" ")
    print(f"{1000 * clock / steps:.2f} ms a step")
    print_table(
        ["", "processor ms a sentence", "share"],
        (
            [part, f"{1000 * taken / len(sources):.1f}", f"{taken / seconds.total():.0%}"]
            for part, taken in seconds.most_common()
        ),
    )


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--sentences", type=int, default=200)
    parser.add_argument("--width", type=int, default=4)
    parser.add_argument("--streams", type=int, nargs="+", default=[32, 1])
    args, flags = parser.parse_known_args()
    sources = benchmark_set(args.data)[: args.sentences]
    (settings,) = parse_settings(flags).models.values()
    loaded = load(settings)
    decode(loaded, sources[:4], 4, args.width)
    for streams in args.streams:
        profile(loaded, sources[:: 5 if streams == 1 else 1], streams, args.width)


if __name__ == "__main__":
    main()
