"""A transducer on any back end: its encoder, its LSTM, and the joint network over the two.

The back end does the products. The rest of a step is a few small arrays, and stays on the host.
"""

from collections.abc import Iterator, Sequence
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from livebeam_server.backends.audio_encoder import Staging
from livebeam_server.backends.conformer import ConformerEncoder
from livebeam_server.backends.forward import Cache, Operations, waves
from livebeam_server.backends.network import Transducer
from livebeam_server.backends.prediction import predict
from livebeam_server.common.model import Context, Floats, Ints, Prediction, Query
from livebeam_server.common.source import Source


def slot_bytes(network: Transducer, cache_item_bytes: int) -> int:
    keys_and_values = ConformerEncoder.CACHES * 2 * network.encoder.heads.key_width
    return keys_and_values * cache_item_bytes + 4 * (network.state_size + network.encoder.most_rows)


class TransducerModel:
    """A source's slot holds one frame. A hypothesis's holds the LSTM's state after its token."""

    def __init__(
        self,
        operations: Operations,
        staging: Staging,
        network: Transducer,
        caches: Sequence[Cache],
        slots: int,
        slot_bytes: int,
    ) -> None:
        self._encoder = ConformerEncoder(operations, staging, network.encoder, caches)
        self._embeddings = network.embeddings()
        self._layers = [staging.on_host(operations.linear(layer)) for layer in network.lstm]
        self._project = staging.on_host(operations.linear(network.projection))
        self._joint = staging.on_host(operations.linear(network.joint))
        self._blank, self.slot_bytes = network.blank, slot_bytes
        self.vocabulary_size, width = self._embeddings.shape
        # For each slot: what the joint network reads, and then each layer's output and cell.
        self._states = np.empty((slots, network.state_size // width, width), np.float32)
        self._frame_slots = np.empty((slots, network.encoder.most_rows), np.int32)  # at roots

    def encode(self, sources: Sequence[Source], slots: Ints, context: Context) -> NoReturn:
        raise ValueError("this network has no encoder for such a source")

    def encode_audio(self, features: Floats, slots: Ints, context: Context) -> Iterator[float]:
        self._states[slots, 0] = yield from self._encoder.encode(features, slots, context)
        self._frame_slots[slots[-1], : len(slots)] = slots

    def step(self, tokens: Ints, own: Context, source: Context, query: Query) -> Prediction:
        """A row whose token is a blank reads the state before it, and leaves its own slot empty."""
        reads = (tokens != self._blank) | (own.positions == 0)
        reading = Context(own.links, *(column[reads] for column in own[1:]))
        for rows in waves(reading):
            self._read(tokens[reads][rows], reading.last[rows], reading.positions[rows], own.links)

        heard = self._states[self._frame_slots[source.last, query.frames], 0]
        written = self._states[np.where(reads, own.last, own.links[own.last]), 0]
        logits, durations = np.split(_wide(self._joint(heard + written)), [self.vocabulary_size], 1)
        prediction = predict(logits, query)
        durations -= np.logaddexp.reduce(durations, axis=1, keepdims=True)
        prediction.durations = durations.astype(np.float32)
        return prediction

    def _read(self, tokens: Ints, slots: Ints, positions: Ints, links: Ints) -> None:
        states = self._states[links[slots]]
        states[positions == 0] = 0
        x = self._embeddings[tokens]
        for layer, at in zip(self._layers, range(1, states.shape[1], 2), strict=True):
            sums = _wide(layer(np.hstack((x, states[:, at])))).reshape(len(x), 4, -1)
            enter, keep, _, leave = (1 / 2 + np.tanh(sums / 2) / 2).swapaxes(0, 1)
            states[:, at + 1] = cell = keep * states[:, at + 1] + enter * np.tanh(sums[:, 2])
            states[:, at] = leave * np.tanh(cell)
            x = states[:, at]
        states[:, 0] = self._project(x)
        self._states[slots] = states


def _wide(values: Floats) -> NDArray[np.float64]:
    """NumPy's functions differ between processors in their last bits, which float64 hides."""
    return values.astype(np.float64)
