"""Reads a checkpoint's tensors one at a time, so that no whole file is ever resident."""

import json
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from livebeam_server.backends.choice import require_torch
from livebeam_server.common.errors import StartupError
from livebeam_server.common.model import Floats
from livebeam_server.common.model_files import read_bytes, read_json

SAFETENSORS = "model.safetensors"
PICKLED = "pytorch_model.bin"

Readers = dict[str, Callable[[], Floats]]  # by the tensor's name

_TYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2"}


def index_of(name: str) -> str:
    return f"{name}.index.json"


def weight_files(folder: Path, name: str) -> list[Path]:
    """The file of this name, or the shards that stand for it, or none."""
    if (folder / name).exists():
        return [folder / name]
    if not (index := read_json(folder / index_of(name), required=False)):
        return []
    shards = index["weight_map"]
    if not isinstance(shards, dict) or any(s != Path(str(s)).name for s in shards.values()):
        raise StartupError(f"{index.path} must map each tensor to a file beside it")
    return [folder / shard for shard in sorted(set(shards.values()))]


def open_weights(folder: Path) -> Readers:
    readers: Readers = {}
    if paths := weight_files(folder, SAFETENSORS):
        for path in paths:
            readers |= _open_safetensors(path)
        return readers
    return {name: partial(_to_array, tensor) for name, tensor in unpickle(folder).items()}


def _open_safetensors(path: Path) -> Readers:
    """The file is a header's length, the header in JSON, and the data. The safetensors library
    would map it whole, and cannot give bfloat16 to NumPy."""
    start = 8 + int.from_bytes(read_bytes(path, 64)[:8], "little")
    size = path.stat().st_size
    try:
        header = json.loads(read_bytes(path, start)[8:] if start <= size else b"")
        header.pop("__metadata__", None)
        end = start + max(entry["data_offsets"][1] for entry in header.values())
    except (ValueError, LookupError, TypeError, AttributeError):
        raise StartupError(f"{path} is truncated, or is not a safetensors file") from None
    if size < end:
        raise StartupError(f"{path} is truncated: it has {size:,} of {end:,} bytes")
    return {name: partial(_read, path, start, name, entry) for name, entry in header.items()}


def _read(path: Path, start: int, name: str, entry: dict[str, Any]) -> Floats:
    kind, shape, (begin, end) = entry["dtype"], entry["shape"], entry["data_offsets"]
    if kind not in _TYPES:
        raise StartupError(f"{path} holds {name} as {kind}, and only {', '.join(_TYPES)} will do")
    count, stored_as = math.prod(shape), np.dtype(_TYPES[kind])
    if count * stored_as.itemsize != end - begin:
        raise StartupError(f"{path} is damaged: the size of {name} does not fit its shape")
    values = np.fromfile(path, stored_as, count, offset=start + begin).reshape(shape)
    if kind == "BF16":  # the upper half of a float32
        return np.left_shift(values, 16, dtype=np.uint32).view(np.float32)
    return values.astype(np.float32, copy=False)


def require_unpickler(subject: object) -> None:
    alternative = ", or run `livebeam export` on a machine that has it"
    require_torch(f"{subject} has its weights only as {PICKLED}, which", alternative)


def unpickle(folder: Path) -> dict[str, Any]:
    """PyTorch's tensors. Tied ones come once, under the first of their names."""
    if not (paths := weight_files(folder, PICKLED)):
        raise StartupError(f"{folder} has no weights: neither {SAFETENSORS} nor {PICKLED}")
    zipped = [read_bytes(path, 64).startswith(b"PK") for path in paths]
    require_unpickler(folder)
    import torch

    tensors: dict[tuple[object, ...], tuple[str, Any]] = {}
    for path, can_map in zip(paths, zipped, strict=True):
        try:
            loaded = torch.load(path, map_location="cpu", weights_only=True, mmap=can_map)
            for name, tensor in loaded.items():
                place = (tensor.data_ptr(), tensor.shape, tensor.stride())
                tensors.setdefault(place, (name, tensor.detach()))
        except MemoryError:
            raise
        except Exception:  # of many kinds, whose messages advise the unsafe way of loading
            raise StartupError(f"{path} is truncated, or holds more than tensors") from None
    return dict(tensors.values())


def _to_array(tensor: Any) -> Floats:
    if not tensor.is_floating_point():
        raise StartupError(f"{PICKLED} holds weights as {tensor.dtype}, and only floats will do")
    # A copy, as a view would keep the whole file mapped.
    return np.array(tensor.float().numpy(), order="C")
