"""A soft pull towards the translation last shown (Arivazhagan et al., 2020)."""

import numpy as np

from livebeam_server.common.model import Bools
from livebeam_server.search.constraint import Constraint, NextTokens, Row
from livebeam_server.search.specification import Phrase, Specification
from livebeam_server.text.words import fold

_COMPARED = 256  # of a row's likeliest tokens. A sample's row holds the whole vocabulary.


class Previous(Constraint):
    """While a hypothesis follows it, a share of all probability moves to its next token.

    So does all the probability of a token that differs only by a look-alike, as ’ does from '.
    """

    def __init__(self, spec: Specification) -> None:
        tokens = spec.tokens_of(spec.steering.previous, first=True)
        phrase = Phrase(tokens[: spec.max_output_tokens], spec.vocabulary)
        self._first = next(iter(phrase.tokens), None)
        self._next = dict(zip(phrase.stages, phrase.tokens, strict=False))
        self._bias, self._pieces = spec.options.previous_bias, spec.vocabulary.pieces

    def constrain(self, row: Row) -> None:
        if (token := self._next_token(row)) is not None:
            row.wanted.append(np.array([token], np.int32))

    def rescore(self, row: Row, following: NextTokens) -> None:
        if (token := self._next_token(row)) is not None:
            following.gains += np.log1p(-self._bias)
            follows = (following.tokens == token) & (following.gains > -np.inf)
            if follows.any():
                twins = self._look_alikes(token, following)
                moved = [np.log(self._bias), *following.gains[twins | follows]]
                following.gains[twins] = -np.inf
                following.gains[follows] = np.logaddexp.reduce(moved)

    def _look_alikes(self, token: int, following: NextTokens) -> Bools:
        own = self._pieces[token].decode(errors="ignore")
        alike = np.zeros(len(following.tokens), bool)
        near = np.argpartition(-following.gains, min(_COMPARED, len(alike)) - 1)[:_COMPARED]
        texts = (piece.decode(errors="ignore") for piece in self._pieces[following.tokens[near]])
        alike[near] = [fold(text) == fold(own) and text.lower() != own.lower() for text in texts]
        return alike

    def _next_token(self, row: Row) -> int | None:
        return self._next.get(row.text.lstrip()) if row.text else self._first
