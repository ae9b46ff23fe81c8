import asyncio
from contextlib import ExitStack
from types import SimpleNamespace

import grpc
import pytest

import livebeam
from livebeam.sdk.requests import translate_template
from livebeam.v1 import decoding_pb2, scoring_pb2, service_pb2_grpc
from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.planning.limits import Limits
from livebeam_server.planning.plans import plan_texts
from livebeam_server.service import requests
from livebeam_server.service.score_pool import ScorePool
from tests.models.test_routing import with_pairs
from tests.production.generated import send_generated
from tests.production.operating import SERVICE, SMALL_WINDOW, health_at, operated
from tests.production.traffic import GERMAN, SHORT, Tally, churn, health_checks, solo_results
from tests.scoring.support import request_for
from tests.scoring.test_workers import ENDLESS
from tests.servers import wait_until

LONG = request_for([["a b c d"] * 20_000], [["a b c d"]] * 20_000).SerializeToString()
LIMITS = {
    "max_requests": 6,
    "max_queued_rows": 10,
    "max_text_length": 200,
    "max_total_length": 300,
    "max_texts": 3,
    "max_beam_width": 16,
    "max_exhaustive_budget": 50,
    "max_phrases": 2,
    "max_phrase_length": 10,
    "max_glossary_entries": 3,
    "max_score_segments": 2,
}


@pytest.fixture(scope="module")
def small():
    """Four calls of width 5 fill it: two run, and two wait."""
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in LIMITS.items()]
    tokens = ["--max-source-tokens=30", "--max-output-tokens=40"]
    sizes = ["--threads=1", "--max-rows=10", "--cache-mb=16", "--max-message-mb=1"]
    with operated(*flags, *tokens, *sizes) as server:
        yield server


@pytest.fixture(scope="module")
def solo(running):
    return solo_results(running.address, SHORT[::5])


async def test_at_ten_times_its_capacity_each_request_is_answered_or_cleanly_refused(small, solo):
    tally = Tally()
    async with (
        livebeam.AsyncClient(small.address, retries=0) as client,
        health_checks(small.address, tally),
    ):
        with small.frozen():
            calls = asyncio.gather(*(tally.send(client, text, solo) for text in list(solo) * 10))
            await asyncio.to_thread(wait_until, lambda: tally.outcomes["refused"] == 36)
            assert await asyncio.to_thread(health_at, small.address) == "SERVING"
        await calls
    assert tally.outcomes == {"correct": 4, "refused": 36}
    small.wait_until_idle()


def test_admission_weighs_rows_and_counts_calls_and_its_refusal_is_all_trailers(small):
    def refusal(width):
        request = decoding_pb2.DecodeRequest(
            text="Hi.", text_options=GERMAN, search={"beam_width": width}
        )
        call = service_pb2_grpc.LivebeamServiceStub(channel).Decode(request)
        assert call.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
        assert int(dict(call.trailing_metadata())["grpc-retry-pushback-ms"]) >= 100
        return call.details()

    with (
        small.frozen(),
        grpc.insecure_channel(small.address) as channel,
        livebeam.Client(small.address, retries=0) as client,
    ):
        held = [client.stream("Hi.", beam_width=12, **GERMAN)]
        small.wait_for_calls(1)
        assert "queue is full" in refusal(12)
        held += [client.stream("Hi.", beam_width=1, **GERMAN) for _ in range(5)]
        small.wait_for_calls(6)
        assert "6 requests" in refusal(1)
    small.wait_until_idle()


def test_a_search_that_needs_much_cache_counts_as_more_than_its_width():
    with (
        operated("--threads=1", "--max-rows=100", "--max-queued-rows=1", "--cache-mb=8") as server,
        server.frozen(),
        livebeam.Client(server.address, retries=0) as client,
        client.stream("Hi.", beam_width=1, max_tokens=256, **GERMAN),
    ):
        assert "Raise --cache-mb" in server.log_path.read_text(), "a default request cannot fit"
        server.wait_for_calls(1)
        with pytest.raises(livebeam.BusyError):
            client.translate("Hi.", beam_width=4, max_tokens=256, timeout=10, **GERMAN)


