"""What it costs to serve many of Firefox's pairs from one server.

python -m benchmarks.many_models [--sentences N] [--rounds N] [--loads N]

A catalogue on loopback lists the real tiny English-Portuguese model under ten names. Memory is the
resident size of all the server's processes. Throughput is on 32 streams, with every step streamed.
"""

import asyncio
import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle, islice

import psutil
import uvloop

import livebeam
from benchmarks.data import benchmark_set, parser_for, print_table, processor
from benchmarks.firefox_weights import real_model
from tests.mirror import Mirror
from tests.production.operating import Operated, operated

STREAMS = 32
TARGETS = ["pt", "es", "it", "ca", "gl", "ro", "fr", "nl", "sv", "da"]


async def translate(address: str, sources: list[str], targets: list[str], streams: int) -> float:
    """Each sentence goes to the next target. Returns the seconds that all took."""

    async def call_in_turn() -> None:
        for source, target in waiting:
            async with client.stream(source, source_language="en", target_language=target) as call:
                async for _ in call:
                    pass

    waiting = zip(sources, cycle(targets))
    async with livebeam.AsyncClient(address) as client:
        await client.describe()
        started = time.perf_counter()
        await asyncio.gather(*(call_in_turn() for _ in range(streams)))
        return time.perf_counter() - started


@contextmanager
def serving(*flags: str) -> Iterator[Operated]:
    with operated("--model=firefox", *flags) as server:
        yield server


def processes(server: Operated) -> list[psutil.Process]:
    return [psutil.Process(server.process.pid), *server.children()]


def in_use(sources: list[str], rounds: int) -> Iterator[tuple[str, str]]:
    def run(sources: list[str], targets: list[str], streams: int = STREAMS) -> tuple[float, float]:
        """Seconds on the clock, and of the server's processor time."""
        before = sum(sum(one.cpu_times()[:2]) for one in processes(server))
        seconds = uvloop.run(translate(server.address, sources, targets, streams))
        return seconds, sum(sum(one.cpu_times()[:2]) for one in processes(server)) - before

    with serving() as server:
        run(sources[: len(TARGETS)], TARGETS, 1)  # which fetches them
    with serving() as server:
        first, *later = (run(sources[:1], [target], 1)[0] for target in TARGETS)
        yield "a pair's first call, as the server's first", f"{first:.2f} s"
        yield "a pair's first call, later (median)", f"{statistics.median(later):.2f} s"
        run(sources, TARGETS)
        yield "ten pairs in use", f"{server.megabytes():.0f} MiB"
        pairs = [(run(sources, TARGETS[:1]), run(sources, TARGETS[:4])) for _ in range(rounds)]
    for at, name in enumerate(("", ", by processor time")):
        kept = statistics.median(one[at] / four[at] for one, four in pairs)
        yield f"four pairs' throughput over one's{name}", f"{kept:.0%}"


def coming_and_going(source: str, loads: int) -> Iterator[tuple[str, str]]:
    with serving("--model-memory-mb=120") as server:  # room for two
        for count in (loads // 10, loads - loads // 10):
            targets = [*islice(cycle(TARGETS), count)]
            uvloop.run(translate(server.address, [source] * count, targets, 1))
            time.sleep(1)  # the last drop's memory is on its way back
            done = server.metric("model_events_total", event="loaded")
            files = sum(one.num_fds() for one in processes(server))
            yield f"after {done:.0f} loads", f"{server.megabytes():.0f} MiB, {files} open files"


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--sentences", type=int, default=400)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--loads", type=int, default=500)
    args = parser.parse_args()
    sources, folder = benchmark_set(args.data)[: args.sentences], real_model("enpt")
    with Mirror() as mirror, tempfile.TemporaryDirectory() as cache:
        os.environ |= {"XDG_CACHE_HOME": cache, "LIVEBEAM_FIREFOX_CATALOG": mirror.url}
        for target in TARGETS:
            mirror.publish(f"en-{target}", folder)
        rows = [*in_use(sources, args.rounds), *coming_and_going(sources[0], args.loads)]
    print(processor())
    print_table(["", "measured"], rows)


if __name__ == "__main__":
    main()
