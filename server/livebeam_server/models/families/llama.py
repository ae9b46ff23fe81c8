"""Llama (Touvron et al., 2023), and the families of its shape: SmolLM2, Mistral, Qwen2 and Qwen3.

Mistral adds a sliding window, Qwen2 biases, and Qwen3 a norm on each query and key.
"""

from collections.abc import Mapping

import numpy as np

from livebeam_server.backends.network import (
    Block,
    Embedding,
    Heads,
    Layer,
    Linear,
    Network,
    Norm,
    Stack,
)
from livebeam_server.common.errors import StartupError
from livebeam_server.common.model_files import Fields
from livebeam_server.models.card import Card
from livebeam_server.models.checkpoint.folder import ModelFolder
from livebeam_server.models.families.classic import activation_of, scale_outputs
from livebeam_server.models.families.decoder_only import language_model_card, tables
from livebeam_server.models.families.rotary import rotary_of


def describe(checkpoint: ModelFolder, controls: Mapping[str, int]) -> Card:
    context = checkpoint.config["max_position_embeddings"]
    return language_model_card(checkpoint, controls, context, end=2)


def network(checkpoint: ModelFolder) -> Network:
    config, family = checkpoint.config, checkpoint.config["model_type"]
    model, hidden = config["hidden_size"], config["intermediate_size"]
    queries = config["num_attention_heads"]
    size = config.get("head_dim", 128 if family == "qwen3" else model // queries)
    heads = Heads(queries, config.get("num_key_value_heads", queries), size)
    if queries % heads.keys:
        raise StartupError(f"{config.path}: num_key_value_heads must divide num_attention_heads")
    if "quantization_config" in config:
        raise StartupError(f"{config.path}: quantised weights are not supported, only floats")
    activation, rotary = activation_of(config, "hidden_act", "silu"), rotary_of(config, size)
    scale = rotary.gain**2 * size**-0.5
    root = "" if "norm.weight" in checkpoint.readers else "model."

    def norm(name: str, width: int = model, factor: float = 1.0) -> Norm:
        gain = checkpoint.tensor(f"{root}{name}.weight", width) * factor
        return Norm(gain, None, config.get("rms_norm_eps", 1e-6), False)

    def linear(name: str, parts: dict[str, int], inputs: int, before: Norm | None = None) -> Linear:
        """parts: the outputs of each projection, which stand side by side."""
        names = {f"{root}{name}.{part}_proj": outputs for part, outputs in parts.items()}
        readers = [checkpoint.reader([f"{n}.weight"], rows, inputs) for n, rows in names.items()]
        bias = None
        if any(f"{one}.bias" in checkpoint.readers for one in names):
            bias = np.concatenate([checkpoint.tensor(f"{n}.bias", r) for n, r in names.items()])
        return Linear(lambda: np.concatenate([read() for read in readers]), bias, before)

    def layer(name: str, window: int) -> Layer:
        own, mlp = f"{name}.self_attn", f"{name}.mlp"
        parts = {"q": heads.query_width, "k": heads.key_width, "v": heads.key_width}
        enter, head_norms = linear(own, parts, model, norm(f"{name}.input_layernorm")), None
        if family == "qwen3":
            head_norms = norm(f"{own}.q_norm", size, scale), norm(f"{own}.k_norm", size)
        else:
            enter = scale_outputs(enter, heads.query_width, scale)
        before = norm(f"{name}.post_attention_layernorm")
        up = linear(mlp, {"gate": hidden, "up": hidden}, model, before)
        down = linear(mlp, {"down": model}, hidden)._replace(activation=activation, gated=True)
        attention = Block(enter, linear(own, {"o": model}, heads.query_width))
        return Layer(attention, Block(up, down), head_norms=head_norms, window=window)

    tokens, output = tables(checkpoint, f"{root}embed_tokens.weight", model, tied=False)
    layers = [layer(f"layers.{at}", window) for at, window in enumerate(_windows(config))]
    return Network(
        encoder=None,
        decoder=Stack(Embedding(tokens), layers, rotary=rotary.frequencies),
        output=Linear(output, norm=norm("norm")),
        heads=heads,
    )


def _windows(config: Fields) -> list[int]:
    """For each layer, as Layer.window."""
    depth, family = config["num_hidden_layers"], config["model_type"]
    if family == "llama" or not (family == "mistral" or config.get("use_sliding_window")):
        return [0] * depth
    window = config.get("sliding_window", 0 if "sliding_window" in config.nulls else 4096)
    first = 0 if family == "mistral" else config.get("max_window_layers", 28)
    kinds = config.get("layer_types") or [
        "sliding_attention" if at >= first else "full_attention" for at in range(depth)
    ]
    if len(kinds) != depth:
        raise StartupError(f"{config.path}: layer_types must name each of the {depth} layers")
    return [window if kind == "sliding_attention" else 0 for kind in kinds]
