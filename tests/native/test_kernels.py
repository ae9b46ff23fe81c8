"""Each kernel against NumPy, at awkward sizes. test_sanitizer.py runs this file again."""

import numpy as np
import pytest

from livebeam_server.backends.native import NativeBackend
from livebeam_server.backends.network import Activation, Heads, Linear, Norm
from livebeam_server.backends.reference import ReferenceBackend
from livebeam_server.common.model import Context, Query, TokenLists
from livebeam_server.native import _kernels

REFERENCE = ReferenceBackend()


@pytest.fixture(params=_kernels.instruction_sets())
def native(request):
    return NativeBackend(3, request.param)


@pytest.fixture
def normal():
    random = np.random.default_rng(0)
    return lambda *shape: random.standard_normal(shape, np.float32)


def error(got, expected):
    return np.linalg.norm(got - expected) / np.linalg.norm(expected)


def linear(backend, weight, bias=None, **settings):
    return backend.linear(Linear(weight.copy, bias, **settings))


def output_layer(backend, weight, bias=None):
    return backend.output_layer(Linear(weight.copy, bias))


def ints(values):
    return np.array(values, np.int32)


@pytest.mark.parametrize("rows", [1, 2, 3, 5, 6, 7, 13, 50])
@pytest.mark.parametrize(("outputs", "inputs"), [(1, 3), (15, 63), (16, 64), (41, 65), (200, 333)])
def test_products(native, normal, rows, outputs, inputs):
    weight, bias, x = normal(outputs, inputs), normal(outputs), normal(rows, inputs)
    layer, expected = linear(native, weight, bias), x @ weight.T + bias
    bound = 0.08 * np.outer(np.linalg.norm(x, axis=1), np.linalg.norm(weight, axis=1)) / inputs**0.5
    assert (np.abs(layer(x) - expected) < bound).all()
    residual = normal(rows, outputs)
    np.testing.assert_array_equal(layer(x, residual.copy()), layer(x) + residual)


@pytest.mark.parametrize("shift", [-9, -1.6, 0, 9])  # from no positive input to nothing else
@pytest.mark.parametrize(("outputs", "inputs"), [(1, 3), (63, 64), (65, 65), (200, 333)])
def test_products_that_skip_a_relus_zeros(native, normal, outputs, inputs, shift):
    weight, bias, x = normal(outputs, inputs), normal(outputs), normal(37, inputs) + shift
    layer = linear(native, weight, bias, activation=Activation.RELU)
    assert error(layer(x), np.maximum(x, 0) @ weight.T + bias) < 0.015
    np.testing.assert_array_equal(layer(x, np.ones((37, outputs), "f")), layer(x) + 1)
    np.testing.assert_array_equal(layer(x[20:21])[0], layer(x)[20])


def test_more_rows_than_one_group(native, normal):
    weight, x = normal(20, 4100), normal(170, 4100)
    assert error(linear(native, weight)(x), x @ weight.T) < 0.02


@pytest.mark.parametrize("pattern", ["equal", "signs", "pair", "spike", "tiny", "huge", "zero"])
def test_the_worst_cases_do_not_overflow_sixteen_bits(native, normal, pattern):
    columns = np.arange(256)
    row = {
        "equal": np.ones(256),
        "signs": np.sign(normal(256)),
        "pair": columns % 64 < 2,
        "spike": columns % 64 == 5,
        "tiny": np.full(256, 1e-12),
        "huge": np.full(256, 1e12),
        "zero": np.zeros(256),
    }[pattern]
    x = np.array([row, -1.0 * row], np.float32)  # parallel to the weights, so the sums are extreme
    np.testing.assert_allclose(linear(native, x)(x), x @ x.T, rtol=0.04)


@pytest.mark.parametrize("gated", [False, True])
@pytest.mark.parametrize("activation", list(Activation)[1:])
def test_activations(native, normal, activation, gated):
    # One input a row, so that nothing is lost to rounding.
    x = np.concatenate([4 * normal(300, 1 + gated), np.full((2, 1 + gated), [[-200], [200]], "f")])
    layers = [
        linear(b, np.ones((1, 1), "f"), activation=activation, gated=gated)
        for b in (native, REFERENCE)
    ]
    np.testing.assert_allclose(layers[0](x), layers[1](x), rtol=1e-4, atol=1e-5)
    weight, x = normal(9, 77), normal(4, 77 * (1 + gated))
    layers = [linear(b, weight, activation=activation, gated=gated) for b in (native, REFERENCE)]
    assert error(layers[0](x), layers[1](x)) < 0.03


