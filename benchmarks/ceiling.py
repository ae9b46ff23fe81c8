"""The most sentences a second that a server's front can stream, with a model that costs nothing.

python -m benchmarks.ceiling [--sentences N] [--width N] [--rounds N]

The engine searches each sentence once, with t5-small. After that it only replays those steps, as
fast as the front takes them all. The client has the other core.
"""

import statistics
import subprocess
import sys
import time
from collections import defaultdict

import psutil
import uvloop

from benchmarks.data import benchmark_set, parser_for, print_table, processor
from benchmarks.streaming import translate
from livebeam_server import __main__ as server
from livebeam_server.common import channel
from livebeam_server.engine import processes, worker
from livebeam_server.engine.messages import Segment, StepReport
from livebeam_server.engine.scheduler import Scheduler

_STEP_SECONDS = 0.002  # so that a stream is never so far behind that its updates merge


class Replaying(Scheduler):
    def __init__(self, *arguments) -> None:
        super().__init__(*arguments)
        self._recorded, self._steps, self._keys, self._playing = {}, defaultdict(list), {}, {}

    @property
    def idle(self) -> bool:
        return super().idle and not self._playing

    def submit(self, segment: Segment) -> None:
        key = segment.source, segment.options, segment.steering, segment.given_output
        if key in self._recorded:
            self._playing[segment.id] = iter(self._recorded[key][0 if segment.watched else -1 :])
        else:
            self._keys[segment.id] = key
            super().submit(segment)

    def step(self) -> StepReport:
        report = super().step()
        for progress in report.progress:
            self._steps[progress.id].append(progress)
        for number, outcome in report.outcomes.items():
            self._recorded[self._keys.pop(number)] = [*self._steps.pop(number, ()), outcome]
        for number, steps in list(self._playing.items()):
            if hasattr(step := next(steps), "beam"):
                report.progress.append(step._replace(id=number))
            else:
                report.outcomes[number] = step
                del self._playing[number]
        time.sleep(_STEP_SECONDS * bool(report.progress))
        return report


def serve() -> None:
    """The server, with this module for its engine."""
    engine = "benchmarks.ceiling"
    processes.Child = lambda _, variables: channel.Child(engine, variables | {"PYTHONPATH": "."})
    server.main()


def main() -> None:
    parser = parser_for(__doc__)
    for flag, default in (("--sentences", 200), ("--width", 4), ("--rounds", 5)):
        parser.add_argument(flag, type=int, default=default)
    args, rounds = parser.parse_args(), defaultdict(list)
    sources = benchmark_set(args.data)[: args.sentences]
    command = [sys.executable, "-c", "from benchmarks.ceiling import serve; serve()"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, "--private", "--listen=127.0.0.1:0"], **pipes) as process:
        address, front = process.stdout.readline().strip(), psutil.Process(process.pid)
        whole = uvloop.run(translate(address, sources, args.width, streams=True))
        for name in ("every step streamed", "unary calls") * args.rounds:
            clock, spent, streams = time.perf_counter(), sum(front.cpu_times()[:2]), "step" in name
            updates = uvloop.run(translate(address, 3 * sources, args.width, streams=streams))
            clock, spent = time.perf_counter() - clock, sum(front.cpu_times()[:2]) - spent
            count, kept = 3 * len(sources), updates / (3 * (whole if streams else len(sources)))
            rounds[name].append((count / clock, count / max(spent, 0.01), 100 * kept))
    print(processor())
    print_table(
        ["sentences a second", "measured", "for each second of the front's", "% of the updates"],
        (
            [name, *(f"{statistics.median(one):.0f}" for one in zip(*own, strict=True))]
            for name, own in rounds.items()
        ),
    )


if __name__ == "__main__":
    if sys.argv[1:2] and sys.argv[1].isdecimal():  # the socket that a server gives its engine
        worker.Scheduler = Replaying
        channel.serve_parent(worker.run_engine)
    else:
        main()
