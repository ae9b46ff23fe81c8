"""The output matches a regular expression, a JSON schema or a Lark grammar."""

import time
from typing import NamedTuple

import numpy as np

from livebeam_server.common.errors import RequestError
from livebeam_server.common.model import Ints, Mask
from livebeam_server.search.constraint import Constraint, OutOfTimeError, Row
from livebeam_server.search.specification import Specification
from livebeam_server.search.vocabulary import Vocabulary, per_vocabulary


class _Standing(NamedTuple):
    tokens: tuple[int, ...]  # from the start token on
    allowed: Mask


class Grammar(Constraint):
    def __init__(self, spec: Specification) -> None:
        assert spec.steering.restriction
        self._matcher, self._clock = spec.compiled.copy(), spec.clock
        self._unseen = 1 + len(spec.forced_start)  # the tokens before the grammar's
        self._nothing = spec.vocabulary.mask([])
        # A translation or a transcript loses the white space at its ends, so it may have none.
        self._is_trimmed, self._own_space = not spec.steering.verbatim, b" " * spec.has_own_space
        self.demands = [spec.steering.restriction.field]

    def follow(self, state: _Standing | None, tokens: list[int]) -> _Standing:
        if self._clock.seconds_left <= 0:
            raise OutOfTimeError
        path, started = (*(state.tokens if state else ()), *tokens), time.thread_time()
        try:
            allowed = (
                self._nothing if self.failure else self._matcher.allowed_after(path[self._unseen :])
            )
        except RequestError as error:
            allowed, self.failure = self._nothing, error
        self._clock.seconds_left -= time.thread_time() - started
        return _Standing(path, allowed)

    def constrain(self, row: Row) -> None:
        row.restrict(row.states.of[self].allowed)
        if self._is_trimmed:
            if self._own_space.startswith(row.text):
                row.banned.append(_spacing(row.vocabulary, self._own_space[len(row.text) :]))
            elif row.text[-4:].decode(errors="ignore")[-1:].isspace():
                row.may_end = False


@per_vocabulary(maxsize=2)
def _spacing(vocabulary: Vocabulary, own_space: bytes) -> Ints:
    """The tokens that would start a text with white space."""
    texts = (piece.removeprefix(own_space).decode(errors="ignore") for piece in vocabulary.pieces)
    return np.flatnonzero([text[:1].isspace() for text in texts]).astype(np.int32)
