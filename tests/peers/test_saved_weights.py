"""Weights as PyTorch and transformers write them, and `livebeam export`."""

import copy
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

from livebeam_server.common.errors import StartupError
from livebeam_server.models.export import export
from tests.models import tiny


def log_probs(folder):
    return tiny.log_probs(tiny.loaded_from(folder).model, [[5, 9, 7, 2]], [[2, 8, 6]])


def without_weights(saved, folder):
    return shutil.copytree(saved.folder, folder, ignore=shutil.ignore_patterns("*.safetensors"))


def pickled(saved, folder, **settings):
    torch.save(
        saved.model.state_dict(), without_weights(saved, folder) / "pytorch_model.bin", **settings
    )
    return folder


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_shards_in_half_precision(saved_model, tmp_path, dtype):
    saved = saved_model("bart")
    half = copy.deepcopy(saved.model).to(dtype)
    half.save_pretrained(without_weights(saved, tmp_path / "half"), max_shard_size="20KB")
    half.float().save_pretrained(without_weights(saved, tmp_path / "whole"))
    assert len(list((tmp_path / "half").glob("*.safetensors"))) > 2
    assert np.array_equal(log_probs(tmp_path / "half"), log_probs(tmp_path / "whole"))


@pytest.mark.parametrize("name", ["marian", "marian_with_two_vocabularies", "nllb", "mt5"])
@pytest.mark.parametrize("zipped", [True, False])
def test_pickled_weights_load_and_export(saved_model, tmp_path, name, zipped):
    saved = saved_model(name)
    folder = pickled(saved, tmp_path / "in", _use_new_zipfile_serialization=zipped)
    export(str(folder), tmp_path / "out")
    for each in (folder, tmp_path / "out"):
        assert np.array_equal(log_probs(each), log_probs(saved.folder))
    again = transformers.AutoModelForSeq2SeqLM.from_pretrained(tmp_path / "out")
    assert torch.equal(again.lm_head.weight, saved.model.lm_head.weight)


def test_pickled_shards(saved_model, tmp_path):
    saved = saved_model("m2m100")
    folder, tensors = without_weights(saved, tmp_path / "in"), saved.model.state_dict()
    shards = {name: f"part{index % 3}.bin" for index, name in enumerate(tensors)}
    for shard in set(shards.values()):
        torch.save(
            {name: tensors[name] for name in shards if shards[name] == shard}, folder / shard
        )
    tiny.write_json(folder / "pytorch_model.bin.index.json", {"weight_map": shards})
    assert np.array_equal(log_probs(folder), log_probs(saved.folder))


def test_a_loaded_model_keeps_no_file_mapped(saved_model, tmp_path):
    loaded = tiny.loaded_from(pickled(saved_model("marian"), tmp_path / "in"))
    assert str(tmp_path) not in Path("/proc/self/maps").read_text()
    assert tiny.search(loaded, ["Yes."])


def test_an_exported_model_is_served_without_pytorch(saved_model, tmp_path):
    folder, out = pickled(saved_model("marian"), tmp_path / "in"), tmp_path / "out"
    livebeam = [sys.executable, "-m", "livebeam"]
    subprocess.run([*livebeam, "export", folder, out], check=True)
    assert (out / "model.safetensors").stat().st_mode == (out / "config.json").stat().st_mode

    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['torch'] = None")
    translate = [*livebeam, "translate", "--threads=1", "--to=fr", "Yes.", "--model"]
    bare = {"env": os.environ | {"PYTHONPATH": str(tmp_path)}, "capture_output": True, "text": True}
    assert subprocess.run([*translate, out], check=True, **bare).stdout.strip()
    (line,) = subprocess.run([*translate, folder], **bare).stderr.splitlines()
    assert "pip install 'torch>=2.6'" in line and "livebeam export" in line


class MakesAFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_a_pickles_code_is_not_run(saved_model, tmp_path):
    folder = without_weights(saved_model("marian"), tmp_path / "in")
    torch.save({"weight": MakesAFolder(tmp_path / "ran")}, folder / "pytorch_model.bin")
    with pytest.raises(StartupError, match="more than tensors"):
        tiny.loaded_from(folder)
    assert not (tmp_path / "ran").exists()


def test_a_truncated_pickle_exports_nothing(saved_model, tmp_path):
    folder = pickled(saved_model("marian"), tmp_path / "in")
    os.truncate(folder / "pytorch_model.bin", 50_000)
    with pytest.raises(StartupError, match="truncated"):
        export(str(folder), tmp_path / "out")
    assert not list((tmp_path / "out").iterdir())


def test_an_old_pytorch_is_not_trusted_with_a_pickle(saved_model, tmp_path, monkeypatch):
    folder = pickled(saved_model("marian"), tmp_path / "in")
    monkeypatch.setattr(torch, "__version__", "2.5.1+cu121")
    with pytest.raises(StartupError, match="newer PyTorch"):
        tiny.loaded_from(folder)
