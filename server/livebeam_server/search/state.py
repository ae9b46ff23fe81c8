"""Beam search's state, with one array for each column."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from livebeam_server.common.model import Bools, Doubles, Floats, Indices, Ints
from livebeam_server.search.constraint import NO_STATES
from livebeam_server.search.options import OFF, StopRule
from livebeam_server.search.task import Task
from livebeam_server.search.vocabulary import Vocabulary, is_visible

_SPARE_POSITIONS = 32


class Columns:
    def take(self, index: Indices | Bools) -> Self:
        return type(self)(*[column[index] for column in vars(self).values()])

    def joined(self, *others: Self) -> Self:
        columns = zip(*[vars(part).values() for part in (self, *others)], strict=True)
        return type(self)(*map(np.concatenate, columns))


@dataclass
class Beams(Columns):
    """One entry for each task."""

    width: Indices
    offered: Indices  # the best tokens that each of its rows needs
    min_tokens: Indices
    max_tokens: Indices
    length_penalty: Doubles
    stop_count: Doubles  # inf unless the rule is `count`
    horizon: Indices  # `certain` judges a live hypothesis as if it were this long
    max_lag: Doubles  # inf when off
    margin: Doubles  # inf when off
    margin_taper: Doubles

    steps: Indices
    length: Indices  # t: the steps that count in the score
    constrained_at: Indices  # no constraint applies before this length
    rows: Indices  # extended so far
    finished: Indices
    score_to_beat: Doubles  # the width-th best finished score, or -inf

    @classmethod
    def start(cls, tasks: list[Task]) -> Self:
        entries = [_first_entry(task) for task in tasks]
        return cls(**{name: np.array([entry[name] for entry in entries]) for name in entries[0]})

    def divisors(self) -> Doubles:
        """A score is a sum divided by its beam's."""
        divisors: Doubles = np.maximum(self.length, 1) ** self.length_penalty
        return divisors


def _first_entry(task: Task) -> dict[str, float]:
    options = task.options
    counts = options.stop_rule == StopRule.COUNT
    stop_count = (options.stop_count or options.beam_width) if counts else np.inf
    grows = options.stop_rule == StopRule.CERTAIN and options.length_penalty > 0
    return {
        "width": options.beam_width,
        "offered": options.beam_width + task.vocabulary.spare,
        "min_tokens": options.min_tokens,
        "max_tokens": options.max_tokens,
        "length_penalty": float(options.length_penalty),
        "stop_count": 1.0 if options.beam_width == 1 else float(stop_count),
        "horizon": options.max_tokens if grows else 0,
        "max_lag": np.inf if options.max_lag == OFF else float(options.max_lag),
        "margin": np.inf if options.margin == OFF else float(options.margin),
        "margin_taper": float(options.margin_taper),
        "steps": task.steps,
        "length": task.prefilled_length,
        "constrained_at": task.next_constrained(task.prefilled_length),
        "rows": task.rows,
        "finished": 0,
        "score_to_beat": -np.inf,
    }


@dataclass
class Candidates(Columns):
    """One entry for each way of extending a row."""

    row: Indices
    token: Ints
    token_log_prob: Doubles
    sum: Doubles
    progress: Indices


@dataclass
class Hypotheses(Columns):
    """One entry for each row, with each beam's rows side by side."""

    beam: Indices
    state: Ints  # the cache's, before the last token
    sum: Doubles  # what the score divides
    log_prob: Doubles  # the model's own
    tokens: Ints  # [rows, positions]: the start token, the output, then -1
    token_log_probs: Floats  # [rows, positions]
    text: NDArray[np.object_]  # bytes
    has_text: Bools  # it has something to see, or may be empty
    constraint_states: NDArray[np.object_]  # States

    @classmethod
    def start(cls, tasks: list[Task], first_beam: int, steps: int) -> Self:
        """Each task's one row. steps: the most that any beam has taken, theirs or another."""
        shape = len(tasks), steps + _SPARE_POSITIONS
        tokens, log_probs = np.full(shape, -1, np.int32), np.zeros(shape, np.float32)
        for row, task in enumerate(tasks):
            tokens[row, : task.steps + 1] = [task.prompt[-1], *task.prefilled]
            log_probs[row, 1 : task.steps + 1] = task.prefilled_log_probs
        texts = [task.vocabulary.text(task.prefilled) for task in tasks]
        needs_none = np.array([task.options.allow_empty for task in tasks])
        return cls(
            beam=np.arange(first_beam, first_beam + len(tasks)),
            state=np.array([task.state for task in tasks], np.int32),
            sum=np.zeros(len(tasks)),
            log_prob=np.array([task.prefilled_log_prob for task in tasks]),
            tokens=tokens,
            token_log_probs=log_probs,
            text=np.array(texts, object),
            has_text=needs_none | list(map(is_visible, texts)),
            constraint_states=np.full(len(tasks), NO_STATES),
        )

    def extended(
        self, by: Candidates, states: Ints, steps: Indices, vocabulary: Vocabulary
    ) -> Self:
        """states: [rows], after their last tokens. steps: [beams], this one included."""
        if (most := int(steps.max())) >= self.tokens.shape[1]:
            self.resize(most + _SPARE_POSITIONS)
        grown = type(self)(
            beam=self.beam[by.row],
            state=states[by.row],
            sum=by.sum,
            log_prob=self.log_prob[by.row] + by.token_log_prob,
            tokens=self.tokens[by.row],
            token_log_probs=self.token_log_probs[by.row],
            text=self.text[by.row] + vocabulary.pieces[by.token],
            has_text=self.has_text[by.row] | vocabulary.is_visible[by.token],
            constraint_states=self.constraint_states[by.row],
        )
        newest = np.arange(len(by.row)), steps[grown.beam]
        grown.tokens[newest] = by.token
        grown.token_log_probs[newest] = by.token_log_prob
        if not grown.has_text.all():  # a character may span several tokens
            grown.has_text[~grown.has_text] = list(map(is_visible, grown.text[~grown.has_text]))
        return grown

    def resize(self, positions: int) -> None:
        self.tokens = _resized(self.tokens, positions, -1)
        self.token_log_probs = _resized(self.token_log_probs, positions, 0)


class Decision(NamedTuple):
    """What a step made of its candidates, for those who observe the search."""

    beams: Beams
    parents: Hypotheses  # the rows before the step
    candidates: Candidates  # by beam, then best first
    rank: Indices  # [candidates]: each one's place in its beam
    finished: Indices  # the candidates that were set aside
    kept: Indices  # the candidates that are the new rows


def _resized(matrix: NDArray[Any], columns: int, fill: int) -> NDArray[Any]:
    resized = np.full((len(matrix), columns), fill, matrix.dtype)
    resized[:, : matrix.shape[1]] = matrix[:, :columns]
    return resized
