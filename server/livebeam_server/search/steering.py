"""How constraints reach a search. Each kind is a Constraint, in a file under constraints/."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from livebeam_server.common.model import NO_TOKENS, Ints, Prediction
from livebeam_server.search.vocabulary import Vocabulary

Doubles = NDArray[np.float64]
Indices = NDArray[np.intp]


@dataclass(slots=True)
class Row:
    """A live hypothesis, and the rules for its next token, which constraints add to."""

    tokens: list[int]  # from the start token on
    text: bytes
    length: int  # the tokens that count in its score
    may_end: bool
    log_prob: float = 0.0
    outdone: bool = False  # a finished hypothesis is already more probable

    banned: list[Ints] = field(default_factory=list)
    wanted: list[Ints] = field(default_factory=list)  # to be offered, however improbable
    insisted: list[int] = field(default_factory=list)  # to be offered, whatever else is said
    only: Ints | None = None  # no others are allowed
    dictated: bool = False  # by one constraint, which overrules those after it

    def restrict(self, tokens: Ints) -> None:
        self.only = tokens if self.only is None else np.intersect1d(self.only, tokens)


@dataclass(slots=True)
class Offer:
    """A row's candidates, which constraints weigh."""

    tokens: Ints  # [candidates]
    log_probs: Doubles  # [candidates]: the model's own
    gains: Doubles  # [candidates]: what each adds to the score's sum; -inf rules it out
    progress: NDArray[np.int64]  # [candidates]: how far each has come with what is required
    normalizer: float
    counted: bool = True  # whether this step counts in the length


class Constraint:
    """Holds no state of any one hypothesis: it reads all that it needs from the row."""

    def applies(self, length: int) -> bool:
        """Whether it has anything to say to hypotheses of this length."""
        return True

    def advise(self, row: Row) -> None:
        """Before the model's step."""

    def weigh(self, row: Row, offer: Offer) -> None:
        """After the model's step."""

    def reorder(self, sums: Doubles, progress: NDArray[np.int64]) -> Indices | None:
        """Ranks a beam's candidates, given best sum first, in its own way. That stops pruning."""
        return None

    def accepts(self, text: bytes) -> bool:
        return True


@dataclass(slots=True)
class Advice:
    """A steered row's part in a model step."""

    row: Row
    constraints: list[Constraint]
    vocabulary: Vocabulary
    count: int
    excluded: Ints
    extra: Ints

    def offer(self, prediction: Prediction, row: int, first_extra: int) -> Offer:
        extra_log_probs = prediction.extra_log_probs[first_extra : first_extra + len(self.extra)]
        tokens = np.concatenate((prediction.tokens[row, : self.count], self.extra))
        log_probs = np.concatenate(
            (prediction.log_probs[row, : self.count], extra_log_probs), dtype=np.float64
        )
        gains = log_probs.copy()
        if not self.row.dictated:
            gains[~self.vocabulary.is_allowed[tokens]] = -np.inf
        if not self.row.may_end:
            gains[self.vocabulary.is_end[tokens]] = -np.inf
        progress = np.zeros(len(tokens), np.int64)
        offer = Offer(tokens, log_probs, gains, progress, float(prediction.normalizers[row]))
        for constraint in self.constraints:
            if offer.counted:
                constraint.weigh(self.row, offer)
        return offer


class Steering:
    """All of one task's constraints, in order of precedence."""

    def __init__(self, vocabulary: Vocabulary, constraints: Sequence[Constraint]) -> None:
        self._vocabulary = vocabulary
        self._constraints = constraints

    def applies(self, length: int) -> bool:
        return any(constraint.applies(length) for constraint in self._constraints)

    def advise(self, row: Row, count: int) -> Advice:
        heard = []
        for constraint in self._constraints:
            if constraint.applies(row.length) and not row.dictated:
                constraint.advise(row)
                heard.append(constraint)
        excluded = np.concatenate([NO_TOKENS, *row.banned])
        extra = NO_TOKENS
        if row.wanted:
            extra = np.unique(np.concatenate(row.wanted))
            if len(excluded):
                extra = extra[~np.isin(extra, excluded)]
        if row.only is not None:
            extra = extra[np.isin(extra, row.only)]
            excluded = np.concatenate((excluded, self._vocabulary.all_but(row.only)))
        if row.insisted:
            extra = np.union1d(extra, np.array(row.insisted, np.int32))
        # The extra tokens are excluded from the best, so that none is offered twice.
        return Advice(row, heard, self._vocabulary, count, np.concatenate((excluded, extra)), extra)

    def reorder(self, sums: Doubles, progress: NDArray[np.int64]) -> Indices | None:
        for constraint in self._constraints:
            if (order := constraint.reorder(sums, progress)) is not None:
                return order
        return None

    def accepts(self, text: bytes) -> bool:
        return all(constraint.accepts(text) for constraint in self._constraints)
