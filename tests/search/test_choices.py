"""Searches within a list, against likelihoods and a plain beam search."""

import itertools
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from livebeam_server.common.errors import Reason
from livebeam_server.models.card import Prompt
from livebeam_server.search.options import CHOICE_SEPARATOR, Restriction
from livebeam_server.search.reports import Fate, StopReason
from tests.markov import END, job, run, search, toy
from tests.search.strategies import seeds, steered_options

# Many start alike, some are the start of others, and some come twice.
words = st.sampled_from(["a", "b", "ab", "ba", "a.", "ä", "a日", "a a a b"])
lists = st.lists(st.lists(words, min_size=1, max_size=3).map(" ".join), min_size=1, max_size=25)
penalties = st.sampled_from([-0.5, 0.0, 0.6, 1.0])


def among(choices, **options):
    joined = CHOICE_SEPARATOR.join(map(str.encode, choices))
    return {"restriction": Restriction("choices", joined), "max_tokens": 64} | options


def likelihoods(loaded, choices):
    results, _ = run(loaded, [job(given_output=choice) for choice in choices])
    return [result.hypotheses[0] for result in results]


def ranked(loaded, choices, penalty):
    """Scores, best first."""
    scores = (one.log_prob / len(one.tokens) ** penalty for one in likelihoods(loaded, choices))
    return sorted(scores, reverse=True)


def plain_beam(loaded, choices, width, penalty):
    """Scores, best first. It takes one token at a time, and stops only when nothing is left."""
    known, finished, live = likelihoods(loaded, choices), [], {()}
    for length in range(1, 1 + max(len(one.tokens) for one in known)):
        going_on = [one for one in known if tuple(one.tokens[: length - 1]) in live]
        finished += [
            one.log_prob / length**penalty for one in going_on if len(one.tokens) == length
        ]
        sums = {
            tuple(one.tokens[:length]): sum(one.token_log_probs[:length])
            for one in going_on
            if len(one.tokens) > length
        }
        live = set(sorted(sums, key=sums.get, reverse=True)[:width])
    return sorted(finished, reverse=True)


def scores(result):
    return pytest.approx([one.score for one in result.hypotheses])


@given(seeds, lists, penalties)
def test_a_beam_as_wide_as_the_list_ranks_it_by_likelihood(seed, choices, penalty):
    loaded, size = toy(seed), len(choices)
    result = search(loaded, **among(choices, beam_width=size, n_best=size, length_penalty=penalty))
    assert scores(result) == ranked(loaded, choices, penalty)
    assert sorted(one.choice_index for one in result.hypotheses) == list(range(size))
    expected = likelihoods(loaded, choices)
    for one in result.hypotheses:
        alone = expected[one.choice_index]
        assert one._replace(choice_index=None, score=alone.score) == alone


@given(seeds, lists, penalties, st.integers(1, 6), st.integers(1, 6), st.booleans())
def test_a_narrow_beam_equals_a_plain_one(seed, choices, penalty, width, n_best, traced):
    loaded, n_best = toy(seed), min(n_best, width)
    options = {"beam_width": width, "n_best": n_best, "length_penalty": penalty, "traced": traced}
    expected = plain_beam(loaded, choices, width, penalty)[:n_best]
    assert scores(search(loaded, **among(choices, **options))) == expected


@given(seeds, lists, penalties, st.integers(1, 3))
def test_exhaustive_search_proves_the_best(seed, choices, penalty, width):
    loaded = toy(seed)
    options = {"beam_width": width, "n_best": width, "length_penalty": penalty}
    result = search(loaded, **among(choices, exhaustive=True, **options))
    assert result.stop_reason == StopReason.PROVEN_BEST
    assert scores(result) == ranked(loaded, choices, penalty)[:width]


def test_a_spent_budget_is_said():
    choices = [" ".join(one) for one in itertools.product(["a", "b", "ab"], repeat=5)]
    options = among(choices, beam_width=1, exhaustive=True)
    spent, proven = (search(toy(spread=0.3), exhaustive_budget=n, **options) for n in (3, 4096))
    assert (spent.stop_reason, spent.rows) == (StopReason.BUDGET_SPENT, 6 + 3)
    assert proven.stop_reason == StopReason.PROVEN_BEST


