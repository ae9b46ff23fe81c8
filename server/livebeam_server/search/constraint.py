"""How constraints reach a search. Each kind is a Constraint, in a file under constraints/."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from livebeam_server.common.model import NO_TOKENS, Floats, Ints, Prediction
from livebeam_server.search.vocabulary import Vocabulary

if TYPE_CHECKING:
    from livebeam_server.search.specification import Specification

Bools = NDArray[np.bool_]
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
    wanted: list[Ints] = field(default_factory=list)  # to be candidates, however improbable
    insisted: list[int] = field(default_factory=list)  # to be candidates, even if banned
    only: Ints | None = None  # no others are allowed
    forced: bool = False  # by one constraint, which overrules those after it

    def restrict(self, tokens: Ints) -> None:
        self.only = tokens if self.only is None else np.intersect1d(self.only, tokens)


@dataclass(slots=True)
class NextTokens:
    """One row's candidates, which constraints rescore."""

    tokens: Ints  # [candidates]
    log_probs: Doubles  # [candidates]: the model's own
    gains: Doubles  # [candidates]: what each adds to the score's sum; -inf rules it out
    progress: NDArray[np.int64]  # [candidates]: how far each has come with what is required
    normalizer: float
    counted: bool = True  # whether this step counts in the length


class Constraint:
    """Holds no state of any one hypothesis: it reads all that it needs from the row."""

    lengths = range(sys.maxsize)  # of the hypotheses that it has anything to say to
    demands: Sequence[str] = ()  # for the message when no output meets them all
    opening: Sequence[int] = ()  # output tokens that it leaves no choice of, to be prefilled
    uncounted_tokens = 0  # the most that it adds to an output beyond max_tokens
    demoted = 0  # the most tokens that it lowers without asking for them, which others must replace
    reward = 0.0  # what a sample's draw adds to a token's gain, for each unit of its progress

    @classmethod
    def build(cls, spec: "Specification") -> Self | None:
        """None if it is not asked for. Raises RequestError if it cannot be met."""
        raise NotImplementedError

    def fork(self) -> Self:
        """For a sample or a group, which must not learn from the task's other hypotheses."""
        return self

    def constrain(self, row: Row) -> None:
        """Before the model's step: bans tokens, or asks for them."""

    def rescore(self, row: Row, following: NextTokens) -> None:
        """After the model's step."""

    def reorder(self, sums: Doubles, progress: NDArray[np.int64]) -> Indices | None:
        """Ranks a beam's candidates, given best sum first, in its own way. That stops pruning."""
        return None

    def accepts(self, text: bytes) -> bool:
        return True


@dataclass(slots=True)
class ConstrainedRow:
    """A row between its constraints' two turns."""

    row: Row
    constraints: list[Constraint]
    vocabulary: Vocabulary
    count: int  # the most probable tokens that it needs
    excluded: Ints  # from those
    extra: Ints  # further tokens to score

    def next_tokens(self, prediction: Prediction, index: int, extra: Floats) -> NextTokens:
        """index: its row in the prediction. extra: the log-probabilities of its extra tokens."""
        tokens = np.concatenate((prediction.tokens[index, : self.count], self.extra))
        best = prediction.log_probs[index, : self.count]
        return self._rescored(
            tokens, np.concatenate((best, extra), dtype=np.float64), prediction.normalizers[index]
        )

    def all_tokens(self, whole: Floats, normalizer: float) -> NextTokens:
        """The same from all its log-probabilities [vocabulary], in the tokens' order."""
        log_probs = whole.astype(np.float64)
        log_probs[self.excluded] = -np.inf
        log_probs[self.extra] = whole[self.extra]
        return self._rescored(np.arange(len(whole), dtype=np.int32), log_probs, normalizer)

    def _rescored(self, tokens: Ints, log_probs: Doubles, normalizer: float) -> NextTokens:
        gains = log_probs.copy()
        if not self.row.forced:
            gains[~self.vocabulary.is_allowed[tokens]] = -np.inf
        if not self.row.may_end:
            gains[self.vocabulary.is_end[tokens]] = -np.inf
        progress = np.zeros(len(tokens), np.int64)
        following = NextTokens(tokens, log_probs, gains, progress, float(normalizer))
        for constraint in self.constraints:
            if following.counted:
                constraint.rescore(self.row, following)
        return following


@dataclass(frozen=True, slots=True)
class Constraints:
    """All of one task's."""

    vocabulary: Vocabulary
    members: Sequence[Constraint] = ()  # in order of precedence

    def fork(self, *more: Constraint) -> "Constraints":
        return Constraints(self.vocabulary, [*(one.fork() for one in self.members), *more])

    def next_length(self, length: int) -> int:
        """The first, from this one on, at which any of them applies."""
        spans = (member.lengths for member in self.members)
        return min((max(s.start, length) for s in spans if length < s.stop), default=sys.maxsize)

    def constrain(self, row: Row, count: int) -> ConstrainedRow:
        heard = []
        for constraint in self.members:
            if row.length in constraint.lengths and not row.forced:
                constraint.constrain(row)
                heard.append(constraint)
        excluded = np.concatenate([NO_TOKENS, *row.banned])
        extra = NO_TOKENS
        if row.wanted:
            extra = np.unique(np.concatenate(row.wanted))
            if len(excluded):
                extra = extra[~np.isin(extra, excluded)]
        if row.only is not None:
            extra = extra[np.isin(extra, row.only)]
            excluded = np.concatenate((excluded, self.vocabulary.all_but(row.only)))
        if row.insisted:
            extra = np.union1d(extra, np.array(row.insisted, np.int32))
        # The extra tokens are excluded from the best, so that none is a candidate twice.
        excluded = np.concatenate((excluded, extra))
        return ConstrainedRow(row, heard, self.vocabulary, count, excluded, extra)

    def reorder(self, sums: Doubles, progress: NDArray[np.int64]) -> Indices | None:
        for constraint in self.members:
            if (order := constraint.reorder(sums, progress)) is not None:
                return order
        return None

    def accepts(self, text: bytes) -> bool:
        return all(constraint.accepts(text) for constraint in self.members)
