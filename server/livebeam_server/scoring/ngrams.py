"""Counts the n-grams that candidates share with their references. All metrics start from this."""

from array import array
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Matches:
    """A pair is a candidate with one of its references. A segment's pairs are adjacent."""

    segment_of: Ints  # [pairs]
    candidate_lengths: Ints  # [segments]
    pooled: Ints  # [segments, order] each n-gram clipped by the reference that has it most often
    reference_lengths: Ints  # [pairs]
    aligned: Ints  # [pairs] positions at which both have the same token
    paired: Ints  # [pairs, order] each n-gram clipped by the pair's reference

    @property
    def pair_candidate_lengths(self) -> Ints:
        return self.candidate_lengths[self.segment_of]

    def best_pairs(self, merits: Floats | Ints) -> Ints:
        """For each segment, the first of its pairs that has the highest merit."""
        firsts = np.flatnonzero(np.diff(self.segment_of, prepend=-1))
        return np.lexsort((-merits, self.segment_of))[firsts]


def ngram_totals(lengths: Ints, order: int) -> Ints:
    """[texts, order] how many n-grams texts of these lengths have."""
    totals: Ints = np.maximum(lengths[:, None] - np.arange(order), 0)
    return totals


def count_matches(
    candidates: list[str], references: list[str], counts: list[int], order: int, by_character: bool
) -> Matches:
    """Tokens are characters, or what white space separates. Segment i has counts[i] references."""
    pooled_rows, pair_rows = count(candidates, references, counts, order, by_character)
    pooled = np.frombuffer(pooled_rows, np.int64).reshape(-1, 1 + order)
    pairs = np.frombuffer(pair_rows, np.int64).reshape(-1, 2 + order)
    segment_of = np.repeat(np.arange(len(counts)), counts)
    return Matches(segment_of, pooled[:, 0], pooled[:, 1:], pairs[:, 0], pairs[:, 1], pairs[:, 2:])


def count_in_python(
    candidates: list[str],
    references: list[str],
    counts: list[int],
    order: int,
    by_character: bool,
    /,
) -> tuple[bytearray, bytearray]:
    """Rows of int64: (length, *pooled) for a segment, and (length, aligned, *paired) for a pair."""
    pooled_rows, pair_rows = array("q"), array("q")
    remaining = iter(references)
    for text, reference_count in zip(candidates, counts, strict=True):
        candidate = text if by_character else tuple(text.split())
        ngrams = [_ngrams(candidate, n) for n in range(1, order + 1)]
        pooled: list[Counter[Sequence[str]]] = [Counter() for _ in ngrams]
        for other in islice(remaining, reference_count):
            reference = other if by_character else tuple(other.split())
            aligned = sum(a == b for a, b in zip(candidate, reference, strict=False))
            pair_rows.extend((len(reference), aligned))
            for n in range(order):
                # Neither step may walk the candidate's n-grams again for each reference.
                shared = _ngrams(reference, n + 1) & ngrams[n]
                pair_rows.append(shared.total())
                for ngram, times in shared.items():
                    pooled[n][ngram] = max(pooled[n][ngram], times)
        pooled_rows.extend((len(candidate), *(shared.total() for shared in pooled)))
    return bytearray(pooled_rows), bytearray(pair_rows)


def _ngrams(tokens: Sequence[str], n: int) -> Counter[Sequence[str]]:
    return Counter(tokens[i : i + n] for i in range(len(tokens) - n + 1))


try:
    from livebeam_server.native._ngrams import count
except ImportError:
    count = count_in_python
