"""The Transformer's forward pass, written once over the few operations that a back end supplies."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from livebeam_server.backends.network import (
    Block,
    Heads,
    Layer,
    Linear,
    Network,
    Norm,
    Recurrence,
    Stack,
)
from livebeam_server.common.model import Context, Floats, Indices, Ints
from livebeam_server.common.source import NO_PADDING, Padding, Source, TokenSource

# The back end's own array, [rows, width].
Tensor: TypeAlias = Any


class Table(Protocol):
    def __call__(self, indices: Ints, scale: float = 1.0, add_to: Tensor | None = None) -> Tensor:
        """The table's rows at these indices [rows], scaled."""


class Product(Protocol):
    def __call__(self, x: Tensor, add_to: Tensor | None = None) -> Tensor:
        """`add_to` is a residual, which may be overwritten with the sum."""


class Cache(Protocol):
    """One layer's keys and values. Contexts come from Operations.context."""

    def store(self, slots: Ints, x: Tensor, column: int) -> None:
        """Keeps each row's keys and values, which stand side by side from `column` on."""

    def attend(self, x: Tensor, context: Any, bias: Floats | None = None) -> Tensor:
        """For the queries in x's first columns. bias: as Stack.position_bias."""

    def weights(self, x: Tensor, context: Any, shares: Floats) -> Tensor:
        """[rows, longest context]: the heads' weights, summed in these shares [query heads]."""

    def recur(self, x: Tensor, own: Context, add_to: Tensor) -> Tensor:
        """Keeps each row's state, as a Recurrence makes it from the state in the slot before and
        from x's inputs and gates. Returns add_to + relu(state)."""

    def attend_by_distance(self, x: Tensor, context: Any, distances: Any, shift: Floats) -> Tensor:
        """As `attend`, for neighbouring rows of one source. Each query plus the shift [query
        width] also meets a row of a Table [2 * reach + 1, query width]: that for its own position
        less the key's."""

    def convolve(self, context: Any, taps: Floats) -> Tensor:
        """For the same: a depthwise convolution along the source, of each slot's keys times the
        sigmoid of its values. taps: [an odd number + 1, key width], of which the last is a bias."""


class Operations(Protocol):
    def linear(self, linear: Linear) -> Product: ...

    def norm(self, norm: Norm) -> Callable[[Tensor], Tensor]: ...

    def gelu(self, x: Tensor, width: int) -> Tensor: ...

    def table(self, weight: Floats) -> Table: ...

    def context(self, context: Context, window: int = 0, padding: Padding = NO_PADDING) -> Any:
        """Readies a context once, for every layer's attention. window: as Layer.window."""

    def normalize_heads(self, norm: Norm, first: int, end: int) -> Callable[[Tensor], object]:
        """What it returns applies the norm to each of those heads, in place."""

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


class _Recurrence:
    def __init__(self, operations: Operations, recurrence: Recurrence) -> None:
        self.enter = operations.linear(recurrence.enter)
        self.norm = operations.norm(recurrence.norm_after)


class _Layer:
    def __init__(self, operations: Operations, layer: Layer, heads: Heads) -> None:
        own, self.window = layer.attention, layer.window
        self.attention = (
            _Block(operations, own) if isinstance(own, Block) else _Recurrence(operations, own)
        )
        spans = (0, heads.queries), (heads.queries, heads.queries + heads.keys)
        self.head_norms = [
            operations.normalize_heads(norm, *span)
            for norm, span in zip(layer.head_norms or (), spans, strict=False)
        ]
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
        self.layers = [_Layer(operations, layer, heads) for layer in stack.layers]

    def embed(self, tokens: Ints, positions: Ints) -> Tensor:
        x = self._tokens(tokens, self._scale)  # [rows, model]
        if self._positions:
            x = self._positions(positions, add_to=x)
        return self._norm(x) if self._norm else x

    def self_attend(self, layer: _Layer, x: Tensor, cache: Cache, rows: _Rows) -> Tensor:
        assert isinstance(layer.attention, _Block)
        heads, projected = self._heads, layer.attention.enter(x)
        for normalize in layer.head_norms:
            normalize(projected)
        if self._rotary is not None:
            turned = heads.queries + heads.keys
            self._operations.rotate(projected, turned, self._rotary, rows.positions)
        # All rows are stored before any attends, so a row may follow another of the same pass.
        cache.store(rows.slots, projected, heads.query_width)
        return layer.attention.add(x, cache.attend(projected, rows.context, self._bias))


class Forward:
    """A network up to its output layer, whose table `output` is, in case the two are tied."""

    def __init__(
        self, operations: Operations, network: Network, caches: Sequence[Cache], output: Table
    ) -> None:
        self._operations, self._caches = operations, caches
        self._aligning = network.alignment_shares
        self._has_source = bool(network.encoder or network.audio_encoder)
        self._padding = network.padding
        tables = {network.output.weight: output}

        def stack(described: Stack) -> _Stack:
            if (read := described.embedding.tokens) not in tables:
                tables[read] = operations.table(read())
            return _Stack(operations, described, network.heads, tables[read])

        self._encoder = network.encoder and stack(network.encoder)
        self._decoder = stack(network.decoder)
        layers = network.decoder.layers
        self._windows = {layer.window for layer in layers if isinstance(layer.attention, Block)}

    def encode(self, tokens: Ints, slots: Ints, context: Context) -> None:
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

    def decode(
        self, tokens: Ints, own: Context, source: Context, attention: bool
    ) -> tuple[Tensor, list[Tensor]]:
        """Returns the states [rows, model], and if asked, each alignment layer's Cache.weights."""
        rows = {
            window: _Rows(own.last, own.positions, self._operations.context(own, window))
            for window in self._windows
        }
        source_context = (
            self._operations.context(source, padding=self._padding) if self._has_source else None
        )
        x, weights = self._decoder.embed(tokens, own.positions), []
        for index, layer in enumerate(self._decoder.layers):
            cache = self._caches[index]
            if isinstance(unit := layer.attention, _Recurrence):
                x = unit.norm(cache.recur(unit.enter(x), own, x))
            else:
                x = self._decoder.self_attend(layer, x, cache, rows[layer.window])
            if layer.cross_attention:
                queries = layer.cross_attention.enter(x)
                if attention and index in self._aligning:
                    weights.append(cache.weights(queries, source_context, self._aligning[index]))
                x = layer.cross_attention.add(x, cache.attend(queries, source_context))
            x = layer.feed_forward.add(x, layer.feed_forward.enter(x))
        return x, weights


def source_tokens(network: Network, sources: Sequence[Source]) -> Ints:
    tokens = [source.tokens for source in sources if isinstance(source, TokenSource)]
    if not network.encoder or len(tokens) < len(sources):
        raise ValueError("this network has no encoder for such a source")
    return np.concatenate(tokens, dtype=np.int32)


def waves(own: Context) -> Iterator[Indices]:
    """All the rows, in groups that each follow only rows of earlier groups."""
    left, before = np.arange(len(own.last)), np.where(own.positions, own.links[own.last], -1)
    while len(left):
        waits = np.isin(before[left], own.last[left])
        yield left[~waits]
        left = left[waits]
