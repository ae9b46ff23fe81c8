"""chrF: the F-score of character n-grams, and for chrF++ of word n-grams too."""

import string
from dataclasses import dataclass

import numpy as np

from livebeam_server.scoring.corpus import Corpus
from livebeam_server.scoring.metrics.base import Figures, Metric, ratio
from livebeam_server.scoring.ngrams import Floats, Ints, Matches, ngram_totals

_PUNCTUATION = frozenset(string.punctuation)
_EPSILON = 1e-16


@dataclass(frozen=True)
class _Characters:
    lowercase: bool
    whitespace: bool

    def __call__(self, texts: list[str]) -> list[str]:
        cased = map(str.lower, texts) if self.lowercase else texts
        return list(cased) if self.whitespace else ["".join(text.split()) for text in cased]


@dataclass(frozen=True)
class _Words:
    lowercase: bool

    def __call__(self, texts: list[str]) -> list[str]:
        return list(map(_detach_punctuation, map(str.lower, texts) if self.lowercase else texts))


def _detach_punctuation(text: str) -> str:
    """A word gives up one punctuation mark at most: its last character, or else its first."""
    words = text.split()
    for i, word in enumerate(words):
        if word[-1] in _PUNCTUATION:
            words[i] = f"{word[:-1]} {word[-1]}"
        elif word[0] in _PUNCTUATION:
            words[i] = f"{word[0]} {word[1:]}"
    return " ".join(words)


class Chrf(Metric):
    """A row has, for each order, the candidate's n-grams, the reference's, and the matches."""

    @property
    def width(self) -> int:
        return 3 * self.orders

    @property
    def orders(self) -> int:
        return self.options.chrf_char_order + self.options.chrf_word_order

    def statistics(self, corpus: Corpus) -> Ints:
        options = self.options
        characters = _Characters(options.chrf_lowercase, options.chrf_whitespace)
        matches = corpus.matches(characters, options.chrf_char_order, by_character=True)
        rows = _pair_rows(matches)
        if options.chrf_word_order:
            words = corpus.matches(_Words(options.chrf_lowercase), options.chrf_word_order)
            rows = np.hstack([rows, _pair_rows(words)])
        return rows[matches.best_pairs(self.figures(rows)["score"])]

    def figures(self, statistics: Ints) -> Figures:
        candidate, reference, matches = (statistics[:, column::3] for column in range(3))
        counted = (candidate > 0) & (reference > 0)
        precision = ratio(_sum_in_order(ratio(matches, candidate)), counted.sum(axis=1))
        recall = ratio(_sum_in_order(ratio(matches, reference)), counted.sum(axis=1))
        if self.options.chrf_eps_smoothing:
            precisions = ratio(matches, candidate, _EPSILON)
            by_order = self._f_score(precisions, ratio(matches, reference, _EPSILON), _EPSILON)
            score = 100 * _sum_in_order(by_order) / by_order.shape[1]
        else:
            score = 100 * self._f_score(precision, recall, 0.0)
        return {"score": score, "precision": 100 * precision, "recall": 100 * recall}

    def _f_score(self, precision: Floats, recall: Floats, otherwise: float) -> Floats:
        weight = self.options.chrf_beta**2
        return ratio((1 + weight) * precision * recall, weight * precision + recall, otherwise)

    def signature(self) -> dict[str, object]:
        options = self.options
        parts: dict[str, object] = {
            "case": "lc" if options.chrf_lowercase else "mixed",
            "eff": not options.chrf_eps_smoothing,
            "nc": options.chrf_char_order,
            "nw": options.chrf_word_order,
            "space": options.chrf_whitespace,
        }
        return parts if options.chrf_beta == 2 else parts | {"beta": options.chrf_beta}


def _pair_rows(matches: Matches) -> Ints:
    pairs, order = matches.paired.shape
    reference = ngram_totals(matches.reference_lengths, order)
    # An order that the reference is too short for is not held against the candidate.
    candidate = ngram_totals(matches.pair_candidate_lengths, order) * (reference > 0)
    return np.stack([candidate, reference, matches.paired], axis=2).reshape(pairs, 3 * order)


def _sum_in_order(values: Floats) -> Floats:
    """Row sums, left to right. Rounding picks between references that tie, so it must not vary."""
    return values.cumsum(axis=1)[:, -1]
