"""A model's folder, as transformers saves it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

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


@dataclass
class Checkpoint:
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
