"""Firefox's `tiny` English-Portuguese model in livebeam and in slimt, both greedy, on FLORES.

python -m benchmarks.firefox [--rounds N] [--sentences N]

slimt runs in this process, with the model's shortlist. livebeam's client shares the server's cores.
"""

import importlib.util
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from importlib.machinery import PathFinder
from pathlib import Path

import livebeam
from benchmarks.contenders import Livebeam, Work, seconds
from benchmarks.data import bleu, parser_for, print_table, processor
from benchmarks.firefox_weights import real_model
from livebeam.files import read_lines
from livebeam_server.service.cores import usable_cores

_ALONE = 40  # sentences


class Slimt:
    def __init__(self, folder: Path, workers: int) -> None:
        # Only its compiled module, since its package asks the network for a list of models.
        package = importlib.util.find_spec("slimt")
        spec = PathFinder.find_spec("_slimt", package.submodule_search_locations)
        slimt = importlib.util.module_from_spec(spec)
        files = (str(next(folder.glob(f"{kind}.*"))) for kind in ("model", "vocab", "lex"))
        self._model = slimt.Model(slimt.Config(), slimt.Package(*files))
        self._service = slimt.Service(workers=workers, cache_size=0)

    def translate(self, sources: Sequence[str]) -> list[str]:
        return [one.target.text for one in self._service.translate(self._model, list(sources))]


def alone_ms(translate: Callable[[str], object], sources: Sequence[str]) -> float:
    some = sources[:: max(len(sources) // _ALONE, 1)]
    return 1000 * statistics.median(seconds(translate, source) for source in some)


def main() -> None:
    parser = parser_for(__doc__, "flores")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--sentences", type=int, default=997)
    args = parser.parse_args()
    sources, references = (
        read_lines(str(args.data / "flores" / name))[: args.sentences]
        for name in ("dev.en", "dev.pt")
    )
    folder, rounds = real_model("enpt"), defaultdict(list)
    # It has no other setting. More workers than cores only slow it.
    peer = Slimt(folder, usable_cores())
    work = Work(str(folder), width=1, target="pt")
    with Livebeam(work.model) as server, livebeam.Client(server.address) as client:
        for _ in range(args.rounds):
            start = time.perf_counter()
            theirs = peer.translate(sources)
            their_rate = len(sources) / (time.perf_counter() - start)
            start = time.perf_counter()
            ours = [one.text for one in client.translate_many(sources, target_language="pt")]
            our_rate = len(sources) / (time.perf_counter() - start)
            rounds["sentences a second, from a file"].append((our_rate, their_rate))
            rounds["with 32 streams"].append((server.rate(work, sources), their_rate))
            ours_alone = alone_ms(lambda one: client.translate(one, target_language="pt"), sources)
            theirs_alone = alone_ms(lambda one: peer.translate([one]), sources)
            rounds["one sentence (ms)"].append((ours_alone, theirs_alone))
        scores = [f"{bleu(client, texts, references):.1f}" for texts in (ours, theirs)]

    rows = []
    for name, pairs in rounds.items():
        medians = (f"{statistics.median(side):.0f}" for side in zip(*pairs, strict=True))
        ratios = [own / other for own, other in pairs]
        spread = f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        rows.append([name, *medians, spread])
    print(f"{usable_cores()} cores of {processor()}")
    print_table(["", "livebeam", "slimt", "ratio"], [*rows, ["BLEU", *scores, ""]])


if __name__ == "__main__":
    main()
