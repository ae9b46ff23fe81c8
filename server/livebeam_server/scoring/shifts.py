"""TER's edits (Snover et al., 2006): insertions, deletions, replacements, and shifts of a block.

The fewest edits are too hard to find, so the score is defined by a search, which this must follow
to the letter. It takes the shift that most lowers the edit distance, for as long as one does. The
bounds and the order of ties are sacreBLEU's. native/ngrams/shifts.c has the same in C.
"""

from __future__ import annotations

import math
from array import array
from collections.abc import Iterator, Sequence

_MAX_BLOCK = 10
_MAX_OFFSET = 50  # between a block's places in the two texts
_MAX_TRIALS = 1000
BAND = 25  # the edit distance looks this far to each side of the diagonal
_FAR = 1 << 29

# For each count of the candidate's words, the cost of reaching each count of the reference's.
_Costs = list[dict[int, int]]


def count_edits_in_python(candidate: array[int], reference: array[int], /) -> tuple[int, int]:
    """The edits between two lists of numbered words, and the shifts that were tried."""
    if not candidate or not reference:
        return len(candidate) + len(reference), 0
    words, shifts, trials = list(candidate), 0, 0
    while True:
        costs = _costs(words, reference)
        distance = costs[-1][len(reference)]
        best, best_words = (0, 0, 0, 0), words
        for start, size, target in _shifts(words, reference, costs):
            trials += 1
            if trials >= _MAX_TRIALS:
                return shifts + distance, trials
            shifted = words[:start] + words[start + size :]
            place = target - size if target > start + size else target
            shifted[place:place] = words[start : start + size]
            gain = distance - _costs(shifted, reference)[-1][len(reference)]
            if (merit := (gain, size, -start, -target)) > best:
                best, best_words = merit, shifted
        if best[0] <= 0:
            return shifts + distance, trials
        words, shifts = best_words, shifts + 1


def _costs(words: Sequence[int], reference: Sequence[int]) -> _Costs:
    slope = len(reference) / len(words)
    reach = math.ceil(slope / 2 + BAND) if slope / 2 > BAND else BAND
    costs = [{j: j for j in range(len(reference) + 1)}]
    for i, word in enumerate(words, 1):
        above, row, middle = costs[-1], dict[int, int](), int(i * slope)
        for j in range(max(middle - reach, 0), min(middle + reach, len(reference) + 1)):
            replaced = above.get(j - 1, _FAR) + (word != reference[j - 1])
            row[j] = min(replaced, above.get(j, _FAR) + 1, row.get(j - 1, _FAR) + 1)
        costs.append(row)
    return costs


def _align(
    words: Sequence[int], reference: Sequence[int], costs: _Costs
) -> tuple[list[int], list[bool], list[bool]]:
    """The words that go with each start of the reference, and which of each side's are edited."""
    i, j = len(words), len(reference)
    after, wrong, missed = [0] * (j + 1), [True] * i, [True] * j
    while i and j:
        differ = words[i - 1] != reference[j - 1]
        if costs[i][j] == costs[i - 1].get(j - 1, _FAR) + differ:
            after[j], wrong[i - 1], missed[j - 1] = i, differ, differ
            i, j = i - 1, j - 1
        elif costs[i][j] == costs[i - 1].get(j, _FAR) + 1:
            i -= 1
        else:
            after[j] = i
            j -= 1
    return after, wrong, missed


def _shifts(
    words: Sequence[int], reference: Sequence[int], costs: _Costs
) -> Iterator[tuple[int, int, int]]:
    """The start, size and target of each block that the reference has, but at a place of errors."""
    after, wrong, missed = _align(words, reference, costs)
    for start in range(len(words)):
        for at in range(max(start - _MAX_OFFSET, 0), min(start + _MAX_OFFSET + 1, len(reference))):
            for size in range(1, min(_MAX_BLOCK, len(words) - start, len(reference) - at) + 1):
                if words[start + size - 1] != reference[at + size - 1]:
                    break
                is_there = start < after[at + 1] <= start + size
                if (
                    any(wrong[start : start + size])
                    and any(missed[at : at + size])
                    and not is_there
                ):
                    for target in dict.fromkeys(after[at : at + size + 1]):
                        yield start, size, target


try:
    from livebeam_server.native._ngrams import count_edits
except ImportError:
    count_edits = count_edits_in_python

__all__ = ["BAND", "count_edits"]
