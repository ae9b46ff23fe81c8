"""Seeded models in the layout in which Mozilla publishes Firefox's."""

import struct
from typing import NamedTuple

import numpy as np

from tests.models.tiny import ENGLISH, OTHERS, train_sentencepiece

FLOAT32, INT8, TEXT = 0x404, 0x4101, 0x101


class Size(NamedTuple):
    width: int
    hidden: int
    heads: int
    encoder_depth: int
    decoder_depth: int


TOY = Size(32, 64, 2, 2, 2)
PUBLISHED = {
    "tiny": Size(256, 1536, 8, 6, 2),
    "base-memory": Size(384, 1536, 8, 6, 4),
    "base": Size(512, 2048, 8, 6, 2),
}


def save_firefox(folder, pair="ende", size=TOY, *, split=False, seed=0, settings=None, edit=None):
    """Writes model.PAIR.intgemm.alphas.bin with one vocabulary, or with two if `split`.

    settings: for its config. edit: is given its tensors by name, and may alter them.
    """
    folder.mkdir(parents=True, exist_ok=True)
    marian = {"eos_id": 0, "unk_id": 1, "bos_id": -1}
    if split:
        texts = {"srcvocab": (ENGLISH, 64), "trgvocab": (OTHERS, 352)}
    else:
        texts = {"vocab": (ENGLISH + OTHERS, 128)}
    sizes = [
        len(
            train_sentencepiece(
                folder / f"{name}.{pair}.spm",
                sentences,
                vocab_size=count,
                byte_fallback=name == "trgvocab",
                **marian,
            )
        )
        for name, (sentences, count) in texts.items()
    ]
    tensors = _seeded_tensors(size, sizes, np.random.default_rng(seed))
    tensors["special:model.yml"] = _config(size, sizes, settings or {})
    if edit:
        edit(tensors)
    (folder / f"model.{pair}.intgemm.alphas.bin").write_bytes(marian_file(tensors))
    return folder


def marian_file(tensors):
    """tensors: by name, each a type, a shape and its bytes."""
    head = names = shapes = data = b""
    for name, (kind, shape, values) in tensors.items():
        values += bytes(0 if kind == TEXT else -len(values) % 256)
        head += struct.pack("<4Q", len(name) + 1, kind, len(shape), len(values))
        names += name.encode() + b"\0"
        shapes += struct.pack(f"<{len(shape)}i", *shape)
        data += values
    header = struct.pack("<2Q", 1, len(tensors)) + head + names + shapes
    padding = -(len(header) + 8) % 256
    return header + struct.pack("<Q", padding) + bytes(padding) + data


def _config(size, sizes, settings):
    fields = {
        "dec-cell": "ssru",
        "dec-depth": size.decoder_depth,
        "dim-emb": size.width,
        "dim-vocabs": f"\n  - {sizes[0]}\n  - {sizes[-1]}",
        "enc-depth": size.encoder_depth,
        "tied-embeddings": str(len(sizes) == 2).lower(),
        "tied-embeddings-all": str(len(sizes) == 1).lower(),
        "transformer-decoder-autoreg": "rnn",
        "transformer-dim-ffn": size.hidden,
        "transformer-ffn-activation": "relu",
        "transformer-ffn-depth": 2,
        "transformer-heads": size.heads,
        "transformer-postprocess": "dan",
        "transformer-postprocess-emb": "d",
        "transformer-preprocess": '""',
        "type": "transformer",
    }
    text = "".join(f"{name}: {value}\n" for name, value in (fields | settings).items())
    text = text.replace(" \n", "\n").encode() + b"\0"
    return TEXT, (len(text),), text


def _seeded_tensors(size, sizes, random):
    tensors, width = {}, size.width

    def floats(name, values):
        tensors[name] = FLOAT32, (1, len(values)), np.asarray(values, "<f4").tobytes()

    def integers(name, shape, spread):
        """Its values are uniform, with this standard deviation."""
        # Larger ones would saturate other engines' 16-bit sums, which trained weights seldom do.
        values = random.integers(-63, 64, shape, np.int8)
        tensors[name] = INT8, shape, values.tobytes() + struct.pack("<f", 36.7 / spread)

    def linear(name, part, inputs=width, outputs=width, gain=1.0):
        integers(f"{name}_W{part}", (inputs, outputs), gain * inputs**-0.5)
        floats(f"{name}_W{part}_QuantMultA", [127 / 5])  # other engines round activations by it
        if part:
            floats(f"{name}_b{part}", random.normal(0, 0.1, outputs))

    def norm(name):
        floats(f"{name}_ln_scale", random.normal(1, 0.1, width))
        floats(f"{name}_ln_bias", random.normal(0, 0.1, width))

    def attention(name, gain):
        for part in "qkv":
            linear(name, part, gain=1 if part == "v" else 1.4)
        linear(name, "o", gain=gain)
        norm(f"{name}_Wo")

    def feed_forward(name, gain):
        linear(name, "1", outputs=size.hidden)
        linear(name, "2", inputs=size.hidden, gain=gain)
        norm(f"{name}_ffn")

    tables = ["Wemb"] if len(sizes) == 1 else ["encoder_Wemb", "decoder_Wemb"]
    for name, count in zip(tables, sizes, strict=True):
        integers(name, (count, width), 2 * width**-0.5)
    tensors[f"{tables[-1]}_QuantMultA"] = INT8, (1, 1), struct.pack("<bf", 127, 5)
    floats("none_QuantMultA", [127 / 5])
    bias = random.normal(0, 0.1, sizes[-1])
    bias[:2] = 0.5, -20  # so that outputs end, and have no unknown token
    if len(sizes) == 2:
        bias[2:258] = -20  # nor bytes that are not UTF-8
    floats("decoder_ff_logit_out_b", bias)
    for at in range(1, size.encoder_depth + 1):
        attention(f"encoder_l{at}_self", 0.3)
        feed_forward(f"encoder_l{at}_ffn", 0.3)
    for at in range(1, size.decoder_depth + 1):
        linear(f"decoder_l{at}_rnn", "", gain=1.2)
        linear(f"decoder_l{at}_rnn", "f")
        norm(f"decoder_l{at}_rnn_ffn")
        attention(f"decoder_l{at}_context", 0.7)
        feed_forward(f"decoder_l{at}_ffn", 0.5)
    # Through tied embeddings, a token would otherwise predict itself for ever.
    floats(f"decoder_l{size.decoder_depth}_ffn_ffn_ln_scale", random.normal(-0.5, 0.8, width))
    return tensors
