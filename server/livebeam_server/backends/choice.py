"""Picks the back end for a device and a precision."""

import logging
import re
from contextlib import suppress
from importlib.util import find_spec

from livebeam_server.backends.network import Backend
from livebeam_server.backends.reference import ReferenceBackend
from livebeam_server.common.errors import StartupError

log = logging.getLogger(__name__)
# Before 2.6, a crafted file could run code even with weights_only=True (CVE-2025-32434).
_OLDEST = (2, 6)


def choose_backend(
    precision: str, threads: int, device: str = "cpu", kernels: str = "", screens: bool = True
) -> Backend:
    if device != "cpu" or precision in ("float16", "bfloat16"):
        require_torch(f"--precision {precision}" if device == "cpu" else f"--device {device}")
        from livebeam_server.backends.pytorch.backend import TorchBackend

        return TorchBackend(device, precision, threads)
    if precision == "float32":
        return ReferenceBackend()
    try:
        from livebeam_server.backends.int8.backend import NativeBackend
    except ImportError:
        log.warning(
            "on the slow path (NumPy, float32), since the C extension was not built. Install a C"
            " compiler and Python's headers (on Debian, build-essential and python3-dev), then"
            " install livebeam again with pip's --force-reinstall --no-cache-dir."
        )
        return ReferenceBackend()
    return NativeBackend(threads, kernels, screens)


def return_freed_memory() -> None:
    """To the system, after a model has been dropped."""
    with suppress(ImportError):
        from livebeam_server.native import _kernels

        _kernels.return_freed_memory()


def require_torch(purpose: str, alternative: str = "") -> None:
    advice = f"pip install 'torch>={_OLDEST[0]}.{_OLDEST[1]}'{alternative}"
    if find_spec("torch") is None:
        raise StartupError(f"{purpose} needs PyTorch: {advice}")
    import torch

    if tuple(map(int, re.findall(r"\d+", torch.__version__)[:2])) < _OLDEST:
        raise StartupError(f"{purpose} needs a newer PyTorch than {torch.__version__}: {advice}")
