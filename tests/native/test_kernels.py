"""Each kernel against NumPy, at awkward sizes. test_sanitizer.py runs this file again."""

import numpy as np
import pytest

from livebeam_server.backends.int8.backend import NativeBackend
from livebeam_server.backends.int8.program import TOKENS, Instruction, Kind, Program, Recorder, pack
from livebeam_server.backends.network import Activation, Heads, Linear, Norm
from livebeam_server.backends.reference import ReferenceBackend
from livebeam_server.common.model import Context, Query, TokenLists
from tests.native import operations
from tests.native.operations import ONE_HEAD, attend, ints, linear, output_layer, run, sparse_linear

native, normal = operations.native, operations.normal
REFERENCE = ReferenceBackend()


def error(got, expected):
    return np.linalg.norm(got - expected) / np.linalg.norm(expected)


def exact(weight, **settings):
    return REFERENCE.linear(Linear(weight.copy, **settings))


def attend_exactly(heads, entries, queries, context, bias):
    cache = REFERENCE.cache(len(entries), heads)
    cache.store(ints(range(len(entries))), entries.astype(np.float16).astype(np.float32), 0)
    return cache.attend(queries, REFERENCE.context(context), bias)


@pytest.mark.parametrize("rows", [1, 2, 3, 4, 5, 6, 7, 13, 16, 17, 50])
@pytest.mark.parametrize(("outputs", "inputs"), [(1, 3), (15, 63), (16, 64), (41, 65), (200, 333)])
def test_products(native, normal, rows, outputs, inputs):
    weight, bias, x = normal(outputs, inputs), normal(outputs), normal(rows, inputs)
    bound = 0.08 * np.outer(np.linalg.norm(x, axis=1), np.linalg.norm(weight, axis=1)) / inputs**0.5
    assert (np.abs(linear(weight, bias)(x) - (x @ weight.T + bias)) < bound).all()


@pytest.mark.parametrize("sparse", [False, True])
def test_a_product_adds_to_a_residual(native, normal, sparse):
    weight, x = normal(70, 70), normal(9, 70)
    layer = pack(Linear(weight.copy, activation=Activation.RELU), sparse=sparse)
    norm = Norm(np.ones(70, "f"), None, 0, False)
    multiply = Instruction(Kind.MULTIPLY, 1, 0, layer=layer)
    start = [Instruction(Kind.LOAD, width=70), Instruction(Kind.NORMALIZE, 0, 1, 70, norm=norm)]
    results = np.empty((2, *x.shape), "f")
    for adds, saved in enumerate(results):
        steps = [*start, multiply._replace(accumulate=adds), Instruction(Kind.SAVE, width=70)]
        Program(ONE_HEAD, steps).run(len(x), loaded=x, saved=saved)
    np.testing.assert_array_equal(results[1], results[0] + x)


@pytest.mark.parametrize("shift", [-9, -1.6, 0, 9])  # from no positive input to nothing else
@pytest.mark.parametrize(("outputs", "inputs"), [(1, 3), (63, 64), (65, 65), (330, 133)])
def test_products_that_skip_a_relus_zeros(native, normal, outputs, inputs, shift):
    weight, bias, x = normal(outputs, inputs), normal(outputs), normal(37, inputs) + shift
    layer = sparse_linear(weight, bias)
    assert error(layer(x), np.maximum(x, 0) @ weight.T + bias) < 0.015
    np.testing.assert_array_equal(layer(x[20:21])[0], layer(x)[20])


def test_more_rows_than_one_band(native, normal):
    weight, x = normal(20, 4100), normal(250, 4100)
    assert error(linear(weight)(x), x @ weight.T) < 0.02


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
    np.testing.assert_allclose(linear(x)(x), x @ x.T, rtol=0.04)


@pytest.mark.parametrize("gated", [False, True])
@pytest.mark.parametrize("activation", list(Activation)[1:])
def test_activations(native, normal, activation, gated):
    # One input a row, so that nothing is lost to rounding.
    x = np.concatenate([4 * normal(300, 1 + gated), np.full((2, 1 + gated), [[-200], [200]], "f")])
    one, settings = np.ones((1, 1), "f"), {"activation": activation, "gated": gated}
    got, expected = (make(one, **settings)(x) for make in (linear, exact))
    np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-5)
    weight, x = normal(9, 77), normal(4, 77 * (1 + gated))
    assert error(*(make(weight, **settings)(x) for make in (linear, exact))) < 0.03


@pytest.mark.parametrize("centered", [False, True])
@pytest.mark.parametrize("width", [3, 8, 67])
def test_norms(native, normal, width, centered):
    norm = Norm(normal(width), normal(width) if centered else None, 1e-5, centered)
    x, weight = normal(5, width) + 2, normal(30, width)
    got = run(Instruction(Kind.NORMALIZE, width=width, norm=norm), x, width)
    np.testing.assert_allclose(got, REFERENCE.norm(norm)(x), atol=1e-5)
    assert error(linear(weight, norm=norm)(x), exact(weight, norm=norm)(x)) < 0.03


