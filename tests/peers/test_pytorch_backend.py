"""What the PyTorch back end must do beyond giving the right logits."""

from dataclasses import replace

import numpy as np
import pytest

import livebeam
from livebeam_server.backends.base import Activation
from livebeam_server.backends.choice import choose_backend
from livebeam_server.backends.pytorch import TorchBackend
from livebeam_server.backends.reference import ReferenceBackend
from livebeam_server.common.errors import StartupError
from livebeam_server.common.model import Query, TokenLists
from livebeam_server.models.architectures import architecture_of
from livebeam_server.models.checkpoint import Checkpoint
from livebeam_server.models.transformer import Transformer
from tests.servers import running_server


def ints(*values):
    return np.array(values, np.int32)


@pytest.mark.parametrize("name", ["flan_t5", "bart", "nllb"])
def test_the_layers_never_read_the_device(saved_model, name):
    """The meta device has shapes and no values, and refuses tensors from another device."""
    backend, checkpoint = TorchBackend("meta", "float16", 1), Checkpoint(saved_model(name).folder)
    network = architecture_of(checkpoint).build(checkpoint, backend)
    model = Transformer(replace(network, output_layer=lambda x, _: x), backend, 1 << 20)
    roots = model.encode([[4, 5, 2], [6] * 70])
    _, x = model.step(roots.repeat(2), ints(3, 4, 5, 6), Query(2))
    assert (x.device.type, tuple(x.shape)) == ("meta", (4, 32))


@pytest.mark.parametrize("count", [1, 3, 9])
def test_queries_are_answered_as_by_numpy(count):
    random = np.random.default_rng(0)
    weight, inputs = (random.normal(size=(rows, 8)).astype(np.float32) for rows in (6, 3))
    excluded = TokenLists.of({0: ints(0, 1, 2, 3), 2: ints(5)}, 3)
    query = Query(count, excluded, TokenLists.of({0: ints(1), 1: ints(4, 0)}, 3))
    ours, reference = (
        backend.output_layer(weight)(backend.table(inputs)(ints(0, 1, 2)), query)
        for backend in (TorchBackend("cpu", "float32", 1), ReferenceBackend())
    )
    for name in ("log_probs", "extra_log_probs", "normalizers"):
        np.testing.assert_allclose(getattr(ours, name), getattr(reference, name), atol=1e-5)
    offered = reference.log_probs > -np.inf
    assert np.array_equal(ours.tokens[offered], reference.tokens[offered])


def test_t5s_large_activations_survive_float16():
    backend, large = TorchBackend("cpu", "float16", 1), np.full((1, 4), 1000, np.float32)
    layer = backend.linear(large[:, :2] / 1000, activation=Activation.RELU, gated=True)
    assert layer(backend.table(large)(ints(0)).half()).item() == 2e6


def test_an_absent_gpu_gets_one_line():
    with pytest.raises(StartupError, match=r"^--device cuda:99: PyTorch \S+ sees \d+ GPUs"):
        choose_backend("float16", 1, "cuda:99")


def test_t5_small_is_served_in_bfloat16():
    with (
        running_server("--precision", "bfloat16", "--threads", 1) as server,
        livebeam.Client(server.address) as client,
    ):
        assert client.describe().models[0].backend == "pytorch-cpu"
        translation = client.translate("The house is small.", target_language="de")
    assert (translation.text, translation.results[0].precision) == (
        "Das Haus ist klein.",
        "bfloat16",
    )
