"""A tiny seeded Parakeet checkpoint, made without PyTorch."""

import string

import numpy as np
from safetensors.numpy import save_file

from tests.models.tiny import write_json
from tests.models.tiny_whisper import WORDS

_MODEL, _DECODER, _CHANNELS, _BINS, _LAYERS = 40, 24, 6, 32, 2
DURATIONS = [0, 1, 2, 3]


def _save_tokenizer(path, words, size):
    """Returns the vocabulary. It is written as JSON, since the library's classes for building one
    differ between its releases."""
    spaced = [f"▁{word}" for word in words]
    merges = dict.fromkeys(
        (word[:end], word[end]) for word in spaced for end in range(1, len(word))
    )
    names = ["<unk>", "<pad>", "<|pnc|>", "▁", ".", *string.ascii_letters, *map("".join, merges)]
    names += [chr(0x4E00 + index) for index in range(size - len(names))]
    vocabulary = {name: token for token, name in enumerate(names)}
    plain = dict.fromkeys(("single_word", "lstrip", "rstrip"), False)
    added = [
        {"id": token, "content": name, "special": special, "normalized": not special, **plain}
        for token, name, special in [
            (0, "<unk>", True),
            (1, "<pad>", False),
            (2, "<|pnc|>", False),
            (len(names), "<blank>", True),
        ]
    ]
    spaces = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True}
    model = {"type": "BPE", "vocab": vocabulary, "merges": list(merges), "unk_token": "<unk>"}
    settings = {"version": "1.0", "added_tokens": added, "model": model}
    write_json(path, settings | {"pre_tokenizer": spaces, "decoder": spaces})
    return vocabulary


def save_parakeet(folder, *, biased=False, words=WORDS, size=0):
    """It writes mostly its words, in an order that depends on the sound, and can spell others.
    With a size over 1,025, it counts as multilingual."""
    folder.mkdir(exist_ok=True)
    vocabulary = _save_tokenizer(folder / "tokenizer.json", words, size)
    blank = len(vocabulary)
    encoder = {
        "model_type": "parakeet_encoder",
        **{"hidden_size": _MODEL, "intermediate_size": 56, "num_hidden_layers": _LAYERS},
        **{"num_attention_heads": 2, "num_mel_bins": _BINS, "conv_kernel_size": 5},
        **{"subsampling_conv_channels": _CHANNELS, "subsampling_factor": 8},
        **dict.fromkeys(("attention_bias", "convolution_bias", "scale_input"), biased),
    }
    config = {"model_type": "parakeet_tdt", "encoder_config": encoder, "durations": DURATIONS}
    config |= {"vocab_size": blank + 1, "blank_token_id": blank, "pad_token_id": 1}
    config |= {"decoder_hidden_size": _DECODER, "num_decoder_layers": 2}
    write_json(folder / "config.json", config)
    durations = [*range(blank + 1, blank + 1 + len(DURATIONS))]
    generation = {"decoder_start_token_id": blank, "pad_token_id": 1, "suppress_tokens": durations}
    write_json(folder / "generation_config.json", generation)
    weights = _weights(blank + 1, biased)
    bias = weights["joint.head.bias"]
    bias[[vocabulary["."], *(vocabulary[f"▁{word}"] for word in words)]] += 6
    bias[[blank, durations[0]]] += 5.4, 0.3
    save_file(weights, folder / "model.safetensors")
    return folder


def _weights(size, biased):
    random, weights = np.random.default_rng(2), {}

    def add(name, *shape, has_bias=True, scale=1.0):
        weights[f"{name}.weight"] = random.normal(0, scale / np.prod(shape[1:]) ** 0.5, shape)
        if has_bias:
            weights[f"{name}.bias"] = random.normal(0, 0.2, shape[0])

    def add_norm(name):
        add(name, _MODEL)
        weights[f"{name}.weight"] = random.uniform(0.7, 1.3, _MODEL)

    for at in (0, 2, 5):
        add(f"encoder.subsampling.layers.{at}", _CHANNELS, 1, 3, 3, scale=1.5)
    for at in (3, 6):
        add(f"encoder.subsampling.layers.{at}", _CHANNELS, _CHANNELS, 1, 1, scale=1.5)
    add("encoder.subsampling.linear", _MODEL, _CHANNELS * _BINS // 8, scale=0.3 if biased else 1)
    for root in (f"encoder.layers.{index}" for index in range(_LAYERS)):
        for name in ("feed_forward1", "self_att", "conv", "feed_forward2", "out"):
            add_norm(f"{root}.norm_{name}")
        add_norm(f"{root}.conv.norm")
        shapes = {f"feed_forward{at}.linear1": (56, _MODEL) for at in "12"}
        shapes |= {f"feed_forward{at}.linear2": (_MODEL, 56) for at in "12"}
        shapes |= {f"self_attn.{name}_proj": (_MODEL, _MODEL) for name in "qkvo"}
        shapes |= {"conv.pointwise_conv1": (2 * _MODEL, _MODEL, 1)}
        shapes |= {
            "conv.pointwise_conv2": (_MODEL, _MODEL, 1),
            "conv.depthwise_conv": (_MODEL, 1, 5),
        }
        for name, shape in shapes.items():
            add(f"{root}.{name}", *shape, has_bias=biased)
        add(f"{root}.self_attn.relative_k_proj", _MODEL, _MODEL, has_bias=False, scale=2)
        weights |= {
            f"{root}.self_attn.bias_{n}": random.normal(size=(2, _MODEL // 2)) for n in "uv"
        }
        weights[f"{root}.conv.norm.running_mean"] = random.normal(0, 0.2, _MODEL)
        weights[f"{root}.conv.norm.running_var"] = random.uniform(0.2, 1, _MODEL)
    add("encoder_projector", _DECODER, _MODEL)
    add("decoder.embedding", size, _DECODER, has_bias=False, scale=8)
    for name in ("ih_l0", "hh_l0", "ih_l1", "hh_l1"):
        weights[f"decoder.lstm.weight_{name}"] = random.normal(0, 0.4, (4 * _DECODER, _DECODER))
        weights[f"decoder.lstm.bias_{name}"] = random.normal(0, 0.2, 4 * _DECODER)
    add("decoder.decoder_projector", _DECODER, _DECODER, scale=3)
    add("joint.head", size + len(DURATIONS), _DECODER, scale=1.5)
    return {name: weight.astype(np.float32) for name, weight in weights.items()}
