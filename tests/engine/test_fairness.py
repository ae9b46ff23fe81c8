"""No request holds up the others. These count work; benchmarks/fairness.py times it."""

import asyncio
import itertools
from types import SimpleNamespace

import pytest

from livebeam.v1.decoding_pb2 import TranslateRequest, TranslateResponse
from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.pipelines.engines import lane
from livebeam_server.planning import checks
from livebeam_server.planning.limits import Limits
from livebeam_server.planning.routing import ServedModel
from livebeam_server.search.constraints import banned
from livebeam_server.service.servicer import Servicer
from tests.engines import engine_of, turns
from tests.markov import job, run, toy

LONG_BANS = [f"{'ab ' * 60}{'b' * n}" for n in range(1, 17)]


def translate(engine, texts, limits=None, **fields):
    servicer = Servicer([ServedModel("toy", engine, {})], limits or Limits(), log_text=False)
    request = TranslateRequest(texts=texts, text_options={"target_language": "de"}, **fields)
    call = SimpleNamespace(deadline=float("inf"), failed_items=0)
    return asyncio.create_task(servicer.translate(request.SerializeToString(), call))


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


async def test_a_call_gives_up_the_loop_after_its_slice(monkeypatch):
    clock = itertools.count(1, 0.001)
    monkeypatch.setattr(lane, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    monkeypatch.setattr(lane, "_SLICE_SECONDS", 0.003)
    monkeypatch.setattr(lane, "_OVERRUN_SECONDS", float("inf"))  # this clock runs on as they wait
    async with engine_of(toy()) as engine:
        call, rounds = translate(engine, [" "] * 500), 0  # blank, so it never waits for the engine
        while not call.done():
            await turns(1)
            rounds += 1
    assert rounds > 100 and len(TranslateResponse.FromString(call.result()).translations) == 500


async def test_a_call_rests_after_work_that_could_not_be_cut(monkeypatch):
    clock, rests = SimpleNamespace(now=1.0), []

    async def sleep(seconds):
        rests.append(seconds)
        clock.now += seconds
        await asyncio.sleep(0)

    monkeypatch.setattr(lane, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(lane, "_SLICE_SECONDS", 0.003)
    loop = asyncio.get_running_loop
    monkeypatch.setattr(lane, "asyncio", SimpleNamespace(sleep=sleep, get_running_loop=loop))
    own = lane.Lane(SimpleNamespace(new_call=int), beam_width=1)
    for seconds in (0, 0.001, 0.005, 0.05):
        clock.now += seconds
        await own.pause()
    assert rests == [0, pytest.approx(0.03)]


async def test_a_large_glossary_is_checked_in_slices_and_a_cancel_stops_that(monkeypatch):
    checked = []
    monkeypatch.setattr(checks, "is_blank", checked.append)
    glossary = [{"source": f"term{n}", "target": "a"} for n in range(20_000)]
    async with engine_of(toy()) as engine:
        call = translate(engine, ["Hi."] * 64, steering={"glossary": glossary})
        await until(lambda: checked)
        call.cancel()
        await turns(100)
    assert len(checked) <= 1000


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
