"""Each shape of network, on the back ends that need no PyTorch."""

from pathlib import Path

import numpy as np
import pytest

from livebeam_server.backends.int8.backend import NativeBackend
from livebeam_server.backends.int8.program import Kind
from livebeam_server.backends.reference import ReferenceBackend
from livebeam_server.common.errors import StartupError
from livebeam_server.common.model import Query
from livebeam_server.native import _kernels
from tests.backends.driving import CACHE_BYTES, Sequences, check_by_the_book
from tests.backends.seeded import SHAPES, seeded_network
from tests.native.operations import output_of, predictor
from tests.native.test_tokens import screenable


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
    if SHAPES[shape].get("recurrent"):  # a row must then come after the one that it follows
        order = sorted(order, key=lambda at: rows[at][1])
    np.testing.assert_array_equal(fresh(threads).step([rows[i] for i in order])[0], expected[order])


def test_a_network_without_an_encoder_encodes_nothing():
    compiled = ReferenceBackend().compile(seeded_network(**SHAPES["gpt2"]), CACHE_BYTES)
    with pytest.raises(ValueError, match="no encoder"):
        Sequences(compiled)


def test_grouped_keys_take_less_cache():
    compiled = ReferenceBackend().compile(seeded_network(**SHAPES["llama"]), CACHE_BYTES)
    assert compiled.slot_bytes == 3 * 2 * (3 * 64) * 4  # layers, key and value, width, bytes


def test_all_x86_kernels_agree_to_the_bit():
    names = [name for name in _kernels.instruction_sets() if name.startswith("avx")]
    if len(names) < 2:
        # Nothing here can be compared. But a set that the processor runs must not be missing.
        info = Path("/proc/cpuinfo")
        assert "avx512bw" not in (info.read_text() if info.exists() else "")
        return

    def results(name):
        backend, parts = NativeBackend(2, name), []
        for network in (seeded_network(**shape) for shape in SHAPES.values()):
            compiled = backend.compile(network, CACHE_BYTES)
            sequences = Sequences(compiled, encoder=bool(network.encoder))
            log_probs, prediction = sequences.step(sequences.rows(), attention=True)
            parts += [log_probs, prediction.attention] if network.encoder else [log_probs]
        weight, states, screen = screenable()
        output = output_of(weight)
        parts.append(predictor(output, output.screened(screen))(states, Query(30)).log_probs)
        return b"".join(part.tobytes() for part in parts)

    assert len(set(map(results, names))) == 1


def test_an_instruction_set_that_the_processor_lacks_gets_one_line():
    lacking = next(n for n in ("arm-dot", "avx2") if n not in _kernels.instruction_sets())
    with pytest.raises(StartupError, match=f"^--kernels {lacking}: .* runs only .*portable$"):
        NativeBackend(1, lacking)


@pytest.mark.parametrize(("shift", "is_sparse"), [(-2, True), (0, False)])
def test_a_relus_zeros_are_skipped_only_where_most_are_zeros(shift, is_sparse):
    network = seeded_network(**SHAPES["t5"])
    layers = network.decoder.layers
    for at, layer in enumerate(layers):
        enter = layer.feed_forward.enter._replace(bias=np.full(100, shift, "f"))
        layers[at] = layer._replace(feed_forward=layer.feed_forward._replace(enter=enter))
    compiled = NativeBackend(1).compile(network, CACHE_BYTES)
    sequences = Sequences(compiled)
    compiled.decoder.start_tally()
    sequences.step(sequences.rows())
    tallies = compiled.decoder.end_tally()
    skipping = [one for one in tallies if one.instruction.kind == Kind.MULTIPLY and one.work]
    assert len(skipping) == len(layers) * is_sparse
