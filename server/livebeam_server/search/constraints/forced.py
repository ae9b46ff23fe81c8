"""Tokens that a model's own settings force or forbid."""

from collections.abc import Sequence

import numpy as np

from livebeam_server.search.constraint import Constraint, NextTokens, Row
from livebeam_server.search.specification import Specification


class _Forced(Constraint):
    """From a given length on, these tokens. They count in the length, and add 0 to the sum."""

    def __init__(self, tokens: Sequence[int], start: int) -> None:
        self._tokens = tokens
        self.lengths = range(start, start + len(tokens))

    def constrain(self, row: Row) -> None:
        row.force(row.vocabulary.mask([self._tokens[row.length - self.lengths.start]]))

    def rescore(self, row: Row, following: NextTokens) -> None:
        following.gains[following.gains > -np.inf] = 0


class ForcedStart(_Forced):
    def __init__(self, spec: Specification) -> None:
        super().__init__(spec.forced_start, 0)
        self.prefilled = spec.forced_start[: spec.options.max_tokens - 1]  # a search ends it


class ForcedEnd(_Forced):
    def __init__(self, spec: Specification) -> None:
        assert spec.forced_end is not None
        super().__init__([spec.forced_end], spec.options.max_tokens - 1)


class BannedSequences(Constraint):
    """The model's bans of one token need no constraint: the vocabulary holds them."""

    def __init__(self, spec: Specification) -> None:
        sequences = [tokens for tokens in spec.banned_sequences if len(tokens) > 1]
        unknown = spec.tokenizer.unknown_token
        if spec.options.ban_unknown and unknown is not None and unknown < spec.vocabulary.size:
            sequences.append((unknown,))
        self._sequences = [(list(tokens[:-1]), tokens[-1]) for tokens in sequences]
        if not sequences:
            self.lengths = range(0)

    def constrain(self, row: Row) -> None:
        last = [
            token
            for before, token in self._sequences
            if row.tokens[len(row.tokens) - len(before) :] == before
        ]
        row.banned.append(np.array(last, np.int32))
