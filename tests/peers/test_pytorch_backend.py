"""What the PyTorch back end must do beyond giving the right logits."""

import numpy as np
import pytest

import livebeam
from livebeam_server.backends.choice import choose_backend
from livebeam_server.backends.network import Activation, Linear
from livebeam_server.backends.prediction import predict
from livebeam_server.backends.pytorch.backend import TorchBackend
from livebeam_server.backends.reference import ReferenceBackend
from livebeam_server.common.errors import StartupError
from livebeam_server.common.model import Context, Masks, Query, TokenLists
from livebeam_server.service.settings import parse_settings
from tests.backends.driving import CACHE_BYTES, Sequences, check_by_the_book
from tests.backends.seeded import SHAPES, VOCABULARY, seeded_network
from tests.peers.checkpoints import DEVICE
from tests.servers import running_server


def ints(*values):
    return np.array(values, np.int32)


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("float16", 0.03)])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("gathered", [0, 1 << 30], ids=["in groups", "as a graph does"])
def test_by_the_book(shape, precision, tolerance, gathered):
    backend = TorchBackend(DEVICE, precision, 1)
    backend.most_gathered_bytes = gathered
    check_by_the_book(backend, shape, tolerance)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("gathered", [0, 1 << 30], ids=["in groups", "as a graph does"])
def test_the_layers_never_read_the_device(shape, gathered, monkeypatch):
    """The meta device has shapes and no values, and refuses tensors from another device."""
    network, seen = seeded_network(**SHAPES[shape]), []

    def on_the_host(_self, logits, query):
        seen.append((logits.device.type, tuple(logits.shape)))
        return predict(np.zeros(logits.shape, np.float32), query)

    monkeypatch.setattr(TorchBackend, "predict", on_the_host)
    backend = TorchBackend("meta", "float16", 1)
    backend.most_gathered_bytes = gathered
    compiled = backend.compile(network, CACHE_BYTES)
    sequences = Sequences(compiled, ((3, 2), (64, 2)), bool(network.encoder))
    sequences.step(sequences.rows())
    assert seen == [("meta", (4, VOCABULARY))]


@pytest.mark.parametrize("count", [1, 3, 9])
def test_queries_are_answered_as_by_numpy(count):
    random = np.random.default_rng(0)
    weight, inputs = (random.normal(size=(rows, 8)).astype(np.float32) for rows in (6, 3))
    excluded = TokenLists.of({0: ints(0, 1, 2, 3), 2: ints(5)}, 3)
    query = Query(count, excluded, TokenLists.of({0: ints(1), 1: ints(4, 0)}, 3))
    query.allowed = Masks(ints(2), np.array([[0b110101]], np.uint8))
    ours, reference = (
        backend.predict(backend.linear(Linear(weight.copy))(backend.tensor(inputs)), query)
        for backend in (TorchBackend(DEVICE, "float32", 1), ReferenceBackend())
    )
    for name in ("log_probs", "extra_log_probs", "normalizers"):
        np.testing.assert_allclose(getattr(ours, name), getattr(reference, name), atol=1e-5)
    offered = reference.log_probs > -np.inf
    assert np.array_equal(ours.tokens[offered], reference.tokens[offered])


def test_t5s_large_activations_survive_float16():
    backend, large = TorchBackend(DEVICE, "float16", 1), np.full((1, 4), 1000, np.float32)
    layer = backend.linear(Linear(lambda: large[:, :2] / 1000, None, None, Activation.RELU, True))
    assert layer(backend.table(large)(ints(0)).half()).item() == 2e6


@pytest.mark.parametrize("window", [0, 100])
def test_a_prefills_rows_share_one_copy_of_their_keys(window):
    links, last = np.arange(-1, 599, dtype=np.int32), np.arange(344, 600, dtype=np.int32)
    plan = TorchBackend("cpu", "float32", 1).context(Context(links, last, last + 1, last), window)
    (batch,) = plan.batches
    first = 344 - 99 if window else 0
    assert batch.slots[:, : 600 - first].tolist() == [list(range(first, 600))]


@pytest.mark.parametrize(("major", "precision"), [(7, "float16"), (8, "bfloat16")])
def test_the_card_decides_the_default_precision(monkeypatch, major, precision):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
    monkeypatch.setattr("torch.cuda.get_device_capability", lambda _: (major, 5))
    (settings,) = parse_settings(["--device=cuda"]).models.values()
    assert choose_backend(settings.precision, 1, settings.device).precision == precision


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
