"""Rules against repeating tokens, with transformers' meanings: the start token counts as one."""

import numpy as np

from livebeam_server.search.steering import Constraint, Offer, Row


class NoRepeatNgrams(Constraint):
    def __init__(self, size: int) -> None:
        self._size = size

    def advise(self, row: Row) -> None:
        tokens, context = row.tokens, self._size - 1
        latest = tokens[len(tokens) - context :]
        repeats = [
            tokens[end]
            for end in range(context, len(tokens))
            if tokens[end - context : end] == latest
        ]
        row.banned.append(np.array(repeats, np.int32))


class RepetitionPenalty(Constraint):
    def __init__(self, penalty: float, *, on_logits: bool) -> None:
        """transformers penalises logits in greedy search, and log-probabilities in beam search."""
        self._penalty = penalty
        self._on_logits = on_logits

    def advise(self, row: Row) -> None:
        row.wanted.append(np.array(row.tokens, np.int32))

    def weigh(self, row: Row, offer: Offer) -> None:
        repeated = np.isin(offer.tokens, row.tokens)
        shift = offer.normalizer if self._on_logits else 0.0
        values = offer.gains[repeated] + shift
        penalized = np.where(values < 0, values * self._penalty, values / self._penalty)
        offer.gains[repeated] = penalized - shift
