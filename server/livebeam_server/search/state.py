"""Beam search's state: tables with one array for each column."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from livebeam_server.common.model import Floats, Ints
from livebeam_server.search.options import OFF, SearchOptions, StopRule
from livebeam_server.search.steering import Doubles, Indices

Bools = NDArray[np.bool_]


class Table:
    def take(self, index: Indices | Bools) -> Self:
        return type(self)(*[column[index] for column in vars(self).values()])

    def joined(self, other: Self) -> Self:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return type(self)(*map(np.concatenate, pairs))


@dataclass
class Beams(Table):
    """One entry for each task."""

    width: Indices
    min_tokens: Indices
    max_tokens: Indices
    length_penalty: Doubles
    stop_count: Doubles  # inf unless the rule is `count`
    horizon: Indices  # `certain` judges a live hypothesis as if it were this long
    compares: Bools  # the rule is `converged` or `certain`
    max_lag: Doubles  # inf when off
    margin: Doubles  # inf when off
    margin_taper: Doubles

    steps: Indices
    length: Indices  # t: the steps that count in the score
    rows: Indices  # extended so far
    finished: Indices
    score_to_beat: Doubles  # the width-th best finished score, or -inf

    @classmethod
    def start(cls, options: list[SearchOptions]) -> Self:
        def entry(o: SearchOptions) -> tuple[Any, ...]:
            counts = o.stop_rule == StopRule.COUNT or o.beam_width == 1
            stop_count = 1 if o.beam_width == 1 else o.stop_count or o.beam_width
            grows = o.stop_rule == StopRule.CERTAIN and o.length_penalty > 0
            return (
                *(o.beam_width, o.min_tokens, o.max_tokens, float(o.length_penalty)),
                *(
                    float(stop_count) if counts else np.inf,
                    o.max_tokens if grows else 0,
                    not counts,
                ),
                np.inf if o.max_lag == OFF else float(o.max_lag),
                np.inf if o.margin == OFF else float(o.margin),
                *(float(o.margin_taper), 0, 0, 0, 0, -np.inf),
            )

        return cls(*map(np.array, zip(*map(entry, options), strict=True)))


@dataclass
class Hypotheses(Table):
    """One entry for each row, with each beam's rows side by side."""

    beam: Indices
    state: Ints  # the model's, before the last token
    sum: Doubles  # what the score divides
    log_prob: Doubles  # the model's own
    text: NDArray[np.object_]  # bytes
    visible: Bools  # it has text to see, or needs none
    origin: Indices  # its place in the previous step's trace
    tokens: Ints  # [rows, positions]: the start token, the output, then -1
    token_log_probs: Floats  # [rows, positions]

    @classmethod
    def start(cls, first_beam: int, roots: list[int], visible: list[bool], token: int) -> Self:
        count = len(roots)
        return cls(
            beam=np.arange(first_beam, first_beam + count),
            state=np.array(roots, np.int32),
            sum=np.zeros(count),
            log_prob=np.zeros(count),
            text=np.full(count, b"", object),
            visible=np.array(visible, bool),
            origin=np.full(count, -1),
            tokens=np.full((count, 1), token, np.int32),
            token_log_probs=np.zeros((count, 1), np.float32),
        )

    def resize(self, positions: int) -> None:
        self.tokens = _resized(self.tokens, positions, -1)
        self.token_log_probs = _resized(self.token_log_probs, positions, 0)


@dataclass
class Candidates(Table):
    """One entry for each way of extending a row."""

    row: Indices
    token: Ints
    token_log_prob: Doubles
    sum: Doubles
    progress: NDArray[np.int64]


def _resized(matrix: NDArray[Any], columns: int, fill: int) -> NDArray[Any]:
    resized = np.full((len(matrix), columns), fill, matrix.dtype)
    resized[:, : matrix.shape[1]] = matrix[:, :columns]
    return resized
