"""One segment's search: what it is asked, how far it has come, and what it has found."""

from bisect import insort
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from livebeam_server.search.constraint import Constraints
from livebeam_server.search.options import SearchOptions, group_width
from livebeam_server.search.reports import Detected, Finished, Shown, StopReason, TraceStep


class Probe(NamedTuple):
    """The tokens by which a speech model is asked what it hears."""

    start: int
    no_speech: int
    languages: Sequence[int]  # none if it knows only one
    language: int | None  # the prompt's


@dataclass(eq=False, slots=True)
class Task:
    options: SearchOptions
    constraints: Constraints
    prompt: Sequence[int]  # what the decoder reads before the output; the last is the start token
    opening: Sequence[int] = ()  # the output's first tokens, where there is no choice of them
    opening_length: int = 0  # how many of those count in a score
    opening_is_whole: bool = False  # it is the output, whose likelihood is wanted
    traced: bool = False
    probe: Probe | None = None
    source_digest: int = 0  # joins the seed, so that each source has random numbers of its own

    # Where a search starts. Prefill moves these past the prompt and the opening.
    state: int = -1  # the cache's, before the last token of those
    read: int = 0  # how many of their tokens are in the cache
    waits: bool = False  # in this step, for another task to read tokens that both prompts have
    opening_log_probs: list[float] = field(default_factory=list)
    opening_log_prob: float = 0.0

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
        members = self.constraints.members
        # Past the opening, each sample or group goes through those tokens by itself.
        others = self.options.beam_width // group_width(self.options) - 1
        again = sum(max(one.uncounted_tokens - len(one.opening), 0) for one in members)
        prompt = len(self.prompt) - 1 + bool(self.probe)
        return prompt + sum(one.uncounted_tokens for one in members) + others * again

    @property
    def offered_tokens(self) -> int:
        """How many of its best tokens a row of the beam needs."""
        return self.options.beam_width + self.constraints.vocabulary.spare

    def finish(self, hypothesis: Finished) -> bool:
        """Sets a hypothesis aside, unless it breaks a constraint."""
        text = self.constraints.vocabulary.text(hypothesis.tokens)
        if not self.constraints.accepts(text):
            return False
        insort(self.finished, hypothesis, key=lambda other: -other.score)
        del self.finished[self.options.beam_width :]
        if self.finished[0] is hypothesis:
            self._best_text = text
        return True

    def show(self, live: list[Shown]) -> list[Shown]:
        """The live hypotheses and the best finished one, best score first."""
        if self.finished:
            best = self.finished[0]
            live.append(Shown(best.score, best.log_prob, self._best_text, True))
        return sorted(live, reverse=True)
