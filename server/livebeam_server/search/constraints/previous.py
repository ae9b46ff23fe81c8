"""A soft pull towards the translation last shown (Arivazhagan et al., 2020)."""

import numpy as np

from livebeam_server.search.constraints.phrase import Phrase
from livebeam_server.search.steering import Constraint, Offer, Row


class Previous(Constraint):
    """While a hypothesis follows it, a share of all probability moves to its next token."""

    def __init__(self, phrase: Phrase, bias: float) -> None:
        self._first = phrase.tokens[0]
        self._next = dict(zip(phrase.stages, phrase.tokens, strict=False))
        self._bias = bias

    def advise(self, row: Row) -> None:
        if (token := self._next_token(row)) is not None:
            row.wanted.append(np.array([token], np.int32))

    def weigh(self, row: Row, offer: Offer) -> None:
        if (token := self._next_token(row)) is not None:
            offer.gains += np.log1p(-self._bias)
            follows = (offer.tokens == token) & (offer.gains > -np.inf)
            offer.gains[follows] = np.logaddexp(offer.gains[follows], np.log(self._bias))

    def _next_token(self, row: Row) -> int | None:
        return self._next.get(row.text.lstrip()) if row.text else self._first
