"""One segment's search: what it is asked, how far it has come, and what it has found."""

import math
import sys
from bisect import insort
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from livebeam_server.common.model import Doubles, Indices
from livebeam_server.search.choices.tree import ChoiceTree
from livebeam_server.search.constraint import Clock, Constraint, Row, States
from livebeam_server.search.options import SearchOptions, group_width
from livebeam_server.search.reports import Detected, Finished, Shown, StopReason, TraceStep
from livebeam_server.search.vocabulary import Vocabulary, is_visible


class Probe(NamedTuple):
    """The tokens by which a speech model is asked what it hears."""

    start: int
    no_speech: int
    languages: Sequence[int]  # none if it knows only one
    language: int | None  # the prompt's


class Transduction(NamedTuple):
    """What a transducer's search goes through."""

    frames: int
    frame_seconds: float
    durations: Sequence[int]  # that the model chooses among, in frames
    likely_words: tuple[str, ...] = ()


@dataclass(eq=False, slots=True)
class Task:
    options: SearchOptions
    vocabulary: Vocabulary
    prompt: Sequence[int]  # what the decoder reads before the output; the last is the start token
    constraints: Sequence[Constraint] = ()  # in order of precedence
    prefilled: Sequence[int] = ()  # the output's first tokens, where there is no choice of them
    prefilled_length: int = 0  # how many of those count in a score
    prefilled_is_whole: bool = False  # it is the output, whose likelihood is wanted
    traced: bool = False
    probe: Probe | None = None
    transduction: Transduction | None = None
    source_digest: int = 0  # joins the seed, so that each source has random numbers of its own
    choices: ChoiceTree | None = None  # its output is one of these
    has_grammar: bool = False
    clock: Clock = field(default_factory=Clock)

    # Where a search starts. Prefill moves these past the prompt and the prefilled tokens.
    state: int = -1  # the cache's, before the last token of those
    read: int = 0  # how many of their tokens are in the cache
    waits: bool = False  # in this step, for another task to read tokens that both prompts have
    prefilled_log_probs: list[float] = field(default_factory=list)
    prefilled_log_prob: float = 0.0

    finished: list[Finished] = field(default_factory=list)  # the best beam_width, best first
    trace: list[TraceStep] = field(default_factory=list)  # not yet reported
    trace_places: Sequence[int] = (-1,)  # of its live rows, in the latest step of its trace
    steps: int = 0
    rows: int = 0  # extended so far
    stop_reason: StopReason | None = None
    detected: Detected | None = None
    _best_text: bytes = b""

    @property
    def uncounted_tokens(self) -> int:
        """The most that the decoder reads on top of the start token and max_tokens."""
        # Past the prefill, each sample or group goes through those tokens by itself.
        others = self.options.beam_width // group_width(self.options) - 1
        again = sum(max(one.uncounted_tokens - len(one.prefilled), 0) for one in self.constraints)
        prompt = len(self.prompt) - 1 + bool(self.probe)
        return prompt + sum(one.uncounted_tokens for one in self.constraints) + others * again

    def next_constrained(self, length: int) -> int:
        """The first length, from this one on, at which any constraint applies."""
        spans = (constraint.lengths for constraint in self.constraints)
        return min((max(s.start, length) for s in spans if length < s.stop), default=sys.maxsize)

    def row(self, tokens: list[int], text: bytes, length: int, count: int, states: States) -> Row:
        may_end = length >= self.options.min_tokens
        may_end &= self.options.allow_empty or is_visible(text)
        return Row(self.vocabulary, tokens, text, length, may_end, count, states)

    def reorder(self, sums: Doubles, progress: Indices) -> Indices | None:
        for constraint in self.constraints:
            if (order := constraint.reorder(sums, progress)) is not None:
                return order
        return None

    def accepts(self, text: bytes) -> bool:
        return all(constraint.accepts(text) for constraint in self.constraints)

    def score(self, total: float, length: int) -> float:
        return float(total / max(length, 1) ** self.options.length_penalty)

    def finish(self, hypothesis: Finished) -> bool:
        """Sets a hypothesis aside, unless it breaks a constraint. Returns whether it is new."""
        text = self.vocabulary.text(hypothesis.tokens)
        if not self.accepts(text):
            return False
        is_new = True
        if self.has_grammar and not self.options.temperature:
            # A grammar leaves so few texts that their other spellings would fill the n best.
            hypothesis = hypothesis._replace(text=text)
            if twin := next((one for one in self.finished if one.text == text), None):
                if self._rank(twin) <= self._rank(hypothesis):
                    return False
                self.finished.remove(twin)
                is_new = False
        insort(self.finished, hypothesis, key=self._rank)
        del self.finished[self.options.beam_width :]
        if self.finished[0] is hypothesis:
            self._best_text = text
        return is_new

    def score_to_beat(self, place: int) -> float:
        """To take this place, from 1, among the finished hypotheses."""
        if len(self.finished) < place or self._is_invalid(self.finished[place - 1]):
            return -math.inf
        return self.finished[place - 1].score

    def show(self, live: list[Shown]) -> list[Shown]:
        """The live hypotheses and the best finished one, best score first."""
        if self.finished:
            best = self.finished[0]
            live.append(Shown(best.score, best.log_prob, self._best_text, True))
        return sorted(live, reverse=True)

    def _rank(self, hypothesis: Finished) -> tuple[bool, float]:
        return self._is_invalid(hypothesis), -hypothesis.score

    def _is_invalid(self, hypothesis: Finished) -> bool:
        """Whether it was cut before its grammar let it end. Any whole one is better."""
        return self.has_grammar and not self.vocabulary.is_end[hypothesis.tokens[-1]]
