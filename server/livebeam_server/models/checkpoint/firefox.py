"""A folder as Mozilla publishes Firefox's translation models: Marian's binary file, and one
SentencePiece vocabulary or two.

The file is little-endian. It has a version and a count; four numbers for each tensor; their names;
their shapes; some padding, with its length; and their data. One tensor is the config, as YAML.
"""

import math
import os
import re
import struct
from collections.abc import Sequence
from functools import cached_property, partial
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from livebeam_server.common.errors import StartupError
from livebeam_server.common.model import Floats
from livebeam_server.common.model_files import Fields, ModelFiles, read_bytes, read_json
from livebeam_server.models.checkpoint.folder import ModelFolder
from livebeam_server.models.checkpoint.weights import Readers
from livebeam_server.tokenizers.sentencepiece import FirefoxTokenizer

METADATA = "metadata.json"  # optional. Its sourceLanguage and targetLanguage outrank a file's name.

_MODEL = "model.*.bin"
_VERSION = 1
_CONFIG = "special:model.yml"
_FLOAT32, _INT8 = 0x404, 0x4101


class _Stored(NamedTuple):
    kind: int
    shape: tuple[int, ...]
    start: int  # in the file
    size: int  # in bytes, with padding


def is_firefox_folder(folder: Path) -> bool:
    return not (folder / "config.json").exists() and any(folder.glob(f"{_MODEL}*"))


class FirefoxFolder(ModelFolder):
    """Its matrices are read as [outputs, inputs]."""

    @cached_property
    def model_file(self) -> Path:
        return _only(self.folder, _MODEL)

    @cached_property
    def _stored(self) -> dict[str, _Stored]:
        return _read_header(self.model_file)

    @cached_property
    def config(self) -> Fields:
        """Marian's settings that take one line, and those that all families have."""
        path, stored = self.model_file, self._stored
        if _CONFIG not in stored:
            raise StartupError(f"{path} is not one of Firefox's models: it has no {_CONFIG}")
        text = np.fromfile(path, np.uint8, stored[_CONFIG].size, offset=stored[_CONFIG].start)
        lines = re.findall(r"^([\w-]+): *(.*)", text.tobytes().decode(errors="replace"), re.M)
        settings: dict[str, Any] = {
            name: int(value) if value.isdecimal() else value.strip('" \0') for name, value in lines
        }
        source, target = (self._rows_of(name) for name in self.tables)
        sizes = {"vocab_size": source, "decoder_vocab_size": target}
        own = {"model_type": "firefox", "share_encoder_decoder_embeddings": False}
        return Fields(path, settings | sizes | own)

    @cached_property
    def readers(self) -> Readers:
        path = self.model_file
        return {name: partial(_read, path, name, one) for name, one in self._stored.items()}

    @property
    def tables(self) -> tuple[str, str]:
        """The names of the source's embeddings and of the target's."""
        return ("encoder_Wemb", "decoder_Wemb") if "encoder_Wemb" in self._stored else ("Wemb",) * 2

    @property
    def languages(self) -> Sequence[str]:
        """Mozilla's codes for the source and the target, or none if nothing tells them."""
        metadata = read_json(self.folder / METADATA, required=False)
        if {"sourceLanguage", "targetLanguage"} <= metadata.keys():
            return str(metadata["sourceLanguage"]), str(metadata["targetLanguage"])
        pair, code = self.model_file.name.split(".")[1], "[a-z]{2,3}(?:[-_][A-Za-z]{4})?"
        for pattern in (f"(en)-?({code})", f"({code})-?(en)", "([a-z]{2})-?([a-z]{2})"):
            if found := re.fullmatch(pattern, pair):
                return found.groups()
        return ()

    def paths(self) -> list[Path]:
        own = self.model_file, *_vocabulary_files(self.folder), self.folder / METADATA
        return list(filter(Path.exists, dict.fromkeys(own)))

    def files(self) -> ModelFiles:
        return ModelFiles(self.paths())

    def parameter_count(self) -> int:
        return sum(math.prod(one.shape) for one in self._stored.values())

    def tokenizer_kind(self) -> str:
        _vocabulary_files(self.folder)
        return "firefox"

    def _rows_of(self, table: str) -> int:
        if table not in self._stored or len(self._stored[table].shape) != 2:
            raise StartupError(
                f"{self.model_file} is not one of Firefox's models: it lacks {table}"
            )
        return self._stored[table].shape[0]


