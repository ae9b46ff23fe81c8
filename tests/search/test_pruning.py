from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from livebeam_server.search.reports import Fate
from tests.markov import job, run, search, toy
from tests.search.strategies import plain_options, seeds

# One letter a token, so that a text shows its tokens.
LETTERS = [b"s", b"$", *(bytes([letter]) for letter in b"abcdef")]


def beams(seed, **options):
    (result,), reports = run(toy(seed, LETTERS), [job(**options, watched=True, traced=True)])
    return result, [progress for report in reports for progress in report.progress]


@given(seeds, plain_options())
def test_no_lag_gives_greedy(seed, options):
    steady = search(toy(seed), **options | {"max_lag": 0})
    greedy = search(toy(seed), **options | {"beam_width": 1, "n_best": 1})
    assert steady.hypotheses[0] == greedy.hypotheses[0]


@given(seeds, plain_options(), st.integers(0, 4))
def test_all_on_show_agree_up_to_the_lag(seed, options, lag):
    result, shown = beams(seed, **options, max_lag=lag)
    winner = b"".join(LETTERS[token] for token in result.hypotheses[0].tokens)
    for _, step, beam, *_ in shown:
        fixed = max(step - lag, 0)
        assert {text[:fixed] for _, _, text, _ in beam} == {winner[:fixed]}


@given(seeds, st.sampled_from([0.0, 0.5, 2.0]), st.sampled_from([0.0, 0.4]))
def test_margin_drops_just_those_too_far_behind(seed, margin, taper):
    _, shown = beams(seed, beam_width=4, margin=margin, margin_taper=taper, min_tokens=12)
    paths = {-1: ()}
    for ((_, trace),) in (progress.trace for progress in shown):
        grown = [(*paths[one.parent], one.token) for one in trace]
        for path, one in zip(grown[:4], trace, strict=False):
            shared = max(n for n in range(len(path) + 1) if path[:n] == grown[0][:n])
            allowed = max(margin - taper * (len(path) - shared - 1), 0)
            assert (one.fate == Fate.KEPT) == (trace[0].log_prob - one.log_prob <= allowed)
        paths = dict(enumerate(grown))


@given(seeds, plain_options())
def test_loose_rules_change_nothing(seed, options):
    loose = search(toy(seed), **options, max_lag=100, margin=1000.0)
    assert loose.hypotheses == search(toy(seed), **options).hypotheses


@given(seeds, plain_options())
def test_a_beam_is_shown_best_first(seed, options):
    for _, _, beam, *_ in beams(seed, **options)[1]:
        assert all(one[0] >= other[0] for one, other in pairwise(beam))
        assert sum(finished for *_, finished in beam) <= 1
