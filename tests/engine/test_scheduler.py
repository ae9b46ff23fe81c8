from dataclasses import replace

import pytest

from livebeam_server.common.errors import Reason
from livebeam_server.engine.scheduler import Scheduler
from tests.markov import job, run, toy

LONG = {"beam_width": 4, "min_tokens": 6, "max_tokens": 6}


def submit(scheduler, number, text, call=None):
    segment = text.part(toy()).segment
    scheduler.submit(replace(segment, id=number, call=number if call is None else call))


def test_requests_share_each_step_and_join_between_steps():
    loaded, rows = toy(), []
    step = loaded.model.step
    loaded.model.step = lambda tokens, *rest: rows.append(len(tokens)) or step(tokens, *rest)
    run(loaded, [job(**LONG), job(**LONG | {"beam_width": 2})], [0, 2])
    assert rows == [1, 4, 4 + 1, 4 + 2, 4 + 2, 4 + 2, 2, 2]


@pytest.mark.parametrize("kind", [{}, {"exhaustive": True}, {"prefix": "a b " * 200}])
@pytest.mark.parametrize("steps", range(8))
def test_cancelling_at_any_step_frees_everything(steps, kind):
    loaded = toy()
    scheduler = Scheduler(loaded, max_rows=4)
    for number in range(2):  # the second has to wait
        submit(scheduler, number, job(**LONG, **kind))
    for _ in range(steps):
        scheduler.step()
    scheduler.cancel(0)
    scheduler.cancel(1)
    assert scheduler.idle
    report = scheduler.step()
    assert (report.outcomes, report.activity[:4]) == ({}, (0, 0, 0, 0))
    assert not (loaded.cache.used or loaded.cache.reserved)


def test_cancelling_one_leaves_its_neighbours_result_alone():
    scheduler = Scheduler(toy(), max_rows=64)
    for number in range(3):
        submit(scheduler, number, job("xyz"[number], **LONG))
    scheduler.step(), scheduler.step(), scheduler.cancel(1)
    outcomes = dict(outcome for _ in range(4) for outcome in scheduler.step().outcomes.items())
    _, reports = run(toy(), [job("x", **LONG), job("z", **LONG)])
    alone = reports[-1].outcomes.values()
    assert [outcomes[0].hypotheses, outcomes[2].hypotheses] == [one.hypotheses for one in alone]


@pytest.mark.parametrize(("max_rows", "slots"), [(8, 1000), (1000, 55)])
def test_rows_and_cache_are_bounded(max_rows, slots):
    outcomes, reports = run(toy(slots=slots), [job(**LONG) for _ in range(5)], max_rows=max_rows)
    assert max(report.activity.running_segments for report in reports) == 2
    assert all(outcome.hypotheses for outcome in outcomes)


def test_a_search_that_could_never_fit_is_refused():
    (error,), _ = run(toy(slots=20), [job(**LONG)])
    assert error.reason is Reason.TOO_LARGE
    assert "beam_width or max_tokens" in error.message


def test_a_long_text_takes_turns_with_a_short_one():
    scheduler = Scheduler(toy(), max_rows=4)
    for number in range(10):
        submit(scheduler, number, job(**LONG), call=0)
    submit(scheduler, 10, job(**LONG), call=1)
    order = [number for _ in range(66) for number in scheduler.step().outcomes]
    assert order.index(10) == 1


def test_narrow_beams_cannot_starve_a_wide_one():
    narrow = [job(**LONG | {"beam_width": 2}) for _ in range(20)]
    jobs, starts = [job(**LONG | {"beam_width": 8}), *narrow], [1, *range(20)]
    _, reports = run(toy(), jobs, starts, max_rows=8)
    assert [number for report in reports for number in report.outcomes].index(0) == 1


def test_a_failed_step_leaks_nothing_and_the_engine_goes_on():
    loaded = toy()
    step, calls = loaded.model.step, []

    def failing_once(*arguments):
        calls.append(arguments)
        if len(calls) == 2:
            raise ZeroDivisionError("a secret")
        return step(*arguments)

    loaded.model.step = failing_once
    (failed, later), _ = run(loaded, [job(**LONG), job(**LONG)], [0, 3])
    assert failed.reason is Reason.INTERNAL
    assert "secret" not in failed.message
    assert later.hypotheses
    assert not (loaded.cache.used or loaded.cache.reserved)


def test_a_failed_encode_leaks_nothing_and_fails_only_its_source():
    loaded = toy()
    encode, cursed = loaded.model.encode, job("y").part(loaded).segment.source

    def failing(sources, *rest):
        if cursed in sources:
            raise ZeroDivisionError
        encode(sources, *rest)

    loaded.model.encode = failing
    (running, failed, beside), reports = run(loaded, [job(s, **LONG) for s in "xyz"], [0, 2, 2])
    assert failed.reason is Reason.INTERNAL and running.hypotheses and beside.hypotheses
    assert (loaded.cache.used, reports[-1].activity.reserved_cache_bytes) == (0, 0)


def test_the_report_gives_the_caches_own_figure():
    loaded = toy()
    scheduler = Scheduler(loaded, max_rows=8)
    submit(scheduler, 0, job("xyz", **LONG))
    assert scheduler.step().activity.reserved_cache_bytes == loaded.cache.reserved == 3 + 4 * 6


def first_steps(reports):
    """By the number of each watched text."""
    steps = {}
    for step, report in enumerate(reports):
        for number in (*(progress.id for progress in report.progress), *report.outcomes):
            steps.setdefault(number, step)
    return steps


def test_small_searches_pass_one_that_waits_for_the_cache_and_never_delay_it():
    def lasting(tokens, width):
        return job(beam_width=width, min_tokens=tokens, max_tokens=tokens, watched=True)

    smalls = [lasting(10, 2) for _ in range(100)]
    texts, starts = [lasting(60, 10), lasting(60, 10), *smalls], [0, 1, *range(2, 102)]
    started = first_steps(run(toy(slots=1000), texts, starts)[1])
    assert started[1] == 60
    assert all(started[number] == starts[number] for number in range(2, 102))


@pytest.mark.parametrize("width", [4, 64])
def test_one_call_leaves_room_for_the_next(width):
    scheduler = Scheduler(toy(), max_rows=256)
    for number in range(64):
        submit(scheduler, number, job(beam_width=width, min_tokens=12), call=0)
    for _ in range(5):
        scheduler.step()
    submit(scheduler, 64, job(watched=True))
    assert [progress.id for progress in scheduler.step().progress] == [64]


def test_a_wide_exhaustive_search_starts_among_narrow_ones():
    def exhaustive(width, budget):
        return job(exhaustive=True, beam_width=width, exhaustive_budget=budget, watched=True)

    texts = [exhaustive(2, 100), exhaustive(64, 1), *(exhaustive(2, 100) for _ in range(20))]
    started = first_steps(run(toy(spread=0.3), texts, [0, 1, *range(2, 42, 2)])[1])
    assert started[1] == min(started[number] for number in range(1, 22))
