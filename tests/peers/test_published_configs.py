"""Seeded weights under the configs and vocabularies that OPUS-MT and MADLAD-400 publish."""

import shutil

import pytest
import torch
import transformers

from tests.models import tiny

# Only the sizes differ from the published ones.
SMALL = {name: value for name, value in tiny.classic_config(0).items() if "coder_" in name}
SMALL |= {"d_model": tiny.WIDTH, "num_hidden_layers": SMALL["encoder_layers"]}


@pytest.mark.parametrize("pad_bias", [0, 9])
@pytest.mark.parametrize(
    ("name", "languages", "tag", "source"),
    [
        ("zh-en", ("zh", "en"), "", "这个房子很小，但是花园很大。"),
        ("tc-big-en-pt", ("en", "pt-BR"), ">>pob<< ", tiny.ENGLISH[0]),
    ],
)
def test_opus_mt(shared_data, tmp_path, name, languages, tag, source, pad_bias):
    folder = shutil.copytree(
        shared_data / "opus-mt" / name, tmp_path / name, copy_function=shutil.copyfile
    )
    folder.chmod(0o700)
    tiny.edit_json(folder / "config.json", **SMALL, init_std=0.2)
    torch.manual_seed(0)
    config = transformers.AutoConfig.from_pretrained(folder)
    model = transformers.MarianMTModel(config).eval()
    model.final_logits_bias[0, config.pad_token_id] = pad_bias
    model.save_pretrained(tmp_path / "weights")
    shutil.copy(tmp_path / "weights" / "model.safetensors", folder)

    model = transformers.MarianMTModel.from_pretrained(folder)
    inputs = transformers.MarianTokenizer.from_pretrained(folder)(tag + source, return_tensors="pt")
    outputs = {"num_return_sequences": 3, "return_dict_in_generate": True, "output_scores": True}
    theirs = model.generate(**inputs, max_new_tokens=12, early_stopping=True, **outputs)
    (ours,) = tiny.search(tiny.loaded_from(folder), [source], languages, n_best=3, max_tokens=12)
    assert [one.tokens for one in ours] == theirs.sequences[:, 1:].tolist()
    assert [one.score for one in ours] == pytest.approx(theirs.sequences_scores.tolist(), abs=1e-4)


@pytest.mark.parametrize("saved_as", ["spiece.model", "tokenizer.json"])
def test_madlads_tags_are_its_target_languages(tmp_path, saved_as):
    ids = {"pad_id": 1, "eos_id": 2, "unk_id": 0, "bos_id": -1}
    tags = ["<2de>", "<2zh_Hant>", "<2zh>", "<2translate>"]
    names = tiny.train_sentencepiece(
        tmp_path / "spiece.model", tiny.ENGLISH, user_defined_symbols=tags, **ids
    )
    sizes = {"d_model": 32, "d_kv": 16, "d_ff": 48, "num_heads": 2, "num_layers": 1}
    config = transformers.T5Config(
        vocab_size=len(names), eos_token_id=2, decoder_start_token_id=0, **sizes
    )
    transformers.T5ForConditionalGeneration(config).save_pretrained(tmp_path)
    if saved_as == "tokenizer.json":
        transformers.T5Tokenizer.from_pretrained(tmp_path, extra_ids=0).save_pretrained(tmp_path)
    loaded = tiny.loaded_from(tmp_path)
    assert loaded.card.language_groups == [(["mul"], ["de", "zh", "zh-Hant"])]
    tokens, unreadable = loaded.tokenizer.encode_source(
        loaded.card.prompt(("mul", "de")).text + "The"
    )
    assert names.index("<2de>") in tokens and not unreadable
