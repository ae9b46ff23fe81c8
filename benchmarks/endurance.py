"""Overload, abandoned requests, heavy neighbours, lost replicas and bad requests, at length.

It starts its own servers on loopback, needs `haproxy` on PATH, and exits 1 if a target is missed.
"""

import asyncio
import itertools
import random
import statistics
import sys
import time
from collections import Counter
from collections.abc import Iterator

import grpc
import uvloop

import livebeam
from benchmarks.data import benchmark_set, parser_for, print_table, processor, quality_set
from benchmarks.flood import FULL_BATCH, Rates, in_turns, on_cores_of_their_own
from livebeam.v1.scoring_pb2 import ScoreRequest
from livebeam_server.planning.limits import Limits
from tests.production.generated import send_generated
from tests.production.operating import SERVICE, Operated, operated
from tests.production.replicas import cluster, program, translate_through_mishaps
from tests.production.traffic import GERMAN, Tally, churn, solo_results

# What was measured, its figure, and the target with whether it was met, where there is one.
Row = tuple[str, object] | tuple[str, object, str, bool]

_DOCUMENT_STREAMS = 25  # the segments that one document keeps in the engine at width 5
_MESSAGE_MB = 64
_FLOOD_TURNS = 30


async def overload(servers: list[Operated], sentences: list[str], scale: float) -> list[Row]:
    """One server is kept busy and the other flooded, and halfway they change parts."""
    solo = await asyncio.to_thread(solo_results, servers[0].address, sentences)
    calm, flood = Tally(), Tally()
    turns = max(2, round(_FLOOD_TURNS * scale))
    halves = [await in_turns(*pair, solo, calm, flood, turns) for pair in (servers, servers[::-1])]
    rates = Rates(*map(statistics.mean, zip(*halves, strict=True)))
    share, wrong = rates.completed / rates.peak, flood.outcomes["wrong"] + calm.outcomes["wrong"]
    return [
        ("peak, sentences a second", f"{rates.peak:.1f}"),
        ("offered, a second", f"{rates.offered:.0f}"),
        ("completed, a second", f"{rates.completed:.1f}"),
        ("share in each half", ", ".join(f"{half.completed / half.peak:.1%}" for half in halves)),
        ("share of the peak", f"{share:.1%}", "at least 90%", share >= 0.9),
        ("cores that the client took", f"{rates.client_cores:.2f}"),
        ("correct results", flood.outcomes["correct"]),
        ("clean refusals", flood.outcomes["refused"]),
        ("any other end", wrong, "0", not wrong),
        ("health checks, all answered", len(flood.health_seconds)),
        ("slowest health check, ms", f"{1000 * max(flood.health_seconds):.0f}"),
    ]


async def abandonment(server: Operated, sentences: list[str], scale: float) -> list[Row]:
    solo = await asyncio.to_thread(solo_results, server.address, sentences)
    outcomes: Counter[str] = Counter()
    memory = []
    for seed in range(4):
        outcomes += (await churn(server, solo, round(2500 * scale), FULL_BATCH, seed)).outcomes
        memory.append(server.megabytes())
    held = server.metric("reserved_rows"), server.metric("reserved_cache_bytes")
    growth, wrong = memory[-1] / memory[0] - 1, outcomes.pop("wrong", 0)
    return [
        ("requests", outcomes.total() + wrong),
        *sorted(outcomes.items()),
        ("results unlike their solo result", wrong, "0", not wrong),
        ("rows and cache bytes held afterwards", "{:g}, {:g}".format(*held), "0, 0", not any(held)),
        ("memory after each quarter, MiB", ", ".join(f"{each:.0f}" for each in memory)),
        ("growth from the first to the last", f"{growth:.1%}", "under 5%", growth < 0.05),
    ]


