"""Position-wise accuracy: the share of positions at which candidate and reference agree."""

import numpy as np

from livebeam_server.scoring.corpus import Corpus
from livebeam_server.scoring.metrics.base import Figures, Metric, ratio
from livebeam_server.scoring.ngrams import Ints


class Accuracy(Metric):
    """A row is the agreeing positions and all positions, for the reference that scores best."""

    @property
    def width(self) -> int:
        return 2

    def statistics(self, corpus: Corpus) -> Ints:
        matches = corpus.matches(self.options.words, order=0)
        # The longer text sets the positions, so that neither stopping short nor going on pays.
        positions = np.maximum(matches.pair_candidate_lengths, matches.reference_lengths)
        rows = np.column_stack([matches.aligned, positions])
        return rows[matches.best_pairs(self.figures(rows)["score"])]

    def figures(self, statistics: Ints) -> Figures:
        return {
            "score": 100 * ratio(statistics[:, 0], statistics[:, 1]),
            "matches": statistics[:, :1],
            "totals": statistics[:, 1:],
        }