def test_default_limits_accept_320_wide_streams(running):
    with running.frozen(), livebeam.Client(running.address, retries=0) as client:
        with ExitStack() as streams:
            for _ in range(320):
                streams.enter_context(client.stream("Hi.", beam_width=10, **GERMAN))
            running.wait_for_calls(320)
        running.wait_for_calls(0)
    running.wait_until_idle()


def test_a_request_whose_deadline_passed_in_the_queue_is_never_started(running):
    running.wait_until_idle()
    with livebeam.Client(running.address) as client:
        before = running.metric("step_rows_count")
        with running.frozen(), pytest.raises(livebeam.DeadlineExceededError) as raised:
            client.translate("Hi.", timeout=0.5, **GERMAN)
        steps = client.translate("Hi.", **GERMAN).results[0].step_count
    assert running.metric("step_rows_count") == before + steps
    assert running.logged_call(raised.value.request_id)["outcome"] == "DEADLINE_EXCEEDED"


@pytest.mark.parametrize(
    ("field", "text", "options"),
    [
        ("text", "a " * 101, {}),
        ("text", "a b " * 20, {"split": False}),
        ("beam_width", "a", {"beam_width": 17}),
        ("exhaustive_budget", "a", {"exhaustive_budget": 51}),
        ("banned_phrases", "a", {"banned_phrases": ["a", "b", "c"]}),
        ("required_phrases", "a", {"required_phrases": ["a" * 11]}),
        ("glossary", "a", {"glossary": dict.fromkeys("abcd", "x")}),
        ("glossary", "See a b c", {"glossary": {"a": "x", "b": "y", "c": "z"}}),
    ],
)
def test_each_limit_can_be_set_and_is_too_large_rather_than_busy(small, field, text, options):
    with livebeam.Client(small.address) as client, pytest.raises(livebeam.TooLargeError) as raised:
        client.translate(text, **GERMAN, **options)
    assert raised.value.field == field


def test_the_limits_of_a_whole_call_are_described_and_kept(small):
    with livebeam.Client(small.address) as client, grpc.insecure_channel(small.address) as channel:
        described = client.describe()
        assert {name: getattr(described.limits, name) for name in LIMITS} == LIMITS
        model = described.models[0]
        assert (model.max_source_tokens, model.defaults.max_tokens) == (30, 40)
        with pytest.raises(livebeam.InvalidRequestError, match="1 to 40"):
            client.translate("a", max_tokens=41, **GERMAN)
        with pytest.raises(livebeam.TooLargeError, match="at most 2 segments"):
            client.score(["a"] * 3, [["a"]] * 3)
        with pytest.raises(livebeam.TooLargeError, match="send less"):
            client.translate("a" * 2**21, **GERMAN)
        translate = service_pb2_grpc.LivebeamServiceStub(channel).Translate
        for texts, words in ((["a"] * 4, "3 texts"), (["a" * 160] * 2, "300 characters in all")):
            with pytest.raises(grpc.RpcError, match=words):
                translate(decoding_pb2.TranslateRequest(texts=texts, text_options=GERMAN))


async def test_an_oversize_score_call_is_refused_while_every_worker_is_busy():
    handler = ScorePool(Limits(score_workers=1, max_score_segments=100_000))
    endless = asyncio.create_task(handler.score(ENDLESS))
    try:
        await asyncio.to_thread(int)  # gives that call its turn on the loop
        with pytest.raises(RequestError) as raised:
            await asyncio.wait_for(handler.score(b"\x12\x00" * 100_001), 30)
        assert raised.value.reason is Reason.TOO_LARGE and not endless.done()
        within = asyncio.create_task(handler.score(LONG))
        endless.cancel()
        assert scoring_pb2.ScoreResponse.FromString(await within).systems[0].scores[0].score == 100
    finally:
        await handler.close()
        await asyncio.gather(endless, return_exceptions=True)