@pytest.mark.parametrize("centered", [False, True])
@pytest.mark.parametrize("width", [3, 8, 67])
def test_norms(native, normal, width, centered):
    norm = Norm(normal(width), normal(width) if centered else None, 1e-5, centered)
    x, weight = normal(5, width) + 2, normal(30, width)
    np.testing.assert_allclose(native.norm(norm)(x), REFERENCE.norm(norm)(x), atol=1e-5)
    assert (
        error(linear(native, weight, norm=norm)(x), linear(REFERENCE, weight, norm=norm)(x)) < 0.03
    )


def test_tables_round_as_float16_and_clamp(native, normal):
    values = normal(40, 21) * np.float32(10) ** np.linspace(-9, 6, 40, dtype="f")[:, None]
    expected = values.clip(-65504, 65504).astype(np.float16).astype(np.float32)
    np.testing.assert_array_equal(native.table(values)(ints(range(40))), expected)


@pytest.mark.parametrize("biased", [False, True])
@pytest.mark.parametrize(("heads", "size"), [(1, 1), (3, 5), (8, 64), (6, 64), (12, 64), (9, 72)])
def test_attention(native, normal, heads, size, biased):
    width, slots = heads * size, ints(np.random.default_rng(1).permutation(50))
    links = np.zeros(50, np.int32)
    links[slots[1:]] = slots[:-1]
    lengths = ints([1, 2, 9, 9, 50])
    context = Context(links, slots[lengths - 1], lengths, ints([0, 1, 8, 3, 20]))
    entries = normal(50, 3 * width).astype(np.float16).astype(np.float32)
    queries, bias = normal(5, width + 3), normal(11, heads) if biased else None
    outputs = []
    for backend in (native, REFERENCE):
        cache = backend.cache(50, Heads(heads, heads, size))
        cache.store(slots, entries, width)
        outputs.append(cache.attend(queries, backend.context(context), bias))
    np.testing.assert_allclose(*outputs, atol=1e-4)


@pytest.mark.parametrize("size", [24, 64])
@pytest.mark.parametrize("beam", [[4, 5], [3, 4, 5], [5, 5, 6, 3], [3, 4, 5, 6, 7, 4, 1, 5, 5, 3]])
def test_rows_that_share_a_past_attend_as_they_would_alone(native, normal, beam, size):
    # A tree: 3 and 4 part after 1; 5 and 6 after 2; 7 has another root.
    links, depths = ints([0, 0, 0, 1, 1, 2, 2, 8, 9, 9]), ints([1, 2, 2, 3, 3, 3, 3, 3, 2, 1])
    last, positions = ints(beam), ints(range(len(beam)))
    context = Context(links, last, depths[last], positions)
    entries = normal(10, 20 * size).astype(np.float16).astype(np.float32)
    queries, bias = normal(len(beam), 10 * size), normal(7, 10)
    cache, exact = (backend.cache(10, Heads(10, 10, size)) for backend in (native, REFERENCE))
    for one in (cache, exact):
        one.store(ints(range(10)), entries, 0)
    together = cache.attend(queries, context, bias)
    expected = exact.attend(queries, REFERENCE.context(context), bias)
    np.testing.assert_allclose(together, expected, atol=1e-4)
    for row in range(len(beam)):
        alone = Context(links, *(column[row : row + 1] for column in context[1:]))
        np.testing.assert_array_equal(cache.attend(queries[[row]], alone, bias)[0], together[row])


@pytest.mark.parametrize(("tokens", "count"), [(1, 3), (7, 7), (33, 5), (1000, 6), (5003, 8)])
def test_the_best_tokens(native, normal, tokens, count):
    weight, bias, x = normal(tokens, 70) / 2, normal(tokens), normal(300, 70)
    extra = TokenLists.of({0: ints([tokens - 1, 0]), 299: ints([0])}, 300)
    got, expected = (
        output_layer(b, weight, bias)(x, Query(count, None, extra)) for b in (native, REFERENCE)
    )
    np.testing.assert_allclose(got.log_probs, expected.log_probs, atol=0.02)
    np.testing.assert_allclose(got.normalizers, expected.normalizers, atol=0.02)
    np.testing.assert_allclose(got.extra_log_probs, expected.extra_log_probs, atol=0.3)
    assert (got.tokens == expected.tokens)[expected.log_probs > -np.inf].mean() > 0.99


