"""An audio encoder's forward pass, for every back end, in slices that an engine can pause between.

Whisper's encoder takes far longer than a step of its decoder, so it works a band of rows at a time.
Each layer first stores all the rows' keys and values, and then lets each band attend to them.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from livebeam_server.backends.forward import Cache, Operations, Tensor
from livebeam_server.backends.network import AudioEncoder, AudioLayer, Linear
from livebeam_server.common.model import Context, Floats, Ints
from livebeam_server.common.source import Padding


class Band(NamedTuple):
    """Neighbouring rows of a source."""

    slots: Ints
    positions: Ints
    context: Any  # all of the source, as Staging.context readies it


# Takes a band's rows [rows, width]. Returns their new values, unless it only stores them.
Stage: TypeAlias = Callable[[Any, Band], Any]


class Staging(Protocol):
    """How a back end runs stages. By default, it takes everything as it is."""

    band_rows: int

    def stage(self, stage: Stage, inputs: int, outputs: int) -> Stage:
        """inputs, outputs: the widths of what it takes and returns."""
        return stage

    def tensor(self, values: Floats) -> Tensor:
        return values

    def array(self, x: Tensor) -> Floats:
        values: Floats = x
        return values

    def on_host(self, product: Any) -> Callable[[Floats], Floats]:
        """One of its products, from NumPy's rows to NumPy's."""
        return lambda x: self.array(product(self.tensor(x)))

    def context(self, context: Context, *, padding: Padding) -> Any:
        return context


def bands_of(staging: Staging, slots: Ints, context: Context, padding: Padding) -> list[Band]:
    """Of nearly equal size, since each reads all the weights."""
    rows, bands = len(slots), []
    context = context._replace(positions=np.array(padding.positions(rows), np.int32))
    for part in np.array_split(np.arange(rows), -(-rows // staging.band_rows)):
        own = Context(context.links, *(column[part] for column in context[1:]))
        bands.append(Band(slots[part], own.positions, staging.context(own, padding=padding)))
    return bands


def run_stages(
    stages: Sequence[Stage], states: list[Tensor], bands: Sequence[Band]
) -> Iterator[float]:
    """Takes each band's state through them. Yields how many rows' worth each slice did."""
    for stage in stages:
        for index, band in enumerate(bands):
            if (x := stage(states[index], band)) is not None:
                states[index] = x
            yield len(band.slots) / len(stages)


class SlicedEncoder:
    def __init__(
        self,
        operations: Operations,
        staging: Staging,
        encoder: AudioEncoder,
        caches: Sequence[Cache],
    ) -> None:
        self._staging, self._padding = staging, encoder.padding
        table = encoder.positions()
        width, positions = table.shape[1], operations.table(table)
        first, second = map(operations.linear, encoder.convolutions)
        stage = partial(staging.stage, inputs=width)

        def embed(x: Tensor, band: Band) -> Tensor:
            return positions(band.positions, add_to=operations.gelu(second(x), width))

        def storing(projection: Linear, cache: Cache) -> Stage:
            project = operations.linear(projection)
            return stage(lambda x, band: cache.store(band.slots, project(x), 0), outputs=0)

        def attending(layer: AudioLayer) -> Stage:
            blocks = (*layer.attention[:2], *layer.feed_forward[:2])
            queries, leave, up, down = map(operations.linear, blocks)

            def attend(x: Tensor, band: Band) -> Tensor:
                x = leave(caches[0].attend(queries(x), band.context), x)
                return down(up(x), x)

            return stage(attend, outputs=width)

        self._convolve = staging.stage(lambda x, _: first(x), 3 * encoder.mel_bins, width)
        self._embed = staging.stage(embed, 3 * width, width)
        self._stages = []
        for layer in encoder.layers:
            # The source's slots are still empty, so the encoder borrows them from the first layer.
            self._stages += [storing(layer.keys_and_values, caches[0]), attending(layer)]
        self._stages += map(storing, encoder.source_projections, caches)

    def encode(self, features: Floats, slots: Ints, context: Context) -> Iterator[float]:
        """As SpeechModel.encode_audio."""
        bands = bands_of(self._staging, slots, context, self._padding)
        padded, states, end = np.pad(features, ((2, 1), (0, 0))), [], 0
        for band in bands:
            start, end = end, end + len(band.slots)
            states.append(self._embedded(padded, slice(start, end), band))
            yield 0
        yield from run_stages(self._stages, states, bands)

    def _embedded(self, padded: Floats, part: slice, band: Band) -> Tensor:
        """Row t is made from the first convolution's frames 2t - 1, 2t and 2t + 1."""
        frames = np.arange(2 * part.start, 2 * part.stop + 1)
        windows = padded[frames[:, None] + np.arange(3)].reshape(len(frames), -1)
        hidden: Tensor = self._convolve(self._staging.tensor(windows), band)
        if not part.start:
            hidden[0] = 0  # the second convolution's padding
        rows = np.arange(part.stop - part.start)
        return self._embed(hidden[2 * rows[:, None] + np.arange(3)].reshape(len(rows), -1), band)
