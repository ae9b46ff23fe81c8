"""GPT-2 (Radford et al., 2019): a decoder alone, with learned positions and norms that lead."""

from collections.abc import Mapping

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
from livebeam_server.models.card import Card
from livebeam_server.models.checkpoint.folder import ModelFolder
from livebeam_server.models.families.classic import activation_of, scale_outputs
from livebeam_server.models.families.decoder_only import language_model_card, tables


def describe(checkpoint: ModelFolder, controls: Mapping[str, int]) -> Card:
    config = checkpoint.config
    end = config["vocab_size"] - 1
    return language_model_card(checkpoint, controls, config["n_positions"], end=end)


def network(checkpoint: ModelFolder) -> Network:
    config = checkpoint.config
    model, heads = config["n_embd"], config["n_head"]
    hidden = config.get("n_inner", 4 * model)
    if model % heads:
        raise StartupError(f"{config.path}: n_head must divide n_embd")
    if config.get("add_cross_attention"):
        raise StartupError(f"{config.path}: add_cross_attention is not supported")
    activation = activation_of(config, "activation_function", "gelu_new")
    root = "" if "wpe.weight" in checkpoint.readers else "transformer."

    def norm(name: str) -> Norm:
        gain, bias = (checkpoint.tensor(f"{root}{name}.{p}", model) for p in ("weight", "bias"))
        return Norm(gain, bias, config.get("layer_norm_epsilon", 1e-5), True)

    def linear(name: str, outputs: int, inputs: int, before: Norm | None = None) -> Linear:
        transposed = checkpoint.reader([f"{root}{name}.weight"], inputs, outputs)
        bias = checkpoint.tensor(f"{root}{name}.bias", outputs)
        return Linear(lambda: transposed().T.copy(), bias, before)

    def layer(index: int) -> Layer:
        name = f"h.{index}"
        scale = (model // heads) ** -0.5 if config.get("scale_attn_weights", True) else 1.0
        if config.get("scale_attn_by_inverse_layer_idx"):
            scale /= index + 1
        enter = linear(f"{name}.attn.c_attn", 3 * model, model, norm(f"{name}.ln_1"))
        up = linear(f"{name}.mlp.c_fc", hidden, model, norm(f"{name}.ln_2"))
        down = linear(f"{name}.mlp.c_proj", model, hidden)._replace(activation=activation)
        return Layer(
            Block(scale_outputs(enter, model, scale), linear(f"{name}.attn.c_proj", model, model)),
            Block(up, down),
        )

    tokens, output = tables(checkpoint, f"{root}wte.weight", model, tied=True)
    positions = checkpoint.reader([f"{root}wpe.weight"], config["n_positions"], model)
    layers = [layer(index) for index in range(config["n_layer"])]
    return Network(
        encoder=None,
        decoder=Stack(Embedding(tokens, positions=positions), layers),
        output=Linear(output, norm=norm("ln_f")),
        heads=Heads(heads, heads, model // heads),
    )
