"""No request holds up the others. These count work; benchmarks/fairness.py times it."""

import asyncio
from types import SimpleNamespace
from unittest import mock

import pytest

from livebeam.v1.decoding_pb2 import TranslateRequest, TranslateResponse
from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.planning.limits import Limits
from livebeam_server.planning.pool import ModelPool
from livebeam_server.planning.registry import Registry
from livebeam_server.search.constraints import banned
from livebeam_server.service import servicer
from livebeam_server.service.access import Access
from livebeam_server.service.settings import parse_settings
from tests.engines import engine_of, turns
from tests.markov import job, run, toy

LONG_BANS = [f"{'ab ' * 60}{'b' * n}" for n in range(1, 17)]


@pytest.fixture(autouse=True)
def _no_worker(monkeypatch):
    """Rounds of the loop can be counted only in this process."""
    monkeypatch.setattr(servicer, "_is_short", lambda *_: True)


def translate(engine, texts, limits=None, **fields):
    limits, access = limits or Limits(), Access(parse_settings([], {}))
    pool = ModelPool(Registry(limits, {}, {}), None, 0)
    pool.registry.add("toy", engine.settings, engine.ready, engine.tokenizer).running = engine
    pool.hold = mock.AsyncMock()
    service = servicer.Servicer(pool, limits, access, log_text=False)
    request = TranslateRequest(texts=texts, text_options={"target_language": "de"}, **fields)
    call = SimpleNamespace(deadline=float("inf"), cache_scope=None)
    return asyncio.create_task(service.translate(request.SerializeToString(), call))


def counting_submits(engine):
    submitted, submit = [], engine.submit
    engine.submit = lambda *arguments: submitted.append(arguments) or submit(*arguments)
    return submitted


async def until(condition):
    for _ in range(100_000):
        if condition():
            return
        await turns(1)
    raise AssertionError("the condition never came true")


async def test_a_list_of_long_texts_puts_few_segments_in_the_engine_and_leaves_at_once():
    loaded = toy()
    async with engine_of(loaded) as engine:
        submitted, search = counting_submits(engine), {"min_tokens": 200}
        call = translate(
            engine, ["Hi.\n" * 64] * 64, search=search, steering={"banned_phrases": LONG_BANS}
        )
        await until(lambda: engine.activity.steps > 3)
        assert len(submitted) == 64
        call.cancel()
        steps = engine.activity.steps
        await until(lambda: not loaded.cache.reserved)
        assert engine.activity.steps <= steps + 3 and not engine.busy_calls


async def test_among_many_calls_each_has_one_segment_in_the_engine():
    async with engine_of(toy()) as engine:
        submitted, search = counting_submits(engine), {"beam_width": 64, "min_tokens": 200}
        calls = [translate(engine, ["Hi."], search=search) for _ in range(8)]
        await until(lambda: len(submitted) == 8)
        calls.append(translate(engine, ["Hi.\n" * 64] * 64, search=search))
        await until(lambda: engine.activity.steps > 10)
        assert len(submitted) == 9
        for call in calls:
            call.cancel()


async def test_a_call_gives_up_the_loop_between_its_segments():
    async with engine_of(toy()) as engine:
        call, rounds = translate(engine, ["1\n" * 300]), 0  # all copied, so it waits for no engine
        while not call.done():
            await turns(1)
            rounds += 1
    (translation,) = TranslateResponse.FromString(call.result()).translations
    assert rounds > 300 == len(translation.results)


async def test_an_answer_past_the_message_limit_stops_early_and_says_why():
    async with engine_of(toy()) as engine:
        submitted = counting_submits(engine)
        search = {"beam_width": 64, "n_best": 64, "min_tokens": 40, "max_tokens": 40}
        with pytest.raises(RequestError, match="would pass the limit of 1 MiB") as raised:
            await translate(engine, ["Hi."] * 4096, Limits(max_message_mb=1), search=search)
        assert raised.value.reason is Reason.TOO_LARGE
        assert len(submitted) < 64 and not engine.busy_calls


def test_overlapping_bans_are_looked_up_once_and_not_for_each_row(monkeypatch):
    look_ups, completing = [], banned._completing
    monkeypatch.setattr(banned, "_completing", lambda *a: look_ups.append(a) or completing(*a))
    bans = tuple("." * (137 + n) + "a" for n in range(63))
    text = job(banned_phrases=bans, prefix="a" + "." * 200, beam_width=64, min_tokens=12)
    results, _ = run(toy(), [text, text])
    assert all(result.hypotheses for result in results)
    assert 0 < len(look_ups) < sum(result.rows for result in results)
