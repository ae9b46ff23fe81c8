"""How a transcript may start."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from livebeam_server.search.constraint import Constraint, Row
from livebeam_server.search.specification import Specification


class PrefixTokens(Constraint):
    """The output starts with exactly these tokens. They count in neither the sum nor the length."""

    lengths = range(0)  # prefill does it all

    @classmethod
    def build(cls, spec: Specification) -> Self | None:
        return cls(spec.steering.prefix_tokens) if spec.steering.prefix_tokens else None

    def __init__(self, tokens: Sequence[int]) -> None:
        self.opening, self.uncounted_tokens = tokens, len(tokens)


class NeverFirst(Constraint):
    """The model's begin_suppress_tokens. Whether it may end at once is for allow_empty to say."""

    lengths = range(1)

    @classmethod
    def build(cls, spec: Specification) -> Self | None:
        tokens = [token for token in spec.never_first if not spec.vocabulary.is_end[token]]
        return cls(tokens) if tokens and not (spec.prefix or spec.steering.prefix_tokens) else None

    def __init__(self, tokens: Sequence[int]) -> None:
        self._tokens = np.array(tokens, np.int32)

    def constrain(self, row: Row) -> None:
        row.banned.append(self._tokens)
