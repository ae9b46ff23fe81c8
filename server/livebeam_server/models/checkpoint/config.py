"""What the families' settings in config.json may be, so that a bad one is refused by its name."""

import json
import math
from collections.abc import Callable
from typing import Any

from livebeam_server.common.errors import StartupError
from livebeam_server.common.model_files import Fields

_SIZES = """
    vocab_size decoder_vocab_size d_model d_ff d_kv n_embd n_inner hidden_size intermediate_size
    encoder_ffn_dim decoder_ffn_dim head_dim num_mel_bins
    num_layers num_decoder_layers n_layer num_hidden_layers encoder_layers decoder_layers
    num_heads n_head num_attention_heads num_key_value_heads
    encoder_attention_heads decoder_attention_heads
    n_positions max_position_embeddings max_source_positions max_target_positions
    relative_attention_num_buckets relative_attention_max_distance"""
_SWITCHES = """
    tie_word_embeddings share_encoder_decoder_embeddings scale_embedding scale_decoder_outputs
    scale_attn_weights scale_attn_by_inverse_layer_idx use_sliding_window"""

# What it must be, the test of that, and the settings.
_KINDS: list[tuple[str, Callable[[Any], bool], str]] = [
    ("a whole number above 0", lambda value: type(value) is int and value > 0, _SIZES),
    (
        "a whole number",
        lambda value: type(value) is int and value >= 0,
        "sliding_window max_window_layers",
    ),
    (
        "a number above 0",
        lambda value: type(value) in (int, float) and 0 < value < math.inf,
        "layer_norm_epsilon rms_norm_eps rope_theta factor low_freq_factor high_freq_factor",
    ),
    ("true or false", lambda value: value in (True, False), _SWITCHES),
    (
        "a name",
        lambda value: isinstance(value, str),
        "activation_function hidden_act feed_forward_proj",
    ),
    (
        "an object",
        lambda value: isinstance(value, dict),
        "rope_scaling rope_parameters task_specific_params",
    ),
]


def check_config(config: Fields) -> None:
    """One that is absent is refused only when a family needs it."""
    for kind, fits, names in _KINDS:
        for name in names.split():
            if name in config and not fits(config[name]):
                given = json.dumps(config[name])[:40]
                raise StartupError(f"{config.path}: {name} must be {kind}, not {given}")
