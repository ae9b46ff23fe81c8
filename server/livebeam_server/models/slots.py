"""Keeps track of the cache's slots. Each holds one token's keys and values, for every layer."""

from collections.abc import Sequence

import numpy as np

from livebeam_server.common.model import Context, Ints


class Slots:
    """Each slot links to the token before it, so a slot's number is a whole model state.

    A source's tokens form a chain whose last slot is its root. Its outputs form a tree.
    """

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.used = 0
        self._touched = 0
        # From `used` on, a stack: freed slots go out again first, so few pages are ever touched.
        self._free = np.arange(capacity, dtype=np.int32)
        self._links = np.zeros(capacity, np.int32)
        self._roots = np.full(capacity, -1, np.int32)
        self._depths = np.zeros(capacity, np.int32)  # output tokens up to and including this one
        self._source_lengths = np.zeros(capacity, np.int32)  # at roots

    def add_sources(self, lengths: Sequence[int]) -> tuple[Ints, Ints, Context]:
        """Returns the roots [sources], the slots [tokens], and the encoder's context."""
        sizes = np.array(lengths, np.int32)
        ends = sizes.cumsum(dtype=np.int32)
        slots = self._take(int(ends[-1]))
        roots = slots[ends - 1]
        last = roots.repeat(sizes)
        self._links[slots[1:]] = slots[:-1]
        self._roots[slots] = last
        self._depths[roots] = 0
        self._source_lengths[roots] = sizes
        positions = np.arange(len(slots), dtype=np.int32) - (ends - sizes).repeat(sizes)
        return roots, slots, Context(self._links, last, sizes.repeat(sizes), positions)

    def extend(self, states: Ints) -> tuple[Context, Context]:
        """Adds a slot after each state. Returns their contexts: the output, and the source."""
        slots = self._take(len(states))
        positions = self._depths[states]
        self._links[slots] = states
        self._roots[slots] = roots = self._roots[states]
        self._depths[slots] = lengths = positions + np.int32(1)
        return (
            Context(self._links, slots, lengths, positions),
            Context(self._links, roots, self._source_lengths[roots], positions),
        )

    def release(self, root: int) -> None:
        slots = np.flatnonzero(self._roots[: self._touched] == root)
        self._roots[slots] = -1
        self._free[self.used - len(slots) : self.used] = slots
        self.used -= len(slots)

    def _take(self, count: int) -> Ints:
        if self.used + count > self.capacity:
            raise MemoryError("more was admitted than the cache holds")
        self.used += count
        self._touched = max(self._touched, self.used)
        return self._free[self.used - count : self.used].copy()
