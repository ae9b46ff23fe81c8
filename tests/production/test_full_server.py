"""What a server with no place left tells a call, and which calls still get through."""

import asyncio
import random
from collections import Counter, deque
from contextlib import ExitStack, suppress
from unittest import mock

import grpc
import pytest

import livebeam
from livebeam_server.common.errors import RequestError
from livebeam_server.planning.limits import Limits
from livebeam_server.search.options import SearchOptions
from livebeam_server.service.admission import Admission
from tests.production.operating import PATIENCE, SERVICE, health_at, operated
from tests.production.traffic import GERMAN


@pytest.fixture(scope="module")
def full():
    with (
        operated("--threads=1", "--max-rows=8", "--max-queued-rows=1") as server,
        server.frozen(),
        livebeam.Client(server.address, retries=0) as client,
        client.stream("Hi.", beam_width=8, **GERMAN),
        client.stream("Hi.", beam_width=1, **GERMAN),
    ):
        server.wait_for_calls(2)
        yield server


@pytest.mark.parametrize("method", ["Decode", "Translate", "Likelihood"])
def test_it_refuses_in_trailers_alone_and_parses_nothing(full, method):
    with grpc.insecure_channel(full.address) as channel:
        send = channel.unary_stream(f"{SERVICE}/{method}")
        call = send(b"\xff\xff", metadata=[("x-request-id", method)], timeout=PATIENCE)
        assert call.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    trailers = dict(call.trailing_metadata())
    assert not call.initial_metadata() and "queue is full" in call.details()
    assert (trailers["x-request-id"], trailers["x-error-reason"]) == (method, "BUSY")
    assert int(trailers["grpc-retry-pushback-ms"]) >= 100
    logged = full.logged_call(method)
    assert (logged["method"], logged["outcome"]) == (method, "BUSY")


@pytest.mark.parametrize("text", ["Hi.", "Hi. " * 450_000], ids=["short", "long"])
def test_the_sdk_hears_busy_and_each_refusal_is_counted_at_once(full, text):
    before = full.metric("requests_total", outcome="BUSY")
    with livebeam.Client(full.address, retries=0, timeout=PATIENCE) as client:
        attempts = [
            lambda: list(client.stream(text, **GERMAN)),
            lambda: client.translate(text, **GERMAN),
            lambda: client.likelihood(text, "Hallo.", **GERMAN),
        ]
        for count, attempt in enumerate(attempts, 1):
            with pytest.raises(livebeam.BusyError) as raised:
                attempt()
            assert raised.value.retry_after and raised.value.request_id
            assert full.metric("requests_total", outcome="BUSY") == before + count


def test_what_needs_no_model_is_still_answered(full):
    with livebeam.Client(full.address, retries=0, timeout=PATIENCE) as client:
        assert client.describe().models
        assert client.score(["a b c d"], [["a b c d"]])
    assert health_at(full.address) == "SERVING"


async def test_a_burst_of_thousands_is_refused_cleanly(full):
    async with livebeam.AsyncClient(full.address, retries=0, timeout=PATIENCE) as client:
        calls = (client.translate("Hi.", **GERMAN) for _ in range(2000))
        errors = await asyncio.gather(*calls, return_exceptions=True)
    assert Counter(map(type, errors)) == {livebeam.BusyError: 2000}


def test_the_last_refusal_is_logged_before_the_server_stops():
    with operated("--no-model", environment={"LIVEBEAM_TOKEN": "secret"}) as server:
        with livebeam.Client(server.address) as client:
            with pytest.raises(livebeam.AuthenticationError) as raised:
                client.describe()
            server.process.terminate()
        assert server.process.wait(PATIENCE) == 0
        assert [call["request_id"] for call in server.events("call")] == [raised.value.request_id]


def test_a_server_with_no_model_is_not_busy():
    with (
        operated("--no-model") as server,
        livebeam.Client(server.address, retries=0) as client,
        pytest.raises(livebeam.UnknownModelError),
    ):
        client.translate("Hi.", **GERMAN)


def _engine():
    return mock.Mock(max_rows=256, ready=mock.Mock(cache_slots=10**9))


def test_a_full_queue_closes_the_server_only_once_every_model_has_one():
    engines, options = [_engine(), _engine()], SearchOptions(beam_width=5)
    admission = Admission(engines, Limits(max_requests=2000))
    with ExitStack() as places:
        for engine in engines:
            assert not admission.refusal
            for _ in range(858):  # the count in docs/serving.md
                places.enter_context(admission.place(engine, options))
            with pytest.raises(RequestError, match="queue is full"):
                places.enter_context(admission.place(engine, options))
        assert "queue is full" in admission.refusal
    assert not admission.refusal


def test_in_a_flood_a_wide_beam_has_a_narrow_ones_chance():
    engine, chance = _engine(), random.Random(1)
    admission = Admission([engine], Limits())
    places, admitted = deque(), Counter()
    for ended in range(4000):
        for _ in range(10):
            width, place = 64 if chance.random() < 0.1 else 4, ExitStack()
            with suppress(RequestError):
                place.enter_context(admission.place(engine, SearchOptions(beam_width=width)))
                places.append(place)
                admitted[width] += ended >= 2000
        places.popleft().close()
    assert admitted[64] / admitted.total() == pytest.approx(0.1, abs=0.03)
