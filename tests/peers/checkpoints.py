"""Small seeded checkpoints that transformers itself saves, with vocabularies trained here."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tokenizers
import torch
import transformers

from tests.models import tiny

# With a GPU, the PyTorch back end is tested there.
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
SOURCES = [
    tiny.ENGLISH[0],
    "Yes.",
    "A naïve café in 서울 😀,  with ﬁve cats",
    " ".join(tiny.ENGLISH[1:3]),  # for most vocabularies, over 64 tokens
]
_TEXT = tiny.ENGLISH + tiny.OTHERS
_T5 = {"d_model": 32, "d_kv": 16, "d_ff": 48, "num_heads": 3, "num_layers": 2}


@dataclass
class Saved:
    folder: Path
    model: Any
    tokenizer: Any
    languages: tuple[str, str] | None = None
    before: str = ""  # what transformers' user writes before the source
    generate: dict[str, Any] = field(default_factory=dict)  # and passes to generate()

    def inputs(self, source):
        return self.tokenizer(self.before + source, return_tensors="pt")


def _save(folder, config, tokenizer, *, untie=False, **generation):
    torch.manual_seed(0)
    model = transformers.AutoModelForSeq2SeqLM.from_config(config).eval()
    if untie:
        model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.clone())
    # As initialised, biases are 0 and gains are 1, which would hide a slip in either.
    for name, weight in model.named_parameters():
        if weight.requires_grad:
            weight.data.normal_(float("norm" in name and name.endswith("weight")), 0.15)
        if name.endswith(".q.weight"):  # T5 leaves the scaling of its attention to its weights
            weight.data /= 4
    if hasattr(model, "final_logits_bias"):
        model.final_logits_bias.normal_(0, 0.3)
        model.final_logits_bias[0, config.eos_token_id] = 1.5
    settings = {"num_beams": 3, "max_length": 14, "early_stopping": True} | generation
    model.generation_config.update(**settings)
    model.save_pretrained(folder)
    if tokenizer:
        tokenizer.save_pretrained(folder)
    return model, transformers.AutoTokenizer.from_pretrained(folder)


def _marian(folder, tokenizer, pad, size, **config):
    config = transformers.MarianConfig(
        **tiny.classic_config(size),
        activation_function="swish",
        scale_embedding=True,
        pad_token_id=pad,
        decoder_start_token_id=pad,
        **config,
    )
    return _save(folder, config, tokenizer, bad_words_ids=[[pad]], repetition_penalty=1.3)


def _marian_files(work):
    return [str(work / name) for name in ("source.spm", "target.spm", "vocab.json")]


def marian(folder, work):
    pad = tiny.marian_vocabulary(work, [">>fra<<", ">>kor<<"])["<pad>"]
    tokenizer = transformers.MarianTokenizer(
        *_marian_files(work), source_lang="eng", target_lang="mul"
    )
    return Saved(folder, *_marian(folder, tokenizer, pad, pad + 1), ("en", "fr"), ">>fra<< ")


def marian_with_two_vocabularies(folder, work):
    """The source's is the larger."""
    sizes = []
    for side, text, name in (("source", _TEXT, "vocab"), ("target", tiny.OTHERS, "target_vocab")):
        pieces = tiny.train_sentencepiece(work / f"{side}.spm", text)[3:]
        unused = [f"unused{index}" for index in range(60 * (side == "source"))]
        names = ["</s>", "<unk>", "<pad>", *unused, *pieces]
        sizes.append(len(tiny.write_vocabulary(work / f"{name}.json", names)))
    tokenizer = transformers.MarianTokenizer(
        *_marian_files(work), str(work / "target_vocab.json"), "en", "de", separate_vocabs=True
    )
    separate = {"share_encoder_decoder_embeddings": False, "decoder_vocab_size": sizes[1]}
    return Saved(folder, *_marian(folder, tokenizer, 2, sizes[0], **separate), ("en", "de"))


def _m2m100(folder, tokenizer, size, target):
    config = transformers.M2M100Config(**tiny.classic_config(size))
    # transformers gives a padding token no position. A trained model never writes one.
    model, tokenizer = _save(folder, config, tokenizer, suppress_tokens=[1], no_repeat_ngram_size=2)
    forced = {"forced_bos_token_id": tokenizer.convert_tokens_to_ids(target)}
    return Saved(folder, model, tokenizer, ("de", "ko"), generate=forced)


def m2m100(folder, work):
    pieces = tiny.train_sentencepiece(work / "spm.model", _TEXT, model_type="bpe")[3:]
    names = ["<s>", "<pad>", "</s>", "<unk>", *sorted(pieces)]
    size = len(tiny.write_vocabulary(work / "vocab.json", names)) + 108
    files = str(work / "vocab.json"), str(work / "spm.model")
    return _m2m100(
        folder, transformers.M2M100Tokenizer(*files, src_lang="de", tgt_lang="ko"), size, "__ko__"
    )


def nllb(folder, work):
    trained = tokenizers.Tokenizer(tokenizers.models.BPE())
    trained.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    controls = ["<s>", "<pad>", "</s>", "<unk>"]
    trainer = tokenizers.trainers.BpeTrainer(vocab_size=140, special_tokens=controls)
    trained.train_from_iterator(_TEXT, trainer)
    model = json.loads(trained.to_str())["model"]
    merges = [tuple(pair) for pair in model["merges"]]
    tokenizer = transformers.NllbTokenizer(model["vocab"], merges, src_lang="deu_Latn")
    return _m2m100(folder, tokenizer, len(tokenizer) + 2, "kor_Hang")


def bart(folder, work):
    size = len(tiny.byte_level_vocabulary(work))
    tokenizer = transformers.BartTokenizer.from_pretrained(work)
    config = transformers.BartConfig(**tiny.classic_config(size))
    generation = {"forced_bos_token_id": 0, "min_length": 6, "length_penalty": 2.0}
    return Saved(folder, *_save(folder, config, tokenizer, no_repeat_ngram_size=3, **generation))


def _spiece(folder):
    ids = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1}
    return len(tiny.train_sentencepiece(folder / "spiece.model", _TEXT, **ids))


def mt5(folder, work):
    """As published: untied, and with only SentencePiece's own file for a tokenizer."""
    config = transformers.MT5Config(vocab_size=_spiece(folder) + 4, num_decoder_layers=1, **_T5)
    tiny.write_json(folder / "tokenizer_config.json", {"extra_ids": 0})
    generation = {"early_stopping": "never", "min_new_tokens": 3, "max_new_tokens": 9}
    return Saved(folder, *_save(folder, config, None, untie=True, **generation))


def _t5(folder, work, *, untie=False, **config):
    size = _spiece(work)
    tokenizer = transformers.T5Tokenizer.from_pretrained(work, extra_ids=4)
    config = transformers.T5Config(vocab_size=size + 4, decoder_start_token_id=0, **_T5, **config)
    return Saved(folder, *_save(folder, config, tokenizer, untie=untie, early_stopping=False))


def t5(folder, work):
    return _t5(folder, work, relative_attention_max_distance=24)


def flan_t5(folder, work):
    return _t5(folder, work, untie=True, tie_word_embeddings=False, feed_forward_proj="gated-gelu")


MAKERS = {
    make.__name__: make
    for make in (t5, flan_t5, mt5, bart, marian, marian_with_two_vocabularies, m2m100, nllb)
}