def test_a_log_probability_depends_on_nothing_that_was_asked(native, normal):
    layer, x = output_layer(native, normal(2000, 64)), normal(9, 64)
    wide = layer(x, Query(60))
    assert (np.diff(wide.log_probs) <= 0).all()
    narrow = layer(x[4:5], Query(3))
    np.testing.assert_array_equal(narrow.log_probs[0], wide.log_probs[4, :3])
    first = TokenLists.of({0: wide.tokens[4, :40]}, 1)
    steered = layer(x[4:5], Query(20, first, first))
    np.testing.assert_array_equal(steered.tokens[0], wide.tokens[4, 40:])
    np.testing.assert_array_equal(steered.log_probs[0], wide.log_probs[4, 40:])
    np.testing.assert_array_equal(steered.extra_log_probs, wide.log_probs[4, :40])


def test_neither_neighbours_nor_threads_change_a_bit(native, normal):
    layer, x = linear(native, normal(100, 130)), normal(29, 130) * normal(29, 1) ** 4
    together = layer(x)
    _kernels.configure(native.name.removeprefix("native-"), 1)
    np.testing.assert_array_equal(np.concatenate([layer(row[None]) for row in x]), together)


def test_all_x86_kernels_agree_to_the_bit(normal):
    weight, bias, x = normal(211, 333), normal(211), normal(29, 333) * normal(29, 1) ** 4
    entries, rows = normal(29, 2 * 9 * 64), ints(range(29))
    context = Context(rows - 1, rows, rows + 1, rows)

    def results(name):
        native = NativeBackend(2, name)
        cache = native.cache(29, Heads(9, 9, 64))
        cache.store(rows, entries, 0)
        parts = [
            linear(native, weight, bias)(x),
            linear(native, weight, bias, activation=Activation.RELU)(x),
            output_layer(native, weight, bias)(x, Query(8)).log_probs,
            cache.attend(entries, context),
        ]
        return b"".join(part.tobytes() for part in parts)

    # Where the processor has only one such set, this checks that it repeats itself.
    names = _kernels.instruction_sets()
    names = [name for name in names if name.startswith("avx")] or names[:1]
    assert len({results(name) for name in names * 2}) == 1


def test_numbers_that_are_not_numbers_give_no_tokens_and_spare_other_rows(native, normal):
    x = normal(2, 64)
    x[0] = np.nan
    prediction = output_layer(native, normal(100, 64))(x, Query(3))
    assert not (prediction.log_probs[0] > -np.inf).any()
    assert np.isfinite(prediction.log_probs[1]).all()


def test_bad_shapes_and_indices_never_reach_memory(native, normal):
    output, cache = output_layer(native, normal(10, 8)), native.cache(4, Heads(1, 1, 8))
    x, one = normal(1, 8), ints([1])
    for call in (
        lambda: linear(native, normal(4, 9))(x),
        lambda: linear(native, normal(4, 8))(x.astype(float)),
        lambda: linear(native, normal(4, 8))(x, normal(2, 4)),
        lambda: linear(native, normal(4, 8), normal(5)),
        lambda: output(x, Query(1, TokenLists(ints([0, 1]), ints([10])))),
        lambda: output(x, Query(1, None, TokenLists(ints([0, 1]), ints([-1])))),
        lambda: output(x, Query(1, TokenLists(ints([0, 2]), one))),
        lambda: output.table(ints([10])),
        lambda: cache.store(ints([4]), normal(1, 16), 0),
        lambda: cache.store(one, normal(1, 16), 1),
        lambda: cache.attend(x, Context(ints([0] * 4), ints([4]), one, one)),
        lambda: cache.attend(x, Context(ints([-1] * 4), one, ints([2]), one)),
        lambda: cache.attend(x, Context(ints([0] * 4), one, ints([0]), one)),
    ):
        with pytest.raises(ValueError, match=r"wrong|out of range"):
            call()
