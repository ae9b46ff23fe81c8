"""Moves the host's arrays to the device."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from livebeam_server.backends.forward import Tensor
from livebeam_server.common.model import Floats


class Device:
    def __init__(self, name: str, dtype: Any) -> None:
        self.name = name
        self.dtype = dtype
        self._latest: tuple[object, Tensor] = (None, None)
        self._constants: dict[int, tuple[Floats, Tensor]] = {}

    def floats(self, values: Floats, dtype: Any = None) -> Tensor:
        with self.allocating():
            return torch.from_numpy(values).to(self.name, dtype or self.dtype)

    def constant(self, values: Floats) -> Tensor:
        """In float32, for a small array of the network's that a step names again and again."""
        if id(values) not in self._constants:
            self._constants[id(values)] = values, self.floats(values, torch.float32)
        return self._constants[id(values)][1]

    def indices(self, values: Any) -> Tensor:
        """Unless they are there already. Every layer stores to the same slots, so the latest
        upload is kept."""
        if not isinstance(values, np.ndarray):
            return values
        if values is not self._latest[0]:
            uploaded = torch.from_numpy(values.astype(np.int64)).to(self.name, non_blocking=True)
            self._latest = (values, uploaded)
        return self._latest[1]

    @contextmanager
    def allocating(self) -> Iterator[None]:
        try:
            yield
        except torch.OutOfMemoryError as error:
            raise MemoryError(self.name) from error
