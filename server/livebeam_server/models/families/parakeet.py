"""Parakeet: a FastConformer (Rekesh et al., 2023) under a transducer that also predicts how many
frames each token lasts (Xu et al., 2023)."""

from collections.abc import Callable, Mapping
from functools import cache

import numpy as np

from livebeam_server.backends.network import (
    Activation,
    Block,
    Conformer,
    ConformerLayer,
    Heads,
    Linear,
    Norm,
    Reader,
    Transducer,
)
from livebeam_server.common.errors import StartupError
from livebeam_server.common.model import Floats
from livebeam_server.common.model_files import Fields, read_json
from livebeam_server.common.source import HOP_SAMPLES, SAMPLE_RATE
from livebeam_server.models.card import Card, Prompt, Speech
from livebeam_server.models.checkpoint.folder import ModelFolder, check_config

# A checkpoint does not name its languages. Those for English alone have 1,024 tokens and a blank.
_LANGUAGES = "bg cs da de el en es et fi fr hr hu it lt lv mt nl pl pt ro ru sk sl sv uk"
_ENGLISH_VOCABULARY = 1025
_WINDOW_SAMPLES = 30 * SAMPLE_RATE
_MOST_TOKENS, _STEERED_WIDTH = 512, 4
_EPSILON = 1e-5
# What livebeam runs, of the settings that could be otherwise.
_FIXED = {"hidden_act": "relu"}
_FIXED_IN_ENCODER = {
    "hidden_act": "silu",
    "subsampler_hidden_act": "relu",
    "subsampling_conv_kernel_size": 3,
    "subsampling_conv_stride": 2,
}


def describe(checkpoint: ModelFolder, controls: Mapping[str, int]) -> Card:
    config, encoder = checkpoint.config, _encoder_config(checkpoint)
    size, blank, durations = config["vocab_size"], config["blank_token_id"], config["durations"]
    if not (max(durations) > 0 and min(durations) >= 0 and 0 <= blank < size):
        raise StartupError(f"{config.path}: durations or blank_token_id is out of range")
    row_samples = HOP_SAMPLES * encoder["subsampling_factor"]
    speech = Speech(
        mel_bins=encoder["num_mel_bins"],
        row_samples=row_samples,
        window_rows=_WINDOW_SAMPLES // row_samples,
        languages=dict.fromkeys(_LANGUAGES.split() if size > _ENGLISH_VOCABULARY else ["en"]),
        durations=tuple(durations),
    )
    # Its vocabulary was made for another model's prompts too.
    added = read_json(checkpoint.folder / "tokenizer.json")["added_tokens"]
    unwritten = [one["id"] for one in added if one["content"][:2] in ("<|", "<p")]
    return Card(
        architecture=config["model_type"],
        start_token=blank,
        end_tokens=(blank,),
        max_source_tokens=speech.window_rows,
        max_output_tokens=_MOST_TOKENS,
        raw_prompt=Prompt(),
        prompts={},
        defaults={
            "beam_width": 1,
            "max_tokens": _MOST_TOKENS,
            "length_penalty": 0.0,
            "allow_empty": True,
        },
        banned_sequences=tuple((token,) for token in unwritten),
        comfortable_source_tokens=speech.window_rows,
        steered_width=_STEERED_WIDTH,
        speech=speech,
    )


def network(checkpoint: ModelFolder) -> Transducer:
    config, tensor = checkpoint.config, checkpoint.tensor
    size, width = config["vocab_size"], config["decoder_hidden_size"]

    def lstm(layer: int) -> Linear:
        def both(kind: str, *shape: int) -> list[Floats]:
            return [tensor(f"decoder.lstm.{kind}_{of}_l{layer}", *shape) for of in ("ih", "hh")]

        bias = np.add(*both("bias", 4 * width))
        return Linear(lambda: np.hstack(both("weight", 4 * width, width)), bias)

    joint = _linear(checkpoint, "joint.head", size + len(config["durations"]), width)
    return Transducer(
        _conformer(checkpoint),
        embeddings=checkpoint.reader(["decoder.embedding.weight"], size, width),
        lstm=[lstm(layer) for layer in range(config["num_decoder_layers"])],
        projection=_linear(checkpoint, "decoder.decoder_projector", width, width),
        joint=joint._replace(activation=Activation.RELU),
        width=width,
        blank=config["blank_token_id"],
    )


def _encoder_config(checkpoint: ModelFolder) -> Fields:
    encoder = Fields(checkpoint.config.path, checkpoint.config["encoder_config"])
    check_config(encoder)
    for config, fixed in ((checkpoint.config, _FIXED), (encoder, _FIXED_IN_ENCODER)):
        for name, value in fixed.items():
            if config.get(name, value) != value:
                raise StartupError(f"{config.path}: {name} must be {value}, not {config[name]}")
    return encoder


def _linear(checkpoint: ModelFolder, name: str, outputs: int, *inputs: int) -> Linear:
    """With its bias, if it has one. A convolution's inputs have further axes."""
    has_bias = f"{name}.bias" in checkpoint.readers
    return Linear(
        lambda: checkpoint.tensor(f"{name}.weight", outputs, *inputs).reshape(outputs, -1),
        checkpoint.tensor(f"{name}.bias", outputs) if has_bias else None,
    )


def _scaled(linear: Linear, factor: float) -> Linear:
    bias = None if linear.bias is None else linear.bias * np.float32(factor)
    return linear._replace(weight=lambda: linear.weight() * np.float32(factor), bias=bias)


