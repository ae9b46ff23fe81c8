"""All that the engine knows of a model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from livebeam_server.common.source import Source

Ints = NDArray[np.int32]
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Bools = NDArray[np.bool_]
Indices = NDArray[np.intp]
# [vocabulary / 8, rounded up]: token t is allowed if bit t % 8 of byte t // 8 is set.
Mask = NDArray[np.uint8]

NO_TOKENS: Ints = np.empty(0, np.int32)


class TokenLists(NamedTuple):
    """A list of tokens for each row: row r has tokens[starts[r] : starts[r + 1]]."""

    starts: Ints  # [rows + 1]
    tokens: Ints

    @classmethod
    def of(cls, lists: dict[int, Ints], rows: int) -> Self | None:
        """From the lists of the rows that have one, in row order. None if all are empty."""
        if not any(map(len, lists.values())):
            return None
        sizes = np.zeros(rows + 1, np.int32)
        sizes[[row + 1 for row in lists]] = [len(tokens) for tokens in lists.values()]
        tokens = np.concatenate(list(lists.values()), dtype=np.int32)
        return cls(sizes.cumsum(dtype=np.int32), tokens)

    def rows(self) -> Ints:
        """The row of each token."""
        return np.arange(len(self.starts) - 1, dtype=np.int32).repeat(np.diff(self.starts))


class Masks(NamedTuple):
    rows: Ints  # [masks], in order
    bits: Mask  # [masks, bytes]


def unpacked(bits: Mask, size: int) -> Bools:
    """[..., size]"""
    return np.unpackbits(bits, axis=-1, count=size, bitorder="little").view(bool)


@dataclass(slots=True)
class Query:
    """What a step should report of each row's distribution over the next token."""

    count: int  # the most probable tokens to return
    excluded: TokenLists | None = None  # left out of those, though not of the softmax
    extra: TokenLists | None = None  # further tokens to score
    attention: bool = False  # whether to say where each row looks in its source
    # [rows]: how many of `count` each row needs, where they differ. A back end may look harder for
    # more tokens, and a neighbour's need must not change a row's result. A row with 0 only fills
    # its slot: it has no tokens in the lists above, and gets no prediction.
    counts: Ints | None = None
    whole: Ints | None = None  # the rows that need every token scored in full, to sample from
    allowed: Masks | None = None  # for these rows, all other tokens are as if excluded
    frames: Ints | None = None  # [rows]: where a transducer listens


@dataclass(slots=True)
class Prediction:
    tokens: Ints  # [rows, count], best first
    log_probs: Floats  # [rows, count], -inf where the tokens ran out
    extra_log_probs: Floats  # one for each of the query's extra tokens
    normalizers: Floats  # [rows]: a logit less its log-probability
    # [rows, longest source], zero-padded: cross-attention, as a mean over the heads that suit
    # alignment. None unless the query asks, and the model has such heads.
    attention: Floats | None = None
    whole_log_probs: Floats | None = None  # [the query's whole rows, vocabulary], none excluded
    durations: Floats | None = None  # [rows, a transducer's durations]: their log-probabilities


class Context(NamedTuple):
    """Row r attends to the lengths[r] cache slots that end at last[r]."""

    links: Ints  # [slots]: the slot before each slot
    last: Ints  # [rows]
    lengths: Ints  # [rows]
    positions: Ints  # [rows]: the row's own place among its keys

    def within(self, window: int) -> Self:
        """Only so many of each row's latest slots, or all of them for 0."""
        return self._replace(lengths=self.lengths.clip(max=window)) if window else self


class Model(Protocol):
    """A network on a back end, with a cache of cache_bytes // slot_bytes slots."""

    @property
    def vocabulary_size(self) -> int: ...

    @property
    def slot_bytes(self) -> int: ...

    def encode(self, sources: Sequence[Source], slots: Ints, context: Context) -> None:
        """Fills the sources' slots [total cost]. The context has a row for each of them."""

    def step(self, tokens: Ints, own: Context, source: Context, query: Query) -> Prediction:
        """Fills the slots own.last from tokens [rows], and says what comes after each.

        A row may follow an earlier row of the same step, which is how a prefix is prefilled.
        A network without an encoder ignores `source`.
        """


class SpeechModel(Model, Protocol):
    def encode_audio(self, features: Floats, slots: Ints, context: Context) -> Iterator[float]:
        """Fills one source's slots [rows] from its features [frames, mel bins], a slice for each
        item that is taken. Each says how many rows' worth of the work it did. Other calls to the
        model may come between them."""
