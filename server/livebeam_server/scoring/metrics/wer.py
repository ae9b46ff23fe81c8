"""WER: the words to insert, delete or replace in a candidate, for each reference word."""

import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import regex

from livebeam_server.scoring.corpus import Corpus
from livebeam_server.scoring.metrics.base import Figures
from livebeam_server.scoring.metrics.error_rate import ErrorRate
from livebeam_server.scoring.ngrams import Ints

_PUNCTUATION = regex.compile(r"\p{P}+")
_SPACES = re.compile(r"\s\s+")


@dataclass(frozen=True)
class _Words:
    """As jiwer finds them: a lone tab or no-break space does not part two words."""

    normalized: bool

    def __call__(self, texts: list[str]) -> list[str]:
        if self.normalized:
            texts = [_PUNCTUATION.sub("", text.lower()) for text in texts]
        return [_SPACES.sub(" ", text).strip() for text in texts]


def edit_distance(first: list[str], second: list[str]) -> int:
    """Levenshtein's, by Myers' (1999) method: a column of the table is its steps, as bits."""
    places: dict[str, int] = defaultdict(int)
    for place, word in enumerate(first):
        places[word] |= 1 << place
    every = (1 << len(first)) - 1
    rises, falls = every, 0  # going down the column
    for word in second:
        equal = places.get(word, 0) | falls
        level = (((equal & rises) + rises) ^ rises) | equal  # with the cell up and to the left
        rises_across = (falls | ~(level | rises)) << 1 | 1
        falls_across = (rises & level) << 1
        rises = (falls_across | ~(level | rises_across)) & every
        falls = level & rises_across & every
    return len(second) + rises.bit_count() - falls.bit_count()


class Wer(ErrorRate):
    """A row is the edits and the reference's length, for the reference that scores best."""

    @property
    def width(self) -> int:
        return 2

    def least_steps(self, length: int, reference_length: int) -> int:
        return 400 * (length + reference_length) + length * reference_length // 2

    def statistics(self, corpus: Corpus) -> Ints:
        words, rows = _Words(self.options.wer_normalized), []
        for candidate, references in self.segments(corpus, words, words):
            pairs = ((edit_distance(each, candidate), len(each)) for each in references)
            rows.append(min(pairs, key=lambda pair: pair[0] / max(pair[1], 1)))
        return np.array(rows, np.int64).reshape(-1, 2)

    def figures(self, statistics: Ints) -> Figures:
        edits, length = statistics.T
        score = 100 * (edits / np.maximum(length, 1))
        return {"score": score, "edits": edits, "reference_length": length}

    def signature(self) -> dict[str, object]:
        normalized = self.options.wer_normalized
        return {"case": "lc" if normalized else "mixed", "punct": not normalized}
