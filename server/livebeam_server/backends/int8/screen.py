"""The int8 output layer, and its screen: a low-rank copy that says which tokens to score in full.

native/kernels/selection.c uses it. The copy is fitted to the states that the decoder really has,
which span far fewer directions than the weights do.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from livebeam_server.backends.int8.outliers import QuantizationStats, shift_of
from livebeam_server.backends.int8.program import (
    ENTERED,
    STREAM,
    Halves,
    Instruction,
    Kind,
    Program,
    pack_halves,
)
from livebeam_server.backends.network import Heads
from livebeam_server.common.model import Doubles, Floats, Prediction, Query
from livebeam_server.native import _kernels

_RANKS = (3 / 8, 1 / 2)  # of the model's width
_BLOCK = 64  # columns that the kernels multiply at once
_LEAST_VOCABULARY = 8192
# A screen holds if it keeps within these, on states that it was not fitted to.
_MEAN_ERROR = 0.025  # in the log of the softmax's denominator
_BEST_TOKEN_MISSED = 0.005
_SCORED_IN_FULL = 0.03  # of the vocabulary, past which it would save no time
_QUICK_STRIDE = 8  # between the tokens, and the states, that a quick fit looks at
_CHUNK = 512  # tokens whose weights are widened at a time


class Screen(NamedTuple):
    """logits ≈ expand @ (reduce @ state + reduce_bias) + expand_bias + mean_row @ state"""

    reduce: Halves  # [rank, model]
    reduce_bias: Halves  # [rank]
    expand: Halves  # [vocabulary, rank]
    expand_bias: Halves  # [vocabulary]
    mean_row: Halves  # [model]


class Output(NamedTuple):
    table: Halves  # [vocabulary, model]
    bias: Floats | None  # [vocabulary]
    stats: QuantizationStats | None = (
        None  # GPT-2's states have columns that would swamp the estimates
    )

    @property
    def ranks(self) -> list[int]:
        """Those at which a screen could save time."""
        size, width = self.table.shape
        ranks = {int(share * width) // _BLOCK * _BLOCK for share in _RANKS} - {0}
        return sorted(ranks) if size >= _LEAST_VOCABULARY else []

    def whole(self) -> list[Instruction]:
        """Answers a query for the normalised states in the stream."""
        return [self._select(STREAM, pack_halves(self.table, self.bias, self.stats))]

    def screened(self, screen: Screen) -> list[Instruction]:
        """The same, through a screen."""
        stats = self.stats and self.stats._replace(shift=shift_of(screen.reduce, self.stats.mean))
        reduce = pack_halves(screen.reduce, screen.reduce_bias.astype(np.float32), stats)
        expand = pack_halves(screen.expand, screen.expand_bias.astype(np.float32))
        select = self._select(ENTERED, expand)._replace(mean_row=screen.mean_row)
        return [Instruction(Kind.MULTIPLY, STREAM, ENTERED, layer=reduce), select]

    def answer(self, program: Program, states: Floats, query: Query) -> Prediction:
        """program: this layer alone, whole or screened.

        Whole rows bypass the estimates, which are too rough in the tail to sample from.
        """
        prediction = program.predict(len(states), query, loaded=states)
        if query.whole is None:
            return prediction
        logits = np.empty((len(query.whole), len(self.table)), np.float32)
        _kernels.score_all(states[query.whole], self.table, logits)
        if self.bias is not None:
            logits += self.bias
        logits -= prediction.normalizers[query.whole, None]
        # A likely token that the screen passed over is missing from the normalizer.
        logits -= logits.max(axis=1, keepdims=True).clip(min=0)
        prediction.whole_log_probs = logits
        return prediction

    def _select(self, reads: int, layer: object) -> Instruction:
        select = Instruction(Kind.SELECT, reads, STREAM, self.table.shape[1], layer=layer)
        return select._replace(table=self.table, numbers=self.bias)

    def alone(self, instructions: list[Instruction]) -> Program:
        """A program that starts from states."""
        load = Instruction(Kind.LOAD, width=self.table.shape[1])
        return Program(Heads(1, 1, 1), [load, *instructions])


def find_screen(output: Output, states: Floats, quickly: bool = False) -> Screen | None:
    """The screen of the least rank that holds, if any does. states: [samples, model]"""
    checked, fitted = np.split(states, [len(states) // 6])
    expected = output.alone(output.whole()).predict(len(checked), Query(1), loaded=checked)
    for screen in fit_screens(output, fitted, quickly):
        program = output.alone(output.screened(screen))
        program.start_tally()
        got = program.predict(len(checked), Query(1), loaded=checked)
        if (
            np.abs(got.normalizers - expected.normalizers).mean() <= _MEAN_ERROR
            and (got.tokens != expected.tokens).mean() <= _BEST_TOKEN_MISSED
            and program.end_tally()[-1].work <= _SCORED_IN_FULL * len(checked) * len(output.table)
        ):
            return screen
    return None


def fit_screens(
    output: Output, states: NDArray[np.floating], quickly: bool = False
) -> Iterator[Screen]:
    """With the states' covariance S Sᵀ, and the weights W less their mean row, the directions that
    move the logits most are the leading eigenvectors of Sᵀ Wᵀ W S.

    BLAS's last bits depend on the processor. Working in float64 and keeping float16 hides them,
    so that replicas agree.

    quickly: takes its statistics from a sample, and so offers only the highest rank.
    """
    stride, ranks = (_QUICK_STRIDE, output.ranks[-1:]) if quickly else (1, output.ranks)
    mean_row = output.table[::stride].mean(axis=0, dtype=np.float64).astype(np.float16)

    def chunks(table: Halves) -> Iterator[tuple[slice, Doubles]]:
        for start in range(0, len(table), _CHUNK):
            part = slice(start, start + _CHUNK)
            yield part, table[part] - mean_row.astype(np.float64)

    mean, covariance = states.mean(axis=0, dtype=np.float64), np.cov(states, rowvar=False)
    root = np.linalg.cholesky(covariance + np.diag(0.01 * covariance.diagonal() + 1e-12))
    gram = sum(chunk.T @ chunk for _, chunk in chunks(output.table[::stride]))
    directions = np.linalg.eigh(root.T @ gram @ root).eigenvectors[:, ::-1]
    directions *= np.sign(directions[0])  # an eigenvector's sign is arbitrary
    for rank in ranks:
        basis = root @ directions[:, :rank]  # [model, rank]
        reduce = _halves(np.linalg.solve(root.T, directions[:, :rank]).T)
        centered = states[:: stride * (1 + len(states) // 256)] - mean
        lost = centered - centered @ reduce.T @ basis.T  # [some samples, model]
        size = len(output.table)
        expand, (bias, errors) = np.empty((size, rank), np.float16), np.empty((2, size))
        for part, chunk in chunks(output.table):
            expand[part], bias[part] = _halves(chunk @ basis), chunk @ mean
            errors[part] = (chunk @ lost.T).std(axis=1)
        # A token whose logit is hard to estimate gets the benefit of the doubt.
        bias += 2 * (errors - errors.mean()) + (0 if output.bias is None else output.bias)
        yield Screen(reduce, _halves(-(reduce @ mean)), expand, _halves(bias), mean_row)


def _halves(values: Doubles) -> Halves:
    return values.clip(-6e4, 6e4).astype(np.float16, order="C")
