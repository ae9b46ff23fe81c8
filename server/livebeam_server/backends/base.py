"""What a back end offers. Weights arrive as float32 NumPy arrays, and are prepared once."""

from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple, Protocol, TypeAlias

from livebeam_server.common.model import Floats, Ints, Prediction, Query

# The back end's own array, [rows, width]. Models only add such arrays and scale them.
Tensor: TypeAlias = Any


class Activation(IntEnum):
    """Numbered as in native/kernels/kernels.h."""

    NONE = 0
    RELU = 1
    GELU = 2
    GELU_TANH = 3
    SILU = 4


class Norm(NamedTuple):
    gain: Floats  # [width]
    bias: Floats | None  # [width]
    epsilon: float
    centered: bool  # layer norm, not RMS norm


class Context(NamedTuple):
    """Row r attends to the lengths[r] cache slots that end at last[r]."""

    links: Ints  # [slots]: the slot before each slot
    last: Ints  # [rows]
    lengths: Ints  # [rows]
    positions: Ints  # [rows]: the row's own place among its keys, for a position bias


class Linear(Protocol):
    def __call__(self, x: Tensor, add_to: Tensor | None = None) -> Tensor:
        """`add_to` is a residual, which may be overwritten with the sum."""


class Table(Protocol):
    def __call__(self, indices: Ints) -> Tensor:
        """The table's rows at these indices [rows]."""


class OutputLayer(Protocol):
    @property
    def table(self) -> Table:
        """Its weights as an embedding table, for models that tie the two."""

    def __call__(self, x: Tensor, query: Query) -> Prediction: ...


class Cache(Protocol):
    """One layer's keys and values."""

    def store(self, slots: Ints, x: Tensor, column: int) -> None:
        """Keeps each row's key and value, which stand side by side from `column` on."""

    def attend(self, x: Tensor, context: Any, bias: Floats | None = None) -> Tensor:
        """Unscaled attention for the queries in x's first columns.

        context: from Backend.context.
        bias: [2 * reach + 1, heads], by key position less query position, clipped to ±reach.
        """


class Backend(Protocol):
    name: str
    precision: str
    cache_item_bytes: int

    def linear(
        self,
        weight: Floats,
        bias: Floats | None = None,
        *,
        norm: Norm | None = None,
        activation: Activation = Activation.NONE,
        gated: bool = False,
    ) -> Linear:
        """x -> norm(activation(x)) @ weight.T + bias, for weight [outputs, inputs].

        If gated, x is twice as wide, and the activation of its first half multiplies its second.
        """

    def norm(self, norm: Norm) -> Callable[[Tensor], Tensor]: ...

    def table(self, weight: Floats) -> Table: ...

    def output_layer(
        self, weight: Floats, bias: Floats | None = None, *, norm: Norm | None = None
    ) -> OutputLayer: ...

    def cache(self, slots: int, heads: int, head_size: int) -> Cache: ...

    def context(self, context: Context) -> Any:
        """Readies a context once, for every layer's attention."""
