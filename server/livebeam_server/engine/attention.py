"""Keeps the cross-attention of the searches that are to be aligned, as their steps go by."""

from array import array
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from livebeam_server.common.model import Context, Floats, Ints
from livebeam_server.text.alignment import Attention

_KEPT = 8  # source tokens for each output token
# Keeps a source token that nothing attended to from being blown up by normalising.
_SMOOTHING = 0.2


class AttentionTree:
    """One search's rows. A row is found by the row before it and its token, not by its slot,
    since the cache may have given that away by the time that the search ends."""

    def __init__(self, root: int, text_tokens: range) -> None:
        """text_tokens: the source's, without those of its prompt and its end."""
        self._root = root
        self._columns = slice(text_tokens.start, text_tokens.stop)
        self._row_at = {root: -1}  # by slot
        self._children: dict[tuple[int, int], int] = {}
        self._rows: list[NDArray[np.float16]] = []  # each [text tokens]

    def __len__(self) -> int:
        """Its rows. A model with no attention to tell leaves it empty."""
        return len(self._rows)

    def add(self, tokens: Ints, own: Context, source: Context, attention: Floats) -> None:
        """Takes its own rows from a step's. attention: [rows, longest source]."""
        rows = np.flatnonzero(source.last == self._root)
        slots = own.last[rows]
        steps = zip(own.links[slots].tolist(), tokens[rows].tolist(), slots.tolist(), strict=True)
        for row, (parent, token, slot) in enumerate(steps, len(self._rows)):
            key = self._row_at[parent], token
            self._row_at[slot] = self._children.setdefault(key, row)
        self._rows.extend(attention[rows, self._columns].astype(np.float16))

    def of(self, prompt: Sequence[int], output: Sequence[int]) -> Attention:
        """For each token of an output: where the step that chose it looked most."""
        return _strongest(self.weights(prompt, output))

    def weights(self, prompt: Sequence[int], output: Sequence[int]) -> Floats:
        """[output tokens, text tokens]"""
        path, row = [], -1
        for token in (*prompt, *output[:-1]):
            path.append(row := self._children[row, token])
        return np.array([self._rows[row] for row in path[len(prompt) - 1 :]], np.float32)


def _strongest(attention: Floats) -> Attention:
    """attention: [output tokens, text tokens].

    Some source tokens, such as a full stop, draw attention from every step. So each source token's
    weights are scaled to a like sum, as each step's are.
    """
    attention = attention / (attention.sum(axis=1, keepdims=True) + 1e-9)
    attention /= attention.sum(axis=0) + _SMOOTHING
    kept = min(_KEPT, attention.shape[1])
    best = np.argpartition(-attention, kept - 1, axis=1)[:, :kept]
    weights = np.take_along_axis(attention, best, axis=1)
    return Attention(array("i", best.astype(np.intc).tobytes()), array("f", weights.tobytes()))
