"""Fits int8 to a language model, whose activations have a few columns far larger than the rest.

Each layer's inputs are centred, and balanced against its weights as in SmoothQuant (Xiao et al.,
2023). The columns that would still cause the most error stay in float32, as in LLM.int8()
(Dettmers et al., 2022). All that is learned from the model's own samples.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from livebeam_server.backends.network import Activation, Network
from livebeam_server.common.model import Floats, Ints

_OUTLIERS = 16  # columns, which take the room of one block of 64 in int8
_LEAST_WIDTH = 128  # of a model that is fitted
_CHUNK = 2048  # outputs whose weights are widened at a time


class QuantizationStats(NamedTuple):
    """What is known of one layer's inputs. native/kernels/kernels.h says how it is used."""

    mean: Floats  # [inputs]
    balance: Floats  # [inputs]
    outliers: Ints  # [a multiple of 16]
    shift: Floats  # [outputs]: what the mean adds to them


class Moments:
    """Of every layer's inputs, side by side."""

    def __init__(self, width: int) -> None:
        self.width = width
        self._sums, self._squares = np.zeros((2, width))
        self._first = np.zeros((0, width), np.float32)
        self._count = 0

    def add(self, inputs: Floats, position: int) -> None:
        """inputs: [rows, width]. A sequence's first token is unlike all others, and kept apart."""
        if position == 0:
            self._first = inputs.copy()
            return
        self._count += len(inputs)
        self._sums += inputs.sum(axis=0)
        self._squares += np.square(inputs).sum(axis=0)

    def stats(self, columns: slice, weight: NDArray[np.floating]) -> QuantizationStats:
        mean = self._sums[columns] / self._count
        variance = np.maximum(self._squares[columns] / self._count - mean**2, 0)
        first = np.square(self._first[:, columns] - mean).sum(axis=0) / self._count
        squares = sum(np.square(part).sum(axis=0, dtype=np.float64) for part in _chunks(weight))
        sizes = np.sqrt(squares / len(weight))  # [inputs]
        # Rounding costs a column in proportion to the size of its inputs times that of its weights.
        outliers = np.argsort(-(variance + first) * sizes**2, kind="stable")[:_OUTLIERS]
        # The floors allow for a column that is quiet only in the samples.
        spread = np.sqrt(variance)
        spread += 0.1 * np.median(spread) + 1e-12
        balance = np.sqrt((sizes + 0.03 * sizes.mean() + 1e-12) / spread)
        centre, scales = mean.astype(np.float32), balance.astype(np.float32)
        shift = shift_of(weight, centre)
        return QuantizationStats(centre, scales, outliers.astype(np.int32), shift)


def shift_of(weight: NDArray[np.floating], mean: Floats) -> Floats:
    """weight @ mean, without BLAS, whose last bits depend on the processor."""
    return np.concatenate([(part * mean).sum(axis=1) for part in _chunks(weight)])


def _chunks(weight: NDArray[np.floating]) -> Iterator[Floats]:
    for start in range(0, len(weight), _CHUNK):
        yield weight[start : start + _CHUNK].astype(np.float32)


def has_outliers(network: Network) -> bool:
    """Behind an encoder, plain int8 holds. After a ReLU, the sparse product is in float32."""
    if network.encoder or network.audio_encoder or not (norm := network.output.norm):
        return False
    activation = network.decoder.layers[0].feed_forward.leave.activation
    return len(norm.gain) >= _LEAST_WIDTH and activation != Activation.RELU
