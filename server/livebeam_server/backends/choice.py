"""Picks the back end for a device and a precision."""

import logging

from livebeam_server.backends.network import Backend
from livebeam_server.backends.reference import ReferenceBackend
from livebeam_server.backends.torch_extra import require_torch

log = logging.getLogger(__name__)


def choose_backend(
    precision: str, threads: int, device: str = "cpu", kernels: str = "", screens: bool = True
) -> Backend:
    if device != "cpu" or precision in ("float16", "bfloat16"):
        require_torch(f"--precision {precision}" if device == "cpu" else f"--device {device}")
        from livebeam_server.backends.pytorch import TorchBackend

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
