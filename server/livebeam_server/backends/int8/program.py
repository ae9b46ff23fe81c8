"""The int8 back end's operations. Calling one computes nothing, and records an instruction.

So one run of the forward pass leaves a program, which C then runs in a single call for each step.
A tensor is the number of a buffer: see native/kernels/program.h.
"""

from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from livebeam_server.backends.int8.outliers import QuantizationStats
from livebeam_server.backends.network import Activation, Heads, Linear, Norm
from livebeam_server.common.model import Context, Floats, Ints, Prediction, Query
from livebeam_server.common.source import NO_PADDING, Padding
from livebeam_server.native import _kernels

Halves: TypeAlias = NDArray[np.float16]

# The residual stream, what a block enters to, and the attention's result.
STREAM, ENTERED, ATTENDED = range(3)
# What the forward pass is given, while it is recorded, in place of a batch's arrays.
TOKENS, POSITIONS = np.empty(0, np.int32), np.empty(0, np.int32)
# With SHARED, all the rows have one context.
OWN, SOURCE, SHARED = (Context(TOKENS, TOKENS, TOKENS, POSITIONS) for _ in range(3))

_CACHE_LINE = 64
# NumPy asks for huge pages for large arrays, so the layers are packed side by side into such.
_ARENA_BYTES = 64 << 20


class Kind(IntEnum):
    LOAD = 0
    SAVE = 1
    EMBED = 2
    NORMALIZE = 3
    MULTIPLY = 4
    ROTATE = 5
    STORE = 6
    ATTEND = 7
    TOGETHER = 8
    SELECT = 9
    NORMALIZE_HEADS = 10
    GELU = 11
    RECUR = 12
    CONVOLVE = 13


class Instruction(NamedTuple):
    kind: Kind
    reads: int = STREAM
    writes: int = STREAM
    width: int = 0
    accumulate: bool = False
    by_position: bool = False
    to_source: bool = False
    layer: object = None
    norm: Norm | None = None
    table: Halves | None = None
    cache: int = 0
    column: int = 0
    scale: float = 1.0
    numbers: Floats | None = None
    mean_row: Halves | None = None
    window: int = 0
    shares: Floats | None = None
    padding: Padding = NO_PADDING


class Tally(NamedTuple):
    instruction: Instruction
    seconds: float  # of all the threads' processor time
    work: float  # the columns that a sparse layer read, or the tokens that were scored in full


def aligned(size: int) -> NDArray[np.uint8]:
    memory = np.empty(size + _CACHE_LINE, np.uint8)
    return memory[-memory.ctypes.data % _CACHE_LINE :][:size]


def pack(
    linear: Linear,
    storage: NDArray[np.uint8] | None = None,
    sparse: bool = False,
    stats: QuantizationStats | None = None,
) -> object:
    weight = np.ascontiguousarray(linear.weight())
    if storage is None:
        storage = aligned(_packed_size(weight, stats))
    linear = linear._replace(bias=_shifted(linear.bias, stats))
    return _kernels.pack(storage, weight, False, *linear[1:], sparse, stats and stats[:3])


def pack_halves(
    weight: Halves, bias: Floats | None, stats: QuantizationStats | None = None
) -> object:
    storage, bias = aligned(_packed_size(weight, stats)), _shifted(bias, stats)
    plain = None, Activation.NONE, False, False
    return _kernels.pack(storage, weight, True, bias, *plain, stats and stats[:3])


def _packed_size(weight: Floats | Halves, stats: QuantizationStats | None) -> int:
    outputs, inputs = weight.shape
    return _kernels.packed_size(outputs, inputs, len(stats.outliers) if stats else 0)


def _shifted(bias: Floats | None, stats: QuantizationStats | None) -> Floats | None:
    if not stats:
        return bias
    return stats.shift if bias is None else stats.shift + bias


class Product:
    def __init__(
        self, recorder: "Recorder", linear: Linear, stats: QuantizationStats | None
    ) -> None:
        self._recorder, self.linear = recorder, linear
        weight = linear.weight()
        self.outputs, self.inputs = weight.shape
        after_relu = linear.activation == Activation.RELU and not (linear.gated or linear.norm)
        self.sparse = after_relu and recorder.tries_sparse
        self._storage = recorder.allocate(_packed_size(weight, stats))
        self.packed = pack(
            linear._replace(weight=lambda: weight), self._storage, self.sparse, stats
        )

    def make_dense(self) -> None:
        """Programs that were recorded before now must not run again."""
        self.packed, self.sparse = pack(self.linear, self._storage), False

    def __call__(self, x: int, add_to: int | None = None) -> int:
        writes, adds = ENTERED if add_to is None else add_to, add_to is not None
        return self._recorder.add(
            Instruction(Kind.MULTIPLY, x, writes, accumulate=adds, layer=self.packed)
        )


class Table:
    def __init__(self, recorder: "Recorder", weight: Floats) -> None:
        self._recorder = recorder
        self.halves: Halves = aligned(2 * weight.size).view(np.float16).reshape(weight.shape)
        _kernels.to_halves(np.ascontiguousarray(weight), self.halves)

    def __call__(self, indices: Ints, scale: float = 1.0, add_to: int | None = None) -> int:
        embed = Instruction(
            Kind.EMBED,
            width=self.halves.shape[1],
            accumulate=add_to is not None,
            by_position=indices is POSITIONS,
            table=self.halves,
            scale=scale,
        )
        return self._recorder.add(embed)


