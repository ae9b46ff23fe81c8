"""livebeam beside CTranslate2 int8: throughput, one sentence's time, start-up and memory.

python -m benchmarks.speed [CASE ...] [--rounds N] [--sample] [--plot FILE]

Run it with nothing else running. The contenders take turns, and ratios are within a round.
The first run converts the models and finds CTranslate2's best settings; --rounds 0 does only that.
"""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from benchmarks.contenders import Livebeam, Work
from benchmarks.data import MODEL, PROMPT, benchmark_set, parser_for, print_table, processor
from benchmarks.marian import seeded_marian
from benchmarks.rival import AVX2_ONLY, Rival
from livebeam_server.service.cores import usable_cores


class Case(NamedTuple):
    title: str
    stride: int = 1  # with --sample, it takes only every so many sentences


CASES = {
    "streams": Case("sentences a second, 32 streams"),
    "live": Case("the same with `--preset live`"),
    "avx2": Case("the same with both held to AVX2", 2),
    "busy": Case("the same with a busy loop on one core", 2),
    "greedy": Case("the same at width 1"),
    "base": Case("the same for t5-base", 4),
    "marian": Case("the same for the seeded Marian", 2),
    "alone": Case("one sentence on an idle server (ms)", 2),
    "start": Case("from the command's start to a first translation, against transformers (s)"),
}
Pair = tuple[float, float]  # livebeam's figure, and the peer's

_FIRST_TRANSLATION = {
    "livebeam": [
        "-m",
        "livebeam",
        "translate",
        "--to",
        "de",
        "--beam-width",
        "4",
        "The house is small.",
    ],
    "transformers": [
        "-c",
        "from transformers import AutoModelForSeq2SeqLM as M, AutoTokenizer as T\n"
        f"t, m = (c.from_pretrained({MODEL!r}, local_files_only=True) for c in (T, M))\n"
        f"inputs = t({PROMPT + 'The house is small.'!r}, return_tensors='pt')\n"
        "print(t.decode(m.generate(**inputs, num_beams=4, max_new_tokens=256)[0]))",
    ],
}


def until_first_line(arguments: list[str]) -> float:
    start = time.perf_counter()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, *arguments], **pipes) as process:
        assert b"Haus" in process.stdout.readline()
        return time.perf_counter() - start


@contextmanager
def busy_loop() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            os.sched_setaffinity(process.pid, {max(os.sched_getaffinity(0))})
            yield
        finally:
            process.kill()


class Contest:
    def __init__(self, data: Path, samples: bool, servers: ExitStack) -> None:
        self._data, self._samples = data, samples
        self.server = cache(lambda *given: servers.enter_context(Livebeam(*given)))
        self._rival = cache(lambda held: Rival(AVX2_ONLY if held else {}))
        self._latest: dict[str, float] = {}

    def sources(self, case: str) -> list[str]:
        sources = benchmark_set(self._data)[:: 5 if case == "alone" else 1]
        return sources[:: CASES[case].stride if self._samples else 1]

    def prepare(self, case: str) -> Callable[[], Pair]:
        """Returns what measures one round."""
        if case == "start":
            self.server(MODEL)  # its first use calibrates it
            return lambda: tuple(map(until_first_line, _FIRST_TRANSLATION.values()))
        return self._alone() if case == "alone" else self._throughput(case)

    def _alone(self) -> Callable[[], Pair]:
        work, sources = Work(), self.sources("alone")
        server, rival = self.server(MODEL), self._rival(False)
        workers = rival.quickest_alone(work, sources[:5])

        def measure() -> Pair:
            run = server.load(work, sources, "--concurrency", 1, "--warmup-requests", 1)
            print(f"first update: {run['first_update_ms']['p50']:.1f} ms", file=sys.stderr)
            return run["end_ms"]["p50"], rival.alone_ms(work, workers, sources)

        return measure

    def _throughput(self, case: str) -> Callable[[], Pair]:
        work = {"greedy": Work(width=1), "base": Work("google-t5/t5-base")}.get(case, Work())
        if case == "marian":
            work = Work(str(seeded_marian(self._data)), "", min_tokens=32, max_tokens=32)
        sources, rival = self.sources(case), self._rival(case == "avx2")
        settings = self._rival(False).best_settings(work, sources)
        print(f"{case}: CTranslate2 has {settings[0]} workers, and batches of {settings[1]}")
        server = self.server(work.model, *["--kernels", "avx2"] * (case == "avx2"))
        server.rate(work, sources[:2])

        def measure() -> Pair:
            with busy_loop() if case == "busy" else nullcontext():
                ours = server.rate(work, sources, *["--preset", "live"] * (case == "live"))
                # The peer has no such preset, so its run has just been made.
                if case == "live" and "streams" in self._latest:
                    return ours, self._latest["streams"]
                self._latest[case] = rival.rate(work, settings, sources)
                return ours, self._latest[case]

        return measure


