"""A model's results never depend on which other models have been calibrated."""

import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from livebeam_server.backends.int8 import backend as native
from livebeam_server.common.model import Context, Query
from tests.models import tiny
from tests.models.tiny_language import save_llama


@pytest.fixture
def check(tmp_path, monkeypatch):
    """Compares a model's results with a used cache and with an empty one, and returns them."""
    monkeypatch.setattr(native, "_OBSERVED", (4, 6))
    monkeypatch.setattr(native, "_SAMPLED", (1, 16, 12))

    def results(folder, cache):
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / cache))
        model, rows = tiny.loaded_from(folder, "int8").model, np.arange(9, dtype="i")
        links = np.arange(tiny.CACHE_BYTES // model.slot_bytes, dtype="i") - 1
        own = Context(links, rows, rows + 1, rows)
        found = model.step(rows, own, own, Query(5))
        return model.screen_rank, found.tokens.tobytes(), found.log_probs.tobytes()

    def compare(folder):
        shutil.rmtree(tmp_path / "empty", ignore_errors=True)
        used = results(folder, "used")
        assert used == results(folder, "empty")
        return used

    return compare


def change_each(folder, names):
    """In place, one number at a time."""
    weights, random = load_file(folder / "model.safetensors"), np.random.default_rng(0)
    for name in names or weights:
        changed = weights[name].copy()
        changed.flat[random.integers(changed.size)] += 4
        save_file(weights | {name: changed}, folder / "model.safetensors")
        yield name


def test_a_change_to_any_one_tensor_gets_its_own_statistics(check, tmp_path):
    folder = save_llama(tmp_path / "llama", chat=None, width=128, depth=3)
    base = check(folder)
    for name in change_each(folder, None):
        assert check(folder) != base, name


def test_a_changed_tensor_gets_its_own_screen(check, tmp_path):
    folder = save_llama(tmp_path / "llama", chat=None, width=128, depth=1, size=8192)
    weights = load_file(folder / "model.safetensors")
    weights["model.norm.weight"][24:] = 0  # so few directions that a screen holds
    weights["model.norm.weight"] *= 12
    save_file(weights, folder / "model.safetensors")
    assert check(folder)[0]
    for _ in change_each(folder, ["model.embed_tokens.weight", "model.norm.weight"]):
        check(folder)


def test_other_settings_or_a_padded_vocabulary_get_their_own_statistics(check, tmp_path):
    folder = save_llama(tmp_path / "llama", chat=None, width=128)
    check(folder)
    tiny.edit_json(folder / "config.json", rope_theta=50.0)
    check(folder)
    weights, name = load_file(folder / "model.safetensors"), "model.embed_tokens.weight"
    weights[name] = np.pad(weights[name], ((0, 52), (0, 0)))
    save_file(weights, folder / "model.safetensors")
    tiny.edit_json(folder / "config.json", vocab_size=len(weights[name]))
    check(folder)
