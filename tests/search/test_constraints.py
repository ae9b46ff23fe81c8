import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.models.card import Prompt
from livebeam_server.search.reports import Fate
from tests.markov import END, PIECES, START, job, run, search, toy
from tests.search.strategies import seeds, steered_options


def holds(text, phrase):
    """As whole words, in a vocabulary whose only letters are these."""
    return re.search(f"(?<![abä]){phrase.replace(' ', ' +')}(?![abä])", text)


@settings(max_examples=400)
@given(seeds, steered_options)
def test_every_result_meets_every_constraint(seed, options):
    result = search(toy(seed), **options, n_best=options["beam_width"])
    for answer in result.hypotheses:
        assert answer.text.startswith(options.get("prefix", ""))
        assert all(holds(answer.text, phrase) for phrase in options.get("required_phrases", ()))
        assert not any(holds(answer.text, p.lower()) for p in options.get("banned_phrases", ()))


@given(seeds, st.sampled_from(["ab", "AB", "a b", "ä", "日"]))
def test_a_ban_holds_however_the_phrase_is_cut(seed, phrase):
    # Even the dropped candidates never complete it, so the ban is no mere filter at the end.
    options = {"banned_phrases": (phrase,), "beam_width": 12, "watched": True, "traced": True}
    (result,), reports = run(toy(seed), [job(**options)])
    traces = [progress.trace for report in reports for progress in report.progress]
    steps = [step for trace in (*traces, reports[-1].outcomes[0].trace) for step in trace]
    assert result.hypotheses and len(steps) == result.steps
    assert any(one.fate == Fate.DROPPED for step in steps for one in step.candidates)
    spelled = {-1: b""}
    for step in steps:
        spelled = {n: spelled[one.parent] + one.piece for n, one in enumerate(step.candidates)}
        texts = [text.decode(errors="ignore") for text in spelled.values()]
        assert not any("日" in t if phrase == "日" else holds(t, phrase.lower()) for t in texts)


def test_a_ban_spares_longer_words():
    texts = [search(toy(seed), banned_phrases=("a",)).hypotheses[0].text for seed in range(10)]
    assert any("ab" in text for text in texts)


@given(seeds, st.integers(1, 4))
def test_phrases_are_forced_when_they_only_just_fit(seed, width):
    result = search(toy(seed), beam_width=width, max_tokens=4, required_phrases=("ba", "ä"))
    assert sorted(result.hypotheses[0].text.split()) == ["ba", "ä"]


def test_more_phrases_take_no_more_rows():
    result = search(toy(), beam_width=3, max_tokens=20, required_phrases=("ba", "ä", "ab", "aa"))
    assert result.rows <= 3 * result.steps


@given(seeds)
def test_a_prefix_counts_in_neither_sum_nor_length(seed):
    answer = search(toy(seed), prefix="b a ", max_tokens=3, min_tokens=3).hypotheses[0]
    assert answer.tokens[:2] == [3, 2]
    assert len(answer.tokens) == 5
    assert answer.score == pytest.approx(sum(answer.token_log_probs[2:]) / 3)


def test_a_prefix_keeps_its_run_of_spaces_where_the_vocabulary_has_one():
    assert search(toy(), prefix="b   a ").hypotheses[0].text.startswith("b   a ")
    both = search(toy(), prefix="b   a b", required_phrases=("b a",), max_tokens=1)
    assert both.hypotheses[0].text.startswith("b   a b")
    unspaced = toy(pieces=[piece for piece in PIECES if piece != b" "])
    assert search(unspaced, prefix="b   a ").hypotheses[0].text.startswith("b a ")


def test_a_prefix_that_ends_inside_a_word_can_take_a_longer_token():
    firsts = {search(toy(seed), prefix="a").hypotheses[0].tokens[0] for seed in range(20)}
    assert firsts == {2, 6}  # " a" and " ab"


@given(seeds)
def test_forced_tokens_add_nothing_and_count(seed):
    card = {"prompts": {("en", "de"): Prompt(forced_start=(5,))}, "forced_end": END}
    answer = search(toy(seed, card=card, end_bonus=-20), max_tokens=6).hypotheses[0]
    assert (answer.tokens[0], answer.tokens[5:], answer.truncated) == (5, [END], True)
    assert answer.score == pytest.approx(sum(answer.token_log_probs[1:5]) / 6)


@given(seeds)
def test_a_models_own_bans_hold(seed):
    loaded = toy(seed, card={"banned_sequences": ((4,), (2, 3))})
    for answer in search(loaded, n_best=5).hypotheses:
        assert 4 not in answer.tokens
        assert (2, 3) not in zip(answer.tokens, answer.tokens[1:], strict=False)


@given(seeds, st.integers(1, 3))
def test_no_ngram_repeats(seed, size):
    for answer in search(toy(seed), no_repeat_ngram_size=size, n_best=5, min_tokens=6).hypotheses:
        tokens = [START, *answer.tokens]
        ngrams = [tuple(tokens[at : at + size]) for at in range(len(tokens) - size + 1)]
        assert len(ngrams) == len(set(ngrams))


@given(seeds)
def test_a_repetition_penalty_changes_only_the_score(seed):
    answer = search(toy(seed), repetition_penalty=1.7, min_tokens=8).hypotheses[0]
    factors = [1.7 if t in (START, *answer.tokens[:n]) else 1 for n, t in enumerate(answer.tokens)]
    assert answer.score == pytest.approx(np.dot(factors, answer.token_log_probs) / len(factors))


@given(seeds)
def test_a_strong_bias_follows_previous_and_none_ignores_it(seed):
    loaded = toy(seed, spread=0.5)
    assert search(loaded, previous="b ab a", previous_bias=0.95).hypotheses[0].tokens[:3] == [
        3,
        6,
        2,
    ]
    assert (
        search(loaded, previous="b ab a", previous_bias=0.0).hypotheses == search(loaded).hypotheses
    )


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"required_phrases": ("a ab",), "banned_phrases": ("AB",)}, ["'AB'", "'a ab'"]),
        ({"prefix": "a b", "banned_phrases": ("b",)}, ["'b'", "prefix"]),
        ({"required_phrases": ("az",)}, ["cannot spell 'az'"]),
        ({"prefix": "a  b", "banned_phrases": ("a b",)}, ["'a b' is banned", "prefix"]),
        ({"prefix": "q"}, ["cannot spell 'q'"]),
        ({"required_phrases": ("ba", "ä"), "max_tokens": 3}, ["max_tokens", "'ba'", "'ä'"]),
        ({"required_phrases": ("b b",), "no_repeat_ngram_size": 1}, ["'b b'", "no_repeat_ngram"]),
    ],
)
def test_what_cannot_be_met_is_named(options, named):
    loaded = toy(pieces=[b"", b"", b" a", b" b", b"a", b" ab", b" \xc3", b"\xa4"])
    (error, neighbour), _ = run(loaded, [job(**options), job()])
    assert isinstance(error, RequestError)
    assert error.reason is Reason.UNSATISFIABLE
    assert all(name in error.message for name in named), error.message
    assert neighbour.hypotheses


@pytest.mark.parametrize("seed", range(5))
def test_a_language_models_translation_ends_with_its_line(seed):
    loaded = toy(seed, pieces=[b"", b"", b" a", b"b", b"\n", b".\n", b"\nb"], end_bonus=-20)
    for hypothesis in search(loaded, one_line=True, n_best=5, max_tokens=40).hypotheses:
        assert hypothesis.tokens[-2:] in ([4, 1], [5, 1]) and "\n" not in hypothesis.text
