"""The native back end: int8 weights and activations, and a float16 cache."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from livebeam_server.backends.forward import Forward
from livebeam_server.backends.network import Heads, Linear, Network, Norm
from livebeam_server.backends.reference import ReferenceBackend
from livebeam_server.common.model import Context, Floats, Ints, Prediction, Query
from livebeam_server.native import _kernels

_CACHE_LINE = 64
# NumPy asks for huge pages for large arrays, so the layers are packed side by side into such.
_ARENA_BYTES = 64 << 20
_LOGIT_BYTES = 9 << 20


def _aligned(size: int) -> NDArray[np.uint8]:
    memory = np.empty(size + _CACHE_LINE, np.uint8)
    return memory[-memory.ctypes.data % _CACHE_LINE :][:size]


def _normalize(norm: Norm, x: Floats) -> Floats:
    out = np.empty_like(x)
    _kernels.normalize(norm, x, out)
    return out


@dataclass(slots=True)
class _Linear:
    packed: object
    outputs: int

    def __call__(self, x: Floats, add_to: Floats | None = None) -> Floats:
        out = np.empty((len(x), self.outputs), np.float32) if add_to is None else add_to
        _kernels.linear(self.packed, x, out, add_to is not None)
        return out


class _Table:
    def __init__(self, weight: Floats) -> None:
        self.halves: NDArray[np.float16] = np.empty(weight.shape, np.float16)
        every_row = np.arange(len(weight), dtype=np.int32)
        _kernels.store(self.halves, every_row, np.ascontiguousarray(weight), 0)

    def __call__(self, indices: Ints) -> Floats:
        out = np.empty((len(indices), self.halves.shape[1]), np.float32)
        _kernels.fetch(self.halves, indices, out)
        return out


class _OutputLayer:
    def __init__(self, linear: _Linear, table: _Table) -> None:
        self.table = table
        self._packed = linear.packed
        rows = min(max(_LOGIT_BYTES // (4 * linear.outputs), 48), 256)
        self._logits = _aligned(4 * rows * linear.outputs).view(np.float32).reshape(rows, -1)

    def __call__(self, x: Floats, query: Query) -> Prediction:
        shape = (len(x), query.count)
        outputs = (
            np.empty(shape, np.int32),
            np.empty(shape, np.float32),
            np.empty(len(query.extra.tokens) if query.extra else 0, np.float32),
            np.empty(len(x), np.float32),
        )
        _kernels.best_tokens(
            self._packed, self.table.halves, x, self._logits, query.excluded, query.extra, *outputs
        )
        return Prediction(*outputs)


class _Cache:
    def __init__(self, slots: int, heads: Heads) -> None:
        self._heads = heads
        self._entries = _aligned(4 * slots * heads.key_width).view(np.float16).reshape(slots, -1)

    def store(self, slots: Ints, x: Floats, column: int) -> None:
        _kernels.store(self._entries, slots, x, column)

    def attend(self, x: Floats, context: Context, bias: Floats | None = None) -> Floats:
        out = np.empty((len(x), self._heads.query_width), np.float32)
        _kernels.attend(x, self._entries, self._heads, context, bias, out, False)
        return out

    def weights(self, x: Floats, context: Context) -> Floats:
        out = np.zeros((len(x), context.lengths.max()), np.float32)
        _kernels.attend(x, self._entries, self._heads, context, None, out, True)
        return out


class NativeBackend:
    precision = "int8"
    cache_item_bytes = 2

    def __init__(self, threads: int, instruction_set: str | None = None) -> None:
        instruction_set = instruction_set or _kernels.instruction_sets()[0]
        _kernels.configure(instruction_set, threads)
        self.name = f"native-{instruction_set}"
        self._arena = _aligned(0)

    def compile(self, network: Network, cache_bytes: int) -> Forward:
        return Forward(self, network, cache_bytes)

    def linear(self, linear: Linear) -> _Linear:
        weight = linear.weight()
        size = _kernels.packed_size(*weight.shape)
        if size > len(self._arena):
            self._arena = _aligned(max(size, _ARENA_BYTES))
        storage, self._arena = self._arena[:size], self._arena[size:]
        packed = _kernels.pack(storage, np.ascontiguousarray(weight), *linear[1:])
        return _Linear(packed, len(weight))

    def norm(self, norm: Norm) -> Callable[[Floats], Floats]:
        return partial(_normalize, norm)

    def table(self, weight: Floats) -> _Table:
        return _Table(weight)

    def output_layer(self, linear: Linear) -> _OutputLayer:
        return _OutputLayer(self.linear(linear), _Table(linear.weight()))

    def cache(self, slots: int, heads: Heads) -> _Cache:
        return _Cache(slots, heads)

    def rotate(self, x: Floats, heads: int, frequencies: Floats, positions: Ints) -> None:
        ReferenceBackend().rotate(x, heads, frequencies, positions)

    def context(self, context: Context) -> Context:
        return context
