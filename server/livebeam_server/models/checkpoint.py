"""Finds a model's files, in a folder or on the hub, and reads them."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from livebeam_server.errors import StartupError
from livebeam_server.protocol import Floats

_WEIGHTS = "model.safetensors"
_NEEDED = ("config.json", "tokenizer.json", _WEIGHTS)


@dataclass
class Checkpoint:
    folder: Path
    revision: str  # empty unless it came from the hub

    def json(self, name: str, *, required: bool = True) -> dict[str, Any]:
        path = self.folder / name
        if not required and not path.exists():
            return {}
        try:
            return dict(json.loads(path.read_bytes()))
        except (OSError, ValueError, TypeError) as error:
            raise StartupError(f"cannot read {path}: {error}") from error

    def has(self, name: str) -> bool:
        with self._open() as file:
            return name in file.keys()  # noqa: SIM118 (not a dict)

    def tensor(self, name: str) -> Floats:
        # Opened for each tensor, or the whole file would stay mapped, and count as resident memory.
        with self._open() as file:
            try:
                return np.asarray(file.get_tensor(name), np.float32)
            except (SafetensorError, TypeError) as error:
                raise StartupError(f"cannot read {name} from {self.folder}: {error}") from error

    def _open(self) -> Any:
        try:
            return safe_open(self.folder / _WEIGHTS, "numpy")
        except (OSError, SafetensorError) as error:
            raise StartupError(f"cannot read {self.folder / _WEIGHTS}: {error}") from error


def find_checkpoint(location: str) -> Checkpoint:
    """A folder, or a hub id. A model that is already in the hub's cache needs no network."""
    if Path(location).is_dir():
        return Checkpoint(Path(location), "")
    folder = _cached(location) or _download(location)
    return Checkpoint(folder, folder.name)


def _cached(hub_id: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    try:
        config = try_to_load_from_cache(hub_id, "config.json")
    except ValueError:
        raise StartupError(f"{hub_id} is neither a folder nor a hub id") from None
    if not isinstance(config, str):
        return None
    folder = Path(config).parent
    return folder if all((folder / name).exists() for name in _NEEDED) else None


def _download(hub_id: str) -> Path:
    from huggingface_hub import snapshot_download

    try:
        files = [*_NEEDED, "generation_config.json"]
        return Path(snapshot_download(hub_id, allow_patterns=files))
    except Exception as error:  # the hub's client raises errors of many unrelated kinds
        cause = str(error).strip().partition("\n")[0]
        raise StartupError(f"{hub_id} is not a folder, and cannot be fetched: {cause}") from error
