"""Folders that are saved in odd ways, and folders that are damaged."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from livebeam_server.common.errors import StartupError
from livebeam_server.models.export import export
from tests.models import tiny

WEIGHTS = "model.safetensors"
SHARED = "model.shared.weight"
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 297928209\n"
FILES = [WEIGHTS, "config.json", "vocab.json", "source.spm", "target.spm"]


def log_probs(folder):
    return tiny.log_probs(tiny.loaded_from(folder).model, [[5, 9, 7, 0]], [[2, 8, 6]])


def resave(folder, change):
    save_file(change(load_file(folder / WEIGHTS)), folder / WEIGHTS)


def in_float16(folder):
    resave(folder, lambda weights: {name: w.astype(np.float16) for name, w in weights.items()})


def in_bfloat16(folder):
    resave(folder, lambda ws: {n: (w.view("u4") >> 16).astype("u2") for n, w in ws.items()})
    data = (folder / WEIGHTS).read_bytes()
    end = 8 + int.from_bytes(data[:8], "little")
    header = data[8:end].replace(b'"U16"', b'"BF16"')
    (folder / WEIGHTS).write_bytes(len(header).to_bytes(8, "little") + header + data[end:])


def in_shards(folder):
    weights = load_file(folder / WEIGHTS)
    shards = {name: f"part{index % 2}.safetensors" for index, name in enumerate(weights)}
    for shard in set(shards.values()):
        save_file({name: weights[name] for name in shards if shards[name] == shard}, folder / shard)
    tiny.write_json(folder / f"{WEIGHTS}.index.json", {"weight_map": shards})
    (folder / WEIGHTS).unlink()


def with_short_names(folder):
    resave(folder, lambda ws: {name.removeprefix("model."): w for name, w in ws.items()})


def with_byte_order_marks(folder):
    for path, encoding in zip(folder.glob("*.json"), ["utf-16", *["utf-8-sig"] * 3], strict=True):
        path.write_text(path.read_text(), encoding)


def with_nulls(folder):
    tiny.edit_json(folder / "config.json", scale_embedding=None, tie_word_embeddings=None)
    tiny.edit_json(folder / "generation_config.json", bad_words_ids=None, num_beams=None)


def beside_a_damaged_pickle(folder):
    (folder / "pytorch_model.bin").write_bytes(LFS_POINTER)


@pytest.mark.parametrize(
    "alter",
    [
        in_float16,
        in_bfloat16,
        in_shards,
        with_short_names,
        with_byte_order_marks,
        with_nulls,
        beside_a_damaged_pickle,
    ],
)
def test_the_same_model_saved_otherwise(marian, pristine_marian, alter):
    alter(marian)
    assert np.array_equal(log_probs(marian), log_probs(pristine_marian))


@pytest.mark.parametrize(
    "names",
    [
        ["lm_head.weight"],
        ["model.decoder.embed_tokens.weight"],
        ["model.encoder.embed_tokens.weight"],
        [SHARED, "lm_head.weight", "model.encoder.embed_tokens.weight"],
    ],
)
def test_tied_weights_under_any_of_their_names(marian, pristine_marian, names):
    weights = load_file(marian / WEIGHTS)
    table = weights.pop(SHARED)
    save_file(weights | dict.fromkeys(names, table), marian / WEIGHTS)
    assert np.array_equal(log_probs(marian), log_probs(pristine_marian))


def test_marians_stale_output_layer_is_ignored(marian, pristine_marian):
    resave(marian, lambda weights: weights | {"lm_head.weight": weights[SHARED][::-1].copy()})
    assert np.array_equal(log_probs(marian), log_probs(pristine_marian))


def refusal(location):
    with pytest.raises(StartupError) as caught:
        tiny.loaded_from(location)
    (line,) = str(caught.value).splitlines()
    return line


@pytest.mark.parametrize("name", FILES)
def test_a_missing_file_is_named(marian, name):
    (marian / name).unlink()
    assert name in refusal(marian)


@pytest.mark.parametrize("name", FILES)
def test_a_git_lfs_pointer_is_recognised(marian, name):
    (marian / name).write_bytes(LFS_POINTER)
    assert f"{name} is a Git LFS pointer" in refusal(marian)


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("share", [0, 0.001, 0.9])
def test_a_truncated_file_is_named(marian, name, share):
    os.truncate(marian / name, int(share * (marian / name).stat().st_size))
    assert f"{name} is " in refusal(marian)


@pytest.mark.parametrize(
    ("name", "fields", "expected"),
    [
        ("config", {"model_type": "mamba"}, "is a 'mamba' model, and livebeam runs bart"),
        ("config", {"d_model": None}, "config.json has no d_model"),
        ("config", {"d_model": 64}, "has the shape"),
        ("config", {"d_model": "wide"}, 'd_model must be a whole number above 0, not "wide"'),
        ("config", {"encoder_layers": 0}, "encoder_layers must be a whole number above 0"),
        ("config", {"scale_embedding": "false"}, "scale_embedding must be true or false"),
        ("config", {"activation_function": ["relu"]}, "activation_function must be a name"),
        ("generation_config", {"bad_words_ids": 3}, "cannot make sense of"),
        ("config", {"decoder_layers": 3}, "lack model.decoder.layers.2"),
        ("config", {"encoder_attention_heads": 4}, "the same heads"),
        ("config", {"activation_function": "mish"}, "'mish' is not supported"),
        ("config", {"tie_word_embeddings": False}, "lack lm_head.weight"),
        ("generation_config", {"eos_token_id": 9999}, "in eos_token_id, 9999 is not a token"),
        ("generation_config", {"num_beams": "4"}, "num_beams must be a number"),
        ("generation_config", {"num_beams": 5000}, "beam_width must be from 1 to 1024"),
        ("generation_config", {"early_stopping": "yes"}, "early_stopping must be"),
    ],
)
def test_a_wrong_setting_is_named(marian, name, fields, expected):
    tiny.edit_json(marian / f"{name}.json", **fields)
    assert expected in refusal(marian)


def test_quantised_weights_are_refused(marian):
    resave(marian, lambda weights: weights | {SHARED: weights[SHARED].astype(np.int8)})
    assert "as I8" in refusal(marian)


def test_a_missing_shard_is_named(marian):
    in_shards(marian)
    (marian / "part1.safetensors").unlink()
    assert refusal(marian).endswith("part1.safetensors is missing")


def test_shards_must_lie_in_the_folder(marian):
    (marian / WEIGHTS).rename(marian.parent / WEIGHTS)
    index = {"weight_map": {SHARED: f"../{WEIGHTS}"}}
    (marian / f"{WEIGHTS}.index.json").write_text(json.dumps(index))
    assert "a file beside it" in refusal(marian)


def test_what_is_not_a_folder(marian):
    assert "name the model's folder" in refusal(marian / WEIGHTS)
    assert "neither a folder nor a hub id" in refusal(marian / "absent")


def test_export_copies_shards_and_overwrites_nothing(marian, tmp_path):
    in_shards(marian)
    export(str(marian), tmp_path / "new" / "folder")
    assert np.array_equal(log_probs(tmp_path / "new" / "folder"), log_probs(marian))
    with pytest.raises(StartupError, match="already exists"):
        export(str(marian), tmp_path / "new")


def test_a_card_is_read_without_the_weights_or_a_back_end(marian):
    expected = repr(tiny.loaded_from(marian).card)
    (marian / "model.safetensors").unlink()
    code = (
        "import sys; from livebeam_server.engine.loading import read_card;"
        " from livebeam_server.engine.messages import EngineSettings;"
        " print(read_card(EngineSettings(sys.argv[1], 'int8', 1, 0, 1)).card);"
        " assert not {'torch', 'livebeam_server.native._kernels'} & sys.modules.keys()"
    )
    said = subprocess.check_output([sys.executable, "-c", code, marian], text=True)
    assert said.strip() == expected
