"""Prompts that start alike share that part of the cache, which changes no result."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from livebeam_server.common.source import NO_SOURCE
from livebeam_server.engine.loading import LoadedModel
from livebeam_server.engine.messages import Segment
from livebeam_server.engine.scheduler import Scheduler
from livebeam_server.search.options import SearchOptions, Steering
from tests.models import tiny
from tests.models.tiny_language import save_llama

COMMON = tuple(4 + n * n % 200 for n in range(200))


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    """Makes schedulers that each use only so many slots of one int8 model."""
    loaded = tiny.loaded_from(save_llama(tmp_path_factory.mktemp("llama"), chat=None), "int8")

    def make(slots):
        fresh = LoadedModel(loaded.model, loaded.tokenizer, loaded.ready)
        fresh.cache.capacity = slots
        return Scheduler(fresh, 64), fresh.cache

    return make


def segment(prompt, **fields):
    options = SearchOptions(beam_width=2, n_best=2, min_tokens=9, max_tokens=9)
    return replace(Segment(NO_SOURCE, options, Steering(), prompt), **fields)


def run(scheduler, segments, starts=None, cancels=()):
    """Returns what each found, and the activity after each step."""
    starts, found, activities = starts or [0] * len(segments), {}, []
    while not scheduler.idle or len(activities) <= max(starts):
        for at, one in enumerate(segments):
            if starts[at] == len(activities):
                scheduler.submit(replace(one, id=at, call=at))
            if at in cancels and starts[at] + 1 == len(activities):
                scheduler.cancel(at)
        report = scheduler.step()
        found |= {at: (one.hypotheses, one.steps, one.rows) for at, one in report.outcomes.items()}
        activities.append(report.activity)
    return found, activities


prompts = st.builds(
    lambda shared, own: (*COMMON[:shared], *own),
    st.sampled_from([0, 1, 2, 30, 128, 129, 200]),
    st.lists(st.integers(4, 5), min_size=1, max_size=4),
)
outputs = st.sampled_from([None, None, (8, 9, 2)])


@settings(max_examples=30)
@given(
    st.lists(st.tuples(prompts, outputs, st.integers(0, 25)), min_size=2, max_size=6),
    st.sampled_from([230, 400, 3000]),
    st.sets(st.integers(0, 5), max_size=2),
)
def test_sharing_changes_no_result_to_the_bit(engine, requests, slots, cancels):
    segments = [segment(prompt, given_output=output) for prompt, output, _ in requests]
    scheduler, cache = engine(slots)
    found, _ = run(scheduler, segments, [start for *_, start in requests], cancels)
    assert found.keys() >= {*range(len(segments))} - cancels
    for at, together in found.items():
        assert together == run(engine(slots)[0], [segments[at]])[0][0]
    assert cache.reserved == 0 and cache.used == cache.prompts.unused <= slots // 8


@pytest.mark.parametrize("output", [None, (8, 2)])
@pytest.mark.parametrize("apart", [0, 1, 20])
def test_a_common_start_is_read_once(engine, apart, output):
    segments = [segment((*COMMON, 4 + n, 9, 9), given_output=output) for n in range(4)]
    _, activities = run(engine(3000)[0], segments, [apart * n for n in range(4)])
    assert activities[-1].step_rows == len(COMMON) + 4 * (3 + (1 if output else 2 * 8))


def test_a_common_start_is_reserved_once(engine):
    scheduler, cache = engine(350)
    _, activities = run(scheduler, [segment((*COMMON, 4 + n, 9, 9)) for n in range(4)])
    assert max(one.running_segments for one in activities) == 4
    assert max(one.reserved_cache_bytes for one in activities) <= 350 * cache.slot_bytes


def test_the_longest_unused_prompt_is_evicted_first(engine):
    scheduler, _ = engine(8 * 100)
    first, second, third = (segment((token, *COMMON[:51])) for token in (5, 6, 7))
    totals = [run(scheduler, [one])[1][-1].step_rows for one in (first, second, first, third)]
    totals += [run(scheduler, [one])[1][-1].step_rows for one in (first, second)]
    rows = [after - before for before, after in zip([0, *totals], totals, strict=False)]
    assert rows == [68, 68, 18, 68, 18, 68]


@pytest.mark.parametrize(
    "kind",
    [{"beam_width": 1}, {"beam_width": 4}, {"temperature": 0.2, "seed": 1}, {"beam_groups": 2}],
    ids=str,
)
def test_a_next_turn_reads_only_what_is_new_and_finds_the_same(engine, kind):
    def turn(prompt):
        options = SearchOptions(**{"beam_width": 2, "min_tokens": 20, "max_tokens": 20} | kind)
        return segment(prompt, options=options, steering=Steering(verbatim=True))

    (scheduler, cache), prompt, rows = engine(3000), COMMON[:30], 0
    asked = []
    for is_next in (False, False, True, True):  # the first is asked twice
        found, activities = run(scheduler, [turn(prompt)])
        asked.append((prompt, found))
        (hypotheses, _, searched), before, rows = found[0], rows, activities[-1].step_rows
        if is_next:  # the answer's last token, and two of the three that follow it
            assert rows - before - searched == 3
        if before:
            prompt = (*prompt, *hypotheses[0].tokens, 5, 6, 7)
    assert cache.reserved == 0 and cache.used == cache.prompts.unused
    for prompt, found in asked:  # only now, as the schedulers write to one model's slots
        assert found == run(engine(3000)[0], [turn(prompt)])[0]
