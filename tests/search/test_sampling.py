"""Samples fit the model's distribution, and depend on nothing but the seed and the request."""

from collections import Counter
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings

from livebeam_server.backends.int8.backend import NativeBackend
from livebeam_server.backends.int8.screen import fit_screens
from livebeam_server.backends.prediction import predict_where_asked
from livebeam_server.common.model import Query
from livebeam_server.search.reports import Fate
from tests.engines import run
from tests.markov import END, START, job, search, toy
from tests.native import operations
from tests.search.strategies import seeds, varied_options

native = operations.native


def next_chances(log_probs, temperature=1.0, top_k=0, top_p=1.0):
    """By the definitions: {token: probability}."""
    ranked = sorted(enumerate(np.exp(log_probs / temperature)), key=lambda pair: -pair[1])
    ranked = ranked[: top_k or None]
    kept, mass, total = {}, 0.0, sum(weight for _, weight in ranked)
    for token, weight in ranked:
        if mass < top_p * total and weight:
            kept[token], mass = weight, mass + weight
    return {token: weight / mass for token, weight in kept.items()}


def output_chances(log_probs_after, length, **shape):
    chances = {(): 1.0}
    for _ in range(length):
        for tokens in [tokens for tokens in chances if END not in tokens]:
            chance = chances.pop(tokens)
            for token, share in next_chances(log_probs_after(tokens), **shape).items():
                chances[*tokens, token] = chance * share
    return chances


