"""The processes behind ScorePool: few, stopped with their call, replaced, never left behind."""

import asyncio
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from livebeam.v1.scoring_pb2 import ScoreResponse
from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.planning.limits import Limits
from livebeam_server.service import score_pool as scoring
from livebeam_server.service.score_pool import ScorePool
from tests.scoring.support import request_for

SMALL = request_for([["a b c d"]], [["a b c d"]]).SerializeToString()
# The most draws that are allowed, which take far longer than any test waits before it stops them.
ENDLESS = request_for([["a"] * 100_000], [["a"]] * 100_000, resamples=10_000).SerializeToString()
PATIENCE = 30


@pytest.fixture
async def handler():
    handler = ScorePool(Limits())
    yield handler
    await handler.close()
    assert workers() == []


def workers(parent=None):
    found = []
    for child in psutil.Process(parent).children():
        with suppress(psutil.NoSuchProcess):
            if "livebeam_server.service.score_worker" in child.cmdline():
                found.append(child)
    return found


async def bleu(handler):
    return ScoreResponse.FromString(await handler.score(SMALL)).systems[0].scores[0].score


async def start_endless(handler):
    """An endless call, and its worker."""
    assert await bleu(handler) == 100
    (worker,) = workers()
    call = asyncio.create_task(handler.score(ENDLESS))
    await asyncio.to_thread(int)  # gives the call its turn on the loop
    return call, worker


async def test_workers_start_on_first_need_and_are_few(handler):
    assert workers() == []
    assert await asyncio.gather(*(bleu(handler) for _ in range(20))) == [100] * 20
    assert len(workers()) == Limits.score_workers


async def test_an_error_keeps_its_reason_and_its_worker(handler):
    with pytest.raises(RequestError, match="not a ScoreRequest"):
        await handler.score(b"\xff\xff")
    before = workers()
    with pytest.raises(RequestError, match="from 1 to 100") as caught:
        await handler.score(request_for([["a"]], [["a"]], max_order=0).SerializeToString())
    assert (caught.value.reason, caught.value.field) == (Reason.INVALID_FIELD, "max_order")
    assert await bleu(handler) == 100
    assert workers() == before


async def test_a_large_job_holds_up_no_other_and_stops_when_cancelled(handler):
    call, worker = await start_endless(handler)
    assert await bleu(handler) == 100
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call
    await asyncio.to_thread(worker.wait, PATIENCE)
    assert await bleu(handler) == 100


async def test_a_dead_worker_fails_only_its_own_call(handler):
    call, worker = await start_endless(handler)
    worker.kill()
    with pytest.raises(RequestError) as caught:
        await call
    assert caught.value.reason is Reason.UNAVAILABLE
    assert await bleu(handler) == 100

    (idle,) = workers()
    idle.kill()
    idle.wait(PATIENCE)
    assert await bleu(handler) == 100


async def test_past_its_bound_it_is_busy_and_closing_ends_its_calls(handler, monkeypatch):
    monkeypatch.setattr(scoring, "MAX_CALLS", 1)
    call, _ = await start_endless(handler)
    with pytest.raises(RequestError) as caught:
        await handler.score(SMALL)
    assert caught.value.reason is Reason.BUSY
    await handler.close()
    for late in (call, handler.score(SMALL)):
        with pytest.raises(RequestError) as caught:
            await late
        assert caught.value.reason is Reason.UNAVAILABLE


def test_a_busy_worker_does_not_outlive_a_killed_server(tmp_path):
    (tmp_path / "request").write_bytes(ENDLESS)
    script = """
import sys
from livebeam_server.service.score_pool import Limits, _Worker, send_in_parts
assert "numpy" not in sys.modules
worker = _Worker(Limits())
worker.channel.send(False)
send_in_parts(worker.channel, open("request", "rb").read())
print(flush=True)
input()
"""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, **pipes) as server:
        assert server.stdout.readline() == b"\n"
        assert len(workers(server.pid)) == 1
        server.kill()
        # The worker shares the server's stderr, which therefore ends only when both have.
        assert server.communicate(timeout=PATIENCE) == (b"", b"")