def read_vocabularies(folder: Path) -> FirefoxTokenizer:
    config, paths = FirefoxFolder(folder).config, _vocabulary_files(folder)
    tokenizer = FirefoxTokenizer(*paths)
    sizes = config["vocab_size"], config["decoder_vocab_size"]
    for path, pieces, size in zip(
        paths, (tokenizer.source_pieces, tokenizer.pieces), sizes, strict=True
    ):
        if len(pieces) != size:
            raise StartupError(
                f"{path} does not belong to {config.path.name}: it has {len(pieces):,} tokens,"
                f" and the model has {size:,}"
            )
    return tokenizer


def _vocabulary_files(folder: Path) -> tuple[Path, Path]:
    """The source's and the target's, which are mostly one file."""
    if any(folder.glob("srcvocab.*")) or any(folder.glob("trgvocab.*")):
        return _only(folder, "srcvocab.*spm"), _only(folder, "trgvocab.*spm")
    shared = _only(folder, "vocab.*spm")
    return shared, shared


def _only(folder: Path, pattern: str) -> Path:
    found = sorted(folder.glob(pattern))
    if len(found) > 1:
        names = " and ".join(path.name for path in found)
        raise StartupError(f"{folder} has {names}: give each model a folder of its own")
    if found:
        return found[0]
    if zipped := next(folder.glob(f"{pattern}.gz"), None):
        raise StartupError(f"{zipped} is compressed: unpack it with gunzip")
    raise StartupError(f"{folder} has no {pattern}")


def _read_header(path: Path) -> dict[str, _Stored]:
    if not read_bytes(path, 64).startswith(struct.pack("<Q", _VERSION)):
        raise StartupError(f"{path} is not one of Firefox's models: it is not in Marian's format")
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size

        def take(count: int) -> bytes:
            if count > size - file.tell():
                raise StartupError(f"{path} is truncated, or its header is damaged")
            return file.read(count)

        _, count = struct.unpack("<2Q", take(16))
        # Each has its name's length, its type, its rank and its bytes.
        headers = list(struct.iter_unpack("<4Q", take(32 * count)))
        names = [take(header[0])[:-1].decode(errors="replace") for header in headers]
        shapes = [tuple(np.frombuffer(take(4 * one[2]), "<u4").tolist()) for one in headers]
        take(int.from_bytes(take(8), "little"))
        *starts, end = accumulate((header[3] for header in headers), initial=file.tell())
    if size < end:
        raise StartupError(f"{path} is truncated: it has {size:,} of {end:,} bytes")
    if size > end:
        raise StartupError(f"{path} is damaged: it has {size:,} bytes, and should have {end:,}")
    return {
        name: _Stored(kind, shape, start, length)
        for name, (_, kind, _, length), shape, start in zip(
            names, headers, shapes, starts, strict=True
        )
    }


def _read(path: Path, name: str, stored: _Stored) -> Floats:
    kind, shape, start, size = stored
    count, is_table = math.prod(shape), name.endswith("Wemb")
    if kind not in (_FLOAT32, _INT8):
        raise StartupError(f"{path} holds {name} as type {kind:#x}, not as float32 or intgemm8")
    if size < (needed := 4 * count if kind == _FLOAT32 else count + 4):
        raise StartupError(f"{path} is damaged: the size of {name} does not fit its shape")
    data = np.fromfile(path, np.uint8, needed, offset=start)
    # After int8 values comes the number that they were multiplied by.
    floats = data.view("<f4") if kind == _FLOAT32 else np.frombuffer(data[count:], "<f4")
    if not np.isfinite(floats).all() or (kind == _INT8 and floats[0] < 1e-3):
        raise StartupError(f"{path} is damaged: {name} holds numbers that no model has")
    if kind == _FLOAT32:
        return floats.reshape(shape) if is_table else floats.reshape(shape).T
    values: Floats = data[:count].view(np.int8) * (np.float32(1) / floats[0])
    return values.reshape(shape if is_table else shape[::-1])  # which is how a matrix is stored