def spread(values: list[float], digits: int) -> str:
    middle, low, high = (f"{f(values):.{digits}f}" for f in (statistics.median, min, max))
    return f"{middle} ({low} to {high})" if len(values) > 1 else middle


def columns(pairs: list[Pair]) -> list[str]:
    medians = (f"{statistics.median(side):.3g}" for side in zip(*pairs, strict=True))
    return [*medians, spread([ours / theirs for ours, theirs in pairs], 2)]


def plot(figures: dict[str, list[Pair]], path: Path) -> None:
    from matplotlib.figure import Figure

    def median(case: str, side: int) -> float:
        return statistics.median(pair[side] for pair in figures[case])

    panels = {
        "Sentences a second (more is better)": {
            "CTranslate2 int8": median("streams", 1),
            "livebeam": median("streams", 0),
            "livebeam, live": median("live", 0),
        },
        "One sentence, in ms": {
            "CTranslate2 int8": median("alone", 1),
            "livebeam": median("alone", 0),
        },
    }
    figure = Figure(figsize=(9, 2), layout="constrained")
    for panel, (title, bars) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        colours = ["tab:blue" if name.startswith("livebeam") else "0.7" for name in bars]
        panel.bar_label(
            panel.barh(*zip(*bars.items(), strict=True), color=colours), fmt="{:.3g}", padding=3
        )
        panel.set(title=title, xticks=[], xmargin=0.15)
        panel.spines[["top", "right", "bottom"]].set_visible(False)
    figure.supxlabel(f"{usable_cores()} cores of {processor()}", fontsize="small")
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--sample", action="store_true", help="fewer sentences in the slow cases")
    parser.add_argument("--plot", type=Path, help="needs the cases streams, live and alone")
    args = parser.parse_args()
    if unknown := set(args.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    peers = ", ".join(
        f"{name} {version(name)}" for name in ("ctranslate2", "transformers", "torch")
    )
    print(f"{usable_cores()} cores of {processor()}; {peers}")
    with ExitStack() as servers:
        contest = Contest(args.data, args.sample, servers)
        measures = {case: contest.prepare(case) for case in args.cases or CASES}
        figures: dict[str, list[Pair]] = {case: [] for case in measures}
        for number in range(1, args.rounds + 1):
            for case, measure in measures.items():
                figures[case].append(measure())
                print(f"round {number}, {case}:", *columns(figures[case][-1:]), file=sys.stderr)
        if not args.rounds:
            return
        print_table(
            ["", "sentences", "livebeam", "peer", "ratio"],
            (
                [
                    CASES[case].title,
                    1 if case == "start" else len(contest.sources(case)),
                    *columns(pairs),
                ]
                for case, pairs in figures.items()
            ),
        )
        if "streams" in figures:
            peak = contest.server(MODEL).peak_megabytes()
            print(f"Peak resident memory of the server: {peak:.0f} MB")
    if args.plot:
        plot(figures, args.plot)


if __name__ == "__main__":
    main()