def drawn(loaded, count, **options):
    options |= {"beam_width": 64, "n_best": 64, "allow_empty": True}
    results, _ = run(loaded, [job(seed=seed, **options) for seed in range(count // 64)])
    return Counter(tuple(one.tokens) for result in results for one in result.hypotheses)


def misfit(counts, chances):
    """Pearson's chi-squared as a z-score (Wilson and Hilferty). Rare outputs share their cells."""
    assert counts.keys() <= chances.keys()
    total, cells = counts.total(), [[0, 0.0]]
    for output in sorted(chances, key=chances.get):
        if cells[-1][1] >= 20:
            cells.append([0, 0.0])
        cells[-1][0] += counts[output]
        cells[-1][1] += total * chances[output]
    freedom = len(cells) - 1
    statistic = sum((seen - expected) ** 2 / expected for seen, expected in cells) / freedom
    return (statistic ** (1 / 3) - 1 + 2 / (9 * freedom)) / (2 / (9 * freedom)) ** 0.5


def markov_log_probs(loaded):
    source = tuple(loaded.tokenizer.encode_source("x")[0])
    return lambda tokens: loaded.model.log_probs(source, (START, *tokens))


@pytest.mark.parametrize(
    "shape",
    [
        {"temperature": 1.0},
        {"temperature": 0.6},
        {"temperature": 1.5, "top_p": 0.7},
        {"temperature": 1.0, "top_k": 3},
        {"temperature": 2.0, "top_k": 5, "top_p": 0.8},
    ],
)
def test_samples_fit_a_markov_models_distribution(shape):
    loaded = toy(3)
    counts, after = drawn(loaded, 1280, max_tokens=3, **shape), markov_log_probs(loaded)
    assert misfit(counts, output_chances(after, 3, **shape)) < 3
    if "top_p" not in shape:  # the test can tell
        cooler = shape | {"temperature": shape["temperature"] * 0.7}
        assert misfit(counts, output_chances(after, 3, **cooler)) > 4


def test_the_other_tokens_share_a_banned_ones_probability():
    loaded = toy(3)
    log_probs = markov_log_probs(loaded)(())
    log_probs[[2, 4, END]] = -np.inf  # " a", "a", and an end before min_tokens
    counts = drawn(loaded, 640, temperature=1.0, max_tokens=1, min_tokens=1, banned_phrases=("a",))
    assert misfit(counts, output_chances(lambda _: log_probs, 1)) < 3


class ScreenedMarkov:
    """Each token leads to one of a few states, which go through a poorly fitted screen."""

    slot_bytes, vocabulary_size = 1, 8200

    def __init__(self):
        random = np.random.default_rng(0)
        self.weight = random.standard_normal((self.vocabulary_size, 128), np.float32)
        self.bias = random.standard_normal(self.vocabulary_size, np.float32) / 2
        states = random.normal(size=(400, 40)) @ random.normal(size=(40, 128)) / 40
        output = operations.output_of(self.weight, self.bias)
        screen = next(fit_screens(output, states))
        self.states = (states[:3] + random.normal(size=(3, 128)) / 12).astype(np.float32)
        self._answer = partial(output.answer, output.alone(output.screened(screen)))

    def encode(self, sources, slots, context):
        pass

    def step(self, tokens, own, source, query):
        return predict_where_asked(self._answer, self.states[tokens % 3], query)

    def log_probs(self, token):
        logits = (self.weight @ self.states[token % 3] + self.bias).astype(float)
        return logits - np.logaddexp.reduce(logits)


@pytest.fixture(scope="module")
def screened():
    loaded = toy(
        pieces=[b"", b"", *(b" %d" % n for n in range(ScreenedMarkov.vocabulary_size - 2))]
    )
    loaded.model = ScreenedMarkov()
    return loaded


@pytest.mark.parametrize(
    "shape",
    [{"temperature": 1.0}, {"temperature": 0.8, "top_p": 0.9}, {"temperature": 1.0, "top_k": 20}],
)
def test_samples_fit_through_a_screened_output_layer(screened, shape):
    NativeBackend(1)
    counts = drawn(screened, 960, max_tokens=2, **shape)
    # Each step's tokens, apart for each state that they followed.
    steps = [(0, Counter(tokens[0] for tokens in counts.elements()))]
    pairs = [tokens for tokens in counts.elements() if len(tokens) == 2]
    steps += [(s, Counter(second for first, second in pairs if first % 3 == s)) for s in range(3)]
    for state, seen in steps:
        chances = next_chances(screened.model.log_probs(state), **shape)
        assert misfit(seen, chances) < 3
    if len(shape) == 1:  # most of them come from past the screen's first candidates
        best = np.argsort(-screened.model.log_probs(0))[:96]
        assert sum(steps[0][1][token] for token in best.tolist()) < counts.total() / 2


def test_a_whole_row_has_every_tokens_own_logit_in_any_batch(screened, native):
    model, tokens = screened.model, np.arange(3, dtype=np.int32)
    got = model.step(
        tokens,
        None,
        None,
        Query(4, counts=operations.ints([4, 0, 4]), whole=operations.ints([0, 2])),
    )
    for whole, row in zip(got.whole_log_probs, (0, 2), strict=True):
        assert np.ptp(whole - model.log_probs(row)) < 0.01
        np.testing.assert_array_equal(whole[got.tokens[row]], got.log_probs[row])
    alone = model.step(tokens[2:], None, None, Query(1, whole=operations.ints([0])))
    np.testing.assert_array_equal(alone.whole_log_probs[0], got.whole_log_probs[1])


def outputs(**options):
    return [one.tokens for one in search(toy(1), **options).hypotheses]


def test_a_sample_depends_on_the_seed_and_not_on_the_number_of_others():
    few, many = (outputs(temperature=1.0, seed=7, beam_width=n, n_best=n) for n in (2, 8))
    assert all(tokens in many for tokens in few)
    assert len(set(map(tuple, many))) > 4
    assert outputs(temperature=1.0, seed=8, beam_width=8, n_best=8) != many


@pytest.mark.parametrize("narrow", [{"top_k": 1}, {"top_p": 0.0}, {"temperature": 1e-320}])
@pytest.mark.parametrize("steering", [{}, {"prefix": "ab a"}, {"repetition_penalty": 1.5}])
def test_the_narrowest_sampling_is_greedy(narrow, steering):
    sampled = search(toy(1), **{"temperature": 1.0, "seed": 0} | narrow, beam_width=1, **steering)
    greedy = search(toy(1), beam_width=1, **steering)
    assert sampled.hypotheses[0].tokens == greedy.hypotheses[0].tokens
    assert sampled.hypotheses[0][1:3] == pytest.approx(greedy.hypotheses[0][1:3])


@settings(max_examples=60)
@given(seeds, varied_options())
def test_every_sample_and_group_keeps_the_constraints_and_its_place_in_the_trace(seed, options):
    options = options | {"source_incomplete": False}
    (result,), reports = run(toy(seed), [job(**options, watched=True, traced=True)])
    steps = [step for report in reports for one in report.progress for step in one.trace]
    steps += reports[-1].outcomes[0].trace
    assert [one.score for one in result.hypotheses] == sorted(
        (one.score for one in result.hypotheses), reverse=True
    )
    for one in result.hypotheses:
        assert one.text.startswith(options.get("prefix", ""))
        assert all(phrase in one.text for phrase in options.get("required_phrases", ()))
        assert not set(options.get("banned_phrases", ())) & set(one.text.split())
        assert sum(one.token_log_probs) == pytest.approx(one.log_prob, abs=1e-4)
        place = -1
        for token, (_, candidates) in zip(one.tokens, steps, strict=False):
            (place,) = [n for n, node in enumerate(candidates) if node[:2] == (place, token)]
        assert candidates[place].fate == Fate.FINISHED


def test_samples_that_each_read_a_prefixs_last_word_stay_within_their_price():
    options = {"temperature": 1.0, "seed": 0, "beam_width": 8, "max_tokens": 1}
    task = job(prefix="abababab", **options)
    _, reports = run(toy(), [task])
    assert reports[-1].outcomes[0].rows <= reports[0].activity.reserved_cache_bytes
