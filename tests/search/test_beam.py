import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from livebeam_server.search.options import StopRule
from livebeam_server.search.reports import Fate, StopReason
from tests.markov import END, PIECES, START, Plain, job, run, search, toy
from tests.search.strategies import any_options, plain_options, seeds, steered_options


def assert_same(result, expected):
    assert [tuple(answer.tokens) for answer in result.hypotheses] == [t for _, t in expected]
    assert [a.score for a in result.hypotheses] == pytest.approx([s for s, _ in expected], rel=1e-4)


@given(
    seeds, plain_options(), st.sampled_from([(1,), (1, 11), (1, 0, 11)]), st.sampled_from([0, 1, 4])
)
def test_it_equals_a_plain_beam_search(seed, options, ends, end_bonus):
    # A bonus of 4 makes all of a step's best candidates end, and widths pass the vocabulary's size.
    loaded = toy(seed, ends=ends, end_bonus=end_bonus)
    expected = Plain(loaded, job(**options)).beam()
    assert_same(search(loaded, **options), expected[: options["n_best"]])


@given(seeds, st.sampled_from([0.0, 1.0]))
def test_a_beam_that_holds_everything_equals_brute_force(seed, length_penalty):
    loaded = toy(seed, pieces=PIECES[:4])
    options = {"beam_width": 64, "n_best": 5, "max_tokens": 3, "length_penalty": length_penalty}
    result = search(loaded, stop_rule=StopRule.CERTAIN, **options)
    assert_same(result, Plain(loaded, job(**options)).enumerate()[:5])


def test_a_chain_solved_on_paper():
    # Greedy takes a and ends: 0.6 * 0.4 = 0.24. The beam finds b and the end: 0.4 * 0.9 = 0.36.
    chances = {START: [0, 0, 0.6, 0.4], 2: [0, 0.4, 0.3, 0.3], 3: [0, 0.9, 0.05, 0.05]}
    loaded = toy(pieces=PIECES[:4])
    loaded.model.logits = lambda _, tokens: np.log(np.float32(chances[tokens[-1]]) + 1e-30)
    greedy, wide = (search(loaded, beam_width=width).hypotheses[0] for width in (1, 2))
    assert (greedy.text, greedy.tokens) == ("a", [2, END])
    assert (wide.text, wide.tokens) == ("b", [3, END])
    assert wide.log_prob == pytest.approx(np.log(0.36))
    assert wide.score == pytest.approx(np.log(0.36) / 2)  # the start token is not counted


@given(seeds, st.lists(st.tuples(any_options, st.integers(0, 6)), min_size=2, max_size=6))
def test_neighbours_change_nothing(seed, requests):
    loaded = toy(seed)
    jobs = [job(**options) for options, _ in requests]
    together, _ = run(loaded, jobs, [start for _, start in requests])
    for one, crowded in zip(jobs, together, strict=True):
        (alone,), _ = run(loaded, [one])
        assert (crowded.hypotheses, crowded.steps, crowded.rows) == (
            alone.hypotheses,
            alone.steps,
            alone.rows,
        )
    assert not loaded.cache.used


@given(seeds, any_options)
def test_log_probabilities_are_the_models_own_and_add_up(seed, options):
    loaded = toy(seed)
    source = tuple(loaded.tokenizer.encode_source(options["source"])[0])
    for answer in search(loaded, **options).hypotheses:
        path = [START, *answer.tokens]
        own = [loaded.model.log_probs(source, path[:n])[path[n]] for n in range(1, len(path))]
        assert answer.token_log_probs == pytest.approx(own, abs=1e-5)
        assert answer.log_prob == pytest.approx(sum(answer.token_log_probs))


@given(seeds, plain_options())
def test_more_n_best_leaves_the_best_alone(seed, options):
    few, many = (search(toy(seed), **options | {"n_best": n}) for n in (1, options["beam_width"]))
    assert few.hypotheses[0] == many.hypotheses[0]


def test_an_empty_output_wins_only_when_allowed():
    loaded = toy(end_bonus=8)
    assert search(loaded, length_penalty=0, allow_empty=True).hypotheses[0].tokens == [END]
    assert search(loaded, length_penalty=0).hypotheses[0].text


def test_reaching_max_tokens_is_reported():
    result = search(toy(end_bonus=-30), max_tokens=5)
    assert (result.stop_reason, result.hypotheses[0].truncated) == (StopReason.MAX_TOKENS, True)
    assert len(result.hypotheses[0].tokens) == 5
    assert "max_tokens (5)" in result.warnings[0][1]


@given(seeds, plain_options() | steered_options)
def test_the_trace_is_a_tree_that_holds_the_winner(seed, options):
    (result, _), reports = run(
        toy(seed), [job(**options, watched=True, traced=True), job(beam_width=9)]
    )
    traces = [progress.trace for report in reports for progress in report.progress]
    traces += [report.outcomes[0].trace for report in reports if 0 in report.outcomes]
    numbers, steps = zip(*(step for trace in traces for step in trace), strict=True)
    assert numbers == tuple(range(1, result.steps + 1))
    paths, finished = {-1: ()}, {}
    for candidates in steps:
        grown = [((*paths[one.parent], one.token), one) for one in candidates]
        finished |= {path: one.score for path, one in grown if one.fate == Fate.FINISHED}
        paths = {n: path for n, (path, one) in enumerate(grown) if one.fate == Fate.KEPT}
        assert len(paths) <= options["beam_width"]
    assert finished[tuple(result.hypotheses[0].tokens)] == result.hypotheses[0].score
