"""Each decoder-only family against transformers, on every back end."""

import json
from functools import cache

import numpy as np
import pytest
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from livebeam_server.common.model import Context, Query, TokenLists
from livebeam_server.engine import loading
from tests.engines import run, text_with
from tests.models import tiny
from tests.peers.test_architectures import BACKENDS

_LLAMA = {
    "hidden_size": 64,
    "intermediate_size": 80,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 256,
}
_STRETCHED = {"rope_theta": 500.0, "factor": 4.0, "original_max_position_embeddings": 64}
_LLAMA3 = {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0, **_STRETCHED}
_WINDOWED = {"use_sliding_window": True, "sliding_window": 9, "max_window_layers": 1}
FAMILIES = {
    "gpt2": {"n_embd": 64, "n_layer": 2, "n_head": 2, "scale_attn_by_inverse_layer_idx": True},
    "llama": _LLAMA | {"attention_bias": True, "mlp_bias": True, "tie_word_embeddings": True},
    "llama-linear": _LLAMA | {"rope_parameters": {"rope_type": "linear", "factor": 3.0}},
    "llama-dynamic": _LLAMA | {"rope_parameters": {"rope_type": "dynamic", "factor": 3.0}},
    "llama-3": _LLAMA | {"rope_parameters": _LLAMA3, "hidden_size": 128},
    "mistral": _LLAMA | {"sliding_window": 7, "head_dim": 64},
    "mistral-whole": _LLAMA | {"sliding_window": None},
    "qwen2": _LLAMA | _WINDOWED,
    "qwen3": _LLAMA | {"head_dim": 128, "rope_parameters": {"rope_type": "yarn", **_STRETCHED}},
}
CHAT = (
    "{{ bos_token }}{% for m in messages %}<turn>{{ m.role }}\n{{ m.content | trim }}</s>\n"
    "{% endfor %}<turn>assistant\n"
)


def sentencepiece_like():
    """As Llama's and Mistral's: only a text's very start gets a space."""
    made = Tokenizer(models.BPE(unk_token="<unk>"))
    made.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first")
    made.decoder = decoders.Metaspace(prepend_scheme="first")
    special = ["<unk>", "<s>", "</s>", "<turn>"]
    trainer = trainers.BpeTrainer(vocab_size=120, special_tokens=special, show_progress=False)
    made.train_from_iterator([*tiny.ENGLISH, "user\nsystem\nassistant"], trainer)
    made.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=made, bos_token="<s>", eos_token="</s>", chat_template=CHAT
    )


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    @cache
    def make(name):
        torch.manual_seed(0)
        folder, tokenizer = tmp_path_factory.mktemp(name), sentencepiece_like()
        config = transformers.AutoConfig.for_model(
            name.partition("-")[0],
            **FAMILIES[name] | {"vocab_size": len(tokenizer), "bos_token_id": 1, "eos_token_id": 2},
        )
        model = transformers.AutoModelForCausalLM.from_config(config).eval()
        spread = 0.8 / config.hidden_size**0.5  # so that one tolerance suits every width
        for key, values in model.named_parameters():  # biases and gains start out idle
            is_gain = values.ndim == 1 and key.endswith("weight")
            torch.nn.init.normal_(values, is_gain, spread)
        model.save_pretrained(folder), tokenizer.save_pretrained(folder)
        # Only the test of tokens needs a template, which takes a process to read.
        if name != "llama":
            (folder / "chat_template.jinja").unlink()
        return folder, model, tokenizer

    return make


def log_probs(model, tokens):
    """[tokens, vocabulary]: most are prefilled, and the last few are read one a step."""
    links, size = (
        np.arange(tiny.CACHE_BYTES // model.slot_bytes, dtype="i") - 1,
        model.vocabulary_size,
    )
    steps = []
    for rows in np.split(np.arange(len(tokens), dtype="i"), range(len(tokens) - 3, len(tokens))):
        every = TokenLists.of(dict.fromkeys(range(len(rows)), np.arange(size)), len(rows))
        own = Context(links, rows, rows + 1, rows)
        steps.append(model.step(tokens[rows], own, own, Query(1, extra=every)).extra_log_probs)
    return np.concatenate(steps).reshape(-1, size)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", FAMILIES)
def test_logits(saved, name, backend, monkeypatch, tmp_path):
    (folder, model, tokenizer), (make, tolerance) = saved(name), BACKENDS[backend]
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(loading, "choose_backend", lambda *_: make())
    tokens = np.random.default_rng(0).integers(len(tokenizer), size=90, dtype="i")
    with torch.no_grad():
        theirs = model(torch.tensor(tokens[None])).logits[0].log_softmax(1).numpy()
    ours = log_probs(tiny.loaded_from(folder).model, tokens)
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance)


def test_rope_settings_as_transformers_4_wrote_them(saved, tmp_path):
    folder, tokens = saved("llama-3")[0], np.arange(90, dtype="i")
    config = json.loads((folder / "config.json").read_text())
    rope = config.pop("rope_parameters")
    for path in folder.iterdir():
        (tmp_path / path.name).write_bytes(path.read_bytes())
    older = config | {"rope_theta": rope.pop("rope_theta"), "rope_scaling": rope}
    tiny.write_json(tmp_path / "config.json", older)
    results = [log_probs(tiny.loaded_from(one).model, tokens) for one in (folder, tmp_path)]
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("system", [None, "", " Nobody knows. "])
@pytest.mark.parametrize(
    "options", [{}, {"repetition_penalty": 1.5}, {"no_repeat_ngram_size": 1}], ids=str
)
@pytest.mark.parametrize("width", [1, 4])
def test_prompts_and_beams(saved, system, width, options):
    """With no system text at all, the prompt is raw."""
    (folder, model, tokenizer), text = saved("llama"), f" {tiny.ENGLISH[0]}\n"
    loaded = loaded_once(folder)
    messages = [{"role": "system", "content": system}, {"role": "user", "content": text}]
    inputs = tokenizer(text, return_tensors="pt", return_token_type_ids=False)
    if system is not None:
        inputs = tokenizer.apply_chat_template(messages[not system :], return_tensors="pt")
    search = {"beam_width": width, "max_tokens": 10, "allow_empty": True} | options
    asked = text_with(text, None, **search, generate=True, raw=system is None, system=system or "")
    prompt = inputs.input_ids[0].tolist()
    assert list(asked.part(loaded).segment.prompt) == prompt
    beams = {"num_beams": width, "early_stopping": True} if width > 1 else {}
    theirs = model.generate(inputs.input_ids, max_new_tokens=10, **beams, **options)[
        0, len(prompt) :
    ]
    ours = run(loaded, [asked])[0][0].hypotheses[0]
    assert ours.tokens == theirs.tolist()
    if system is not None:
        assert ours.text == tokenizer.decode(theirs, skip_special_tokens=True)


loaded_once = cache(tiny.loaded_from)