class _Reach(NamedTuple):
    """All that a program records of a context."""

    to_source: bool
    shared: bool
    window: int
    padding: Padding


class Cache:
    def __init__(self, recorder: "Recorder", index: int) -> None:
        self._add, self._index = recorder.add, index
        self._shares: Floats | None = None

    def store(self, slots: Ints, x: int, column: int) -> None:
        self._add(Instruction(Kind.STORE, x, x, cache=self._index, column=column))

    def attend(self, x: int, context: _Reach, bias: Floats | None = None) -> int:
        kind = Kind.TOGETHER if context.shared else Kind.ATTEND
        attend = Instruction(
            kind, x, ATTENDED, cache=self._index, numbers=bias, padding=context.padding
        )
        shares, self._shares = self._shares, None
        return self._add(
            attend._replace(to_source=context.to_source, window=context.window, shares=shares)
        )

    def weights(self, x: int, context: _Reach, shares: Floats) -> int:
        """The attention that follows gives them, as it goes."""
        self._shares = shares
        return x

    def recur(self, x: int, own: Context, add_to: int) -> int:
        return self._add(Instruction(Kind.RECUR, x, add_to, cache=self._index))

    def attend_by_distance(self, x: int, context: _Reach, distances: Table, shift: Floats) -> int:
        attend = Instruction(Kind.TOGETHER, x, ATTENDED, cache=self._index)
        return self._add(attend._replace(table=distances.halves, numbers=shift))

    def convolve(self, context: _Reach, taps: Floats) -> int:
        return self._add(
            Instruction(Kind.CONVOLVE, ATTENDED, ATTENDED, cache=self._index, numbers=taps)
        )


class Recorder:
    def __init__(
        self, heads: Heads, stats: Sequence[QuantizationStats] = (), tries_sparse: bool = True
    ) -> None:
        """stats: for its products, in the order in which they are made."""
        self.heads, self._stats, self.tries_sparse = heads, iter(stats), tries_sparse
        self.products: list[Product] = []
        self._instructions: list[Instruction] = []
        self._arena = aligned(0)

    def add(self, instruction: Instruction) -> int:
        self._instructions.append(instruction)
        return instruction.writes

    def take(self) -> list[Instruction]:
        """Those since the last call."""
        taken, self._instructions = self._instructions, []
        return taken

    def allocate(self, size: int) -> NDArray[np.uint8]:
        if size > len(self._arena):
            self._arena = aligned(max(size, _ARENA_BYTES))
        storage, self._arena = self._arena[:size], self._arena[size:]
        return storage

    def linear(self, linear: Linear) -> Product:
        self.products.append(Product(self, linear, next(self._stats, None)))
        return self.products[-1]

    def norm(self, norm: Norm) -> Callable[[int], int]:
        return lambda x: self.add(Instruction(Kind.NORMALIZE, x, x, len(norm.gain), norm=norm))

    def gelu(self, x: int, width: int) -> int:
        return self.add(Instruction(Kind.GELU, x, STREAM, width))

    def table(self, weight: Floats) -> Table:
        return Table(self, weight)

    def context(self, context: Context, window: int = 0, padding: Padding = NO_PADDING) -> _Reach:
        return _Reach(context is SOURCE, context is SHARED, window, padding)

    def normalize_heads(self, norm: Norm, first: int, end: int) -> Callable[[int], int]:
        size = self.heads.size
        width, column = (end - first) * size, first * size
        return lambda x: self.add(
            Instruction(Kind.NORMALIZE_HEADS, x, x, width, norm=norm, column=column)
        )

    def rotate(self, x: int, heads: int, frequencies: Floats, positions: Ints) -> None:
        self.add(Instruction(Kind.ROTATE, x, x, heads * self.heads.size, numbers=frequencies))


class Program:
    """Instructions, compiled."""

    def __init__(self, heads: Heads, instructions: Sequence[Instruction]) -> None:
        self.instructions = tuple(instructions)
        self._compiled = _kernels.compile(heads, self.instructions)
        self._tally: NDArray[np.float64] | None = None

    def run(self, rows: int, **arrays: Any) -> None:
        """arrays: as _kernels.run takes them."""
        _kernels.run(self._compiled, rows, tally=self._tally, **arrays)

    def predict(self, rows: int, query: Query, **arrays: Any) -> Prediction:
        results = (
            np.empty((rows, query.count), np.int32),
            np.empty((rows, query.count), np.float32),
            np.empty(len(query.extra.tokens) if query.extra else 0, np.float32),
            np.empty(rows, np.float32),
        )
        asked = query.counts, query.excluded, query.extra, *results
        self.run(rows, query=asked, allowed=query.allowed, **arrays)
        return Prediction(*results)

    def start_tally(self) -> None:
        self._tally = np.zeros((_kernels.threads(), 2 * len(self.instructions)))

    def end_tally(self) -> list[Tally]:
        """One for each instruction."""
        assert self._tally is not None
        sums, self._tally = self._tally.sum(axis=0).reshape(-1, 2), None
        return [Tally(one, *pair) for one, pair in zip(self.instructions, sums, strict=True)]
