"""The NumPy float32 back end: slow, plain, and the measure of the others."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from livebeam_server.backends.eager import EagerBackend
from livebeam_server.backends.forward import waves
from livebeam_server.backends.network import (
    Activation,
    Heads,
    Linear,
    Norm,
)
from livebeam_server.backends.prediction import predict
from livebeam_server.common.model import Context, Floats, Indices, Ints, Prediction, Query
from livebeam_server.common.source import NO_PADDING, Padding


def normalize(norm: Norm | None, x: Floats) -> Floats:
    if norm is None:
        return x
    if norm.centered:
        x = x - x.mean(axis=1, keepdims=True)
    scaled: Floats = x / np.sqrt((x * x).mean(axis=1, keepdims=True) + norm.epsilon) * norm.gain
    return scaled if norm.bias is None else scaled + norm.bias


def _gelu(x: Floats) -> Floats:
    # NumPy has no erfc. Abramowitz and Stegun's formula 7.1.26 is within float32's rounding.
    z = np.abs(x) * 0.5**0.5
    t = 1 / (1 + 0.3275911 * z)
    series = 0.254829592 + t * (
        -0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))
    )
    result: Floats = np.maximum(x, 0) - 0.5 * np.abs(x) * t * series * np.exp(-z * z)
    return result


_ACTIVATIONS: dict[Activation, Callable[[Floats], Floats]] = {
    Activation.NONE: lambda x: x,
    Activation.RELU: lambda x: np.maximum(x, 0),
    Activation.GELU: _gelu,
    Activation.GELU_TANH: lambda x: x * (1 + np.tanh(0.79788456 * (x + 0.044715 * x * x * x))) / 2,
    Activation.SILU: lambda x: x * (1 + np.tanh(x / 2)) / 2,
}


@dataclass
class _Linear:
    weight: Floats
    bias: Floats | None
    norm: Norm | None
    activation: Activation
    gated: bool

    def __call__(self, x: Floats, add_to: Floats | None = None) -> Floats:
        inputs = self.weight.shape[1]
        active = _ACTIVATIONS[self.activation](x[:, :inputs])
        y = normalize(self.norm, active * x[:, inputs:] if self.gated else active) @ self.weight.T
        if self.bias is not None:
            y += self.bias
        return y if add_to is None else add_to + y


@dataclass
class _Table:
    weight: Floats

    def __call__(self, indices: Ints, scale: float = 1.0, add_to: Floats | None = None) -> Floats:
        rows = self.weight[indices] * scale
        return rows if add_to is None else add_to + rows


@dataclass
class _Group:
    """Rows that attend to the same slots."""

    rows: Indices
    slots: Ints  # [length]
    offsets: NDArray[np.signedinteger]  # [rows, length]: key position less query position
    padding: Padding


class _Cache:
    def __init__(self, slots: int, heads: Heads) -> None:
        self._entries = np.empty((slots, 2, heads.keys, heads.size), np.float32)
        self._heads = heads

    def store(self, slots: Ints, x: Floats, column: int) -> None:
        entries = x[:, column : column + 2 * self._heads.key_width]
        self._entries[slots] = entries.reshape(-1, *self._entries.shape[1:])

    def attend(self, x: Floats, context: list[_Group], bias: Floats | None = None) -> Floats:
        out = np.empty((len(x), self._heads.queries, self._heads.size), np.float32)
        for group in context:
            added = None
            if bias is not None:
                added = bias.T.take(group.offsets + len(bias) // 2, axis=1, mode="clip")
            weights, values = self._weigh(x, group, added)
            out[group.rows] = (weights @ values).transpose(1, 0, 2)
        return out.reshape(len(x), -1)

    def attend_by_distance(
        self, x: Floats, context: list[_Group], distances: _Table, shift: Floats
    ) -> Floats:
        (group,), by_head = context, (-1, self._heads.queries, self._heads.size)
        rows = len(distances.weight) // 2 - group.offsets  # [rows, length]
        keys = distances.weight[rows.min() : rows.max() + 1].reshape(by_head).transpose(1, 2, 0)
        products = (x + shift).reshape(by_head).transpose(1, 0, 2) @ keys
        added = np.take_along_axis(products, (rows - rows.min())[None], axis=2)
        weights, values = self._weigh(x, group, added)
        attended: Floats = (weights @ values).transpose(1, 0, 2).reshape(len(x), -1)
        return attended

    def convolve(self, context: list[_Group], taps: Floats) -> Floats:
        (group,), reach = context, len(taps) // 2 - 1
        values, gates = self._entries[group.slots].reshape(len(group.slots), 2, -1).swapaxes(0, 1)
        gated = np.pad(values * (1 + np.tanh(gates / 2)) / 2, ((reach, reach), (0, 0)))
        windows = gated[np.arange(2 * reach + 1) - group.offsets[:, :1]]  # [rows, taps, width]
        convolved: Floats = (windows * taps[:-1]).sum(axis=1) + taps[-1]
        return convolved

    def weights(self, x: Floats, context: list[_Group], shares: Floats) -> Floats:
        out = np.zeros((len(x), max(len(group.slots) for group in context)), np.float32)
        for group in context:
            weights = self._weigh(x, group, None)[0] * shares[:, None, None]
            out[group.rows, : len(group.slots)] = weights.sum(axis=0)
        return out

    def recur(self, x: Floats, own: Context, add_to: Floats) -> Floats:
        inputs, gates = np.split(x, 2, axis=1)
        kept = (1 + np.tanh(gates / 2)) / 2
        states = self._entries.reshape(len(self._entries), 2, -1)[:, 0]  # a view
        for rows in waves(own):
            slots = own.last[rows]
            before = np.where(own.positions[rows, None], states[own.links[slots]], 0)
            states[slots] = kept[rows] * before + (1 - kept[rows]) * inputs[rows]
        total: Floats = add_to + np.maximum(states[own.last], 0)
        return total

    def _weigh(self, x: Floats, group: _Group, added: Floats | None) -> tuple[Floats, Floats]:
        """The weights [heads, rows, length], and the values [heads, length, size].

        added: to the scores.
        """
        heads, entries = self._heads, self._entries[group.slots]
        if heads.keys < heads.queries:
            entries = entries.repeat(heads.queries // heads.keys, axis=2)
        keys, values = entries.transpose(1, 2, 0, 3)
        queries = x[group.rows, : heads.query_width].reshape(-1, heads.queries, heads.size)
        scores = queries.transpose(1, 0, 2) @ keys.swapaxes(-1, -2)
        if added is not None:
            scores += added
        weights = np.exp(scores - scores.max(axis=2, keepdims=True))
        length = len(group.slots)
        weights[:, :, length - group.padding.rows :] *= group.padding.times(length)
        weights /= weights.sum(axis=2, keepdims=True)
        return weights, values


class ReferenceBackend(EagerBackend):
    name = "numpy"
    precision = "float32"
    cache_item_bytes = 4
    band_rows = 256

    def linear(self, linear: Linear) -> _Linear:
        return _Linear(linear.weight(), *linear[1:])

    def norm(self, norm: Norm) -> Callable[[Floats], Floats]:
        return partial(normalize, norm)

    def gelu(self, x: Floats, width: int) -> Floats:
        return _gelu(x)

    def table(self, weight: Floats) -> _Table:
        return _Table(weight)

    def tied_table(self, product: _Linear) -> _Table:
        return _Table(product.weight)

    def predict(self, logits: Floats, query: Query) -> Prediction:
        return predict(logits, query)

    def cache(self, slots: int, heads: Heads) -> _Cache:
        return _Cache(slots, heads)

    def rotate(self, x: Floats, heads: int, frequencies: Floats, positions: Ints) -> None:
        angles = (positions.astype(np.float32)[:, None] * frequencies)[:, None]
        halves = x[:, : 2 * heads * len(frequencies)].reshape(len(x), heads, 2, -1)  # a view
        low, high = halves[:, :, 0].copy(), halves[:, :, 1].copy()
        halves[:, :, 0] = low * np.cos(angles) - high * np.sin(angles)
        halves[:, :, 1] = high * np.cos(angles) + low * np.sin(angles)

    def normalize_heads(self, norm: Norm, first: int, end: int) -> Callable[[Floats], None]:
        size = len(norm.gain)

        def in_place(x: Floats) -> None:
            heads = x[:, first * size : end * size]
            heads[:] = normalize(norm, heads.reshape(-1, size)).reshape(heads.shape)

        return in_place

    def context(
        self, context: Context, window: int = 0, padding: Padding = NO_PADDING
    ) -> list[_Group]:
        context = context.within(window)
        slots, firsts = np.unique(context.last, return_index=True)
        backwards = np.empty((context.lengths.max(), len(slots)), np.int32)
        for steps_back in range(len(backwards)):
            backwards[steps_back] = slots
            slots = context.links[slots]
        groups = []
        for path, first in zip(backwards.T, firsts, strict=True):
            rows = np.flatnonzero(context.last == context.last[first])
            length = context.lengths[first]
            offsets = np.arange(int(length)) - context.positions[rows, None]
            groups.append(_Group(rows, path[:length][::-1], offsets, padding))
        return groups
