"""How a transcript may start."""

import numpy as np

from livebeam_server.search.constraint import Constraint, Row
from livebeam_server.search.specification import Specification


class PrefixTokens(Constraint):
    """The output starts with exactly these tokens. They count in neither the sum nor the length."""

    lengths = range(0)  # prefill does it all

    def __init__(self, spec: Specification) -> None:
        self.prefilled = spec.steering.prefix_tokens
        self.uncounted_tokens = len(self.prefilled)


class NeverFirst(Constraint):
    """The model's begin_suppress_tokens. Whether it may end at once is for allow_empty to say."""

    lengths = range(1)

    def __init__(self, spec: Specification) -> None:
        tokens = [token for token in spec.never_first if not spec.vocabulary.is_end[token]]
        self._tokens = np.array(tokens, np.int32)

    def constrain(self, row: Row) -> None:
        row.banned.append(self._tokens)
