"""The int8 kernels. Arrays are C-contiguous, and results go into arrays that the caller made."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float32]
_Halves: TypeAlias = NDArray[np.float16]
_Ints: TypeAlias = NDArray[np.int32]
_Norm: TypeAlias = tuple[_Floats, _Floats | None, float, bool]  # gain, bias, epsilon, centered
_TokenLists: TypeAlias = tuple[_Ints, _Ints]  # starts [rows + 1], tokens
_Context: TypeAlias = tuple[_Ints, _Ints, _Ints, _Ints]  # links, last, lengths, positions
# counts, excluded and extra, then the results: tokens, log_probs, extra_log_probs, normalizers
_Query: TypeAlias = tuple[
    _Ints | None, _TokenLists | None, _TokenLists | None, _Ints, _Floats, _Floats, _Floats
]

def instruction_sets() -> list[str]:
    """Those that this processor runs, fastest first."""

def configure(instruction_set: str, threads: int, /) -> int:
    """Applies to the whole process. Returns the number of threads that could be had."""

def threads() -> int: ...
def return_freed_memory() -> None:
    """To the system, where the C library would keep it."""

def packed_size(outputs: int, inputs: int, outliers: int, /) -> int: ...
def pack(
    storage: NDArray[np.uint8],
    weight: _Floats | _Halves,
    are_halves: bool,
    bias: _Floats | None,
    norm: _Norm | None,
    activation: int,
    gated: bool,
    sparse: bool,
    fit: tuple[_Floats, _Floats, _Ints] | None,  # mean, balance, outliers
    /,
) -> object:
    """Quantises weight [outputs, inputs] into storage, and returns the layer."""

def to_halves(values: _Floats, out: _Halves, /) -> None:
    """Clamps to float16's range."""

def score_all(states: _Floats, table: _Halves, logits: _Floats, /) -> None:
    """logits [rows, tokens] = states [rows, width] @ table.T, as a candidate is scored in full."""

def compile(heads: tuple[int, int, int], instructions: tuple[tuple[object, ...], ...], /) -> object:
    """Returns a program. backends/int8/program.py names an instruction's fields."""

def run(
    program: object,
    rows: int,
    /,
    *,
    cache: _Halves = ...,
    slot_count: int = 0,
    tokens: _Ints = ...,
    slots: _Ints = ...,
    own: _Context = ...,
    source: _Context = ...,
    query: _Query = ...,
    allowed: tuple[_Ints, NDArray[np.uint8]] | None = None,  # rows, and a mask for each
    loaded: _Floats = ...,
    saved: _Floats | None = None,
    weights: _Floats | None = None,
    observed: _Floats = ...,
    tally: NDArray[np.float64] | None = None,
) -> None:
    """See Batch in program.h. The cache is [layers * slot_count, entry]."""
