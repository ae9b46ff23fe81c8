"""Beams that are too wide to ask each row for a whole beam's worth of tokens."""

import threading
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from livebeam_server.engine import solo, tasks
from livebeam_server.engine.scheduler import Scheduler
from livebeam_server.search.options import CHOICE_SEPARATOR, Restriction
from livebeam_server.search.wide import WideBeamSearch
from tests.markov import job, run, search, toy
from tests.search.strategies import seeds

MANY = [b"", b"", *(f" w{n}".encode() for n in range(298))]


def uneven(seed):
    """Some rows are flat, and have far more to offer than the others."""
    loaded = toy(seed, MANY, spread=1.0, end_bonus=2.0)
    logits = loaded.model.logits
    loaded.model.logits = lambda source, tokens: (
        logits(source, tokens) * (0.1, 2, 6)[tokens[-1] % 3]
    )
    return loaded


@settings(max_examples=15)
@given(
    seeds,
    st.sampled_from([65, 100, 256]),
    st.sampled_from([{}, {"no_repeat_ngram_size": 1}, {"prefix": "w1"}, {"margin": 3.0}]),
)
def test_it_equals_asking_every_row_for_all(seed, width, options):
    loaded = uneven(seed)
    options = {"beam_width": width, "n_best": width, "max_tokens": 4, **options}
    wide = search(loaded, **options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tasks, "WIDEST_PLAIN_BEAM", 1024)
        plain = search(loaded, **options)
    assert (wide.hypotheses, wide.steps, wide.rows) == (plain.hypotheses, plain.steps, plain.rows)


def test_the_tokens_that_are_asked_for_grow_with_the_width():
    loaded, asked = toy(0, MANY, spread=0.3), []
    step = loaded.model.step
    loaded.model.step = lambda *given: (asked.append(given[-1].counts), step(*given))[1]
    _, reports = run(loaded, [job(beam_width=256, min_tokens=12, watched=True)])
    assert max(counts.sum() for counts in asked) <= 256 * 33
    assert len(asked) > 12, "no row was asked again"
    assert [one.step for report in reports for one in report.progress] == list(range(1, 12))


def test_the_widest_leaves_room_for_others():
    jobs = [job(beam_width=1024, max_tokens=4, min_tokens=4), job(max_tokens=1)]
    _, reports = run(toy(), jobs, [0, 1])
    assert 1 in reports[1].outcomes


LISTED = CHOICE_SEPARATOR.join(f"w{n} w{n % 7} w{n % 5} w3".encode() for n in range(90))
KINDS = {
    "beam": {},
    "groups": {"beam_groups": 2},
    "samples": {"temperature": 1.0, "seed": 1},
    "phrases": {"required_phrases": ("w7",), "no_repeat_ngram_size": 1},
    "choices": {"restriction": Restriction("choices", LISTED)},
    "grammar": {"restriction": Restriction("regex", b"( w[12][0-9]+){2,}"), "verbatim": True},
}


@pytest.mark.parametrize("kind", KINDS)
def test_going_through_the_model_in_slices_changes_nothing(kind, monkeypatch):
    loaded, sizes = uneven(1), []
    step = loaded.model.step
    loaded.model.step = lambda *given: (sizes.append(len(given[0])), step(*given))[1]
    options = {"beam_width": 70, "n_best": 70, "max_tokens": 5, **KINDS[kind]}
    monkeypatch.setattr(solo, "_ROWS_A_STEP", 1 << 20)
    whole = search(loaded, **options)
    assert max(sizes) > 9
    sizes.clear()
    monkeypatch.setattr(solo, "_ROWS_A_STEP", 9)
    sliced = search(loaded, **options)
    assert (sliced.hypotheses, sliced.rows, max(sizes)) == (whole.hypotheses, whole.rows, 9)


def test_others_go_on_while_a_wide_search_chooses(monkeypatch):
    loaded, may_choose, advance = toy(), threading.Event(), WideBeamSearch.advance
    monkeypatch.setattr(WideBeamSearch, "advance", lambda *a: may_choose.wait(60) and advance(*a))
    scheduler, ended = Scheduler(loaded, 256), []
    for number, width in enumerate((100, 4)):
        segment = job(beam_width=width, max_tokens=4).part(loaded).segment
        scheduler.submit(replace(segment, id=number, call=number))
    while not scheduler.idle:
        ended += scheduler.step().outcomes
        if ended:
            may_choose.set()
    assert ended == [1, 0]
