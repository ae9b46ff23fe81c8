"""Keeps each model's screen and fits on disk, since calibrating takes seconds."""

import logging
import os
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from livebeam_server.backends.int8.outliers import Fit
from livebeam_server.backends.int8.screen import Screen

log = logging.getLogger(__name__)

_VERSION = 3  # of the format and of the calibration

Arrays = dict[str, NDArray[Any]]
Kept = TypeVar("Kept")


def screens_folder() -> Path:
    folder = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return Path(os.path.expanduser(folder), "livebeam/screens")  # noqa: PTH111 (Path's may raise)


def cached_screen(fingerprint: str, calibrate: Callable[[], Screen | None]) -> Screen | None:
    """A file with no arrays says that no screen holds."""
    return _cached(
        fingerprint,
        "output layer",
        lambda: screen._asdict() if (screen := calibrate()) else {},
        lambda arrays: Screen(**arrays) if arrays else None,
    )


def cached_fits(fingerprint: str, calibrate: Callable[[], list[Fit]]) -> list[Fit]:
    def joined() -> Arrays:
        fields = dict(zip(Fit._fields, zip(*calibrate(), strict=True), strict=True))
        ends = np.cumsum([[len(one) for one in field] for field in fields.values()], axis=1)
        return {name: np.concatenate(field) for name, field in fields.items()} | {"ends": ends}

    def parted(arrays: Arrays) -> list[Fit]:
        ends = zip(Fit._fields, arrays["ends"], strict=True)
        return list(map(Fit, *(np.split(arrays[name], own[:-1]) for name, own in ends)))

    return _cached(f"{fingerprint}-fits", "layers", joined, parted)


def _cached(
    name: str, part: str, calibrate: Callable[[], Arrays], read: Callable[[Arrays], Kept]
) -> Kept:
    """The zip format's checksums show damage."""
    path = screens_folder() / f"{name}-{_VERSION}.npz"
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            return read(dict(arrays))
    except (OSError, EOFError, KeyError, RuntimeError, TypeError, ValueError, zipfile.BadZipFile):
        log.info("calibrating the model's %s, once", part)
    made = calibrate()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            np.savez(Path(folder, path.name), **made)  # type: ignore[arg-type]
            Path(folder, path.name).replace(path)
    except OSError as error:
        log.warning(
            "cannot keep the model's calibration, so every start will repeat it: %s."
            " Set XDG_CACHE_HOME to a folder that can be written.",
            error,
        )
    return read(made)
