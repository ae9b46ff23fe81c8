"""T5 (Raffel et al., 2020), with its gated and untied variants."""

import re
from typing import Any

import numpy as np

from livebeam_server.backends.base import Activation, Backend, Norm
from livebeam_server.errors import StartupError
from livebeam_server.models.card import Card, Prompt
from livebeam_server.models.checkpoint import Checkpoint
from livebeam_server.models.transformer import Block, Layer, Network, Stack
from livebeam_server.protocol import Floats

_FEED_FORWARDS = {
    "relu": Activation.RELU,
    "gelu": Activation.GELU,
    "gated-gelu": Activation.GELU_TANH,
    "gated-relu": Activation.RELU,
    "gated-silu": Activation.SILU,
}


def describe(checkpoint: Checkpoint) -> Card:
    config = checkpoint.json("config.json")
    generation = config | checkpoint.json("generation_config.json", required=False)
    ends = tuple(np.atleast_1d(generation.get("eos_token_id", 1)).tolist())
    prompts = {
        (task[1], task[2]): Prompt(settings["prefix"], tokens_after=ends[:1])
        for name, settings in (config.get("task_specific_params") or {}).items()
        if (task := re.fullmatch(r"translation_(\w+)_to_(\w+)", name)) and "prefix" in settings
    }
    return Card(
        architecture="t5",
        start_token=generation.get("decoder_start_token_id") or 0,
        end_tokens=ends,
        max_source_tokens=config.get("n_positions", 512),
        max_output_tokens=1024,
        raw_prompt=Prompt(tokens_after=ends[:1]),
        prompts=prompts,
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


def build(checkpoint: Checkpoint, backend: Backend) -> Network:
    config: dict[str, Any] = checkpoint.json("config.json")
    kind = config.get("feed_forward_proj", "relu")
    if kind not in _FEED_FORWARDS:
        raise StartupError(f"T5's feed_forward_proj {kind!r} is not supported")
    gated = kind.startswith("gated-")

    def weight(name: str, *parts: str) -> Floats:
        if not parts:
            return checkpoint.tensor(f"{name}.weight")
        return np.concatenate([weight(f"{name}.{part}") for part in parts])

    def norm(name: str, scale: float = 1.0) -> Norm:
        return Norm(weight(name) * scale, None, config.get("layer_norm_epsilon", 1e-6), False)

    def attention(name: str, kind: str, *parts: str) -> Block:
        enter = backend.linear(weight(f"{name}.{kind}", *parts), norm=norm(f"{name}.layer_norm"))
        return Block(enter, backend.linear(weight(f"{name}.{kind}.o")))

    def feed_forward(name: str) -> Block:
        up = weight(f"{name}.DenseReluDense", *(("wi_0", "wi_1") if gated else ("wi",)))
        down = weight(f"{name}.DenseReluDense.wo")
        return Block(
            backend.linear(up, norm=norm(f"{name}.layer_norm")),
            backend.linear(down, activation=_FEED_FORWARDS[kind], gated=gated),
        )

    def encoder_layer(name: str) -> Layer:
        return Layer(attention(f"{name}.0", "SelfAttention", *"qkv"), feed_forward(f"{name}.1"))

    def decoder_layer(name: str) -> Layer:
        keys_and_values = weight(f"{name}.1.EncDecAttention", *"kv")
        return Layer(
            attention(f"{name}.0", "SelfAttention", *"qkv"),
            feed_forward(f"{name}.2"),
            attention(f"{name}.1", "EncDecAttention", "q"),
            backend.linear(keys_and_values, norm=norm("encoder.final_layer_norm")),
        )

    def stack(side: str, count: int) -> Stack:
        make_layer = encoder_layer if side == "encoder" else decoder_layer
        bias = position_bias(
            weight(f"{side}.block.0.layer.0.SelfAttention.relative_attention_bias"),
            config.get("relative_attention_max_distance", 128),
            bidirectional=side == "encoder",
        )
        layers = [make_layer(f"{side}.block.{index}.layer") for index in range(count)]
        return Stack(lambda tokens, _positions: embeddings(tokens), layers, bias)

    tied = config.get("tie_word_embeddings", True)
    scale = config["d_model"] ** -0.5 if config.get("scale_decoder_outputs", tied) else 1.0
    shares_table = not checkpoint.has("lm_head.weight")
    output_layer = backend.output_layer(
        weight("shared" if shares_table else "lm_head"),
        norm=norm("decoder.final_layer_norm", scale),
    )
    embeddings = output_layer.table if shares_table else backend.table(weight("shared"))
    return Network(
        encoder=stack("encoder", config["num_layers"]),
        decoder=stack("decoder", config.get("num_decoder_layers") or config["num_layers"]),
        output_layer=output_layer,
        vocabulary_size=config["vocab_size"],
        heads=config["num_heads"],
        head_size=config["d_kv"],
    )
