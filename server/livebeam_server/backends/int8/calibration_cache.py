"""Keeps each model's screen and fits on disk, since calibrating takes seconds."""

import hashlib
import logging
import os
import tempfile
import time
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from livebeam_server.backends.int8.outliers import Fit
from livebeam_server.backends.int8.screen import Screen
from livebeam_server.backends.network import Cues
from livebeam_server.common.model_files import ModelFiles

log = logging.getLogger(__name__)

_VERSION = 4  # of the format and of the calibration
# A file that is younger could be written again and keep its stamp. FAT's clock is the coarsest.
_CLOCK_TICK_NS = 2_000_000_000
_DAMAGED = OSError, EOFError, KeyError, RuntimeError, TypeError, ValueError, zipfile.BadZipFile

Arrays = dict[str, NDArray[Any]]
Kept = TypeVar("Kept")


def screens_folder() -> Path:
    folder = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return Path(os.path.expanduser(folder), "livebeam/screens")  # noqa: PTH111 (Path's may raise)


def cached_screen(
    cues: Cues, kernels: str, calibrate: Callable[[], Screen | None]
) -> Screen | None:
    """A file with no arrays says that no screen holds."""
    return _cached(
        cues,
        kernels,
        "screen",
        lambda: screen._asdict() if (screen := calibrate()) else {},
        lambda arrays: Screen(**arrays) if arrays else None,
    )


def cached_fits(cues: Cues, kernels: str, calibrate: Callable[[], list[Fit]]) -> list[Fit]:
    def joined() -> Arrays:
        fields = dict(zip(Fit._fields, zip(*calibrate(), strict=True), strict=True))
        ends = np.cumsum([[len(one) for one in field] for field in fields.values()], axis=1)
        return {name: np.concatenate(field) for name, field in fields.items()} | {"ends": ends}

    def parted(arrays: Arrays) -> list[Fit]:
        ends = zip(Fit._fields, arrays["ends"], strict=True)
        return list(map(Fit, *(np.split(arrays[name], own[:-1]) for name, own in ends)))

    return _cached(cues, kernels, "layers", joined, parted)


def _cached(
    cues: Cues,
    kernels: str,
    part: str,
    calibrate: Callable[[], Arrays],
    read: Callable[[Arrays], Kept],
) -> Kept:
    """The key is all that a calibration depends on: the files, the prompts and the arithmetic."""
    if not (files := cues.files) or files.have_changed():
        return read(calibrate())
    arithmetic = "x86" if kernels.startswith("avx") else kernels  # those agree to the bit
    path = _path(part, _digests(files), cues.read(), arithmetic)
    with suppress(*_DAMAGED):
        return read(_load(path))
    log.info("calibrating the model's %s, once", part)
    made = calibrate()
    try:
        if not files.have_changed():
            _save(path, made)
    except OSError as error:
        log.warning(
            "cannot keep the model's calibration, so every start will repeat it: %s."
            " Set XDG_CACHE_HOME to a folder that can be written.",
            error,
        )
    return read(made)


def _digests(files: ModelFiles) -> bytes:
    """They are kept by the files' stamps, so that only a first start reads everything twice."""
    path = _path("digests", files.stamps)
    with suppress(*_DAMAGED):
        return _load(path)["digests"].tobytes()
    age = time.time_ns() - max(stamp.changed_ns for stamp in files.stamps)
    digests = files.digests()
    if age > _CLOCK_TICK_NS and not files.have_changed():
        with suppress(OSError):
            _save(path, {"digests": np.frombuffer(digests, np.uint8)})
    return digests


def _path(kind: str, *key: object) -> Path:
    digest = hashlib.sha256(repr(key).encode()).hexdigest()[:32]
    return screens_folder() / f"{digest}-{kind}-{_VERSION}.npz"


def _load(path: Path) -> Arrays:
    """The zip format's checksums show damage."""
    with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
        return dict(arrays)


def _save(path: Path, arrays: Arrays) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        np.savez(Path(folder, path.name), **arrays)  # type: ignore[arg-type]
        Path(folder, path.name).replace(path)
