"""livebeam beside CTranslate2 int8 at other widths, on other models and under other loads.

python -m benchmarks.scenarios [widths] [models] [streams] [arrivals]
"""

import json
import queue
import statistics
import threading
import time
from itertools import islice
from pathlib import Path

import sentencepiece
import torch
import transformers

from benchmarks.contenders import BUILD, CTranslate2, Livebeam, Work, median_latency_ms, seconds
from benchmarks.data import benchmark_set, parser_for, print_table, quality_set
from livebeam.load.workload import Rate
from livebeam_server.service.cores import usable_cores

_ROUNDS = 3
_HEADER = ["", "sentences", "livebeam a second", "CTranslate2", "ratio"]
_HEADER += ["livebeam, one sentence (ms)", "CTranslate2", "ratio"]


def compare(
    name: str, work: Work, sources: list[str], batches: list[int], *flags: str
) -> list[object]:
    """The two take turns. Each figure is the median of the rounds' own, ratios included."""
    singles = sources[:: len(sources) // 8]
    peers = (CTranslate2(work, "int8", usable_cores(), batch) for batch in batches)
    offline = min(peers, key=lambda peer: seconds(peer.translate, sources))
    alone = CTranslate2.quickest_alone(work, "int8", singles[:3])
    rounds = []
    with Livebeam(work.model) as server:
        server.rate(work, sources[:2], *flags)
        for _ in range(_ROUNDS):
            rate = server.rate(work, sources, *flags)
            their_rate = len(sources) / seconds(offline.translate, sources)
            ms = server.load(work, singles, "--concurrency", 1, *flags)["end_ms"]["p50"]
            their_ms = median_latency_ms(alone.translate, singles)
            rounds.append((rate, their_rate, rate / their_rate, ms, their_ms, ms / their_ms))
    medians = map(statistics.median, zip(*rounds, strict=True))
    return [name, len(sources), *map(format, medians, (".1f", ".1f", ".2f", ".0f", ".0f", ".2f"))]


def widths(data: Path) -> None:
    sources = benchmark_set(data)
    cases = ((1, sources, [32, 64]), (5, sources, [16, 32]), (10, sources[::2], [8, 16]))
    print_table(_HEADER, (compare(f"width {w}", Work(width=w), *rest) for w, *rest in cases))


def seeded_marian(data: Path) -> Path:
    """Random weights in the shape of OPUS-MT's English to German model."""
    folder, size = BUILD / "marian", 58101
    if (folder / "config.json").exists():
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    pieces = folder / "pieces.model"
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(quality_set(data) + quality_set(data, "de")),
        model_prefix=pieces.with_suffix(""),
        vocab_size=8000,
        minloglevel=2,
    )
    trained = sentencepiece.SentencePieceProcessor(str(pieces)).id_to_piece(list(range(3, 8000)))
    fillers = (f"▁w{number}" for number in range(size - len(trained) - 3))
    names = ["</s>", "<unk>", *trained, *fillers, "<pad>"]
    (folder / "pieces.json").write_text(json.dumps({name: at for at, name in enumerate(names)}))
    files = map(str, (pieces, pieces, folder / "pieces.json"))
    transformers.MarianTokenizer(*files, source_lang="en", target_lang="de").save_pretrained(folder)
    shape = {"layers": 6, "attention_heads": 8, "ffn_dim": 2048}
    config = transformers.MarianConfig(
        **{f"{side}_{name}": n for side in ("encoder", "decoder") for name, n in shape.items()},
        vocab_size=size,
        d_model=512,
        max_position_embeddings=512,
        activation_function="swish",
        scale_embedding=True,
        pad_token_id=size - 1,
        decoder_start_token_id=size - 1,
    )
    torch.manual_seed(0)
    transformers.MarianMTModel(config).save_pretrained(folder)
    return folder


def models(data: Path) -> None:
    sources = benchmark_set(data)
    marian = Work(str(seeded_marian(data)), "", min_tokens=32, max_tokens=32)
    flan = Work("google/flan-t5-base", "")
    prompted = [Work().prompt + source for source in sources[::6]]
    rows = (
        compare("Marian, 32 tokens", marian, sources, [16, 32]),
        compare("flan-t5-base", flan, prompted, [8, 16], "--raw"),
    )
    print_table(_HEADER, rows)


def streams(data: Path) -> None:
    sources = benchmark_set(data) * 3
    with Livebeam() as server:
        rates = [[n, f"{server.rate(Work(), sources, streams=n):.1f}"] for n in (32, 320)]
    print_table(["streams", f"sentences a second, over {len(sources)}"], rates)


def batching_loop(peer: CTranslate2, sources: list[str], due: list[float]) -> list[float]:
    """Each worker takes all that is waiting, up to a batch. Returns the latencies."""
    waiting: queue.SimpleQueue[int | None] = queue.SimpleQueue()
    latencies, start, taking = [], time.perf_counter(), threading.Lock()

    def work() -> None:
        while True:
            with taking:
                taken = [waiting.get()]
                while taken[-1] is not None and len(taken) < peer.batch and not waiting.empty():
                    taken.append(waiting.get())
            if batch := [at for at in taken if at is not None]:
                peer.translate([sources[at] for at in batch])
                latencies.extend(time.perf_counter() - start - due[at] for at in batch)
            if None in taken:
                return

    workers = [threading.Thread(target=work) for _ in range(peer.workers)]
    for worker in workers:
        worker.start()
    for at, when in enumerate(due):
        time.sleep(max(start + when - time.perf_counter(), 0))
        waiting.put(at)
    for _ in workers:
        waiting.put(None)
    for worker in workers:
        worker.join()
    return latencies


def arrivals(data: Path) -> None:
    sources, work = benchmark_set(data), Work()
    settings = ((usable_cores(), 32), (usable_cores(), 16), (1, 32))
    peers = [CTranslate2(work, "int8", *setting) for setting in settings]
    rate = 0.8 * len(sources) / min(seconds(peer.translate, sources) for peer in peers[:2])
    with Livebeam() as server:
        ours = server.load(work, sources, "--rate", rate, "--seed", 0, "--warmup-requests", 2)
    rows = [["livebeam", *(f"{ours['end_ms'][p]:.0f}" for p in ("p50", "p95"))]]
    due = list(islice(Rate(rate).arrivals(0), len(sources)))
    for peer in peers:
        cuts = statistics.quantiles(batching_loop(peer, sources, due), n=20)
        rows.append([f"CTranslate2, {peer.settings}", *(f"{1000 * cuts[n]:.0f}" for n in (9, 18))])
    print_table([f"{rate:.1f} arrivals a second", "p50 (ms)", "p95 (ms)"], rows)


SCENARIOS = {scenario.__name__: scenario for scenario in (widths, models, streams, arrivals)}

if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=", ".join(SCENARIOS))
    args = parser.parse_args()
    for name in args.scenarios or SCENARIOS:
        SCENARIOS[name](args.data)
