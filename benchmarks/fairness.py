"""Whether one heavy request can hold up the others, and how its cost grows.

python -m benchmarks.fairness [--count N] [--seconds S] [--seed N] [--only WORD]

It starts its own server on loopback, and exits 1 if a target is missed.
"""

import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import grpc

import livebeam
from benchmarks.data import parser_for, print_table, processor
from benchmarks.heavy import (
    GERMAN,
    LONGEST_LIST,
    SENTENCE,
    Case,
    known_cases,
    longest_list,
    restricted_cases,
    seeded_cases,
)
from tests.production.operating import SERVICE, Operated, health, operated

_MOST_HEALTH_SECONDS, _MOST_FIRST_UPDATE_SECONDS = 0.25, 1.0
_CACHE_MB = 2048  # the default
_MOST_MEGABYTES = _CACHE_MB + 2048
_PROBE_PAUSE = 0.05
_UNLIMITED = [("grpc.max_send_message_length", -1), ("grpc.max_receive_message_length", -1)]


class Worst(NamedTuple):
    health_seconds: float
    first_update_seconds: float
    megabytes: float

    def is_met(self) -> bool:
        targets = (_MOST_HEALTH_SECONDS, _MOST_FIRST_UPDATE_SECONDS, _MOST_MEGABYTES)
        return all(figure <= most for figure, most in zip(self, targets, strict=True))


def beside(case: Case, server: Operated, seconds: float) -> tuple[Worst, list[str]]:
    """Probes while the case runs, and just after it is cancelled. Also returns how it ended."""
    sent = [
        (r.DESCRIPTOR.name.removesuffix("Request"), r.SerializeToString()) for r in case.requests
    ]
    done = threading.Event()

    def worst_of(probe: Callable[[], float]) -> float:
        figures = [probe()]
        while not done.wait(_PROBE_PAUSE):
            figures.append(probe())
        return max(figures)

    def first_update() -> None:
        with client.stream("Good morning.", **GERMAN) as updates:
            next(updates)

    def read(call: Iterator[bytes]) -> None:
        with suppress(grpc.RpcError):
            for _ in call:
                pass

    with (
        grpc.insecure_channel(
            server.address, [*_UNLIMITED, ("grpc.use_local_subchannel_pool", 1)]
        ) as heavy,
        grpc.insecure_channel(server.address) as light,
        livebeam.Client(server.address, retries=0) as client,
        ThreadPoolExecutor(3 + len(sent)) as threads,
    ):
        probes = (_timed(lambda: health(light)), _timed(first_update), server.megabytes)
        figures = [threads.submit(worst_of, probe) for probe in probes]
        try:
            calls = [heavy.unary_stream(f"{SERVICE}/{method}")(data) for method, data in sent]
            readers = [threads.submit(read, call) for call in calls]
            until = time.monotonic() + seconds
            while time.monotonic() < until and not all(reader.done() for reader in readers):
                time.sleep(_PROBE_PAUSE)
            for call in calls:
                call.cancel()
            time.sleep(0.5)
        finally:
            done.set()
        worst = Worst(*(figure.result() for figure in figures))
    server.wait_until_idle()
    return worst, [call.code().name for call in calls]


def _timed(action: Callable[[], object]) -> Callable[[], float]:
    def seconds() -> float:
        started = time.monotonic()
        action()
        return time.monotonic() - started

    return seconds


def growth(client: livebeam.Client) -> Iterator[tuple[str, float, float]]:
    """The time of each kind of work at one size, and at ten times that."""
    few = {**GERMAN, "beam_width": 2, "max_tokens": 64}

    def glossary(size: int, salt: int) -> object:
        terms = {f"term{salt} {n}": f"Wort{n}" for n in range(2000 * size)}
        return client.translate(SENTENCE * 4, glossary=terms, **few)

    def bans(size: int, salt: int) -> object:
        phrases = [f"{salt}{'.' * (100 + n)}" for n in range(6 * size)]
        return client.translate(SENTENCE, banned_phrases=phrases, **few)

    def required(size: int, salt: int) -> object:
        phrases = [f"{salt}{n}" for n in range(6 * size)]
        return client.translate(SENTENCE, required_phrases=phrases, **few | {"max_tokens": 256})

    def text(size: int, salt: int) -> object:
        return client.translate(SENTENCE * 10 * size + " " * 150_000 * size, **few)

    def references(size: int, salt: int) -> object:
        texts = [f"e\u0301 {n} {SENTENCE * 200}" for n in range(30 * size)]
        return client.score([SENTENCE], [texts], normalize="nfc")

    def choices(size: int, salt: int) -> object:
        listed = [f"Haus {salt} {n}" for n in range(10_000 * size)]
        return client.translate(SENTENCE, choices=listed, **few)

    def width(size: int, salt: int) -> object:
        lengths = {"min_tokens": 8, "max_tokens": 8}
        return client.translate(SENTENCE, **GERMAN, beam_width=100 * size, **lengths)

    for work in (glossary, bans, required, text, references, choices, width):
        work(1, 0)
        # Each try has its own salt, so that no cache of the server's helps.
        times = [
            statistics.median(_timed(lambda: work(size, salt))() for salt in (1, 2, 3))  # noqa: B023
            for size in (1, 10)
        ]
        yield work.__name__, *times


@contextmanager
def generous_server() -> Iterator[Operated]:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "list.txt")).write_text(longest_list(), "utf-8")
        with operated("--max-beam-width=1024", f"--choice-list={LONGEST_LIST}={path}") as server:
            yield server


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("--count", type=int, default=45, help="seeded requests")
    parser.add_argument("--seconds", type=float, default=3, help="that each is left to run")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--only", default="", metavar="WORD", help="the cases with this in the name"
    )
    args = parser.parse_args()
    print(f"{processor()}\n")
    worsts: list[Worst] = []

    def row(case: Case) -> list[object]:
        worst, ends = beside(case, server, args.seconds)
        worsts.append(worst)
        kinds = [request.DESCRIPTOR.name for request in case.requests]
        figures = (f"{1000 * worst[0]:.0f}", f"{1000 * worst[1]:.0f}", f"{worst[2]:.0f}")
        return [
            case.name,
            *map(" ".join, (kinds, ends)),
            *figures,
            "" if worst.is_met() else "missed",
        ]

    cases = chain(known_cases(), restricted_cases(), seeded_cases(args.count, args.seed))
    with generous_server() as server, livebeam.Client(server.address) as client:
        header = ["case", "request", "end", "health, ms", "first update, ms", "MiB", ""]
        print_table(header, (row(case) for case in cases if args.only in case.name))
        times = list(growth(client))
        faults = server.metric("requests_total", outcome="INTERNAL")
    print_table(
        ["ten times the", "ms", "then", "ratio"],
        ([name, f"{1000 * a:.0f}", f"{1000 * b:.0f}", f"{b / a:.1f}"] for name, a, b in times),
    )
    print(f"{Worst(*map(max, zip(*worsts, strict=True)))}, {faults:g} faults")
    return int(faults or not all(map(Worst.is_met, worsts)) or any(b > 12 * a for _, a, b in times))


if __name__ == "__main__":
    sys.exit(main())
