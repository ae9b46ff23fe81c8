"""Tokens that a model's own settings force or forbid."""

from collections.abc import Sequence
from typing import Self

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
    @classmethod
    def build(cls, spec: Specification) -> Self | None:
        if not spec.forced_start:
            return None
        forced = cls(spec.forced_start, 0)
        forced.opening = spec.forced_start[: spec.options.max_tokens - 1]  # a search ends it
        return forced


class ForcedEnd(_Forced):
    @classmethod
    def build(cls, spec: Specification) -> Self | None:
        if spec.forced_end is None:
            return None
        return cls([spec.forced_end], spec.options.max_tokens - 1)


class BannedSequences(Constraint):
    """The model's bans of one token need no constraint: the vocabulary holds them."""

    @classmethod
    def build(cls, spec: Specification) -> Self | None:
        sequences = [tokens for tokens in spec.banned_sequences if len(tokens) > 1]
        unknown = spec.tokenizer.unknown_token
        if spec.options.ban_unknown and unknown is not None and unknown < spec.vocabulary.size:
            sequences.append((unknown,))
        return cls(sequences) if sequences else None

    def __init__(self, sequences: Sequence[Sequence[int]]) -> None:
        self._sequences = [(list(tokens[:-1]), tokens[-1]) for tokens in sequences]

    def constrain(self, row: Row) -> None:
        last = [
            token
            for before, token in self._sequences
            if row.tokens[len(row.tokens) - len(before) :] == before
        ]
        row.banned.append(np.array(last, np.int32))
