"""A model's folder, as transformers saves it, and what the settings in its config may be."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from livebeam_server.backends.network import Reader
from livebeam_server.common.errors import StartupError
from livebeam_server.common.model import Floats
from livebeam_server.common.model_files import Fields, ModelFiles, read_json
from livebeam_server.models.checkpoint.weights import (
    PICKLED,
    SAFETENSORS,
    Readers,
    open_weights,
    weight_files,
)

# The files of each kind of tokenizer. The first kind that is complete is used.
TOKENIZER_FILES = {
    "marian": ("source.spm", "target.spm", "vocab.json"),
    "json": ("tokenizer.json",),
    "m2m100": ("sentencepiece.bpe.model", "vocab.json"),
    "byte-level": ("vocab.json", "merges.txt"),
    "sentencepiece": ("spiece.model",),
    "llama": ("tokenizer.model",),
}
# All that is worth fetching or exporting, apart from the weights.
SMALL_FILES = sorted(
    {
        "config.json",
        "generation_config.json",
        "tokenizer_config.json",
        "special_tokens_map.json",
        "added_tokens.json",
        "chat_template.jinja",
        "target_vocab.json",
    }.union(*TOKENIZER_FILES.values())
)

# Settings in config.json.
_SIZES = """
    vocab_size decoder_vocab_size d_model d_ff d_kv n_embd n_inner hidden_size intermediate_size
    encoder_ffn_dim decoder_ffn_dim head_dim num_mel_bins
    decoder_hidden_size conv_kernel_size subsampling_conv_channels subsampling_factor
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
        "rope_scaling rope_parameters task_specific_params encoder_config",
    ),
]


@dataclass
class ModelFolder:
    folder: Path
    revision: str = ""  # empty unless it came from the hub

    @cached_property
    def config(self) -> Fields:
        return read_json(self.folder / "config.json")

    @cached_property
    def tokenizer_config(self) -> Fields:
        return read_json(self.folder / "tokenizer_config.json", required=False)

    @cached_property
    def readers(self) -> Readers:
        return open_weights(self.folder)

    def files(self) -> ModelFiles:
        weights = weight_files(self.folder, SAFETENSORS) or weight_files(self.folder, PICKLED)
        return ModelFiles([*(self.folder / name for name in SMALL_FILES), *weights])

    def parameter_count(self) -> int:
        """By the size of its files."""
        stored = str(self.config.get("dtype") or self.config.get("torch_dtype"))
        return sum(stamp.size for stamp in self.files().stamps) // (2 if "16" in stored else 4)

    def tokenizer_kind(self) -> str:
        lacking = {
            kind: [name for name in names if not (self.folder / name).exists()]
            for kind, names in TOKENIZER_FILES.items()
        }
        for kind, names in lacking.items():
            if not names:
                return kind
        found = {kind: len(TOKENIZER_FILES[kind]) - len(names) for kind, names in lacking.items()}
        likeliest = [kind for kind in found if 0 < found[kind] == max(found.values())]
        missing = ", or ".join(" and ".join(lacking[kind]) for kind in likeliest or ["json"])
        raise StartupError(f"{self.folder} has no whole tokenizer: it lacks {missing}")

    def tensor(self, name: str, *shape: int) -> Floats:
        """`shape` is what the config implies."""
        if name not in self.readers:
            raise StartupError(f"the weights in {self.folder} lack {name}")
        tensor = self.readers[name]()
        if tensor.shape != shape:
            raise StartupError(
                f"{name} has the shape {tensor.shape}, and {self.config.path} implies {shape}"
            )
        return tensor

    def reader(self, names: Sequence[str], *shape: int) -> Reader:
        """Reads tensors of one shape, each below the one before."""
        if len(names) == 1:
            return partial(self.tensor, names[0], *shape)
        return lambda: np.concatenate([self.tensor(name, *shape) for name in names])


def check_config(config: Fields) -> None:
    """Refuses a bad setting by its name. An absent one is refused when a family needs it."""
    for kind, fits, names in _KINDS:
        for name in names.split():
            if name in config and not fits(config[name]):
                given = json.dumps(config[name])[:40]
                raise StartupError(f"{config.path}: {name} must be {kind}, not {given}")
