"""livebeam beside CTranslate2 int8 with many streams, and with requests that arrive at random.

python -m benchmarks.scenarios [streams] [arrivals]
"""

import queue
import statistics
import threading
import time
from itertools import islice
from pathlib import Path

from benchmarks.contenders import CTranslate2, Livebeam, Work, seconds
from benchmarks.data import benchmark_set, parser_for, print_table
from livebeam.load_testing.workload import Rate
from livebeam_server.service.cores import usable_cores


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
    peers = [CTranslate2(work, *setting) for setting in settings]
    rate = 0.8 * len(sources) / min(seconds(peer.translate, sources) for peer in peers[:2])
    with Livebeam() as server:
        ours = server.load(work, sources, "--rate", rate, "--seed", 0, "--warmup-requests", 2)
    rows = [["livebeam", *(f"{ours['end_ms'][p]:.0f}" for p in ("p50", "p95"))]]
    due = list(islice(Rate(rate).arrivals(0), len(sources)))
    for peer in peers:
        cuts = statistics.quantiles(batching_loop(peer, sources, due), n=20)
        rows.append([f"CTranslate2, {peer.settings}", *(f"{1000 * cuts[n]:.0f}" for n in (9, 18))])
    print_table([f"{rate:.1f} arrivals a second", "p50 (ms)", "p95 (ms)"], rows)


SCENARIOS = {scenario.__name__: scenario for scenario in (streams, arrivals)}

if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=", ".join(SCENARIOS))
    args = parser.parse_args()
    for name in args.scenarios or SCENARIOS:
        SCENARIOS[name](args.data)
