"""The Transformer's forward pass, written once over the few operations that a back end supplies."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from livebeam_server.backends.network import Block, Heads, Layer, Linear, Network, Norm, Stack
from livebeam_server.common.model import Context, Floats, Ints, Prediction, Query
from livebeam_server.common.source import Source, TokenSource

# The back end's own array, [rows, width]. The forward pass only adds such arrays and scales them.
Tensor: TypeAlias = Any
Table: TypeAlias = Callable[[Ints], Tensor]  # gives its rows at these indices [rows]


class Product(Protocol):
    def __call__(self, x: Tensor, add_to: Tensor | None = None) -> Tensor:
        """`add_to` is a residual, which may be overwritten with the sum."""


class OutputLayer(Protocol):
    @property
    def table(self) -> Table:
        """Its weights as an embedding table, for models that tie the two."""

    def __call__(self, x: Tensor, query: Query) -> Prediction: ...


class Cache(Protocol):
    """One layer's keys and values. Contexts come from Operations.context."""

    def store(self, slots: Ints, x: Tensor, column: int) -> None:
        """Keeps each row's keys and values, which stand side by side from `column` on."""

    def attend(self, x: Tensor, context: Any, bias: Floats | None = None) -> Tensor:
        """For the queries in x's first columns. bias: as Stack.position_bias."""

    def weights(self, x: Tensor, context: Any) -> Floats:
        """[rows, longest context]: the attention's weights, summed over the heads."""


class Operations(Protocol):
    cache_item_bytes: int

    def linear(self, linear: Linear) -> Product: ...

    def norm(self, norm: Norm) -> Callable[[Tensor], Tensor]: ...

    def table(self, weight: Floats) -> Table: ...

    def output_layer(self, linear: Linear) -> OutputLayer: ...

    def cache(self, slots: int, heads: Heads) -> Cache: ...

    def context(self, context: Context) -> Any:
        """Readies a context once, for every layer's attention."""

    def rotate(self, x: Tensor, heads: int, frequencies: Floats, positions: Ints) -> None:
        """Turns x's first `heads` heads in place, as Stack.rotary says."""


class _Block:
    def __init__(self, operations: Operations, block: Block) -> None:
        self.enter = operations.linear(block.enter)
        self._leave = operations.linear(block.leave)
        self._norm = block.norm_after and operations.norm(block.norm_after)

    def add(self, x: Tensor, inner: Tensor) -> Tensor:
        x = self._leave(inner, x)
        return self._norm(x) if self._norm else x


class _Layer:
    def __init__(self, operations: Operations, layer: Layer) -> None:
        self.attention = _Block(operations, layer.attention)
        self.cross_attention = layer.cross_attention and _Block(operations, layer.cross_attention)
        self.feed_forward = _Block(operations, layer.feed_forward)
        self.project_source = layer.source_projection and operations.linear(layer.source_projection)


class _Rows(NamedTuple):
    """Where the rows of one pass stand."""

    slots: Ints  # [rows], which the pass writes
    positions: Ints  # [rows]
    context: Any


class _Stack:
    def __init__(self, operations: Operations, stack: Stack, heads: Heads, tokens: Table) -> None:
        self._operations, self._heads, self._tokens = operations, heads, tokens
        self._bias, self._rotary = stack.position_bias, stack.rotary
        _, self._scale, positions, norm = stack.embedding
        self._positions = operations.table(positions()) if positions else None
        self._norm = norm and operations.norm(norm)
        self.layers = [_Layer(operations, layer) for layer in stack.layers]

    def embed(self, tokens: Ints, positions: Ints) -> Tensor:
        x = self._tokens(tokens)  # [rows, model]
        if self._scale != 1:
            x = x * self._scale
        if self._positions:
            x = x + self._positions(positions)
        return self._norm(x) if self._norm else x

    def self_attend(self, layer: _Layer, x: Tensor, cache: Cache, rows: _Rows) -> Tensor:
        heads, projected = self._heads, layer.attention.enter(x)
        if self._rotary is not None:
            turned = heads.queries + heads.keys
            self._operations.rotate(projected, turned, self._rotary, rows.positions)
        # All rows are stored before any attends, so a row may follow another of the same pass.
        cache.store(rows.slots, projected, heads.query_width)
        return layer.attention.add(x, cache.attend(projected, rows.context, self._bias))


