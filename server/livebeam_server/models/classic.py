"""The Transformer of Vaswani et al. (2017), which BART, Marian and M2M100 share.

They have the same weights under the same names, and differ in their positions and norms.
"""

from collections.abc import Callable

import numpy as np

from livebeam_server.backends.base import Activation, Backend, Linear, Norm, Table, Tensor
from livebeam_server.common.errors import StartupError
from livebeam_server.common.model import Floats, Ints
from livebeam_server.models.checkpoint import Checkpoint
from livebeam_server.models.embeddings import load_embeddings, vocabulary_sizes
from livebeam_server.models.transformer import Block, Layer, Network, Stack

_ACTIVATIONS = {
    "relu": Activation.RELU,
    "gelu": Activation.GELU,
    "gelu_new": Activation.GELU_TANH,
    "gelu_pytorch_tanh": Activation.GELU_TANH,
    "silu": Activation.SILU,
    "swish": Activation.SILU,
}
_EPSILON = 1e-5


def sinusoids(first: int, count: int, width: int, steps: int) -> Floats:
    """[count, width]: sines, then cosines, whose frequencies fall 10,000-fold over `steps`."""
    angles = np.arange(first, first + count)[:, None] * 1e-4 ** (np.arange(width // 2) / steps)
    return np.concatenate((np.sin(angles), np.cos(angles)), axis=1, dtype=np.float32)


def stacks_root(checkpoint: Checkpoint) -> str:
    """A checkpoint that was saved without its output layer has shorter names."""
    return "model." if any(name.startswith("model.") for name in checkpoint.readers) else ""


def build_classic(
    checkpoint: Checkpoint,
    backend: Backend,
    positions: Callable[[str], Floats],
    *,
    norm_first: bool = False,
    norm_embeddings: bool = False,
) -> Network:
    """positions: given "encoder" or "decoder", its table [positions, model].

    norm_first: a norm comes before each block and ends each stack, instead of after each block.
    """
    config, root = checkpoint.config, stacks_root(checkpoint)
    model, heads = config["d_model"], config["decoder_attention_heads"]
    if config["encoder_attention_heads"] != heads or model % heads:
        raise StartupError(f"{config.path}: both stacks need the same heads, which divide d_model")
    if (kind := config["activation_function"]) not in _ACTIVATIONS:
        raise StartupError(f"{config.path}: activation_function {kind!r} is not supported")

    def parameters(name: str, outputs: int, *inputs: int) -> tuple[Floats, Floats]:
        weight = checkpoint.tensor(f"{root}{name}.weight", outputs, *inputs)
        return weight, checkpoint.tensor(f"{root}{name}.bias", outputs)

    def norm(name: str) -> Norm:
        return Norm(*parameters(name, model), _EPSILON, True)

    def before(name: str) -> Norm | None:
        return norm(name) if norm_first else None

    def block(enter: Linear, leave: Linear, norm_name: str) -> Block:
        return Block(enter, leave, None if norm_first else backend.norm(norm(norm_name)))

    def projection(name: str, parts: str, norm_name: str) -> Linear:
        pairs = [parameters(f"{name}.{part}_proj", model, model) for part in parts]
        weight, bias = map(np.concatenate, zip(*pairs, strict=True))
        if parts[0] == "q":  # the back ends' attention is unscaled
            weight[:model] *= (model // heads) ** -0.5
            bias[:model] *= (model // heads) ** -0.5
        return backend.linear(weight, bias, norm=before(norm_name))

    def attention(name: str, parts: str) -> Block:
        leave = backend.linear(*parameters(f"{name}.out_proj", model, model))
        return block(projection(name, parts, f"{name}_layer_norm"), leave, f"{name}_layer_norm")

    def layer(side: str, name: str) -> Layer:
        hidden, norm_name = config[f"{side}_ffn_dim"], f"{name}.final_layer_norm"
        up = backend.linear(*parameters(f"{name}.fc1", hidden, model), norm=before(norm_name))
        weight, bias = parameters(f"{name}.fc2", model, hidden)
        down = backend.linear(weight, bias, activation=_ACTIVATIONS[kind])
        made = Layer(attention(f"{name}.self_attn", "qkv"), block(up, down, norm_name))
        if side == "decoder":
            made.cross_attention = attention(f"{name}.encoder_attn", "q")
            made.source_projection = projection(f"{name}.encoder_attn", "kv", "encoder.layer_norm")
        return made

    def stack(side: str, tokens_table: Table) -> Stack:
        places_table = backend.table(positions(side))
        scale = model**0.5 if config.get("scale_embedding", norm_first) else 1.0
        finish = backend.norm(norm(f"{side}.layernorm_embedding")) if norm_embeddings else None

        def embed(tokens: Ints, places: Ints) -> Tensor:
            x = tokens_table(tokens) * scale + places_table(places)
            return finish(x) if finish else x

        count = config[f"{side}_layers"]
        return Stack(embed, [layer(side, f"{side}.layers.{index}") for index in range(count)])

    bias = None
    if "final_logits_bias" in checkpoint.readers:
        bias = checkpoint.tensor("final_logits_bias", 1, vocabulary_sizes(checkpoint)[1])[0]
    tables = load_embeddings(checkpoint, backend, root, bias, before("decoder.layer_norm"))
    return Network(
        encoder=stack("encoder", tables.encoder),
        decoder=stack("decoder", tables.decoder),
        output_layer=tables.output_layer,
        vocabulary_size=tables.target_size,
        heads=heads,
        head_size=model // heads,
    )
