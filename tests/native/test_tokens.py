"""The output layer, whole and screened. test_sanitizer.py runs this file again."""

from functools import cache

import numpy as np
import pytest

from livebeam_server.backends.int8.screen import fit_screens
from livebeam_server.backends.prediction import predict
from livebeam_server.common.model import Masks, Query, TokenLists
from tests.native import operations
from tests.native.operations import ints, output_layer, output_of, predictor

native, normal = operations.native, operations.normal
SIZE = 8200


@cache
def screenable():
    """Weights, states that lie near 40 of their 128 directions, and a screen for those."""
    random = np.random.default_rng(0)
    weight = random.standard_normal((SIZE, 128), np.float32) + 1
    states = random.normal(size=(400, 40)) @ random.normal(size=(40, 128)) / 15 + 0.1
    states += random.normal(size=states.shape) / 20
    screen = next(fit_screens(output_of(weight), states[20:]))
    return weight, states[:20].astype(np.float32), screen


@pytest.fixture(params=["whole", "screened"])
def layer(request, native):
    weight, _, screen = screenable()
    output = output_of(weight)
    is_whole = request.param == "whole"
    return predictor(output, output.whole() if is_whole else output.screened(screen))


@pytest.mark.parametrize(("tokens", "count"), [(1, 3), (7, 7), (33, 5), (1000, 6), (5003, 8)])
def test_the_best_tokens(native, normal, tokens, count):
    weight, bias, x = normal(tokens, 70) / 2, normal(tokens), normal(300, 70)
    query = Query(count, None, TokenLists.of({0: ints([tokens - 1, 0]), 299: ints([0])}, 300))
    got, expected = output_layer(weight, bias)(x, query), predict(x @ weight.T + bias, query)
    for name in ("log_probs", "normalizers", "extra_log_probs"):
        np.testing.assert_allclose(getattr(got, name), getattr(expected, name), atol=0.02)
    assert (got.tokens == expected.tokens)[expected.log_probs > -np.inf].mean() > 0.99


def test_tokens_that_are_named_are_scored_in_full(layer):
    weight, x, _ = screenable()
    query = Query(5, extra=TokenLists.of(dict.fromkeys(range(20), ints([0, 77, SIZE - 1])), 20))
    got, expected = layer(x, query), predict(x @ weight.T, query)
    np.testing.assert_array_equal(got.tokens, expected.tokens)
    np.testing.assert_allclose(got.log_probs, expected.log_probs, atol=0.02)
    np.testing.assert_allclose(got.extra_log_probs, expected.extra_log_probs, atol=0.02)


def test_a_state_unlike_the_screens_still_finds_its_best_token(layer, normal):
    weight, x = screenable()[0], normal(20, 128) / 2
    expected = (x @ weight.T).argmax(axis=1)
    assert (layer(x, Query(1)).tokens[:, 0] == expected).mean() >= 0.9


def test_a_token_that_the_screen_misses_gets_its_true_probability_when_named(native):
    weight, x, screen = screenable()
    output, best = output_of(weight), predict(x @ weight.T, Query(1))
    bias = screen.expand_bias.copy()
    bias[best.tokens[:, 0]] -= 100
    layer = predictor(output, output.screened(screen._replace(expand_bias=bias)))
    got = layer(x, Query(1, extra=TokenLists.of(dict(enumerate(best.tokens)), len(x))))
    assert (got.tokens != best.tokens).all()
    assert (got.extra_log_probs <= 0).all()
    assert np.median(np.abs(got.extra_log_probs - best.log_probs[:, 0])) < 0.02


@pytest.mark.parametrize("shift", [-1, 0, 1])
def test_a_flat_distributions_denominator_survives_a_biased_screen(native, shift):
    weight, x, screen = screenable()
    output, x = output_of(weight), x / 4
    layer = predictor(
        output, output.screened(screen._replace(expand_bias=screen.expand_bias + shift))
    )
    expected = predict(x @ weight.T, Query(1)).normalizers
    # The sample's own noise is about 0.04 here. Without it, a shift would cost about 0.5.
    assert np.abs(layer(x, Query(1)).normalizers - expected).mean() < 0.06


def test_a_log_probability_depends_on_nothing_that_was_asked(layer):
    x = screenable()[1][:9]
    wide = layer(x, Query(60))
    assert (np.diff(wide.log_probs) <= 0).all()
    np.testing.assert_array_equal(layer(x[4:5], Query(3)).log_probs[0], wide.log_probs[4, :3])
    first = TokenLists.of({0: wide.tokens[4, :40]}, 1)
    steered = layer(x[4:5], Query(20, first, first))
    np.testing.assert_array_equal(steered.tokens[0], wide.tokens[4, 40:])
    np.testing.assert_array_equal(steered.log_probs[0], wide.log_probs[4, 40:])
    np.testing.assert_array_equal(steered.extra_log_probs, wide.log_probs[4, :40])


def test_a_neighbour_that_needs_more_tokens_changes_nothing(layer, normal):
    x = normal(8, 128) / 2  # on which a screen errs, so that looking further would find more
    crowded = layer(x, Query(900, counts=ints([8] * 7 + [900])))
    np.testing.assert_array_equal(crowded.tokens[:7, :8], layer(x, Query(8)).tokens[:7])
    assert np.isfinite(crowded.log_probs[7]).all()


def test_every_token_that_is_left_can_be_had(layer):
    x, left = screenable()[1][:1], [5, 4000, SIZE - 1]
    assert sorted(layer(x, Query(SIZE)).tokens[0]) == list(range(SIZE))
    excluded = TokenLists.of({0: np.delete(ints(range(SIZE)), left)}, 1)
    got = layer(x, Query(5, excluded))
    assert sorted(got.tokens[0, :3]) == left
    assert np.isfinite(got.log_probs[0]).tolist() == [True] * 3 + [False] * 2


@pytest.mark.parametrize("size", [0, 1, 5, 300, SIZE - 40])
def test_a_mask_gives_the_tokens_that_it_allows_and_spares_other_rows(layer, size):
    x, left = screenable()[1][:3], np.random.default_rng(0).permutation(SIZE)[:size]
    bits = np.packbits(np.isin(range(SIZE), left), bitorder="little")
    got = layer(
        x, Query(5, TokenLists.of({1: ints(left[:2])}, 3), allowed=Masks(ints([1]), bits[None]))
    )
    expected = layer(x, Query(5, TokenLists.of({1: np.delete(ints(range(SIZE)), left[2:])}, 3)))
    np.testing.assert_array_equal(got.tokens, expected.tokens)
    np.testing.assert_array_equal(got.log_probs, expected.log_probs)


@pytest.mark.parametrize("shift", [-5000, 0, 5000])
@pytest.mark.parametrize("scale", [0, 1])
def test_logits_that_are_equal_banned_or_huge(native, normal, shift, scale):
    weight, x, bias = scale * normal(300, 8), normal(3, 8), np.full(300, shift, "f")
    bias[::7] = -np.inf
    got, expected = output_layer(weight, bias)(x, Query(4)), predict(x @ weight.T + bias, Query(4))
    np.testing.assert_allclose(got.log_probs, expected.log_probs, atol=0.02)


def test_numbers_that_are_not_numbers_give_no_tokens_and_spare_other_rows(layer):
    x = screenable()[1][:2].copy()
    x[0] = np.nan
    prediction = layer(x, Query(3))
    assert not (prediction.log_probs[0] > -np.inf).any()
    assert np.isfinite(prediction.log_probs[1]).all()
