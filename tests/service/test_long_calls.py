"""A long call runs in a worker process, and is answered as a short one is."""

import asyncio
from contextlib import aclosing, closing
from pathlib import Path

import psutil
import pytest

import livebeam
from livebeam_server.pipelines.worker import Worker
from tests.servers import running_server, wait_until

GERMAN = {"target_language": "de"}
TEXT = "The <b>house</b> is small. Dvořák paid 1,250 euros.\nChanges are needed."
PADDING = " " * 3000  # makes a text long, and changes no sentence


@pytest.fixture(scope="module")
def server():
    with running_server("--threads=1") as server:
        yield server


@pytest.fixture(scope="module")
def client(server):
    with livebeam.Client(server.address, timeout=120, retries=0) as client:
        yield client


def workers(server):
    children = psutil.Process(server.process.pid).children()
    living = [one for one in children if one.status() != psutil.STATUS_ZOMBIE]
    return [one for one in living if "livebeam_server.pipelines.worker" in one.cmdline()]


def ends(client, text, **options):
    with client.stream(text, **GERMAN, **options) as updates:
        updates = list(updates)
    results = [update.result for update in updates if update.result]
    steps = [update.message.step for update in updates if not update.message.segment.index]
    return updates[-1].text.rstrip(), [(one.hypotheses, one.warnings) for one in results], steps


def test_only_a_long_call_starts_the_worker_and_its_stream_is_the_same(server, client):
    options = {"n_best": 3, "alignments": True, "glossary": {"house": "Gebäude"}}
    short = ends(client, TEXT, **options)
    assert not workers(server)
    assert ends(client, TEXT + PADDING, **options) == short
    assert len(workers(server)) == 1


def test_its_errors_reach_the_caller(client):
    with pytest.raises(livebeam.UnsatisfiableError):
        client.translate(TEXT + PADDING, **GERMAN, required_phrases=["a"], banned_phrases=["a"])
    with pytest.raises(livebeam.InvalidRequestError, match="blank phrase"):
        client.translate(TEXT + PADDING, **GERMAN, glossary={"house": " "})


def test_leaving_frees_the_engine_and_the_workers_sockets(server, client):
    client.translate(TEXT + PADDING, **GERMAN)
    (worker,), (before,) = workers(server), client.describe().models
    for _ in range(5):
        with client.stream("Go on. " * 500, **GERMAN, min_tokens=800, max_tokens=800) as updates:
            next(updates)
    wait_until(lambda: not client.describe().models[0].activity.rows)
    assert client.describe().models[0].activity.steps < before.activity.steps + 800
    wait_until(lambda: len(worker.net_connections("unix")) == 1)


def test_a_worker_that_dies_fails_only_its_calls_and_starts_again(server, client):
    with client.stream("Go on. " * 500, **GERMAN, min_tokens=200) as updates:
        next(updates)
        workers(server)[0].kill()
        with pytest.raises(livebeam.UnavailableError):
            list(updates)
    assert client.translate("Thank you." + PADDING, **GERMAN).text.strip()


async def endless(lanes):
    yield "started"
    while True:
        pass


async def brief(lanes):
    yield "done"


async def test_a_call_that_is_given_up_in_a_long_function_frees_its_thread(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    with closing(Worker(list, max_calls=1)) as worker:
        async with asyncio.timeout(120):
            async with aclosing(worker.run(endless, {})) as replies:
                assert await anext(replies) == "started"
            assert [reply async for reply in worker.run(brief, {})] == ["done"]
