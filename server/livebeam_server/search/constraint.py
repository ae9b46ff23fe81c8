"""How constraints reach a search. Each kind is a Constraint, in a file under constraints/."""

import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from livebeam_server.common.errors import RequestError
from livebeam_server.common.model import (
    NO_TOKENS,
    Doubles,
    Floats,
    Indices,
    Ints,
    Mask,
    Prediction,
    unpacked,
)
from livebeam_server.search.vocabulary import Vocabulary


@dataclass(slots=True)
class Clock:
    """The time that a task's costly constraint may still take before the model's next step."""

    seconds_left: float = math.inf


class OutOfTimeError(Exception):
    """From `follow`. The search sits this step out, and keeps the states that it has so far."""


class Constraint:
    """Each step, a row goes through `follow`, `constrain`, the model, and `rescore`."""

    lengths = range(sys.maxsize)  # of the hypotheses that it has anything to say to
    demands: Sequence[str] = ()  # for the message when no output meets them all
    prefilled: Sequence[int] = ()  # output tokens that it leaves no choice of
    uncounted_tokens = 0  # the most that it adds to an output beyond max_tokens
    failure: RequestError | None = None  # set if it had to give up, which fails its task

    def follow(self, state: Any, tokens: list[int]) -> Any:
        """Returns a hypothesis's state after more tokens. Its siblings share the one that is given.

        Each search, group or sample begins with None, and with tokens from the start token on.
        """

    def constrain(self, row: "Row") -> None:
        """Bans tokens, allows only some, or asks for them."""

    def rescore(self, row: "Row", following: "NextTokens") -> None:
        """Changes what the row's candidates gain."""

    def reorder(self, sums: Doubles, progress: Indices) -> Indices | None:
        """Ranks a beam's candidates, given best sum first, in its own way. That stops pruning."""
        return None

    def accepts(self, text: bytes) -> bool:
        """Says whether this may be a finished output."""
        return True


@dataclass(frozen=True, slots=True)
class States:
    """Where a hypothesis stands with each constraint. A search hands this on to its children."""

    of: Mapping[Constraint, Any] = field(default_factory=dict)
    followed: int = 0  # tokens


NO_STATES = States()


@dataclass(slots=True)
class NextTokens:
    """One row's candidates, which constraints rescore."""

    tokens: Ints  # [candidates]
    log_probs: Doubles  # [candidates]: the model's own
    gains: Doubles  # [candidates]: what each adds to the score's sum; -inf rules it out
    progress: Indices  # [candidates]: how far each has come with what is required
    normalizer: float
    counted: bool = True  # whether this step counts in the length
    reward: float = 0.0  # what a sample's draw adds to a gain, for each unit of progress


@dataclass(slots=True)
class Row:
    """A live hypothesis, and the rules for its next token, which constraints add to."""

    vocabulary: Vocabulary
    tokens: list[int]  # from the start token on
    text: bytes
    length: int  # the tokens that count in its score
    may_end: bool
    count: int  # the most probable tokens that it needs
    states: States  # its parent's, until it is constrained
    log_prob: float = 0.0
    is_beaten: bool = False  # a finished hypothesis is already more probable

    banned: list[Ints] = field(default_factory=list)
    wanted: list[Ints] = field(default_factory=list)  # to be candidates, however improbable
    insisted: list[int] = field(default_factory=list)  # to be candidates, even if banned
    allowed: Mask | None = None
    forced: bool = False  # by one constraint, which overrules those after it

    # What those rules come to.
    excluded: Ints = field(init=False)  # from its most probable tokens
    extra: Ints = field(init=False)  # further tokens to score
    _applied: list[Constraint] = field(default_factory=list)

    def restrict(self, mask: Mask) -> None:
        self.allowed = mask if self.allowed is None else self.allowed & mask

    def force(self, mask: Mask) -> None:
        self.allowed, self.may_end, self.forced = mask, True, True

    def constrain(self, constraints: Sequence[Constraint]) -> "Row":
        if new := self.tokens[self.states.followed :]:
            states = {one: one.follow(self.states.of.get(one), new) for one in constraints}
            self.states = States(states, len(self.tokens))
        for constraint in constraints:
            if self.length in constraint.lengths and not self.forced:
                constraint.constrain(self)
                self._applied.append(constraint)
        banned, extra = np.concatenate([NO_TOKENS, *self.banned]), NO_TOKENS
        if self.wanted:
            extra = np.unique(np.concatenate(self.wanted))
            if len(banned):
                extra = extra[~np.isin(extra, banned)]
            if self.allowed is not None:
                extra = extra[unpacked(self.allowed, self.vocabulary.size)[extra]]
        if self.insisted:
            # np.union1d takes many times as long for the thousands at a list's root.
            extra = np.array(sorted({*extra.tolist(), *self.insisted}), np.int32)
        # The extra tokens are excluded from the best, so that none is a candidate twice.
        self.excluded, self.extra = np.concatenate((banned, extra)), extra
        return self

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
        if self.allowed is not None:
            log_probs[~unpacked(self.allowed, len(whole))] = -np.inf
        log_probs[self.extra] = whole[self.extra]
        return self._rescored(np.arange(len(whole), dtype=np.int32), log_probs, normalizer)

    def _rescored(self, tokens: Ints, log_probs: Doubles, normalizer: float) -> NextTokens:
        gains = log_probs.copy()
        if not self.forced:
            gains[~self.vocabulary.is_allowed[tokens]] = -np.inf
        if not self.may_end:
            gains[self.vocabulary.is_end[tokens]] = -np.inf
        progress = np.zeros(len(tokens), np.int64)
        following = NextTokens(tokens, log_probs, gains, progress, float(normalizer))
        for constraint in self._applied:
            if following.counted:
                constraint.rescore(self, following)
        return following
