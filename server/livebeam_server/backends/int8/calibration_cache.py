"""Keeps each model's screen and its layers' statistics on disk, since calibrating takes seconds."""

import hashlib
import logging
import tempfile
import time
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from livebeam_server.backends.int8.outliers import QuantizationStats
from livebeam_server.backends.int8.screen import Screen
from livebeam_server.backends.network import Calibration
from livebeam_server.common.model_files import ModelFiles, cache_home

log = logging.getLogger(__name__)

_VERSION = 4  # of the format and of the calibration
# A file that is younger could be written again and keep its stamp. FAT's clock is the coarsest.
_CLOCK_TICK_NS = 2_000_000_000
_DAMAGED = OSError, EOFError, KeyError, RuntimeError, TypeError, ValueError, zipfile.BadZipFile

Arrays = dict[str, NDArray[Any]]
T = TypeVar("T")


def screens_folder() -> Path:
    return cache_home() / "screens"


class CalibrationCache(NamedTuple):
    """Its key is all that a calibration depends on: the files, the prompts and the arithmetic."""

    calibration: Calibration
    kernels: str  # the instruction set in use

    def screen(self, calibrate: Callable[[], Screen | None]) -> Screen | None:
        """A file with no arrays says that no screen holds."""
        return self._cached(
            "screen",
            lambda: screen._asdict() if (screen := calibrate()) else {},
            lambda arrays: Screen(**arrays) if arrays else None,
        )

    def stats(self, calibrate: Callable[[], list[QuantizationStats]]) -> list[QuantizationStats]:
        def joined() -> Arrays:
            fields = dict(zip(names, zip(*calibrate(), strict=True), strict=True))
            ends = np.cumsum([[len(one) for one in field] for field in fields.values()], axis=1)
            return {name: np.concatenate(field) for name, field in fields.items()} | {"ends": ends}

        def parted(arrays: Arrays) -> list[QuantizationStats]:
            ends = zip(names, arrays["ends"], strict=True)
            fields = [np.split(arrays[name], own[:-1]) for name, own in ends]
            return list(map(QuantizationStats, *fields))

        names = QuantizationStats._fields
        return self._cached("layers", joined, parted)

    def _cached(self, part: str, calibrate: Callable[[], Arrays], read: Callable[[Arrays], T]) -> T:
        if not (files := self.calibration.files) or files.have_changed():
            return read(calibrate())
        arithmetic = "x86" if self.kernels.startswith("avx") else self.kernels  # they agree exactly
        path = _path(part, _digests(files), self.calibration.prompts(), arithmetic)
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