class Forward:
    """A Model, which calls its back end's operations one after another."""

    def __init__(self, operations: Operations, network: Network, cache_bytes: int) -> None:
        self._operations, self._heads = operations, network.heads
        self._aligning = network.alignment_layers
        tables = self._load_tables(network)
        self._encoder = network.encoder and _Stack(
            operations, network.encoder, network.heads, tables[-1]
        )
        self._decoder = _Stack(operations, network.decoder, network.heads, tables[0])
        depth = len(network.decoder.layers)
        self.slot_bytes = depth * 2 * network.heads.key_width * operations.cache_item_bytes
        slots = cache_bytes // self.slot_bytes
        self._caches = [operations.cache(slots, network.heads) for _ in range(depth)]

    def _load_tables(self, network: Network) -> list[Table]:
        """Makes the output layer. Returns the decoder's token table, and any encoder's."""
        weight = network.output.weight()
        self.vocabulary_size = len(weight)
        self._output = self._operations.output_layer(network.output._replace(weight=lambda: weight))
        made = {network.output.weight: (weight, self._output.table)}
        readers = [stack.embedding.tokens for stack in (network.decoder, network.encoder) if stack]
        for read in readers:
            if read not in made:
                # Some checkpoints hold a tied table several times.
                own = read()
                twins = (pair for pair in made.values() if np.array_equal(own, pair[0]))
                made[read] = next(twins, None) or (own, self._operations.table(own))
        return [made[read][1] for read in readers]

    def encode(self, sources: Sequence[Source], slots: Ints, context: Context) -> None:
        tokens = [source.tokens for source in sources if isinstance(source, TokenSource)]
        if not self._encoder or len(tokens) < len(sources):
            raise ValueError("this network has no encoder for such a source")
        self.encode_tokens(np.concatenate(tokens, dtype=np.int32), slots, context)

    def encode_tokens(self, tokens: Ints, slots: Ints, context: Context) -> None:
        assert self._encoder
        rows = _Rows(slots, context.positions, self._operations.context(context))
        x = self._encoder.embed(tokens, context.positions)
        for layer in self._encoder.layers:
            # The sources' slots are still empty, so the encoder borrows them from the first layer.
            x = self._encoder.self_attend(layer, x, self._caches[0], rows)
            x = layer.feed_forward.add(x, layer.feed_forward.enter(x))
        for layer, cache in zip(self._decoder.layers, self._caches, strict=True):
            if layer.project_source:
                cache.store(slots, layer.project_source(x), 0)

    def step(self, tokens: Ints, own: Context, source: Context, query: Query) -> Prediction:
        rows = _Rows(own.last, own.positions, self._operations.context(own))
        source_context = self._operations.context(source) if self._encoder else None
        x, weights = self._decoder.embed(tokens, own.positions), []
        for index, (layer, cache) in enumerate(
            zip(self._decoder.layers, self._caches, strict=True)
        ):
            x = self._decoder.self_attend(layer, x, cache, rows)
            if layer.cross_attention:
                queries = layer.cross_attention.enter(x)
                if query.attention and index in self._aligning:
                    weights.append(cache.weights(queries, source_context))
                x = layer.cross_attention.add(x, cache.attend(queries, source_context))
            x = layer.feed_forward.add(x, layer.feed_forward.enter(x))
        prediction = self._output(x, query)
        if weights:
            prediction.attention = np.mean(weights, axis=0) / self._heads.queries
        return prediction
