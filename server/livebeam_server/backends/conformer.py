"""A conformer's forward pass (Gulati et al., 2020), for every back end, in slices.

Its rows see each other through the cache: the first layer holds keys and values for the attention,
and the second holds the convolution's inputs.
"""

from collections.abc import Generator, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from livebeam_server.backends.audio_encoder import Band, Stage, Staging, bands_of, run_stages
from livebeam_server.backends.forward import Cache, Operations, Tensor
from livebeam_server.backends.network import Conformer, ConformerLayer
from livebeam_server.common.model import Context, Floats, Ints
from livebeam_server.common.source import NO_PADDING

_SUBSAMPLED_ROWS = 12  # at a time, whose first convolution still fits the processor's cache


class ConformerEncoder:
    CACHES = 2

    def __init__(
        self, operations: Operations, staging: Staging, network: Conformer, caches: Sequence[Cache]
    ) -> None:
        self._staging, self._width = staging, network.heads.query_width
        self._subsampling = [
            (taps, staging.on_host(operations.linear(pointwise)))
            for taps, pointwise in network.subsampling
        ]
        self._embed = staging.on_host(operations.linear(network.embedding))
        self._project = staging.on_host(operations.linear(network.projection))
        self._stages = [
            staging.stage(stage, self._width, self._width)
            for layer in network.layers
            for stage in _stages_of(layer, operations, *caches)
        ]

    def encode(
        self, features: Floats, slots: Ints, context: Context
    ) -> Generator[float, None, Floats]:
        """As SpeechModel.encode_audio. Returns the frames [rows, the projection's outputs]."""
        rows, bands = len(slots), bands_of(self._staging, slots, context, NO_PADDING)
        parts = []
        for start in range(0, rows, _SUBSAMPLED_ROWS):
            end = min(start + _SUBSAMPLED_ROWS, rows)
            part = self._subsampled(features, len(self._subsampling), start, end)
            parts.append(part.reshape(len(part), -1))
            yield 0
        subsampled = np.concatenate(parts)
        states = [self._staging.tensor(self._embed(subsampled[band.positions])) for band in bands]
        yield from run_stages(self._stages, states, bands)
        return np.concatenate([self._project(self._staging.array(x)) for x in states])

    def _subsampled(self, features: Floats, depth: int, start: int, end: int) -> Floats:
        """[end - start, bins, channels] after so many convolutions. Zeros surround the audio."""
        first, last = max(start, 0), min(end, -(-len(features) >> depth))
        if not depth:
            values = features[first:last, :, None]
        else:
            taps, pointwise = self._subsampling[depth - 1]
            below = self._subsampled(features, depth - 1, 2 * first - 1, 2 * last)
            below = np.pad(below, ((0, 0), (1, 1), (0, 0)))
            windows = sliding_window_view(below, (3, 3), (0, 1))[::2, ::2]  # [rows, bins, in, 3, 3]
            mixed = windows if taps is None else np.einsum("tfcij,ijc->tfc", windows, taps)
            values = pointwise(mixed.reshape(len(mixed) * mixed.shape[1], -1))
            values = np.maximum(values, 0, out=values).reshape(*mixed.shape[:2], -1)
        margins = first - start, end - last
        return np.pad(values, (margins, (0, 0), (0, 0))) if any(margins) else values


def _stages_of(
    layer: ConformerLayer, operations: Operations, attended: Cache, convolved: Cache
) -> tuple[Stage, ...]:
    """Each needs what the one before has stored for all the rows."""
    blocks = layer.first_feed_forward, layer.attention, layer.convolution, layer.second_feed_forward
    (up, down), (queries, leave), (gates, mix), (second_up, second_down) = (
        map(operations.linear, block[:2]) for block in blocks
    )
    keys_and_values, norm = operations.linear(layer.keys_and_values), operations.norm(layer.norm)
    distances, shift, taps = operations.table(layer.distances()), layer.query_shift, layer.taps

    def feed_forward(x: Tensor, band: Band) -> Tensor:
        x = down(up(x), x)
        attended.store(band.slots, keys_and_values(x), 0)
        return x

    def attend(x: Tensor, band: Band) -> Tensor:
        x = leave(attended.attend_by_distance(queries(x), band.context, distances, shift), x)
        convolved.store(band.slots, gates(x), 0)
        return x

    def convolve(x: Tensor, band: Band) -> Tensor:
        x = mix(convolved.convolve(band.context, taps), x)
        return norm(second_down(second_up(x), x))

    return feed_forward, attend, convolve
