"""Tokens that a model's own settings, or a Likelihood call, force or forbid."""

from collections.abc import Sequence

import numpy as np

from livebeam_server.search.steering import Constraint, Offer, Row


class ForcedTokens(Constraint):
    """From a given length on, these tokens. They count in the length, and add 0 to the sum."""

    def __init__(self, tokens: Sequence[int], start: int = 0) -> None:
        self._tokens = np.array(tokens, np.int32)
        self._start = start

    def applies(self, length: int) -> bool:
        return 0 <= length - self._start < len(self._tokens)

    def advise(self, row: Row) -> None:
        row.only = self._tokens[row.length - self._start :][:1]
        row.may_end = row.dictated = True

    def weigh(self, row: Row, offer: Offer) -> None:
        offer.gains[offer.gains > -np.inf] = 0


class BannedSequences(Constraint):
    def __init__(self, sequences: Sequence[Sequence[int]]) -> None:
        self._sequences = [(list(tokens[:-1]), tokens[-1]) for tokens in sequences]

    def advise(self, row: Row) -> None:
        last = [
            token
            for before, token in self._sequences
            if row.tokens[len(row.tokens) - len(before) :] == before
        ]
        row.banned.append(np.array(last, np.int32))
