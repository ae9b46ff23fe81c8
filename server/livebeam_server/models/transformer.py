"""The encoder-decoder Transformer. An architecture's file builds its parts from a checkpoint."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from livebeam_server.backends.base import Backend, Cache, Linear, OutputLayer, Tensor
from livebeam_server.common.model import Floats, Ints, Prediction, Query
from livebeam_server.models.slots import Slots


@dataclass(slots=True)
class Block:
    """A residual block. A norm that comes before it is part of `enter`."""

    enter: Linear
    leave: Linear
    norm_after: Callable[[Tensor], Tensor] | None = None

    def add(self, x: Tensor, inner: Tensor) -> Tensor:
        x = self.leave(inner, x)
        return self.norm_after(x) if self.norm_after else x


@dataclass(slots=True)
class Layer:
    attention: Block  # enters to queries, keys and values, side by side
    feed_forward: Block
    cross_attention: Block | None = None  # enters to queries
    source_projection: Linear | None = None  # the encoder's output to keys and values


@dataclass(slots=True)
class Stack:
    embed: Callable[[Ints, Ints], Tensor]  # tokens [rows], positions [rows]
    layers: list[Layer]
    position_bias: Floats | None = None  # as in Cache.attend


@dataclass(slots=True)
class Network:
    encoder: Stack
    decoder: Stack
    output_layer: OutputLayer
    vocabulary_size: int
    heads: int
    head_size: int


class Transformer:
    """A network and its cache: the search's Model."""

    def __init__(self, network: Network, backend: Backend, cache_bytes: int) -> None:
        self._network = network
        self._backend = backend
        self._width = network.heads * network.head_size
        self.vocabulary_size = network.vocabulary_size
        layers = network.decoder.layers
        self.slot_bytes = len(layers) * 2 * self._width * backend.cache_item_bytes
        self.slots = Slots(cache_bytes // self.slot_bytes)
        self._caches = [
            backend.cache(self.slots.capacity, network.heads, network.head_size) for _ in layers
        ]

    def encode(self, sources: Sequence[Sequence[int]]) -> Ints:
        encoder = self._network.encoder
        roots, slots, own = self.slots.add_sources([len(source) for source in sources])
        context = self._backend.context(own)
        x = encoder.embed(np.concatenate(sources, dtype=np.int32), own.positions)  # [tokens, model]
        for layer in encoder.layers:
            # The sources' slots are still empty, so the encoder borrows them from the first layer.
            x = self._self_attend(encoder, layer, x, self._caches[0], slots, context)
            x = layer.feed_forward.add(x, layer.feed_forward.enter(x))
        for layer, cache in zip(self._network.decoder.layers, self._caches, strict=True):
            assert layer.source_projection
            cache.store(slots, layer.source_projection(x), 0)
        return roots

    def step(self, states: Ints, tokens: Ints, query: Query) -> tuple[Ints, Prediction]:
        decoder = self._network.decoder
        own, source = self.slots.extend(states)
        own_context, source_context = self._backend.context(own), self._backend.context(source)
        x = decoder.embed(tokens, own.positions)  # [rows, model]
        for layer, cache in zip(decoder.layers, self._caches, strict=True):
            x = self._self_attend(decoder, layer, x, cache, own.last, own_context)
            assert layer.cross_attention
            queries = layer.cross_attention.enter(x)
            x = layer.cross_attention.add(x, cache.attend(queries, source_context))
            x = layer.feed_forward.add(x, layer.feed_forward.enter(x))
        return own.last, self._network.output_layer(x, query)

    def release(self, root: int) -> None:
        self.slots.release(root)

    def _self_attend(
        self, stack: Stack, layer: Layer, x: Tensor, cache: Cache, slots: Ints, context: Any
    ) -> Tensor:
        projected = layer.attention.enter(x)  # [rows, 3 * width]
        cache.store(slots, projected, self._width)
        return layer.attention.add(x, cache.attend(projected, context, stack.position_bias))
