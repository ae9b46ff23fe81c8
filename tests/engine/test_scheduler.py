import pytest

from livebeam_server.common.errors import Reason
from livebeam_server.engine.messages import Submit
from livebeam_server.engine.scheduler import Scheduler
from tests.markov import job, run, toy

LONG = {"beam_width": 4, "min_tokens": 6, "max_tokens": 6}


def test_requests_share_each_step_and_join_between_steps():
    loaded, rows = toy(), []
    step = loaded.model.step
    loaded.model.step = lambda states, *rest: rows.append(len(states)) or step(states, *rest)
    run(loaded, [job(**LONG), job(**LONG | {"beam_width": 2})], [0, 2])
    assert rows == [1, 4, 4 + 1, 4 + 2, 4 + 2, 4 + 2, 2, 2]


@pytest.mark.parametrize("exhaustive", [False, True])
@pytest.mark.parametrize("steps", range(8))
def test_cancelling_at_any_step_frees_everything(steps, exhaustive):
    loaded = toy()
    scheduler = Scheduler(loaded, max_rows=4)
    for number in range(2):  # the second has to wait
        scheduler.submit(Submit(number, number, job(**LONG, exhaustive=exhaustive)))
    for _ in range(steps):
        scheduler.step()
    scheduler.cancel(0)
    scheduler.cancel(1)
    assert scheduler.idle
    report = scheduler.step()
    assert (report.outcomes, report.activity[:4]) == ([], (0, 0, 0, 0))
    assert not loaded.model.states


def test_cancelling_one_leaves_its_neighbours_result_alone():
    scheduler = Scheduler(toy(), max_rows=64)
    for number in range(3):
        scheduler.submit(Submit(number, number, job("xyz"[number], **LONG)))
    scheduler.step(), scheduler.step(), scheduler.cancel(1)
    outcomes = dict(outcome for _ in range(4) for outcome in scheduler.step().outcomes)
    alone, _ = run(toy(), [job("x", **LONG), job("z", **LONG)])
    assert [outcomes[0].answers, outcomes[2].answers] == [one.answers for one in alone]


@pytest.mark.parametrize(("max_rows", "slots"), [(8, 1000), (1000, 55)])
def test_rows_and_cache_are_bounded(max_rows, slots):
    outcomes, reports = run(toy(slots=slots), [job(**LONG) for _ in range(5)], max_rows=max_rows)
    assert max(report.activity.running_segments for report in reports) == 2
    assert all(outcome.answers for outcome in outcomes)


def test_a_search_that_could_never_fit_is_refused():
    (error,), _ = run(toy(slots=20), [job(**LONG)])
    assert error.reason is Reason.TOO_LARGE
    assert "beam_width or max_tokens" in error.message


def test_a_long_text_takes_turns_with_a_short_one():
    scheduler = Scheduler(toy(), max_rows=4)
    for number in range(10):
        scheduler.submit(Submit(number, call=0, job=job(**LONG)))
    scheduler.submit(Submit(10, call=1, job=job(**LONG)))
    order = [number for _ in range(66) for number, _ in scheduler.step().outcomes]
    assert order.index(10) == 1


def test_narrow_beams_cannot_starve_a_wide_one():
    narrow = [job(**LONG | {"beam_width": 2}) for _ in range(20)]
    jobs, starts = [job(**LONG | {"beam_width": 8}), *narrow], [1, *range(20)]
    _, reports = run(toy(), jobs, starts, max_rows=8)
    assert [number for report in reports for number, _ in report.outcomes].index(0) == 1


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
    assert later.answers
    assert not loaded.model.states