def _bias(linear: Linear, outputs: int) -> Floats:
    return np.zeros(outputs, np.float32) if linear.bias is None else linear.bias


def _conformer(checkpoint: ModelFolder) -> Conformer:
    config, root = _encoder_config(checkpoint), "encoder.subsampling"
    width, channels = config["hidden_size"], config["subsampling_conv_channels"]
    count, factor = config["num_attention_heads"], config["subsampling_factor"]
    heads, most_rows = Heads(count, count, width // count), _WINDOW_SAMPLES // HOP_SAMPLES // factor

    def separable(at: int) -> tuple[Floats, Linear]:
        depthwise = _linear(checkpoint, f"{root}.layers.{at}", channels, 1, 3, 3)
        pointwise = _linear(checkpoint, f"{root}.layers.{at + 1}", channels, channels, 1, 1)
        carried = (pointwise.weight() * _bias(depthwise, channels)).sum(axis=1)
        taps = np.ascontiguousarray(depthwise.weight().T).reshape(3, 3, channels)
        return taps, pointwise._replace(bias=_bias(pointwise, channels) + carried)

    def by_bins() -> Floats:
        """The checkpoint has its inputs by channel."""
        return stored.weight().reshape(width, channels, -1).swapaxes(1, 2).reshape(width, -1)

    @cache
    def sinusoids() -> np.ndarray:
        """[distances, width]"""
        rates = 10000 ** (-np.arange(0, width, 2) / width)
        angles = np.arange(1 - most_rows, most_rows)[:, None] * rates
        return np.stack((np.sin(angles), np.cos(angles)), 2).reshape(len(angles), width)

    inputs = channels * (config["num_mel_bins"] // factor)
    stored = _linear(checkpoint, f"{root}.linear", width, inputs)
    scale = width**0.5 if config.get("scale_input", True) else 1
    outputs = checkpoint.config["decoder_hidden_size"]
    return Conformer(
        subsampling=[
            (None, _linear(checkpoint, f"{root}.layers.0", channels, 1, 3, 3)),
            *(separable(3 * depth - 1) for depth in range(1, factor.bit_length() - 1)),
        ],
        embedding=_scaled(stored._replace(weight=by_bins), scale),
        layers=[
            _layer(checkpoint, config, f"encoder.layers.{index}", heads, sinusoids)
            for index in range(config["num_hidden_layers"])
        ],
        projection=_linear(checkpoint, "encoder_projector", outputs, width),
        heads=heads,
        most_rows=most_rows,
    )


def _layer(
    checkpoint: ModelFolder,
    config: Fields,
    root: str,
    heads: Heads,
    sinusoids: Callable[[], np.ndarray],
) -> ConformerLayer:
    width, inner, scale = heads.query_width, config["intermediate_size"], heads.size**-0.5

    def vector(name: str) -> Floats:
        return checkpoint.tensor(f"{root}.{name}", width)

    def norm(name: str) -> Norm:
        return Norm(vector(f"norm_{name}.weight"), vector(f"norm_{name}.bias"), _EPSILON, True)

    def linear(name: str, outputs: int = width, *inputs: int) -> Linear:
        return _linear(checkpoint, f"{root}.{name}", outputs, *inputs or (width,))

    def feed_forward(name: str) -> Block:
        leave = _scaled(linear(f"{name}.linear2", width, inner), 0.5)
        enter = linear(f"{name}.linear1", inner)._replace(norm=norm(name))
        return Block(enter, leave._replace(activation=Activation.SILU))

    # A query gets the first of these to meet the keys, and the second to meet the distances.
    for_keys, for_distances = (
        checkpoint.tensor(f"{root}.self_attn.bias_{name}", heads.queries, heads.size).ravel()
        for name in "uv"
    )
    queries, keys, values = (linear(f"self_attn.{name}_proj") for name in "qkv")
    queries = queries._replace(bias=_bias(queries, width) + for_keys, norm=norm("self_att"))
    relative: Reader = linear("self_attn.relative_k_proj").weight

    # The batch norm is folded into the taps.
    depthwise = linear("conv.depthwise_conv", width, 1, config["conv_kernel_size"])
    gain = vector("conv.norm.weight") / np.sqrt(vector("conv.norm.running_var") + _EPSILON)
    centred = _bias(depthwise, width) - vector("conv.norm.running_mean")
    taps = np.vstack((depthwise.weight().T * gain, centred * gain + vector("conv.norm.bias")))
    return ConformerLayer(
        first_feed_forward=feed_forward("feed_forward1"),
        keys_and_values=Linear(
            lambda: np.concatenate((keys.weight(), values.weight())),
            np.concatenate((_bias(keys, width), _bias(values, width))),
            queries.norm,
        ),
        attention=Block(_scaled(queries, scale), linear("self_attn.o_proj")),
        # In float64, which hides BLAS's last bits.
        distances=lambda: (sinusoids() @ relative().T).astype(np.float32),
        query_shift=(for_distances - for_keys) * np.float32(scale),
        convolution=Block(
            linear("conv.pointwise_conv1", 2 * width, width, 1)._replace(norm=norm("conv")),
            linear("conv.pointwise_conv2", width, width, 1)._replace(activation=Activation.SILU),
        ),
        taps=np.ascontiguousarray(taps),
        second_feed_forward=feed_forward("feed_forward2"),
        norm=norm("out"),
    )
