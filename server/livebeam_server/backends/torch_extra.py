"""Checks for PyTorch, which only some model files and devices need."""

import re
from importlib.util import find_spec

from livebeam_server.common.errors import StartupError

# Before 2.6, a crafted file could run code even with weights_only=True (CVE-2025-32434).
_OLDEST = (2, 6)


def require_torch(purpose: str, alternative: str = "") -> None:
    advice = f"pip install 'torch>={_OLDEST[0]}.{_OLDEST[1]}'{alternative}"
    if find_spec("torch") is None:
        raise StartupError(f"{purpose} needs PyTorch: {advice}")
    import torch

    if tuple(map(int, re.findall(r"\d+", torch.__version__)[:2])) < _OLDEST:
        raise StartupError(f"{purpose} needs a newer PyTorch than {torch.__version__}: {advice}")
