import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from livebeam_server.search.reports import StopReason
from tests.markov import PIECES, Plain, job, run, search, toy
from tests.search.strategies import seeds

# More tokens than a node is asked for at once.
MANY = [b"", b"", *(f" w{n}".encode() for n in range(38))]


@settings(max_examples=60)
@given(
    seeds,
    st.sampled_from([0.0, 1.0, -0.5]),
    st.sampled_from([(PIECES[:4], 6, 1.5), (PIECES[:6], 4, 1.0), (MANY, 2, 0.3)]),
    st.integers(1, 3),
    st.integers(0, 2),
)
def test_it_equals_plain_enumeration(seed, length_penalty, shape, n_best, min_tokens):
    pieces, max_tokens, spread = shape
    loaded = toy(seed, pieces, spread=spread)
    options = {"max_tokens": max_tokens, "length_penalty": length_penalty, "min_tokens": min_tokens}
    result = search(loaded, exhaustive=True, beam_width=n_best, n_best=n_best, **options)
    expected = Plain(loaded, job(**options)).enumerate()[:n_best]
    assert result.stop_reason == StopReason.PROVEN_BEST
    assert [a.score for a in result.hypotheses] == pytest.approx([s for s, _ in expected], rel=1e-4)
    scores = {tokens: score for score, tokens in Plain(loaded, job(**options)).enumerate()}
    for answer in result.hypotheses:  # a chain can reach one score by two orders of the same steps
        assert scores[tuple(answer.tokens)] == pytest.approx(answer.score, rel=1e-4)


def test_it_looks_past_a_nodes_first_children():
    loaded = toy(pieces=MANY, spread=0.01)
    flat = loaded.model.logits
    source = tuple(loaded.tokenizer.encode_source("x")[0])
    worst = int(flat(source, (0,))[2:].argmin()) + 2

    def logits(source, tokens):
        values = flat(source, tokens).copy()
        values[1] += 9 * (tokens[-1] == worst)
        return values

    loaded.model.logits = logits
    result = search(loaded, exhaustive=True, max_tokens=2, length_penalty=0)
    assert result.hypotheses[0].tokens == [worst, 1]


@given(seeds)
def test_a_spent_budget_is_said_and_is_no_worse_than_the_beam(seed):
    loaded = toy(seed, spread=0.7)
    (result,), reports = run(loaded, [job(exhaustive=True, exhaustive_budget=5, watched=True)])
    assert result.stop_reason == StopReason.BUDGET_SPENT
    assert result.hypotheses[0].score >= search(loaded).hypotheses[0].score - 1e-9
    assert result.rows <= 5 + 5 * 12
    assert all(len(progress.beam) <= 5 for report in reports for progress in report.progress)


@settings(max_examples=20)
@given(seeds)
def test_it_finds_the_best_that_meets_a_constraint(seed):
    loaded = toy(seed, PIECES[:4])
    result = search(loaded, exhaustive=True, max_tokens=5, required_phrases=("b",))
    score, _ = next(one for one in Plain(loaded, job(max_tokens=5)).enumerate() if 3 in one[1])
    assert result.hypotheses[0].score == pytest.approx(score, rel=1e-4)


def test_many_of_them_leave_room_for_others():
    long = [job(exhaustive=True, exhaustive_budget=300) for _ in range(8)]
    _, reports = run(toy(spread=0.5), [*long, job(max_tokens=1)], [0] * 8 + [2], max_rows=64)
    assert 8 in reports[2].outcomes
