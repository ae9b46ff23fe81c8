"""Times the Score call, transport included, beside sacreBLEU and bleuscore in process.

python -m benchmarks.scoring [--data FOLDER] [--segments N] [--repeats N]
"""

import itertools
import platform
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import bleuscore
import psutil
from sacrebleu.metrics import BLEU, CHRF, TER

import livebeam
from benchmarks.data import parser_for
from livebeam.files import read_aligned

FILES = ("hyp.Online-W.txt", "ref.A.txt", "ref.B.txt")
Corpus = tuple[list[str], list[list[str]]]


def spliced_corpus(data: Path, size: int) -> Corpus:
    """Segments of natural length, each the first half of a WMT22 segment and the rest of another.

    No text repeats from one segment to another, since sacreBLEU caches its tokenizer's results.
    """
    files = read_aligned([str(data / "wmt22/en-de" / name) for name in FILES])
    rows = [[text.split() for text in row] for row in zip(*files, strict=True)]
    candidates: list[str] = []
    references: list[list[str]] = []
    seen: set[str] = set()
    for shift, index in itertools.product(range(len(rows)), repeat=2):
        pairs = zip(rows[index], rows[index - shift], strict=True)
        texts = [" ".join(a[: len(a) // 2] + b[len(b) // 2 :]) for a, b in pairs]
        if seen.isdisjoint(texts):
            seen.update(texts)
            candidates.append(texts[0])
            references.append(texts[1:])
        if len(candidates) == size:
            return candidates, references
    raise ValueError(f"the data gives only {len(candidates)} distinct segments")


def race(
    contenders: dict[str, Callable[[], float]], repeats: int
) -> dict[str, tuple[float, float]]:
    """Each one's median seconds, and its score. They take turns, to meet the same noise."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    scores = {}
    for _, (name, contender) in itertools.product(range(repeats), contenders.items()):
        start = time.perf_counter()
        scores[name] = contender()
        times[name].append(time.perf_counter() - start)
    return {name: (statistics.median(times[name]), scores[name]) for name in contenders}


@contextmanager
def warm_client() -> Iterator[livebeam.Client]:
    """A client of a new server, whose scoring process has started."""
    with livebeam.PrivateServer([]) as server, livebeam.Client(server.address) as client:
        client.score(["a b c d"], [["a b c d"]])
        yield client


def server_peak_mebibytes() -> float:
    """The sum of the peak resident sizes of the server's processes. Linux only."""
    statuses = (Path(f"/proc/{p.pid}/status") for p in psutil.Process().children(recursive=True))
    peaks = (re.findall(r"VmHWM:\s*(\d+)", path.read_text()) for path in statuses if path.exists())
    return sum(map(int, itertools.chain(*peaks))) / 1024 or float("nan")


def compare_speed(corpus: Corpus, repeats: int) -> None:
    candidates, references = corpus
    by_file = [list(texts) for texts in zip(*references, strict=True)]
    tenth = candidates[::10], references[::10]  # sacreBLEU's TER would take minutes over all

    def rust() -> float:
        result = bleuscore.compute(references, candidates, max_order=4, ref_len_method="closest")
        return 100 * float(result["bleu"])

    print("| metric | scorer | seconds | times sacreBLEU's speed | score |\n|---|---|---|---|---|")
    with warm_client() as client:
        races: dict[str, dict[str, Callable[[], float]]] = {
            "BLEU": {
                "sacreBLEU": lambda: BLEU().corpus_score(candidates, by_file).score,
                "bleuscore": rust,
                "livebeam": lambda: client.score(*corpus).bleu.score,
            },
            "chrF": {
                "sacreBLEU": lambda: CHRF().corpus_score(candidates, by_file).score,
                "livebeam": lambda: client.score(*corpus, metrics=["chrf"]).chrf.score,
            },
            "TER, a tenth": {
                "sacreBLEU": lambda: TER().corpus_score(tenth[0], [f[::10] for f in by_file]).score,
                "livebeam": lambda: client.score(*tenth, metrics=["ter"]).ter.score,
            },
        }
        for metric, contenders in races.items():
            results = race(contenders, repeats)
            baseline, expected = results["sacreBLEU"]
            for name, (seconds, score) in results.items():
                speed = baseline / seconds
                print(
                    f"| {metric} | {name} | {seconds:.3f} | {speed:.1f} | {score:.6f} |", flush=True
                )
            if abs(results["livebeam"][1] - expected) > 1e-9:
                sys.exit(f"livebeam's {metric} differs from sacreBLEU's")


def measure_growth(corpus: Corpus, repeats: int) -> tuple[float, float]:
    """BLEU's seconds, and the server's peak memory."""
    with warm_client() as client:
        seconds, _ = race({"": lambda: client.score(*corpus).bleu.score}, repeats)[""]
        return seconds, server_peak_mebibytes()


def main() -> None:
    parser = parser_for(__doc__, needs="wmt22")
    parser.add_argument("--segments", type=int, default=20_000)
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    small, large = (spliced_corpus(args.data, args.segments * times) for times in (1, 10))

    packages = ", ".join(
        f"{name} {version(name)}" for name in ("livebeam", "sacrebleu", "bleuscore")
    )
    print(f"{packages}; Python {platform.python_version()}; {psutil.cpu_count()} processors")
    print(f"{args.segments:,} segments, two references, median of {args.repeats}\n")
    compare_speed(small, args.repeats)

    print("\n| segments | BLEU, seconds | server's peak memory, MiB |\n|---|---|---|")
    figures = [measure_growth(corpus, args.repeats) for corpus in (small, large)]
    for (candidates, _), (seconds, memory) in zip((small, large), figures, strict=True):
        print(f"| {len(candidates):,} | {seconds:.3f} | {memory:.0f} |")
    time_growth, memory_growth = (after / before for before, after in zip(*figures, strict=True))
    print(f"| growth | {time_growth:.1f} times | {memory_growth:.1f} times |")


if __name__ == "__main__":
    main()
