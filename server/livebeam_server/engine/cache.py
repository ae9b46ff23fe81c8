"""The cache's one owner: it says what a search needs, allocates its slots, and frees them."""

import mmap
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.common.model import Context, Indices, Ints
from livebeam_server.common.source import Source
from livebeam_server.engine.prefix_cache import PromptTree
from livebeam_server.search.options import Demand
from livebeam_server.search.protocol import CHAINED

# The part of the cache that may hold prompts which no running search has.
_KEPT_FOR_PROMPTS = 1 / 8


class Allocation(NamedTuple):
    roots: list[int]  # for each source
    slots: Ints  # [the sources' total cost]
    context: Context  # the encoder's


def _untouched(count: int) -> Ints:
    """Zeros that take no memory until they are written. NumPy's may take it all at once, which for
    a small model's million slots is as much as its weights."""
    pages = mmap.mmap(-1, 4 * max(count, 1), mmap.MAP_PRIVATE)
    return np.frombuffer(pages, np.int32, count)


class CacheManager:
    """A slot holds one token's keys and values, for every layer, and links to the token before it.
    So a slot's number is a whole model state.

    A source's tokens form a chain whose last slot is its root. Its outputs form a tree.

    An empty source has one slot for a root, and shares the start of its prompt with others. Those
    slots pass to the prompt tree, and the root stands for the last of them.
    """

    def __init__(self, capacity: int, slot_bytes: int) -> None:
        self.slot_bytes = slot_bytes
        self.capacity = capacity
        self.used = 0  # the slots that are taken, by sources that are held or by the prompt tree
        self.prompts = PromptTree()
        self.tokens = _untouched(capacity)  # of the decoder's slots
        self._needed = 0  # the sum of the needs
        self._needs: dict[int, int] = {}  # by root
        self._touched = 0
        # From `used` on, a stack: freed slots go out again first, so few pages are ever touched.
        self._free = _untouched(capacity)
        self._links = _untouched(capacity)
        self._roots = _untouched(capacity)  # -1 once it is freed or shared
        self._depths = _untouched(capacity)  # decoder tokens up to and including this one
        self._source_lengths = _untouched(capacity)  # at roots
        self._stands_for = _untouched(capacity)  # itself, except at some roots

    @property
    def reserved(self) -> int:
        """The needs of all sources that are held, with each shared slot counted once."""
        return self._needed - self.prompts.saved

    def slots_needed(self, source: Source, uncounted_tokens: int, demand: Demand) -> int:
        """The most slots that a search can take. Refuses one that could never fit."""
        need = max(source.cost, 1) + uncounted_tokens + demand.total_rows
        if need > self.capacity:
            message = (
                f"this search could need {need} tokens of cache, and the server has"
                f" {self.capacity}. Lower beam_width or {demand.set_by}."
            )
            raise RequestError(Reason.TOO_LARGE, message, demand.set_by)
        return need

    def allocate(
        self, sources: Sequence[Source], needs: Sequence[int], shared: int = 0
    ) -> Allocation:
        """Reserves what each needs, and takes each source's slots, until its root is freed.

        shared: how many of those slots their prompts will find in use already.
        """
        if self.reserved + sum(needs) - shared > self.capacity:
            raise MemoryError("more was admitted than the cache holds")
        sizes = np.array([max(source.cost, 1) for source in sources], np.int32)
        ends = sizes.cumsum(dtype=np.int32)
        slots = self._take(int(ends[-1]))
        roots = slots[ends - 1]
        last = roots.repeat(sizes)
        self._links[slots[1:]] = slots[:-1]
        self._roots[slots] = last
        self._depths[slots] = 0
        self._source_lengths[roots] = sizes
        self._needs.update(zip(roots.tolist(), needs, strict=True))
        self._needed += sum(needs)
        positions = np.arange(len(slots), dtype=np.int32) - (ends - sizes).repeat(sizes)
        context = Context(self._links, last, sizes.repeat(sizes), positions)
        return Allocation(roots.tolist(), slots, context)

    def extend(self, states: Ints) -> tuple[Context, Context]:
        """Adds a slot after each state. Returns their contexts: the decoder's, and the source."""
        slots = self._take(len(states))
        chained, given, states = states == CHAINED, states, self._stands_for[states]
        if chained.any():
            rows = np.arange(len(states), dtype=np.int32)
            heads = np.maximum.accumulate(np.where(chained, 0, rows))  # where each chain starts
            positions = self._depths[states[heads]] + rows - heads
            roots = self._roots[given[heads]]
            states = np.where(chained, slots[rows - 1], states)
        else:
            positions, roots = self._depths[states], self._roots[given]
        self._links[slots], self._roots[slots] = states, roots
        self._depths[slots] = lengths = positions + np.int32(1)
        return (
            Context(self._links, slots, lengths, positions),
            Context(self._links, roots, self._source_lengths[roots], positions),
        )

    def catch_up(self, root: int, prompt: Sequence[Hashable]) -> int:
        """Moves a root past all of its prompt that is shared. Returns how many tokens that is."""
        if path := self.prompts.follow(root, prompt):
            self._stands_for[root] = path[-1]
        return len(path)

    def share(self, root: int, tokens: Sequence[Hashable], state: int) -> None:
        """Shares the tokens that follow those which the root stands for, up to this state."""
        slots = []
        while self._roots[state] == root and state != root:
            slots.append(state)
            state = int(self._links[state])
        slots = slots[::-1][: len(tokens)]
        self.prompts.add(root, tokens, slots)
        self._roots[slots], self._stands_for[root] = -1, slots[-1]

    def keep(self, root: int, prompt: Sequence[Hashable], rest: Sequence[int]) -> None:
        """Shares the tokens after a root's shared prompt, as far as they still have slots.

        Its search must have ended, since their links may change.
        """
        own = np.flatnonzero(self._roots[: self._touched] == root)
        places = self._depths[own] - len(prompt) - 1  # in `rest`
        fits = (places >= 0) & (places < len(rest))
        fits[fits] = self.tokens[own[fits]] == np.array(rest)[places[fits]]
        # Samples and groups may each have their own slots for the same tokens.
        paths = {(last := int(self._stands_for[root])): 0}  # each one's length
        for slot in own[fits][places[fits].argsort()].tolist():
            if (link := int(self._links[slot])) in paths:
                paths[slot], last = paths[link] + 1, slot
        tokens = [*prompt, *rest[: paths[last]]]
        shared, slots = self.prompts.follow(root, tokens), []
        for _ in tokens[len(shared) :]:
            slots.append(last)
            last = int(self._links[last])
        if slots:
            self._links[slots[-1]], self._roots[slots] = shared[-1], -1
            self.prompts.add(root, tokens[len(shared) :], slots[::-1])

    def free(self, root: int) -> None:
        """A source, and every state that grew from it."""
        self._give_back(np.flatnonzero(self._roots[: self._touched] == root))
        self._needed -= self._needs.pop(root)
        self._stands_for[root] = root
        self.prompts.release(root)
        self._evict(self.prompts.unused - int(_KEPT_FOR_PROMPTS * self.capacity))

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
        self._give_back(np.flatnonzero(is_dead))

    def _evict(self, count: int) -> None:
        if count > 0:
            self._give_back(np.array(self.prompts.evict(count), np.intp))

    def _give_back(self, slots: Indices) -> None:
        self._roots[slots] = -1
        self._free[self.used - len(slots) : self.used] = slots
        self.used -= len(slots)

    def _take(self, count: int) -> Ints:
        self._evict(self.used + count - self.capacity)
        if self.used + count > self.capacity:
            raise MemoryError("the searches have taken more cache than they reserved")
        self.used += count
        if self.used > self._touched:
            new = np.arange(self._touched, self.used)
            self._free[new] = self._stands_for[new] = new
            self._touched = self.used
        return self._free[self.used - count : self.used].copy()