@settings(max_examples=25)
@given(seeds, st.lists(lists, min_size=1, max_size=3), steered_options, st.integers(0, 3))
def test_results_ignore_the_batch(seed, each_list, other, delay):
    loaded = toy(seed)
    jobs = [job(**among(one, beam_width=3, n_best=2, watched=True)) for one in each_list]
    together, _ = run(loaded, [*jobs, job(**other)], [delay * n for n in range(len(jobs) + 1)])
    for one, result in zip(jobs, together, strict=False):
        (alone,), _ = run(loaded, [one])
        assert replace(result, queue_seconds=0, search_seconds=0) == replace(
            alone, queue_seconds=0, search_seconds=0
        )
    assert loaded.cache.used == loaded.cache.reserved == 0


@pytest.mark.parametrize(
    "options", [{"beam_groups": 3}, {"temperature": 2.0}, {"temperature": 2.0, "top_k": 3}, {}]
)
@settings(max_examples=25)
@given(seed=seeds, choices=lists)
def test_every_kind_of_search_overrules_the_models_own_rules(options, seed, choices):
    rules = {"forced_end": END, "banned_sequences": ((3,), (2, 2))}
    loaded = toy(seed, card=rules | {"prompts": {("en", "de"): Prompt(forced_start=(0,))}})
    expected = likelihoods(loaded, choices)
    result = search(loaded, **among(choices, beam_width=6, n_best=6, **options))
    assert len(result.hypotheses) == 6 or "temperature" not in options
    for one in result.hypotheses:
        assert (one.text, one.truncated) == (choices[one.choice_index], False)
        assert one.log_prob == pytest.approx(expected[one.choice_index].log_prob)


def test_tokens_without_an_alternative_go_through_together():
    choices = ["a " * 20 + end + " ab" * 10 for end in ("a", "b")]
    result = search(toy(), **among(choices, beam_width=5, n_best=2))
    assert (result.steps, result.rows) == (2, 21 + 2 * 11)
    narrow = search(toy(), **among(choices, beam_width=1))
    assert (narrow.steps, narrow.rows) == (3, 21 + 11)


def test_a_choice_that_cannot_win_is_not_scored_to_its_end():
    choices = ["a", "b " * 60]
    assert search(toy(), **among(choices, length_penalty=0)).rows < 60


def test_a_choice_comes_out_as_it_was_given_and_settles_whole():
    choices = ["  a  b ", "a  b x"]  # the tokenizer drops what it cannot spell
    (result,), reports = run(toy(), [job(**among(choices, n_best=2, watched=True, traced=True))])
    assert sorted(one.text for one in result.hypotheses) == choices
    assert all("".join(one.token_texts) == one.text for one in result.hypotheses)
    progress = [one for report in reports for one in report.progress]
    assert progress and not any(one.settles for one in progress)


@settings(max_examples=25)
@given(seeds, lists)
def test_a_trace_is_a_tree_of_the_list(seed, choices):
    loaded, asked = toy(seed), job(**among(choices, beam_width=2, traced=True))
    (result,), reports = run(loaded, [asked])
    steps = [step for report in reports for one in report.progress for step in one.trace]
    paths, finished = {-1: []}, []
    for number, step in enumerate([*steps, *reports[-1].outcomes[0].trace], 1):
        grown = [([*paths[one.parent], one.token], one.fate) for one in step.candidates]
        paths = {at: path for at, (path, fate) in enumerate(grown) if fate == Fate.KEPT}
        finished += [path for path, fate in grown if fate == Fate.FINISHED]
        assert step.step == number and len(paths) <= 2
    assert result.hypotheses[0].tokens in finished
    assert all(path in [one.tokens for one in likelihoods(loaded, choices)] for path in finished)


def test_a_choice_is_never_cut():
    error = search(toy(), **among(["a", "a b a b"], max_tokens=4))
    assert (error.reason, error.field) == (Reason.TOO_LARGE, "choices")
    assert "index 1, 'a b a b', has 5 tokens" in error.message


def test_a_list_reserves_only_the_cache_that_it_can_use():
    result = search(toy(slots=20), **among(["a", "b"], beam_width=1024, exhaustive=True))
    assert result.stop_reason == StopReason.PROVEN_BEST
