"""A prompt's tokens against transformers', for each way in which a tokenizer is published."""

import json
import pickle
import random

import pytest
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from livebeam_server.models.chat.rendering import Renderer
from livebeam_server.models.chat.sandbox import Chat
from tests.models import tiny
from tests.models.tiny_language import save_llama

CHAT = "{{ bos_token }}[{{ messages[-1].content }}]{{ eos_token }}The{{ eos_token }} house"
WORDS = ["The", "house", " ", " ", "  ", "\n", ",", "2024", "'S", "e\u0301", "(is", "\n\n"]


def check(folder, theirs):
    loaded, draw = tiny.loaded_from(folder), random.Random(0)
    model, tokenizer = loaded.card.language_model, pickle.loads(pickle.dumps(loaded.tokenizer))
    for _ in range(100):
        raw = "".join(draw.choices([*WORDS, "</s>"], k=draw.randint(1, 8)))
        ours = model.prompt_tokens((*model.raw_start, *model.controls.parsed(raw)), "", tokenizer)
        assert ours == theirs(raw).input_ids, raw
        text = raw.replace("</s>", "")
        expected = theirs.apply_chat_template([{"role": "user", "content": text}]).input_ids
        chat = Renderer(model.chat).render(Chat((("user", text),)))
        assert model.prompt_tokens(chat, "", tokenizer) == expected, text


@pytest.mark.parametrize("legacy", [False, True])
@pytest.mark.parametrize("form", ["Metaspace", "Prepend", "SentencePiece"])
def test_llama(tmp_path, form, legacy):
    folder = save_llama(tmp_path, chat=CHAT, size=400)
    for name in ("vocab.json", "merges.txt"):
        (folder / name).unlink()
    settings = {"normalization_rule_name": "identity", "remove_extra_whitespaces": False}
    settings |= {"model_type": "bpe", "byte_fallback": True, "vocab_size": 400}
    tiny.train_sentencepiece(folder / "tokenizer.model", tiny.ENGLISH, **settings)
    config = {"tokenizer_class": "LlamaTokenizer", "legacy": legacy, "add_bos_token": True}
    tiny.edit_json(folder / "tokenizer_config.json", eos_token="</s>", **config)
    theirs = transformers.AutoTokenizer.from_pretrained(folder)
    if form != "SentencePiece":
        saved = json.loads(theirs.backend_tokenizer.to_str())
        if form == "Prepend":  # as Llama 2's is
            spaces = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
            steps = [{"type": "Prepend", "prepend": "▁"}, spaces]
            saved["normalizer"] = {"type": "Sequence", "normalizers": steps}
            saved["pre_tokenizer"] = None
        tiny.write_json(folder / "tokenizer.json", saved)
        theirs = transformers.AutoTokenizer.from_pretrained(folder)
    check(folder, theirs)


def test_qwen_without_a_tokenizer_json(tmp_path):
    folder = save_llama(tmp_path, chat=CHAT, size=400, model_type="qwen2")
    # Merges that cross words show where a pattern splits.
    made = Tokenizer(models.BPE())
    made.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    trainer = trainers.BpeTrainer(
        vocab_size=390,
        special_tokens=["<s>", "</s>", "<|endoftext|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    made.train_from_iterator([one + other for one in WORDS for other in WORDS], trainer)
    made.model.save(str(folder))
    tiny.edit_json(folder / "tokenizer_config.json", eos_token="</s>")
    check(folder, transformers.AutoTokenizer.from_pretrained(folder))