def test_a_reader_that_stops_is_dropped_and_told_why(running):
    request = decoding_pb2.DecodeRequest(
        text=" ".join(SHORT[:8]), text_options=GERMAN, detail="DETAIL_TRACE"
    )
    before = running.metric("requests_total", outcome="READER_STALLED")
    with grpc.insecure_channel(running.address, SMALL_WINDOW) as channel:
        call = service_pb2_grpc.LivebeamServiceStub(channel).Decode(request)
        wait_until(lambda: running.metric("requests_total", outcome="READER_STALLED") > before)
        running.wait_until_idle()
        with pytest.raises(grpc.RpcError, match="read nothing for 1 s"):
            list(call)
        assert call.code() == grpc.StatusCode.ABORTED


def test_a_dropped_reader_that_leaves_is_no_fault():
    request = decoding_pb2.DecodeRequest(text=SHORT[0], text_options=GERMAN, detail="DETAIL_TRACE")
    with operated("--threads=1", "--stall-timeout=0.1") as server:
        with grpc.insecure_channel(server.address, SMALL_WINDOW) as channel:
            call = service_pb2_grpc.LivebeamServiceStub(channel).Decode(request)
            wait_until(lambda: server.metric("requests_total", outcome="READER_STALLED"))
            call.cancel()
        server.process.terminate()
        assert server.process.wait() == 0
        assert '"level": "error"' not in server.log_path.read_text()


async def test_abandoned_requests_leave_nothing_held_and_change_no_result(running, solo):
    tally = await churn(running, solo, requests=48, concurrency=8, seed=1)
    assert tally.outcomes["correct"] >= 32 and not tally.outcomes["wrong"]


async def test_a_short_request_passes_a_huge_document_and_a_huge_score(running, solo):
    document = " ".join(SHORT * 2600)
    assert len(document) > 10**6
    async with (
        livebeam.AsyncClient(running.address) as client,
        grpc.aio.insecure_channel(running.address) as channel,
        client.stream(document, **GERMAN) as long,
    ):
        scoring = channel.unary_unary(f"{SERVICE}/Score")(ENDLESS)
        await anext(long)
        result = await client.translate(SHORT[0], **GERMAN)
        assert result.text == solo[SHORT[0]][0] and not scoring.done()
        assert await anext(long)
    await asyncio.to_thread(running.wait_until_idle)


def test_generated_requests_never_crash_hang_or_fault(small):
    codes, unclean = send_generated(small.address, 300, seed=1, oversize_bytes=2**21)
    assert unclean == []
    assert min(codes["OK"], codes["INVALID_ARGUMENT"]) > 50 and codes["RESOURCE_EXHAUSTED"] == 3
    small.wait_until_idle()


@pytest.mark.parametrize("method", ["Decode", "Translate", "Likelihood", "Score", "Describe"])
def test_malformed_bytes_are_an_invalid_argument(small, method):
    with grpc.insecure_channel(small.address) as channel:
        call = channel.unary_stream(f"{SERVICE}/{method}")(b"\xff\xff")
        assert call.code() == grpc.StatusCode.INVALID_ARGUMENT
        assert f"not a {method}Request" in call.details()


def test_a_glossary_is_compiled_once_for_all_the_lines_that_bring_it():
    model = with_pairs("small", "en>de")

    def plan(target, previous):
        request = translate_template({"glossary": {"house": target}, "previous": previous})
        asked = requests.asked_in(request, SimpleNamespace(deadline=0, cache_scope=None))
        return plan_texts([model], Limits(), asked).with_glossary()

    first, second, other = plan("Haus", "a"), plan("Haus", "b"), plan("Heim", "a")
    assert first.glossary is second.glossary and second.steering.previous == "b"
    assert [term.target for term in other.glossary.terms_in("My house")] == ["Heim"]
