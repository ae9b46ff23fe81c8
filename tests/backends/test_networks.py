"""Each shape of network, on the back ends that need no PyTorch."""

import numpy as np
import pytest

from livebeam_server.backends.native import NativeBackend
from livebeam_server.backends.reference import ReferenceBackend
from livebeam_server.native import _kernels
from tests.backends.driving import CACHE_BYTES, Sequences, check_by_the_book
from tests.backends.seeded import SHAPES, seeded_network


@pytest.mark.parametrize("shape", SHAPES)
def test_numpy_by_the_book(shape):
    check_by_the_book(ReferenceBackend(), shape, 1e-4)


@pytest.mark.parametrize("instruction_set", _kernels.instruction_sets())
@pytest.mark.parametrize("shape", SHAPES)
def test_int8_by_the_book(shape, instruction_set):
    check_by_the_book(NativeBackend(3, instruction_set), shape, 0.2)


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_prefill_equals_a_token_a_step_to_the_bit(shape, threads):
    network = seeded_network(**SHAPES[shape])

    def fresh(threads):
        compiled = NativeBackend(threads).compile(network, CACHE_BYTES)
        return Sequences(compiled, ((5, 41), (37, 9), (2, 60), (3, 3)), bool(network.encoder))

    expected, sequences = fresh(1).token_by_token(), fresh(threads)
    rows = sequences.rows()
    np.testing.assert_array_equal(sequences.step(rows)[0], expected)
    order = np.random.default_rng(0).permutation(len(rows))
    np.testing.assert_array_equal(fresh(threads).step([rows[i] for i in order])[0], expected[order])


def test_a_network_without_an_encoder_encodes_nothing():
    compiled = ReferenceBackend().compile(seeded_network(**SHAPES["gpt2"]), CACHE_BYTES)
    with pytest.raises(ValueError, match="no encoder"):
        Sequences(compiled)


def test_grouped_keys_take_less_cache():
    compiled = ReferenceBackend().compile(seeded_network(**SHAPES["llama"]), CACHE_BYTES)
    assert compiled.slot_bytes == 3 * 2 * (3 * 64) * 4  # layers, key and value, width, bytes