async def neighbours(
    server: Operated, corpus: list[str], references: list[str], short: list[str], scale: float
) -> list[Row]:
    document = " ".join(corpus)
    document = (document * (10**6 // len(document) + 1))[: 10**6]
    job = ScoreRequest(
        systems=[{"candidates": itertools.islice(itertools.cycle(corpus), 100_000)}],
        references=[{"texts": [t]} for t in itertools.islice(itertools.cycle(references), 100_000)],
        metrics=["bleu", "chrf"],
    ).SerializeToString()
    texts = itertools.cycle(corpus)

    async def ordinary() -> None:
        while True:
            await client.translate(next(texts), **GERMAN)

    async def long_document() -> None:
        async with client.stream(document, detail="settled", **GERMAN) as updates:
            async for _ in updates:
                pass

    async def large_scores() -> None:
        async with grpc.aio.insecure_channel(server.address) as channel:
            while True:
                await channel.unary_unary(f"{SERVICE}/Score")(job)

    medians = []
    async with livebeam.AsyncClient(server.address, retries=0) as client:
        for loads in ([ordinary] * _DOCUMENT_STREAMS, [long_document, large_scores]):
            async with asyncio.TaskGroup() as group:
                running = [group.create_task(load()) for load in loads]
                medians.append(await _median_first_update(client, short, max(3, int(50 * scale))))
                for task in running:
                    task.cancel()
            await asyncio.to_thread(server.wait_until_idle)
    ratio = medians[1] / medians[0]
    return [
        ("first update beside ordinary traffic, median ms", f"{1000 * medians[0]:.0f}"),
        ("beside the document and the Score, median ms", f"{1000 * medians[1]:.0f}"),
        ("ratio", f"{ratio:.2f}", "at most 3", ratio <= 3),
    ]


async def _median_first_update(client: livebeam.AsyncClient, texts: list[str], count: int) -> float:
    chance, seconds = random.Random(1), []
    await asyncio.sleep(1)  # for the other traffic to fill the batch
    for _ in range(count):
        await asyncio.sleep(chance.uniform(0, 0.3))
        started = time.monotonic()
        async with client.stream(chance.choice(texts), **GERMAN) as updates:
            await anext(updates)
            seconds.append(time.monotonic() - started)
    return statistics.median(seconds)


def bad_requests(server: Operated, scale: float) -> list[Row]:
    oversize = (_MESSAGE_MB << 20) + 1
    codes, unclean = send_generated(server.address, round(3000 * scale), 2, oversize)
    server.wait_until_idle()
    for each in unclean:
        print(each, file=sys.stderr)
    return [
        *((f"`{code}`", count) for code, count in codes.most_common()),
        ("`UNKNOWN`, `INTERNAL`, hangs and crashes", len(unclean), "0", not unclean),
    ]


def lost_replicas(lines: list[str], expected: list[str]) -> list[Row]:
    with cluster() as replicas:
        output = translate_through_mishaps(replicas, lines)
    wrong = sum(one != other for one, other in itertools.zip_longest(output, expected))
    return [
        ("lines in", len(lines)),
        ("lines out", len(output)),
        ("lines lost, repeated or changed", wrong, "0", not wrong),
    ]


def _quickest(server: Operated, texts: list[str], count: int) -> list[str]:
    """The model runs on to max_tokens after a few short sources."""
    with livebeam.Client(server.address) as client:
        translations = client.translate_many(texts, **GERMAN)
        rows = [sum(result.row_count for result in one.results) for one in translations]
    return [text for _, text in sorted(zip(rows, texts, strict=True))[:count]]


def _trials(
    english: list[str], german: list[str], usual: list[str], scale: float
) -> Iterator[tuple[str, list[Row]]]:
    by_length = sorted(dict.fromkeys(english), key=len)
    lines = by_length[: max(32, round(500 * scale))]
    usual = usual[: max(4, round(50 * scale))]
    # Filling and draining the whole queue takes minutes.
    queue = f"--max-queued-rows={max(64, round(Limits().max_queued_rows * scale))}"
    with on_cores_of_their_own(queue) as pair:
        yield "Overload, client on other cores", uvloop.run(overload(pair, usual, scale))
    with operated(queue) as one, operated(queue) as other:
        yield "Overload, client on the same cores", uvloop.run(overload([one, other], usual, scale))
    with operated(f"--max-message-mb={_MESSAGE_MB}", "--stall-timeout=2") as server:
        short = _quickest(server, by_length[:60], 30)
        yield "Abandoned requests", uvloop.run(abandonment(server, short, scale))
        yield "Heavy neighbours", uvloop.run(neighbours(server, english, german, short, scale))
        yield "Generated requests", bad_requests(server, scale)
        with livebeam.Client(server.address) as client:
            expected = [one.text for one in client.translate_many(lines, **GERMAN)]
    yield "Lost replicas", lost_replicas(lines, expected)


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument(
        "--scale", type=float, default=1, help="a share of the full counts and times, for a trial"
    )
    parser.add_argument("--only-overload", action="store_true", help="stop after those two trials")
    args = parser.parse_args()
    if not args.only_overload:
        program("haproxy")  # now, rather than after minutes
    print(f"{processor()}\n")
    texts = quality_set(args.data), quality_set(args.data, "de"), benchmark_set(args.data)
    met = True
    for title, rows in itertools.islice(
        _trials(*texts, args.scale), 2 if args.only_overload else None
    ):
        print(f"### {title}\n")
        print_table(["measure", "figure", "target"], map(_cells, rows))
        met &= all(row[3] for row in rows if len(row) == 4)
    return int(not met)


def _cells(row: Row) -> tuple[str, object, str]:
    if len(row) == 2:
        return *row, ""
    return row[0], row[1], f"{row[2]}: {'met' if row[3] else '**missed**'}"


if __name__ == "__main__":
    sys.exit(main())
