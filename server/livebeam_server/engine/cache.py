"""The cache's one owner: it prices a search, allocates its slots, and frees them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.common.model import Context, Ints
from livebeam_server.common.source import Source
from livebeam_server.search.demand import Demand
from livebeam_server.search.protocol import CHAINED


class Allocation(NamedTuple):
    roots: list[int]  # for each source
    slots: Ints  # [the sources' total cost]
    context: Context  # the encoder's


class CacheManager:
    """A slot holds one token's keys and values, for every layer, and links to the token before it.
    So a slot's number is a whole model state.

    A source's tokens form a chain whose last slot is its root. Its outputs form a tree.
    """

    def __init__(self, capacity: int, slot_bytes: int) -> None:
        self.slot_bytes = slot_bytes
        self.capacity = capacity
        self.reserved = 0  # the prices of all sources that are held
        self.used = 0  # what they have taken of that so far
        self._prices: dict[int, int] = {}  # by root
        self._touched = 0
        # From `used` on, a stack: freed slots go out again first, so few pages are ever touched.
        self._free = np.arange(capacity, dtype=np.int32)
        self._links = np.zeros(capacity, np.int32)
        self._roots = np.zeros(capacity, np.int32)  # -1 once it is freed
        self._depths = np.zeros(capacity, np.int32)  # decoder tokens up to and including this one
        self._source_lengths = np.zeros(capacity, np.int32)  # at roots

    def price(self, source: Source, uncounted_tokens: int, demand: Demand) -> int:
        """The most slots that a search can take. Refuses one that could never fit."""
        price = source.cost + uncounted_tokens + demand.total_rows
        if price > self.capacity:
            message = (
                f"this search could need {price} tokens of cache, and the server has"
                f" {self.capacity}. Lower beam_width or {demand.set_by}."
            )
            raise RequestError(Reason.TOO_LARGE, message, demand.set_by)
        return price

    def allocate(self, sources: Sequence[Source], prices: Sequence[int]) -> Allocation:
        """Reserves each price, and takes each source's slots, until its root is freed."""
        if self.reserved + sum(prices) > self.capacity:
            raise MemoryError("more was admitted than the cache holds")
        sizes = np.array([source.cost for source in sources], np.int32)
        ends = sizes.cumsum(dtype=np.int32)
        slots = self._take(int(ends[-1]))
        roots = slots[ends - 1]
        last = roots.repeat(sizes)
        self._links[slots[1:]] = slots[:-1]
        self._roots[slots] = last
        self._depths[slots] = 0
        self._source_lengths[roots] = sizes
        self._prices.update(zip(roots.tolist(), prices, strict=True))
        self.reserved += sum(prices)
        positions = np.arange(len(slots), dtype=np.int32) - (ends - sizes).repeat(sizes)
        context = Context(self._links, last, sizes.repeat(sizes), positions)
        return Allocation(roots.tolist(), slots, context)

    def extend(self, states: Ints) -> tuple[Context, Context]:
        """Adds a slot after each state. Returns their contexts: the decoder's, and the source."""
        slots = self._take(len(states))
        chained = states == CHAINED
        if chained.any():
            rows = np.arange(len(states), dtype=np.int32)
            heads = np.maximum.accumulate(np.where(chained, 0, rows))  # where each chain starts
            positions = self._depths[states[heads]] + rows - heads
            roots = self._roots[states[heads]]
            states = np.where(chained, slots[rows - 1], states)
        else:
            positions, roots = self._depths[states], self._roots[states]
        self._links[slots], self._roots[slots] = states, roots
        self._depths[slots] = lengths = positions + np.int32(1)
        return (
            Context(self._links, slots, lengths, positions),
            Context(self._links, roots, self._source_lengths[roots], positions),
        )

    def free(self, root: int) -> None:
        """A source, and every state that grew from it."""
        self._give_back(self._roots[: self._touched] == root)
        self.reserved -= self._prices.pop(root)

    def free_dead_branches(self, live: Ints) -> None:
        """Of these states' sources, frees the outputs that none of the states grew from. That is
        most of a beam search's, so reusing them keeps the memory that is ever touched small."""
        if self.used < 0.75 * self._touched:
            return  # there are enough free slots already
        live = live[live != CHAINED]
        is_swept = np.zeros(self._touched + 1, bool)  # by root, and False for a free slot's -1
        is_swept[self._roots[live]] = True
        is_dead = is_swept[self._roots[: self._touched]] & (self._depths[: self._touched] > 0)
        while len(live := live[is_dead[live]]):
            is_dead[live] = False
            live = self._links[live]
        self._give_back(is_dead)

    def _give_back(self, chosen: NDArray[np.bool]) -> None:
        slots = np.flatnonzero(chosen)
        self._roots[slots] = -1
        self._free[self.used - len(slots) : self.used] = slots
        self.used -= len(slots)

    def _take(self, count: int) -> Ints:
        if self.used + count > self.capacity:
            raise MemoryError("the searches have taken more cache than their prices")
        self.used += count
        self._touched = max(self._touched, self.used)
        return self._free[self.used - count : self.used].copy()
