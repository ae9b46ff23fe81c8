"""livebeam beside CTranslate2 and transformers: t5-small, English to German, width 4.

python -m benchmarks.speed [--rounds N] [--plot FILE]

Run it with nothing else running. The contenders take turns, and ratios are within a round.
"""

import statistics
import subprocess
import sys
import time
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path

import sacrebleu

from benchmarks.contenders import CTranslate2, Livebeam, Transformers, Work, median_latency_ms
from benchmarks.data import MODEL, PROMPT, benchmark_set, parser_for, print_table, processor
from livebeam_server.service.cores import usable_cores

WORK = Work()
OURS, LIVE, RIVAL = "livebeam int8", "livebeam int8, live", "CTranslate2 int8"
Figures = dict[str, dict[str, list[float]]]  # by measure, then contender: one for each round

_FIRST_TRANSLATION = {
    OURS: ["-m", "livebeam", "translate", "--to", "de", "--beam-width", "4", "The house is small."],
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


def measure(sources: list[str], rounds: int) -> tuple[Figures, dict[str, list[str]]]:
    singles = sources[::5]
    offline = {
        RIVAL: CTranslate2.at_its_best(WORK, "int8", sources, [16, 32, 64]),
        "CTranslate2 float32": CTranslate2.at_its_best(WORK, "float32", sources, [16, 32]),
        "transformers": Transformers(WORK),
    }
    for name in list(offline)[:2]:
        print(f"{name}: {offline[name].settings}")
    alone = {
        RIVAL: CTranslate2.quickest_alone(WORK, "int8", singles[:7]),
        "CTranslate2 float32": CTranslate2.quickest_alone(WORK, "float32", singles[:7]),
        "transformers": offline["transformers"],
    }
    figures: Figures = defaultdict(lambda: defaultdict(list))
    texts = {}
    with Livebeam() as server:
        server.rate(WORK, sources[:32])
        for number in range(rounds):
            for name, flags in ((LIVE, ["--preset", "live"]), (OURS, [])):
                figures["rate"][name].append(server.rate(WORK, sources, *flags))
                run = server.load(WORK, singles, "--concurrency", 1, *flags)
                figures["latency"][name].append(run["end_ms"]["p50"])
                figures["first"][name].append(run["first_update_ms"]["p50"])
            for name, peer in offline.items():
                if number and name == "transformers":
                    continue  # it takes longer than all the others together
                start = time.perf_counter()
                texts[name] = peer.translate(sources)
                figures["rate"][name].append(len(sources) / (time.perf_counter() - start))
                figures["latency"][name].append(median_latency_ms(alone[name].translate, singles))
            for name, arguments in _FIRST_TRANSLATION.items():
                figures["start"][name].append(until_first_line(arguments))
            print(f"round {number + 1}:", {m: dict(f) for m, f in figures.items()}, file=sys.stderr)
        figures["memory"][OURS].append(server.peak_megabytes())
        texts[OURS] = server.translate(WORK, sources)
        texts[LIVE] = server.translate(WORK, sources, preset="live")
    return figures, texts


def spread(values: list[float], digits: int) -> str:
    middle, low, high = (f"{f(values):.{digits}f}" for f in (statistics.median, min, max))
    return f"{middle} ({low} to {high})" if len(values) > 1 else middle


def report(figures: Figures, texts: dict[str, list[str]], references: list[str]) -> None:
    rate, latency = figures["rate"], figures["latency"]
    print_table(
        ["", "sentences a second", "one sentence (ms)", "BLEU"],
        (
            [
                *(name, spread(rate[name], 1), spread(latency[name], 0)),
                f"{sacrebleu.corpus_bleu(texts[name], [references]).score:.1f}",
            ]
            for name in sorted(rate, key=lambda name: -statistics.median(rate[name]))
        ),
    )
    ratios = {
        "throughput, against CTranslate2 int8": (rate[OURS], rate[RIVAL]),
        "the same with `--preset live`": (rate[LIVE], rate[RIVAL]),
        "time for one sentence, against CTranslate2 int8": (latency[OURS], latency[RIVAL]),
        "time to the first update, against the same": (figures["first"][OURS], latency[RIVAL]),
        "start to first translation, against transformers": tuple(figures["start"].values()),
    }
    print_table(
        ["", "livebeam", "peer", "ratio"],
        (
            [
                *(name, *(f"{statistics.median(one):.3g}" for one in pair)),
                spread([ours / theirs for ours, theirs in zip(*pair, strict=True)], 3),
            ]
            for name, pair in ratios.items()
        ),
    )
    print(f"Peak resident memory of the server: {figures['memory'][OURS][0]:.0f} MB")


def plot(figures: Figures, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 2.6), layout="constrained")
    names = sorted(figures["rate"], key=lambda name: statistics.median(figures["rate"][name]))
    colours = ["tab:blue" if name.startswith("livebeam") else "0.7" for name in names]
    titles = {"rate": "Sentences a second (more is better)", "latency": "One sentence, in ms"}
    for panel, measure in zip(figure.subplots(1, 2, sharey=True), titles, strict=True):
        medians = [statistics.median(figures[measure][name]) for name in names]
        label = "{:.1f}" if measure == "rate" else "{:,.0f}"
        panel.bar_label(panel.barh(names, medians, color=colours), fmt=label, padding=3)
        panel.set(title=titles[measure], xticks=[], xmargin=0.15)
        panel.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--plot", type=Path)
    args = parser.parse_args()
    peers = ", ".join(
        f"{name} {version(name)}" for name in ("ctranslate2", "transformers", "torch")
    )
    print(f"{usable_cores()} cores of {processor()}; {peers}")
    figures, texts = measure(benchmark_set(args.data), args.rounds)
    report(figures, texts, benchmark_set(args.data, "de"))
    if args.plot:
        plot(figures, args.plot)


if __name__ == "__main__":
    main()
