"""T5 (Raffel et al., 2020), with its gated and untied variants: FLAN-T5 and mT5."""

import re
from collections.abc import Iterable, Mapping

import numpy as np

from livebeam_server.backends.network import (
    Activation,
    Block,
    Embedding,
    Heads,
    Layer,
    Linear,
    Network,
    Norm,
    Reader,
    Stack,
    upper_layers,
)
from livebeam_server.common.errors import StartupError
from livebeam_server.common.model import Floats
from livebeam_server.models.card import Card
from livebeam_server.models.checkpoint.folder import ModelFolder
from livebeam_server.models.checkpoint.generation import Generation
from livebeam_server.models.families.embeddings import token_tables
from livebeam_server.text.languages.tags import ANY_LANGUAGE, language_tag, tokens_by_tag

_TARGET_TAG = re.compile(r"<2([a-z]{2,3}(?:_[A-Za-z]{2,4}){0,2})>")
_FEED_FORWARDS = {
    "relu": Activation.RELU,
    "gelu": Activation.GELU,
    "gated-gelu": Activation.GELU_TANH,
    "gated-gelu_new": Activation.GELU_TANH,
    "gated-relu": Activation.RELU,
    "gated-silu": Activation.SILU,
}


def describe(checkpoint: ModelFolder, controls: Mapping[str, int]) -> Card:
    config, generation = checkpoint.config, Generation(checkpoint, start=0, end=1)
    prompts = {
        (language_tag(task[1]), language_tag(task[2])): generation.prompt(settings["prefix"])
        for name, settings in config.get("task_specific_params", {}).items()
        if (task := re.fullmatch(r"translation_(\w+)_to_(\w+)", name)) and "prefix" in settings
    }
    # MADLAD-400 reads any language, after a tag such as <2de> that names the target.
    names = {token: name for name, token in controls.items()}
    for tag, token in tokens_by_tag(controls, _TARGET_TAG).items():
        prompts[ANY_LANGUAGE, tag] = generation.prompt(f"{names[token]} ")
    return generation.card(
        generation.prompt(),
        prompts,
        max_source_tokens=config.get("n_positions", 512),
        max_output_tokens=1024,
    )


def position_bias(table: Floats, reach: int, *, bidirectional: bool) -> Floats:
    """Spreads table [buckets, heads] over the offsets -reach to reach, past which it is flat."""
    offsets = np.arange(-reach, reach + 1)
    buckets = len(table) // 2 if bidirectional else len(table)
    distances = np.abs(offsets) if bidirectional else np.maximum(-offsets, 0)
    exact = buckets // 2
    # In float32, as in training: the buckets' edges depend on its rounding.
    ratios = np.maximum(distances, 1).astype(np.float32) / exact
    far = exact + (np.log(ratios) / np.float32(np.log(reach / exact)) * (buckets - exact))
    index = np.where(distances < exact, distances, np.minimum(far.astype(int), buckets - 1))
    spread: Floats = table[index + buckets * (bidirectional & (offsets > 0))]
    return spread


def network(checkpoint: ModelFolder) -> Network:
    config = checkpoint.config
    multilingual = config["model_type"] == "mt5"
    kind = config.get("feed_forward_proj", "gated-gelu" if multilingual else "relu")
    if kind not in _FEED_FORWARDS:
        raise StartupError(f"{config.path}: feed_forward_proj {kind!r} is not supported")
    gated = kind.startswith("gated-")
    model, hidden, heads = config["d_model"], config["d_ff"], config["num_heads"]
    width = heads * config["d_kv"]

    def weight(name: str, *shape: int) -> Floats:
        return checkpoint.tensor(f"{name}.weight", *shape)

    def fused(name: str, parts: Iterable[str], outputs: int, inputs: int = model) -> Reader:
        return checkpoint.reader([f"{name}.{part}.weight" for part in parts], outputs, inputs)

    def norm(name: str, scale: float = 1.0) -> Norm:
        epsilon = config.get("layer_norm_epsilon", 1e-6)
        return Norm(weight(name, model) * scale, None, epsilon, False)

    def attention(name: str, kind: str, parts: str) -> Block:
        return Block(
            Linear(fused(f"{name}.{kind}", parts, width), norm=norm(f"{name}.layer_norm")),
            Linear(fused(f"{name}.{kind}", "o", model, width)),
        )

    def feed_forward(name: str) -> Block:
        up = fused(f"{name}.DenseReluDense", ("wi_0", "wi_1") if gated else ("wi",), hidden)
        down = fused(f"{name}.DenseReluDense", ["wo"], model, hidden)
        return Block(
            Linear(up, norm=norm(f"{name}.layer_norm")),
            Linear(down, activation=_FEED_FORWARDS[kind], gated=gated),
        )

    def encoder_layer(name: str) -> Layer:
        return Layer(attention(f"{name}.0", "SelfAttention", "qkv"), feed_forward(f"{name}.1"))

    def decoder_layer(name: str) -> Layer:
        keys_and_values = fused(f"{name}.1.EncDecAttention", "kv", width)
        return Layer(
            attention(f"{name}.0", "SelfAttention", "qkv"),
            feed_forward(f"{name}.2"),
            attention(f"{name}.1", "EncDecAttention", "q"),
            Linear(keys_and_values, norm=norm("encoder.final_layer_norm")),
        )

    def stack(side: str, count: int, tokens: Reader) -> Stack:
        make_layer = encoder_layer if side == "encoder" else decoder_layer
        buckets = config.get("relative_attention_num_buckets", 32)
        bias = position_bias(
            weight(f"{side}.block.0.layer.0.SelfAttention.relative_attention_bias", buckets, heads),
            config.get("relative_attention_max_distance", 128),
            bidirectional=side == "encoder",
        )
        layers = [make_layer(f"{side}.block.{index}.layer") for index in range(count)]
        return Stack(Embedding(tokens), layers, bias)

    # Only the original T5 scales its output. Older configs say so by tying the embeddings.
    original = config.get("tie_word_embeddings", True) and not multilingual
    scale = model**-0.5 if config.get("scale_decoder_outputs", original) else 1.0
    tables, depth = token_tables(checkpoint, ""), config["num_layers"]
    decoder_depth = config.get("num_decoder_layers", depth)
    return Network(
        encoder=stack("encoder", depth, tables.encoder),
        decoder=stack("decoder", decoder_depth, tables.decoder),
        output=Linear(tables.output, norm=norm("decoder.final_layer_norm", scale)),
        heads=Heads(heads, heads, config["d_kv"]),
        alignment_layers=upper_layers(decoder_depth),
    )
