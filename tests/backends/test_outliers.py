"""int8 on a language model with outlying activations."""

import numpy as np
import pytest

from livebeam_server.backends.int8.backend import NativeBackend, NativeNetwork
from livebeam_server.backends.int8.calibration_cache import screens_folder
from livebeam_server.backends.network import Calibration
from livebeam_server.backends.reference import ReferenceBackend
from livebeam_server.models.checkpoint.folder import ModelFolder
from livebeam_server.models.families import network_of
from livebeam_server.native import _kernels
from tests.backends.driving import CACHE_BYTES, Sequences
from tests.models.tiny_language import save_llama


@pytest.fixture
def network(tmp_path, monkeypatch):
    """A few columns of each norm are 100 times larger, and the weights that read them smaller."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    plain = network_of(ModelFolder(save_llama(tmp_path / "llama", width=136)))
    factors = np.where(np.arange(136) % 20, 1, 100).astype("f")

    def outlying(block):
        enter, norm = block.enter, block.enter.norm
        norm = norm._replace(gain=norm.gain * factors)
        weight = enter.weight() / factors / 2
        return block._replace(enter=enter._replace(weight=weight.copy, norm=norm))

    layers = [
        layer._replace(
            attention=outlying(layer.attention), feed_forward=outlying(layer.feed_forward)
        )
        for layer in plain.decoder.layers
    ]
    return plain._replace(decoder=plain.decoder._replace(layers=layers))


def log_probs(compiled):
    sequences = Sequences(compiled, encoder=False)
    return sequences.step(sequences.rows())[0]


def test_fits_lessen_the_error_with_every_instruction_set(network):
    expected, results = log_probs(ReferenceBackend().compile(network, CACHE_BYTES)), {}
    for name in _kernels.instruction_sets():
        results[name] = log_probs(NativeBackend(2, name).compile(network, CACHE_BYTES))
        plain = log_probs(NativeNetwork(network, CACHE_BYTES))
        assert np.abs(results[name] - expected).mean() < 0.75 * np.abs(plain - expected).mean()
    assert len({one.tobytes() for name, one in results.items() if name.startswith("avx")}) <= 1


def test_huge_constant_columns_in_the_last_state_leave_the_softmax_whole(network):
    """GPT-2 has them. They would swamp the estimates that complete the softmax's denominator."""
    output, huge = network.output, np.arange(136) % 50 == 0
    weight = np.where(huge, 0.02, output.weight()).astype("f")
    norm = output.norm._replace(bias=np.where(huge, 300, 0).astype("f"))
    network = network._replace(output=output._replace(weight=weight.copy, norm=norm))
    fitted = NativeBackend(1).compile(network, CACHE_BYTES)
    plain = NativeNetwork(network, CACHE_BYTES)
    expected = log_probs(ReferenceBackend().compile(network, CACHE_BYTES))
    # What all of a row's tokens are off by is its denominator's error.
    errors = [np.abs((log_probs(one) - expected).mean(axis=1)).mean() for one in (fitted, plain)]
    assert errors[0] < errors[1] / 3


def test_statistics_are_kept_and_made_again_when_damaged(network, monkeypatch, tmp_path):
    calibration = Calibration(files=ModelFolder(tmp_path / "llama").files())
    first = log_probs(NativeBackend(1).compile(network, CACHE_BYTES, calibration))
    (path,) = screens_folder().glob("*layers*")
    path.write_bytes(path.read_bytes()[:-99])
    again = NativeBackend(3).compile(network, CACHE_BYTES, calibration)
    np.testing.assert_array_equal(Sequences(again, encoder=False).token_by_token(), first)
    monkeypatch.delattr(NativeNetwork, "measure")
    kept = NativeBackend(1).compile(network, CACHE_BYTES, calibration)
    np.testing.assert_array_equal(log_probs(kept), first)
