"""Keeps each model's screen on disk, since calibrating takes seconds."""

import logging
import os
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from livebeam_server.backends.screen import Screen

log = logging.getLogger(__name__)

_VERSION = 2  # of the format and of the calibration


def screens_folder() -> Path:
    folder = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return Path(os.path.expanduser(folder), "livebeam/screens")  # noqa: PTH111 (Path's may raise)


def cached_screen(fingerprint: str, calibrate: Callable[[], Screen | None]) -> Screen | None:
    """A file with no arrays says that no screen holds. The zip format's checksums show damage."""
    path = screens_folder() / f"{fingerprint}-{_VERSION}.npz"
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            return Screen(**arrays) if arrays else None
    except (OSError, EOFError, RuntimeError, TypeError, ValueError, zipfile.BadZipFile):
        log.info("calibrating the model's output layer, once")
    screen = calibrate()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            np.savez(Path(folder, path.name), **screen._asdict() if screen else {})
            Path(folder, path.name).replace(path)
    except OSError as error:
        log.warning(
            "cannot keep the model's calibration, so every start will repeat it: %s."
            " Set XDG_CACHE_HOME to a folder that can be written.",
            error,
        )
    return screen
