"""Runs the forward pass in Python, for the back ends that record no program: NumPy and PyTorch."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np

from livebeam_server.backends.audio_encoder import SlicedEncoder, Staging
from livebeam_server.backends.conformer import ConformerEncoder
from livebeam_server.backends.forward import (
    Cache,
    Forward,
    Operations,
    Table,
    Tensor,
    source_tokens,
)
from livebeam_server.backends.network import NO_CALIBRATION, Calibration, Heads, Network, Transducer
from livebeam_server.backends.prediction import predict_where_asked
from livebeam_server.backends.transducer import TransducerModel, slot_bytes
from livebeam_server.common.model import Context, Floats, Ints, Prediction, Query
from livebeam_server.common.source import Source


class EagerBackend(Operations, Staging, Protocol):
    """Its operations compute as they are called."""

    cache_item_bytes: int

    def tied_table(self, product: Any) -> Table:
        """The weights of one of its products, as an embedding table."""

    def predict(self, logits: Tensor, query: Query) -> Prediction:
        """May overwrite the logits [rows, vocabulary]."""

    def cache(self, slots: int, heads: Heads) -> Cache: ...

    def compile(
        self, network: Network, cache_bytes: int, calibration: Calibration = NO_CALIBRATION
    ) -> "EagerNetwork":
        return EagerNetwork(self, network, cache_bytes)

    def compile_transducer(self, network: Transducer, cache_bytes: int) -> TransducerModel:
        size = slot_bytes(network, self.cache_item_bytes)
        slots, heads = cache_bytes // size, network.encoder.heads
        caches = [self.cache(slots, heads) for _ in range(ConformerEncoder.CACHES)]
        return TransducerModel(self, self, network, caches, slots, size)


class EagerNetwork:
    """A Model that runs the forward pass in Python."""

    def __init__(self, operations: EagerBackend, network: Network, cache_bytes: int) -> None:
        output: Any = operations.linear(network.output)
        self._network, self.vocabulary_size = network, len(output.weight)
        self._predict = lambda states, query: operations.predict(output(states), query)
        self.slot_bytes = network.slot_size * operations.cache_item_bytes
        slots = cache_bytes // self.slot_bytes
        caches = [operations.cache(slots, network.heads) for _ in network.decoder.layers]
        self._forward = Forward(operations, network, caches, operations.tied_table(output))
        self._audio = network.audio_encoder and SlicedEncoder(
            operations, operations, network.audio_encoder, caches
        )

    def encode_audio(self, features: Floats, slots: Ints, context: Context) -> Iterator[float]:
        assert self._audio
        return self._audio.encode(features, slots, context)

    def encode(self, sources: Sequence[Source], slots: Ints, context: Context) -> None:
        self._forward.encode(source_tokens(self._network, sources), slots, context)

    def step(self, tokens: Ints, own: Context, source: Context, query: Query) -> Prediction:
        states, weights = self.decode(tokens, own, source, query.attention)
        prediction = predict_where_asked(self._predict, states, query)
        if weights:
            prediction.attention = np.sum(weights, axis=0)
        return prediction

    def decode(
        self, tokens: Ints, own: Context, source: Context, attention: bool
    ) -> tuple[Tensor, list[Tensor]]:
        """As Forward.decode, with the weights on the host."""
        return self._forward.decode(tokens, own, source, attention)
