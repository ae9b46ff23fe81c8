"""Answers a step's query on the host."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from livebeam_server.backends.forward import Tensor
from livebeam_server.common.model import Prediction, Query, unpacked


def predict(logits: NDArray[Any], query: Query) -> Prediction:
    """Answers a query from whole rows of logits [rows, vocabulary], which it overwrites."""
    peaks = logits.max(axis=1)
    normalizers = peaks + np.log(np.exp(logits - peaks[:, None]).sum(axis=1))
    extra = np.empty(0, np.float32)
    if query.extra:
        rows = query.extra.rows()
        extra = logits[rows, query.extra.tokens] - normalizers[rows]
    whole = None if query.whole is None else logits[query.whole] - normalizers[query.whole, None]
    if query.excluded:
        logits[query.excluded.rows(), query.excluded.tokens] = -np.inf
    if query.allowed:
        rows, bits = query.allowed
        logits[rows] = np.where(unpacked(bits, logits.shape[1]), logits[rows], -np.inf)

    tokens = np.zeros((len(logits), query.count), np.int32)
    log_probs = np.full(tokens.shape, -np.inf, np.float32)
    count = min(query.count, logits.shape[1])
    floors = np.partition(logits, -count, axis=1)[:, -count]
    for row, values in enumerate(logits):
        # Ties go to the lowest token, however many tokens were asked for.
        best = np.flatnonzero(values >= floors[row])
        best = best[np.argsort(-values[best], kind="stable")[:count]]
        tokens[row, :count] = best
        log_probs[row, :count] = values[best] - normalizers[row]
    extra, normalizers = (one.astype(np.float32, copy=False) for one in (extra, normalizers))
    return Prediction(tokens, log_probs, extra, normalizers, whole_log_probs=whole)


def predict_where_asked(
    predict: Callable[[Tensor, Query], Prediction], states: Tensor, query: Query
) -> Prediction:
    """Spares the output layer the rows of a prompt, of which nothing is asked."""
    if query.counts is None or query.counts.all():
        return predict(states, query)
    shape = len(states), query.count
    whole = Prediction(
        tokens=np.zeros(shape, np.int32),
        log_probs=np.full(shape, -np.inf, np.float32),
        extra_log_probs=np.empty(0, np.float32),
        normalizers=np.zeros(len(states), np.float32),
    )
    if len(rows := np.flatnonzero(query.counts)):
        excluded, extra = (
            lists and lists._replace(starts=lists.starts[np.append(rows, len(states))])
            for lists in (query.excluded, query.extra)
        )
        asked = Query(query.count, excluded, extra, counts=query.counts[rows])
        if query.whole is not None:
            asked.whole = rows.searchsorted(query.whole).astype(np.int32)
        if masks := query.allowed:
            asked.allowed = masks._replace(rows=rows.searchsorted(masks.rows).astype(np.int32))
        part = predict(states[rows], asked)
        whole.whole_log_probs = part.whole_log_probs
        whole.tokens[rows], whole.log_probs[rows] = part.tokens, part.log_probs
        whole.extra_log_probs, whole.normalizers[rows] = part.extra_log_probs, part.normalizers
    return whole
