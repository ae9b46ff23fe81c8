"""Diverse groups, against a plain version written from the definition."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from livebeam_server.search.options import StopRule
from tests.engines import run
from tests.markov import END, Plain, job, search, toy
from tests.search.strategies import plain_options, seeds


def plain_groups(plain):
    """(score, tokens), best first. Every token of every row is a candidate."""
    options = plain.job.request.options
    width = options.beam_width // options.beam_groups
    live = [[(0.0, ())] for _ in range(options.beam_groups)]
    finished = [[] for _ in live]
    for length in range(1, options.max_tokens + 1):
        taken = Counter()
        for group, own in enumerate(finished):
            candidates = [
                (total - options.diversity_penalty * taken[tokens[-1]], tokens)
                for hypothesis in live[group]
                for total, tokens in plain.extensions(*hypothesis)
            ]
            candidates.sort(reverse=True)
            ended = [one for one in candidates[:width] if plain.is_over(one[1])]
            live[group] = [one for one in candidates if not plain.is_over(one[1])][:width]
            taken.update(tokens[-1] for _, tokens in ended + live[group] if tokens[-1] != END)
            own += [(plain.score(total, length), tokens) for total, tokens in ended]
            own.sort(reverse=True)
            if live[group] and stops(plain, width, own, live[group][0][0], length):
                live[group] = []
    best = {}
    for score, tokens in sorted(one for own in finished for one in own[:width]):
        best[tokens] = score
    return sorted(((score, tokens) for tokens, score in best.items()), reverse=True)


def stops(plain, width, finished, best_sum, length):
    options = plain.job.request.options
    if width == 1 or options.stop_rule == StopRule.COUNT:
        return len(finished) >= (1 if width == 1 else options.stop_count or width)
    grows = options.stop_rule == StopRule.CERTAIN and options.length_penalty > 0
    hope = plain.score(best_sum, options.max_tokens if grows else length)
    return len(finished) >= width and hope <= finished[width - 1][0]


@st.composite
def group_options(draw):
    groups = draw(st.integers(2, 4))
    width = groups * draw(st.integers(1, 3))
    penalty = draw(st.sampled_from([0.0, 0.3, 2.0, 50.0]))
    own = {"beam_width": width, "n_best": width, "beam_groups": groups}
    return draw(plain_options()) | own | {"diversity_penalty": penalty}


@settings(max_examples=60)
@given(seeds, st.lists(group_options(), min_size=1, max_size=2))
def test_groups_equal_the_plain_version_in_any_batch(seed, requests):
    loaded, jobs = toy(seed), [job(**options) for options in requests]
    results, _ = run(loaded, jobs, starts=[0, 2][: len(jobs)])
    for one, result in zip(jobs, results, strict=True):
        scores, outputs = zip(*plain_groups(Plain(loaded, one)), strict=True)
        assert [tuple(found.tokens) for found in result.hypotheses] == list(outputs)
        assert [found.score for found in result.hypotheses] == pytest.approx(scores, abs=1e-3)
    assert not loaded.cache.used


def test_a_high_penalty_gives_each_group_a_start_of_its_own():
    options = {"beam_width": 4, "n_best": 4, "beam_groups": 4, "diversity_penalty": 100.0}
    assert len({one.tokens[0] for one in search(toy(), **options).hypotheses}) == 4


def test_a_prefix_costs_no_group_anything():
    options = {"beam_width": 3, "n_best": 3, "beam_groups": 3, "diversity_penalty": 1000.0}
    found = search(toy(), prefix="a abab", **options).hypotheses
    assert len(found) == 3 and min(one.score for one in found) > -10
