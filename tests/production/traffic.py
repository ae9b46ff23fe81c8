"""Rough traffic. The tests send a little of it, and benchmarks/endurance.py a lot."""

import asyncio
import itertools
import random
import time
from collections import Counter
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

import grpc

import livebeam
from livebeam.v1 import decoding_pb2, service_pb2_grpc
from tests.production.operating import PATIENCE, SMALL_WINDOW, health

GERMAN = {"target_language": "de"}
SHORT = [
    f"{subject} {rest}."
    for subject in ("The house", "My garden", "This book", "Our town", "The train")
    for rest in ("is small", "is very old", "was new", "looks good")
]
_MISHAPS = ("cancelled", "timed out", "disconnected", "unread")


def solo_results(address, texts):
    """Each text's result when it has the server to itself."""
    with livebeam.Client(address) as client:
        translations = {text: client.translate(text, **GERMAN) for text in texts}
    return {text: _essence(one.text, one.results) for text, one in translations.items()}


def _essence(text, results):
    return text, [result.hypotheses[0].log_probability for result in results]


async def _read(stream):
    async with stream:
        results = [update.result async for update in stream if update.result]
    return _essence(stream.text, results)


@dataclass
class Tally:
    outcomes: Counter = field(default_factory=Counter)
    finished: list = field(default_factory=list)  # the moments of the correct results
    health_seconds: list = field(default_factory=list)

    async def send(self, client, text, solo, **options):
        """Anything but a correct result or a clean refusal counts as "wrong"."""
        try:
            correct = await _read(client.stream(text, **GERMAN, **options)) == solo[text]
        except livebeam.BusyError as error:
            self.outcomes["refused" if error.retry_after else "wrong"] += 1
        except livebeam.DeadlineExceededError:
            self.outcomes["timed out" if "timeout" in options else "wrong"] += 1
        else:
            self.outcomes["correct" if correct else "wrong"] += 1
            self.finished += [time.monotonic()] * correct

    def per_second(self, start, end):
        return sum(start <= moment < end for moment in self.finished) / (end - start)


@asynccontextmanager
async def health_checks(address, tally):
    async def check():
        with grpc.insecure_channel(address) as channel:
            while not ended.is_set():
                started = time.monotonic()
                assert await asyncio.to_thread(health, channel) == "SERVING"
                tally.health_seconds.append(time.monotonic() - started)
                with suppress(TimeoutError):
                    await asyncio.wait_for(ended.wait(), 0.25)

    ended = asyncio.Event()
    checking = asyncio.create_task(check())
    try:
        yield
    finally:
        ended.set()
        await checking


async def churn(server, solo, requests, concurrency, seed):
    """A third of the requests meet a mishap at a random moment. Returns once nothing is held."""
    chance, tally, texts = random.Random(seed), Tally(), list(solo)
    mishaps = itertools.islice(itertools.cycle(_MISHAPS), requests // 3)
    fates = [*mishaps, *[None] * (requests - requests // 3)]
    chance.shuffle(fates)
    unread = []

    async def send(client, deaf, fate):
        text = chance.choice(texts)
        if fate is None:
            await tally.send(client, text, solo)
        elif fate == "timed out":
            await tally.send(client, text, solo, timeout=chance.uniform(0, 0.01 * concurrency))
        elif fate == "unread":
            request = decoding_pb2.DecodeRequest(text=text, text_options=GERMAN)
            unread.append(service_pb2_grpc.LivebeamServiceStub(deaf).Decode(request))
            tally.outcomes[fate] += 1
        else:
            own = livebeam.AsyncClient(server.address) if fate == "disconnected" else client
            stream = own.stream(text, **GERMAN)
            for _ in range(chance.randrange(5)):
                await anext(stream, None)
            await asyncio.sleep(0)
            if own is client:
                stream.cancel()
            else:
                await own.close()
            tally.outcomes[fate] += 1

    async def work(client, deaf):
        while fates:
            await send(client, deaf, fates.pop())

    async with (
        livebeam.AsyncClient(server.address, timeout=PATIENCE, retries=0) as client,
        grpc.aio.insecure_channel(server.address, SMALL_WINDOW) as deaf,
        health_checks(server.address, tally),
    ):
        await asyncio.gather(*(work(client, deaf) for _ in range(concurrency)))
        await asyncio.to_thread(server.wait_until_idle)  # while the unread streams are still open
    return tally
