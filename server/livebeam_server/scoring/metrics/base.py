"""A metric is a row of counts for each segment, and a formula over any sum of such rows.

So a corpus, a segment and a bootstrap resample are all scored by the same code.
"""

from abc import ABC, abstractmethod

import numpy as np

from livebeam_server.scoring.corpus import Corpus
from livebeam_server.scoring.ngrams import Floats, Ints
from livebeam_server.scoring.options import ScoreOptions

# By the field of MetricScore that each fills: [rows] or [rows, orders]. "score" is always there.
Figures = dict[str, Floats | Ints]


class Metric(ABC):
    lower_is_better = False

    def __init__(self, options: ScoreOptions) -> None:
        self.options = options

    @abstractmethod
    def statistics(self, corpus: Corpus) -> Ints:
        """[segments, width] counts that add up."""

    @abstractmethod
    def figures(self, statistics: Ints) -> Figures:
        """The score of each row, as a percentage, and what it was made from."""

    @property
    @abstractmethod
    def width(self) -> int:
        """The counts in a row."""

    @property
    def orders(self) -> int:
        """How many times it goes over the texts."""
        return 1

    def signature(self) -> dict[str, object]:
        """The options that change the score. These suit a metric of words."""
        words = self.options.words
        return {"case": "lc" if words.lowercase else "mixed", "tok": words.tokenizer.signature}


def ratio(above: Floats | Ints, below: Floats | Ints, otherwise: float = 0.0) -> Floats:
    quotient: Floats = np.full(np.broadcast(above, below).shape, otherwise)
    np.divide(above, below, out=quotient, where=below > 0)
    return quotient
