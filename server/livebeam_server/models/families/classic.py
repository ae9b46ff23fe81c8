"""The Transformer of Vaswani et al. (2017), which BART, Marian and M2M100 share.

They have the same weights under the same names, and differ in their positions and norms.
"""

from collections.abc import Callable
from functools import partial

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
from livebeam_server.common.model_files import Fields
from livebeam_server.models.checkpoint.folder import ModelFolder
from livebeam_server.models.families.embeddings import token_tables, vocabulary_sizes

_ACTIVATIONS = {
    "relu": Activation.RELU,
    "gelu": Activation.GELU,
    "gelu_new": Activation.GELU_TANH,
    "gelu_pytorch_tanh": Activation.GELU_TANH,
    "silu": Activation.SILU,
    "swish": Activation.SILU,
}
_EPSILON = 1e-5


def activation_of(config: Fields, name: str, default: str = "") -> Activation:
    if (kind := config.get(name, default) or config[name]) not in _ACTIVATIONS:
        raise StartupError(f"{config.path}: {name} {kind!r} is not supported")
    return _ACTIVATIONS[kind]


def sinusoids(first: int, count: int, width: int, steps: int) -> Floats:
    """[count, width]: sines, then cosines, whose frequencies fall 10,000-fold over `steps`."""
    angles = np.arange(first, first + count)[:, None] * 1e-4 ** (np.arange(width // 2) / steps)
    return np.concatenate((np.sin(angles), np.cos(angles)), axis=1, dtype=np.float32)


def scale_outputs(linear: Linear, count: int, factor: float) -> Linear:
    """Scales a layer's first `count` outputs: its queries, since attention itself is unscaled."""

    def scaled(values: Floats) -> Floats:
        values[:count] *= factor
        return values

    bias = None if linear.bias is None else scaled(linear.bias)
    return linear._replace(weight=lambda: scaled(linear.weight()), bias=bias)


def stacks_root(checkpoint: ModelFolder) -> str:
    """A checkpoint that was saved without its output layer has shorter names."""
    return "model." if any(name.startswith("model.") for name in checkpoint.readers) else ""


def classic_network(
    checkpoint: ModelFolder,
    positions: Callable[[str], Floats],
    *,
    norm_first: bool = False,
    norm_embeddings: bool = False,
    biased_keys: bool = True,
) -> Network:
    """positions: given "encoder" or "decoder", its table [positions, model].

    norm_first: a norm comes before each block and ends each stack, instead of after each block.
    """
    config, root = checkpoint.config, stacks_root(checkpoint)
    model, heads = config["d_model"], config["decoder_attention_heads"]
    if config["encoder_attention_heads"] != heads or model % heads:
        raise StartupError(f"{config.path}: both stacks need the same heads, which divide d_model")
    activation = activation_of(config, "activation_function")

    def bias_of(name: str, outputs: int) -> Floats:
        if name.endswith("k_proj") and not biased_keys:
            return np.zeros(outputs, np.float32)
        return checkpoint.tensor(f"{root}{name}.bias", outputs)

    def linear(names: list[str], outputs: int, inputs: int, norm: Norm | None = None) -> Linear:
        bias = np.concatenate([bias_of(name, outputs) for name in names])
        weight = checkpoint.reader([f"{root}{name}.weight" for name in names], outputs, inputs)
        return Linear(weight, bias, norm)

    def norm(name: str) -> Norm:
        gain, bias = (checkpoint.tensor(f"{root}{name}.{p}", model) for p in ("weight", "bias"))
        return Norm(gain, bias, _EPSILON, True)

    def before(name: str) -> Norm | None:
        return norm(name) if norm_first else None

    def block(enter: Linear, leave: Linear, norm_name: str) -> Block:
        return Block(enter, leave, None if norm_first else norm(norm_name))

    def projection(name: str, parts: str, norm_name: str) -> Linear:
        made = linear([f"{name}.{part}_proj" for part in parts], model, model, before(norm_name))
        return scale_outputs(made, model, (model // heads) ** -0.5) if "q" in parts else made

    def attention(name: str, parts: str) -> Block:
        leave = linear([f"{name}.out_proj"], model, model)
        return block(projection(name, parts, f"{name}_layer_norm"), leave, f"{name}_layer_norm")

    def layer(side: str, name: str) -> Layer:
        hidden, norm_name = config[f"{side}_ffn_dim"], f"{name}.final_layer_norm"
        up = linear([f"{name}.fc1"], hidden, model, before(norm_name))
        down = linear([f"{name}.fc2"], model, hidden)._replace(activation=activation)
        own = attention(f"{name}.self_attn", "qkv"), block(up, down, norm_name)
        if side == "encoder":
            return Layer(*own)
        cross = f"{name}.encoder_attn"
        return Layer(*own, attention(cross, "q"), projection(cross, "kv", "encoder.layer_norm"))

    def stack(side: str, tokens: Reader) -> Stack:
        scale = model**0.5 if config.get("scale_embedding", norm_first) else 1.0
        finish = norm(f"{side}.layernorm_embedding") if norm_embeddings else None
        layers = [layer(side, f"{side}.layers.{at}") for at in range(config[f"{side}_layers"])]
        return Stack(Embedding(tokens, scale, partial(positions, side), finish), layers)

    bias = None
    if "final_logits_bias" in checkpoint.readers:
        bias = checkpoint.tensor("final_logits_bias", 1, vocabulary_sizes(checkpoint)[1])[0]
    tables = token_tables(checkpoint, root)
    return Network(
        encoder=stack("encoder", tables.encoder),
        decoder=stack("decoder", tables.decoder),
        output=Linear(tables.output, bias, before("decoder.layer_norm")),
        heads=Heads(heads, heads, model // heads),
        alignment_layers=upper_layers(config["decoder_layers"]),
    )
