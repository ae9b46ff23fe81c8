"""BLEU: a brevity penalty times the geometric mean of the clipped n-gram precisions."""

import numpy as np

from livebeam_server.scoring.corpus import Corpus
from livebeam_server.scoring.metrics.base import Figures, Metric, ratio
from livebeam_server.scoring.ngrams import Floats, Ints, ngram_totals


class Bleu(Metric):
    """A row is the candidate's length, the reference's, each order's matches, and its totals."""

    @property
    def width(self) -> int:
        return 2 + 2 * self.options.max_order

    @property
    def orders(self) -> int:
        return self.options.max_order

    def statistics(self, corpus: Corpus) -> Ints:
        order = self.options.max_order
        matches = corpus.matches(self.options.words, order)
        excess = matches.reference_lengths - matches.pair_candidate_lengths
        # The closest length counts, and of two that are as close, the shorter.
        closest = matches.best_pairs(-2 * np.abs(excess) - (excess > 0))
        lengths = matches.candidate_lengths
        totals = ngram_totals(lengths, order)
        return np.column_stack(
            [lengths, matches.reference_lengths[closest], matches.pooled, totals]
        )

    def figures(self, statistics: Ints) -> Figures:
        candidate_length, reference_length = statistics[:, 0], statistics[:, 1]
        matches, totals = np.hsplit(statistics[:, 2:], 2)
        precisions, counted = self._precisions(matches, totals)
        with np.errstate(divide="ignore"):
            logs = np.where(counted, np.log(precisions), 0.0)
        # On fractions, not percentages, a perfect match has logs of 0 and comes to exactly 100.
        mean = np.exp(ratio(logs.sum(axis=1), counted.sum(axis=1), otherwise=-np.inf))
        penalty = self._brevity_penalty(candidate_length, reference_length)
        return {
            "score": np.minimum(100 * penalty * mean, 100.0),
            "matches": matches,
            "totals": totals,
            "precisions": np.minimum(100 * precisions, 100.0),
            "brevity_penalty": penalty,
            "candidate_length": candidate_length,
            "reference_length": reference_length,
        }

    def _precisions(self, matches: Ints, totals: Ints) -> tuple[Floats, Ints]:
        """[rows, order] the smoothed precisions, and 1 for those that enter the mean."""
        smoothing, constant = self.options.smoothing, self.options.smoothing_constant or 0.0
        above, below = matches.astype(float), totals.astype(float)
        missed = matches == 0
        if smoothing == "add-k":
            above[:, 1:] += constant
            below[:, 1:] += constant
        elif smoothing == "floor":
            above[missed] = constant
        elif smoothing == "exp":
            above = np.where(missed, 0.5 ** missed.cumsum(axis=1), above)
        above[missed[:, 0]] = 0.0  # smoothing gives nothing where not one word matched
        counted = below > 0 if self.options.effective_order else np.ones_like(missed)
        return ratio(above, below), counted.astype(np.int64)

    def _brevity_penalty(self, candidate_length: Ints, reference_length: Ints) -> Floats:
        if self.options.brevity == "linear":
            penalty = ratio(candidate_length, reference_length)
        else:
            penalty = np.exp(1 - ratio(reference_length, candidate_length, otherwise=np.inf))
        return np.where(candidate_length < reference_length, penalty, 1.0)

    def signature(self) -> dict[str, object]:
        options, words = self.options, super().signature()
        smoothing = options.smoothing
        if (constant := options.smoothing_constant) is not None:
            smoothing += f"[{constant:.2f}]" if round(constant, 2) == constant else f"[{constant}]"
        parts = {
            "case": words["case"],
            "eff": bool(options.effective_order),
            "tok": words["tok"],
            "smooth": smoothing,
        }
        # Left out at their usual values, so that the usual signature reads as sacreBLEU's does.
        if options.max_order != 4:
            parts["order"] = options.max_order
        if options.brevity != "exponential":
            parts["bp"] = options.brevity
        return parts
