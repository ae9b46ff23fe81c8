"""Rotary positions (Su et al., 2021), and the ways of stretching them over a longer context."""

import math
from typing import Any, NamedTuple

import numpy as np

from livebeam_server.common.errors import StartupError
from livebeam_server.common.model import Doubles, Floats
from livebeam_server.common.model_files import Fields
from livebeam_server.models.checkpoint.folder import check_config


class Rotary(NamedTuple):
    frequencies: Floats  # [head size / 2]
    gain: float  # of every query and key


def rotary_of(config: Fields, size: int) -> Rotary:
    """size: of a head. transformers 5 renamed rope_scaling, and moved rope_theta into it."""
    given = config.get("rope_scaling") or config.get("rope_parameters", {})
    rope = Fields(config.path, {**config, **given})
    check_config(rope)
    kind = given.get("rope_type", given.get("type", "default"))
    if size % 2 or rope.get("partial_rotary_factor", 1) != 1 or rope.get("rope_interleaved"):
        raise StartupError(f"{config.path}: partial or interleaved rotation is not supported")
    if any(isinstance(value, dict) for value in given.values()):
        raise StartupError(f"{config.path}: rope_parameters for each layer are not supported")
    base = rope.get("rope_theta", 10_000.0)
    frequencies, gain = base ** -(np.arange(0, size, 2) / size), 1.0
    if kind == "linear":
        frequencies /= rope["factor"]
    elif kind == "llama3":
        frequencies = _llama3(frequencies, rope)
    elif kind == "yarn":
        frequencies, gain = _yarn(frequencies, base, rope)
    elif kind not in ("default", "dynamic"):  # which starts only past the context that is served
        raise StartupError(
            f"{config.path}: rope_type {kind!r} is not supported, and default, linear, dynamic,"
            " llama3 and yarn are"
        )
    return Rotary(frequencies.astype(np.float32), gain)


def _blended(frequencies: Doubles, factor: float, slowed: Doubles) -> Doubles:
    """slowed: from 0 for a frequency that is kept, to 1 for one that is divided by the factor."""
    shares: Doubles = 1 + slowed.clip(0, 1) * (1 / factor - 1)
    return frequencies * shares


def _trained_context(rope: Fields) -> Any:
    return rope.get("original_max_position_embeddings") or rope["max_position_embeddings"]


def _llama3(frequencies: Doubles, rope: Fields) -> Doubles:
    turns = _trained_context(rope) * frequencies / math.tau
    few, many = rope["low_freq_factor"], rope["high_freq_factor"]
    return _blended(frequencies, rope["factor"], (many - turns) / (many - few))


def _yarn(frequencies: Doubles, base: float, rope: Fields) -> tuple[Doubles, float]:
    """Peng et al. (2023)."""
    trained, pairs = _trained_context(rope), len(frequencies)
    factor = rope.get("factor") or rope["max_position_embeddings"] / trained

    def pair_with(turns: float) -> float:
        return pairs * math.log(trained / (turns * math.tau), base)

    def gain_for(weight: float) -> float:
        return 1 + 0.1 * weight * math.log(max(factor, 1))

    low, high = pair_with(rope.get("beta_fast") or 32), pair_with(rope.get("beta_slow") or 1)
    if rope.get("truncate", True):
        low, high = math.floor(low), math.ceil(high)
    low, high = max(low, 0), min(high, 2 * pairs - 1)
    slowed = (np.arange(pairs) - low) / (high - low or 1e-3)
    gain = gain_for(1)
    if rope.get("mscale") and rope.get("mscale_all_dim"):
        gain = gain_for(rope["mscale"]) / gain_for(rope["mscale_all_dim"])
    return _blended(frequencies, factor, slowed), rope.get("attention_factor", gain)
