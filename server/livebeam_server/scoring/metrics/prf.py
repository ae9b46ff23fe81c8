"""Precision, recall and F-measure of words, blind to their order."""

import numpy as np

from livebeam_server.scoring.corpus import Corpus
from livebeam_server.scoring.metrics.base import Figures, Metric, ratio
from livebeam_server.scoring.ngrams import Ints


class Prf(Metric):
    """A row is the clipped matches and the two lengths, for the reference that scores best."""

    @property
    def width(self) -> int:
        return 3

    def statistics(self, corpus: Corpus) -> Ints:
        matches = corpus.matches(self.options.words, order=1)
        lengths = [matches.pair_candidate_lengths, matches.reference_lengths]
        rows = np.column_stack([matches.paired, *lengths])
        return rows[matches.best_pairs(self.figures(rows)["score"])]

    def figures(self, statistics: Ints) -> Figures:
        matches, candidate_length, reference_length = statistics.T
        return {
            "score": 100 * ratio(2 * matches, candidate_length + reference_length),
            "precision": 100 * ratio(matches, candidate_length),
            "recall": 100 * ratio(matches, reference_length),
            "matches": statistics[:, :1],
            "candidate_length": candidate_length,
            "reference_length": reference_length,
        }
