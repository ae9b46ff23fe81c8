"""The int8 kernels. Arrays are C-contiguous, and results go into arrays that the caller made."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float32]
_Halves: TypeAlias = NDArray[np.float16]
_Ints: TypeAlias = NDArray[np.int32]
_Norm: TypeAlias = tuple[_Floats, _Floats | None, float, bool]  # gain, bias, epsilon, centered
_TokenLists: TypeAlias = tuple[_Ints, _Ints]  # starts [rows + 1], tokens

def instruction_sets() -> list[str]:
    """Those that this processor runs, fastest first."""

def configure(instruction_set: str, threads: int, /) -> int:
    """Applies to the whole process. Returns the number of threads that could be had."""

def packed_size(outputs: int, inputs: int, /) -> int: ...
def pack(
    storage: NDArray[np.uint8],
    weight: _Floats,
    bias: _Floats | None,
    norm: _Norm | None,
    activation: int,
    gated: bool,
    /,
) -> object:
    """Quantises weight [outputs, inputs] into storage, and returns the layer."""

def linear(layer: object, x: _Floats, out: _Floats, accumulate: bool, /) -> None: ...
def best_tokens(
    layer: object,
    table: _Halves,
    x: _Floats,
    logits: _Floats,
    excluded: _TokenLists | None,
    extra: _TokenLists | None,
    tokens: _Ints,
    log_probs: _Floats,
    extra_log_probs: _Floats,
    normalizers: _Floats,
    /,
) -> None:
    """See Selection in operations.h."""

def attend(
    x: _Floats,
    cache: _Halves,
    heads: tuple[int, int, int],
    context: tuple[_Ints, _Ints, _Ints, _Ints],
    bias: _Floats | None,
    out: _Floats,
    weights: bool,
    /,
) -> None:
    """See Attention in operations.h. The context is its links, last, lengths and positions."""

def store(table: _Halves, slots: _Ints, x: _Floats, column: int, /) -> None:
    """table[slots] = x[:, column : column + table.shape[1]], clamped to float16's range."""

def fetch(table: _Halves, slots: _Ints, out: _Floats, /) -> None:
    """out[:] = table[slots]"""

def normalize(norm: _Norm, x: _Floats, out: _Floats, /) -> None: ...