def embedding(weight):
    recorder = Recorder(ONE_HEAD)
    recorder.table(weight)(TOKENS)
    (embed,) = recorder.take()
    return lambda tokens: run(embed, weight[: len(tokens)], weight.shape[1], tokens=tokens)


def test_tables_round_as_float16_and_clamp(native, normal):
    values = normal(40, 21) * np.float32(10) ** np.linspace(-9, 6, 40, dtype="f")[:, None]
    expected = values.clip(-65504, 65504).astype(np.float16).astype(np.float32)
    np.testing.assert_array_equal(embedding(values)(ints(range(40))), expected)


@pytest.mark.parametrize("biased", [False, True])
@pytest.mark.parametrize(
    "heads", [(1, 1, 1), (3, 3, 5), (8, 8, 64), (6, 2, 64), (12, 12, 64), (9, 3, 72), (3, 1, 128)]
)
def test_attention(native, normal, heads, biased):
    heads, slots = Heads(*heads), ints(np.random.default_rng(1).permutation(50))
    links = np.zeros(50, np.int32)
    links[slots[1:]] = slots[:-1]
    lengths = ints([1, 2, 9, 9, 50])
    context = Context(links, slots[lengths - 1], lengths, ints([0, 1, 8, 3, 20]))
    bias = normal(11, heads.queries) if biased else None
    given = heads, normal(50, 2 * heads.key_width), normal(5, heads.query_width + 3), context, bias
    np.testing.assert_allclose(attend(*given), attend_exactly(*given), atol=1e-4)


@pytest.mark.parametrize("size", [24, 64])
@pytest.mark.parametrize(
    "beam", [[4, 5], [3, 4, 5], [5, 5, 6, 3], [0, 1, 3, 2], [3, 0, 4, 5, 6, 7, 4, 1, 5, 5, 3]]
)
def test_rows_that_share_a_past_attend_as_they_would_alone(native, normal, beam, size):
    # A tree: 3 and 4 part after 1; 5 and 6 after 2; 7 has another root.
    links, depths = ints([0, 0, 0, 1, 1, 2, 2, 8, 9, 9]), ints([1, 2, 2, 3, 3, 3, 3, 3, 2, 1])
    last, positions, heads = ints(beam), ints(range(len(beam))), Heads(10, 10, size)
    context = Context(links, last, depths[last], positions)
    entries, queries, bias = normal(10, 20 * size), normal(len(beam), 10 * size), normal(7, 10)
    together = attend(heads, entries, queries, context, bias)
    expected = attend_exactly(heads, entries, queries, context, bias)
    np.testing.assert_allclose(together, expected, atol=1e-4)
    for row in range(len(beam)):
        alone = Context(links, *(column[row : row + 1] for column in context[1:]))
        got = attend(heads, entries, queries[[row]], alone, bias)
        np.testing.assert_array_equal(got[0], together[row])


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_neither_neighbours_nor_threads_change_a_bit(native, normal, threads):
    layer, x = linear(normal(100, 130)), normal(45, 130) * normal(45, 1) ** 4
    together = layer(x)
    NativeBackend(threads, native)
    np.testing.assert_array_equal(np.concatenate([layer(row[None]) for row in x]), together)


def test_bad_shapes_and_indices_never_reach_memory(native, normal):
    output, heads, entries = output_layer(normal(10, 8)), Heads(1, 1, 8), normal(4, 16)
    x, one, links = normal(1, 8), ints([1]), ints([0] * 4)
    store = Instruction(Kind.STORE, column=1)
    cache = {"cache": entries.astype(np.float16), "own": Context(links, one, one, one)}
    for call in (
        lambda: linear(normal(4, 8))(x.astype(float)),
        lambda: linear(normal(4, 8), normal(5)),
        lambda: linear(normal(4, 8), sparse=True),
        lambda: output(normal(1, 9), Query(1)),
        lambda: output(x, Query(1, TokenLists(ints([0, 1]), ints([10])))),
        lambda: output(x, Query(1, None, TokenLists(ints([0, 1]), ints([-1])))),
        lambda: output(x, Query(1, TokenLists(ints([0, 2]), one))),
        lambda: output(x, Query(1, counts=ints([-1]))),
        lambda: embedding(normal(10, 8))(ints([10])),
        lambda: run(store, x, 8, heads, slots=ints([4]), slot_count=4, **cache),
        lambda: run(store, x, 8, heads, slots=one, slot_count=5, **cache),
        lambda: run(store._replace(cache=1), x, 8, heads, slots=one, slot_count=4, **cache),
        lambda: run(store._replace(reads=3), x, 8, heads, slots=one, slot_count=4, **cache),
        lambda: attend(Heads(3, 2, 4), entries, x, Context(links, one, one, one)),
        lambda: attend(heads, entries, x, Context(links, ints([4]), one, one)),
        lambda: attend(heads, entries, x, Context(links - 1, one, ints([2]), one)),
        lambda: attend(heads, entries, x, Context(links, one, ints([0]), one)),
        lambda: attend(heads, entries, x, Context(links, one, ints([5]), one)),
    ):
        with pytest.raises(ValueError, match=r"wrong|out of range"):
            call()
