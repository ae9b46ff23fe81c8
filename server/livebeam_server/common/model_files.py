"""Opens the files of a model's folder, and says in one line what is wrong with a bad one."""

import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from livebeam_server.common.errors import StartupError

_LFS_POINTER = b"version https://git-lfs"


class Fields(dict[str, Any]):
    """A JSON file's object. A null counts as absent, and an absent field names its file."""

    def __init__(self, path: Path, fields: dict[str, Any]) -> None:
        super().__init__({name: value for name, value in fields.items() if value is not None})
        self.path = path
        self.nulls = fields.keys() - self.keys()

    def __missing__(self, name: str) -> NoReturn:
        raise StartupError(f"{self.path} has no {name}")


class Stamp(NamedTuple):
    """Writing or replacing a file changes it, even if the size and the date are put back."""

    name: str
    device: int
    inode: int
    size: int
    modified_ns: int
    changed_ns: int


class ModelFiles:
    """All the files that a model is made from, as they were before any was read."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._paths = list(paths)
        self.stamps = self._stamps()

    def _stamps(self) -> list[Stamp]:
        found = [(path.name, path.stat()) for path in self._paths if path.exists()]
        return [
            Stamp(name, one.st_dev, one.st_ino, one.st_size, one.st_mtime_ns, one.st_ctime_ns)
            for name, one in found
        ]

    def have_changed(self) -> bool:
        return self._stamps() != self.stamps

    def digests(self) -> bytes:
        """Of each file's every byte, so it is slow."""
        digests = b""
        for path in filter(Path.exists, self._paths):
            with path.open("rb") as file:
                digests += path.name.encode() + hashlib.file_digest(file, "sha256").digest()
        return digests


def read_bytes(path: Path, most: int = -1) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(most)
    except FileNotFoundError:
        raise StartupError(f"{path} is missing") from None
    except OSError as error:
        raise StartupError(f"cannot read {path}: {error.strerror}") from None
    if data.startswith(_LFS_POINTER):
        raise StartupError(f"{path} is a Git LFS pointer, not the file itself: run `git lfs pull`")
    if not data:
        raise StartupError(f"{path} is empty")
    return data


def read_json(path: Path, *, required: bool = True) -> Fields:
    if not required and not path.exists():
        return Fields(path, {})
    try:
        fields = json.loads(read_bytes(path))  # given bytes, it allows for a byte order mark
    except ValueError as error:
        raise StartupError(f"{path} is not valid JSON: {error}") from None
    if not isinstance(fields, dict):
        raise StartupError(f"{path} does not hold a JSON object")
    return Fields(path, fields)


def cache_home() -> Path:
    folder = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return Path(os.path.expanduser(folder), "livebeam")  # noqa: PTH111 (Path's may raise)


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
