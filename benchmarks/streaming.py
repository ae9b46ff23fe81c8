"""What streaming costs in processor time, in the server's front and in the SDK.

python -m benchmarks.streaming [--sentences N] [--width N] [--rounds N]

t5-small translates on 32 streams, with every step streamed and then in unary calls. The
difference is the updates' cost. Meanwhile a bare grpc.aio server streams to a bare client at a like
pace, so that both meet the same load.
"""

import asyncio
import multiprocessing
import statistics
import time
from collections.abc import Callable
from multiprocessing.connection import Connection

import grpc
import psutil
import uvloop

import livebeam
from benchmarks.data import benchmark_set, parser_for, print_table, processor
from tests.servers import running_server

STREAMS = 32
_STEP_SECONDS = 0.04
_MESSAGE = bytes(200)


async def _bare_server(parent: Connection) -> None:
    async def stream(request: bytes, context: grpc.aio.ServicerContext) -> None:
        while True:
            await step.wait()
            await context.write(_MESSAGE)

    server, step = grpc.aio.server(), asyncio.Event()
    methods = {"Stream": grpc.unary_stream_rpc_method_handler(stream)}
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("bare", methods)])
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    parent.send(port)
    while True:
        await asyncio.sleep(_STEP_SECONDS)
        step.set()
        step.clear()


async def _bare_client(parent: Connection) -> None:
    """Answers each question with the number of messages that it has read."""

    async def read() -> None:
        nonlocal count
        call = channel.unary_stream("/bare/Stream")(b"")
        while await call.read():
            count += 1

    count, channel = 0, grpc.aio.insecure_channel(f"127.0.0.1:{parent.recv()}")
    asyncio.get_running_loop().add_reader(parent, lambda: parent.recv() and parent.send(count))
    await asyncio.gather(*(read() for _ in range(STREAMS)))


def _run(main: Callable, parent: Connection) -> None:
    uvloop.run(main(parent))


def _child(main: Callable) -> tuple[psutil.Process, Connection]:
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(target=_run, args=(main, theirs))
    process.daemon = True
    process.start()
    return psutil.Process(process.pid), ours


async def translate(address: str, sources: list[str], width: int, *, streams: bool) -> int:
    """Returns the number of messages."""

    async def call_in_turn() -> None:
        nonlocal count
        for source in waiting:
            if not streams:
                await client.translate(source, **options)
                count += 1
                continue
            async with client.stream(source, **options) as stream:
                async for _ in stream:
                    count += 1

    count, waiting, options = 0, iter(sources), {"target_language": "de", "beam_width": width}
    async with livebeam.AsyncClient(address) as client:
        await asyncio.gather(*(call_in_turn() for _ in range(STREAMS)))
    return count


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--sentences", type=int, default=200)
    parser.add_argument("--width", type=int, default=4)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    sources = benchmark_set(args.data)[: args.sentences]
    (bare_server, port), (bare_client, counter) = _child(_bare_server), _child(_bare_client)
    counter.send(port.recv())

    def now() -> list[float]:
        counter.send(True)
        others = (sum(one.cpu_times()[:2]) for one in (front, bare_server, bare_client))
        return [time.process_time(), *others, counter.recv()]

    def spent(*, streams: bool) -> list[float]:
        before = now()
        updates = uvloop.run(translate(server.address, sources, args.width, streams=streams))
        return [*(end - start for start, end in zip(before, now(), strict=True)), updates]

    rounds = []
    with running_server() as server:
        front = psutil.Process(server.process.pid)
        uvloop.run(translate(server.address, sources[:4], args.width, streams=True))
        for _ in range(args.rounds):
            sdk, own, bare_out, bare_in, messages, updates = spent(streams=True)
            quiet_sdk, quiet_own, *_, quiet_updates = spent(streams=False)
            sides = [(own, quiet_own, bare_out), (sdk, quiet_sdk, bare_in)]
            rounds.append([])
            for whole, quiet, bare in sides:
                each, plain = (whole - quiet) / (updates - quiet_updates), bare / messages
                a_sentence = (1e3 * one / len(sources) for one in (whole, quiet))
                rounds[-1].append([*a_sentence, 1e6 * each, 1e6 * plain, each / plain])
    bare_client.kill()
    bare_server.kill()
    titles = ["ms a sentence", "in a unary call", "µs an update", "µs a bare message", "ratio"]
    medians = [
        [statistics.median(column) for column in zip(*side, strict=True)]
        for side in zip(*rounds, strict=True)
    ]
    print(processor())
    names = zip(("the server's front", "the SDK"), medians, strict=True)
    print_table(["", *titles], ([name, *(f"{x:.3g}" for x in row)] for name, row in names))
    print(f"The front's one core could stream {1e3 / medians[0][0]:.0f} sentences a second.")


if __name__ == "__main__":
    main()
